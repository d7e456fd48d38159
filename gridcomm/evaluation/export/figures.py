"""Figures as PDF, SVG or PNG. The same figure always gives the same file."""

import io
import os
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gridcomm.common import checks, files
from gridcomm.evaluation.export.estimates import IntervalEstimate

_SOFTWARE = "gridcomm"
_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": _SOFTWARE, "CreationDate": None},
    "svg": {"Creator": _SOFTWARE, "Date": None},
    "png": {"Software": _SOFTWARE},
}
_SIGNATURES = (f"/Creator ({_SOFTWARE})", f"<dc:title>{_SOFTWARE}<", f"Software\0{_SOFTWARE}")
FORMATS = tuple(_METADATA)

REFERENCES: dict[str, tuple[str, Any, str]] = {
    "channel_ceiling": ("channel ceiling", (0, (5, 1, 1, 1, 1, 1)), "0.1"),
    "oracle": ("oracle", "--", "0.1"),
    "ceiling": ("silent ceiling", "-.", "0.3"),
    "silent": ("silent script", ":", "0.3"),
}


def new(width: float = 5.5, height: float = 3.4) -> Figure:
    """In inches. The default is a page's text width, at which the 10 pt labels stay 10 pt."""
    return Figure(figsize=(width, height), layout="constrained")


def reference_lines(axes: Axes, **levels: float | None) -> None:
    """Draw and label the levels of `REFERENCES`, but for those that are None."""
    checks.all_known("reference", levels, REFERENCES)
    silent, ceiling = levels.get("silent"), levels.get("ceiling")
    if silent is not None and ceiling is not None:
        levels["silent"] = min(silent, ceiling)  # any excess over a proven bound is sampling error
    for key, (name, style, color) in REFERENCES.items():
        if (level := levels.get(key)) is not None:
            axes.axhline(level, linestyle=style, color=color, linewidth=1, label=name, zorder=1)
    axes.autoscale_view()  # or a line can hide behind the frame


def measure_axis(axes: Axes, measure: str) -> None:
    """Label the y axis for "success", "return" or "steps", once all is drawn."""
    axes.set_ylabel("episode length" if measure == "steps" else measure)
    axes.spines[["top", "right"]].set_visible(False)
    if measure == "success":
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.03), min(high, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def point(axes: Axes, x: float, estimate: IntervalEstimate, **style: Any) -> None:
    """A marker, and a bar for the interval."""
    style.setdefault("marker", "o")
    (marker,) = axes.plot(x, estimate.value, zorder=3, **style)
    if estimate.low is not None and estimate.high is not None:
        axes.plot([x, x], [estimate.low, estimate.high], color=marker.get_color())


def label(text: str, fallback: str) -> str:
    """A user's text as a label, or `fallback` if the font cannot draw it."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    text = " ".join(text.split())
    if not all(font.get_char_index(ord(character)) for character in text):
        return fallback
    # Matplotlib reads $ as mathematics, and hides a label that starts with _.
    return " " * text.startswith("_") + text.replace("$", r"\$")


def render(figure: Figure, format: str) -> bytes:
    metadata = _METADATA[checks.one_of("figure format", format, FORMATS)]
    content = io.BytesIO()
    # Text stays text, and PDFs get TrueType fonts, since many venues refuse Type 3.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(content, format=format, dpi=150, metadata=metadata)
    return content.getvalue()


def is_ours(path: Path) -> bool:
    """Whether `render` made this file. Programs that edit a figure put their own name in it."""
    content = path.read_bytes() if path.is_file() else b""
    return any(signature.encode() in content for signature in _SIGNATURES)


def check_path(path: Path) -> str:
    """The format that `path` asks for. Call it before the work: it refuses what `save` would."""
    format = checks.one_of("figure format", path.suffix.lower().lstrip("."), FORMATS)
    if os.path.lexists(path) and not is_ours(path):
        raise ValueError(f"{path} exists and is not a figure of gridcomm's: choose another path")
    files.check_writable(path.parent)
    return format


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write the format that the suffix names."""
    files.write_all({Path(path): render(figure, check_path(Path(path)))})
