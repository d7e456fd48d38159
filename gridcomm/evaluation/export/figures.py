"""Figures as PDF, SVG or PNG. The same figure always gives the same file."""

import io
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gridcomm.common import checks
from gridcomm.evaluation.export.estimates import IntervalEstimate

_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": "gridcomm", "CreationDate": None},
    "svg": {"Creator": "gridcomm", "Date": None},
    "png": {"Software": "gridcomm"},
}
FORMATS = tuple(_METADATA)

REFERENCES: dict[str, tuple[str, Any, str]] = {
    "channel_ceiling": ("channel ceiling", (0, (5, 1, 1, 1, 1, 1)), "0.1"),
    "oracle": ("oracle", "--", "0.1"),
    "ceiling": ("silent ceiling", "-.", "0.3"),
    "silent": ("silent script", ":", "0.3"),
}


def new(width: float = 5.5, height: float = 3.4) -> Figure:
    """The size is in inches. The default is a page's text width, so labels print at 10 pt."""
    return Figure(figsize=(width, height), layout="constrained")


def reference_lines(axes: Axes, **levels: float | None) -> None:
    """Draw and label a line for each of `REFERENCES` whose level is given and not None."""
    checks.all_known("reference", levels, REFERENCES)
    silent, ceiling = levels.get("silent"), levels.get("ceiling")
    if silent is not None and ceiling is not None:
        levels["silent"] = min(silent, ceiling)  # any excess over a proven bound is sampling error
    for key, (name, style, color) in REFERENCES.items():
        if (level := levels.get(key)) is not None:
            axes.axhline(level, linestyle=style, color=color, linewidth=1, label=name, zorder=1)
    axes.autoscale_view()  # otherwise a line can hide behind the frame


def measure_axis(axes: Axes, measure: str) -> None:
    """Label the y axis for "success", "return" or "steps", after everything is drawn."""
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
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def render(figure: Figure, format: str) -> bytes:
    metadata = _METADATA[checks.one_of("figure format", format, FORMATS)]
    content = io.BytesIO()
    # Text stays text, and PDFs get TrueType fonts, since many venues refuse Type 3.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(content, format=format, dpi=150, metadata=metadata)
    return content.getvalue()
