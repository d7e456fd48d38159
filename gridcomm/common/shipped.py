"""Where the shipped recipes and checkpoints lie."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout keeps them in its top-level baselines/.
_ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent / "baselines"


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_ROOT.glob("recipes/*.toml"))}


def checkpoints() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_ROOT.glob("checkpoints/*.safetensors"))}
