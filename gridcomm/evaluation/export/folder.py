"""A folder of figures and tables, written all or not at all."""

from collections.abc import Collection, Mapping
from pathlib import Path

from matplotlib.figure import Figure

from gridcomm.common import manifest
from gridcomm.evaluation.export import figures
from gridcomm.evaluation.export.tables import Table

_SIGNATURES = (b"/Creator (gridcomm)", b"<dc:title>gridcomm<", b"Software\0gridcomm")


def check(out: Path, names: Collection[str]) -> None:
    """Refuse what `write` would refuse. Call it before the work."""
    manifest.check(out, names, older=_has_our_figure(out, names))


def write(out: Path, contents: Mapping[str, Figure | Table]) -> list[Path]:
    """Write each in the format that its name ends in. An edited file is never replaced."""
    rendered = {name: render(content, Path(name).suffix[1:]) for name, content in contents.items()}
    return manifest.write(out, rendered, older=_has_our_figure(out, contents))


def render(content: Figure | Table, format: str) -> bytes:
    if isinstance(content, Figure):
        return figures.render(content, format)
    writers = {"csv": content.csv, "tex": content.latex, "md": content.markdown}
    return writers[format]().encode(errors="replace")


def _has_our_figure(out: Path, names: Collection[str]) -> bool:
    """Whether version 0.2.0 exported here. It kept no manifest, but named itself in figures."""
    stems = {Path(name).stem for name in names}
    paths = [out / f"{stem}.{format}" for stem in stems for format in figures.FORMATS]
    contents = (path.read_bytes() for path in paths if path.is_file())
    return any(signature in content for content in contents for signature in _SIGNATURES)
