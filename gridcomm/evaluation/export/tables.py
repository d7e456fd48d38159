"""One table as CSV, LaTeX or Markdown. A user's text stays text in each."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from gridcomm.evaluation.export.estimates import IntervalEstimate

Plain: TypeAlias = str | int | float | IntervalEstimate | None


class Marked(NamedTuple):
    """A value in bold, or with a short superscript. CSV has the value alone."""

    value: Plain
    bold: bool = False
    mark: str = ""


Value: TypeAlias = Plain | Marked

_HEADER = r"% Written by gridcomm. It needs \usepackage{booktabs}."
# The widths of a page and of a column of estimates, in characters of small type.
_PAGE_WIDTH, _COLUMN_WIDTH = 105, 13
_NORMAL_WIDTH = 80  # of a page, in characters of normal type
_LABEL_WIDTHS = (30, 14)
_SIDE_BY_SIDE = 3  # columns that fit across a page with their intervals beside them
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a row's end, [ and * would be read as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {'"': r"\texttt{\char34}", "×": r"$\times$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
    | {"†": r"$\dagger$", "‡": r"$\ddagger$"}
)


@dataclass(frozen=True)
class Table:
    """Rows of values under headings. None is an empty cell. A heading may have several lines."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""
    """What the numbers are. LaTeX gets it as a comment, for the caption."""
    footnotes: Sequence[str] = ()
    """Sentences that must stay with the numbers. LaTeX and Markdown print them below."""
    rules: Sequence[int] = ()
    """The indices of the rows that have a line above them in LaTeX."""
    row_notes: Sequence[str] = ()
    """The footnotes that apply to each row. If there are any, CSV gets a column `caveats`."""

    def csv(self) -> str:
        """A column `x` of estimates becomes `x`, `x_low` and `x_high`. Shares are fractions."""
        columns: list[list[Plain]] = []
        for index, heading in enumerate(map(_one_line, self.headings)):
            cells = [_marked(row[index]).value for row in self.rows]
            if not any(isinstance(cell, IntervalEstimate) for cell in cells):
                columns.append([heading, *cells])
                continue
            parts = [
                cell[:3] if isinstance(cell, IntervalEstimate) else (cell, None, None)
                for cell in cells
            ]
            for place, suffix in enumerate(("", "_low", "_high")):
                columns.append([heading + suffix, *(part[place] for part in parts)])
        if any(self.row_notes):
            columns.append(["caveats", *self.row_notes])
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(csv_cell, row) for row in zip(*columns, strict=True))
        return text.getvalue()

    def markdown(self) -> str:
        rows = [self.headings, ["---"] * len(self.headings), *self.rows]
        lines = "\n".join(f"| {' | '.join(map(_markdown_cell, row))} |" for row in rows)
        notes = filter(None, [self.note, *self.footnotes])
        return "\n\n".join([lines, *map(_markdown_text, notes)]) + "\n"

    def latex(self) -> str:
        """A `tabular` to `\\input`.

        A wide one is set small, with each interval under its value. If it is still wider than a
        page, its columns are split into parts, one below the other.
        """
        wide = self._is_wide()
        # Row names are wrapped more tightly if the table then needs fewer parts.
        label_width = min(_LABEL_WIDTHS, key=lambda width: len(self._column_groups(wide, width)))
        groups = self._column_groups(wide, label_width)
        parts = [self._tabular(columns, wide, label_width) for columns in groups]
        if self.footnotes:
            notes = " ".join(map(_latex_text, self.footnotes))
            parts.append(rf"\parbox{{0.97\linewidth}}{{\scriptsize {notes}}}")
        body = parts[0]
        if len(parts) > 1:
            joined = "\\\\\n\\addlinespace\n".join(parts)
            body = f"\\begin{{tabular}}{{@{{}}c@{{}}}}\n{joined}\n\\end{{tabular}}"
        if wide:
            body = (
                "\\begingroup\\footnotesize\\setlength{\\tabcolsep}{3pt}%\n" + body + r"\endgroup"
            )
        comments = [f"% {_one_line(line)}" for line in self.note.splitlines()]
        return "\n".join([_HEADER, *comments, body, ""])

    def _is_wide(self) -> bool:
        """Whether it has several estimates to a row, and no room for intervals beside them."""
        values = [[_marked(cell).value for cell in row] for row in self.rows]
        estimates = max(
            (sum(isinstance(x, IntervalEstimate) for x in row) for row in values), default=0
        )
        width = sum(
            2 + max(map(_width, [*heading.splitlines(), *column]))
            for heading, *column in zip(self.headings, *values, strict=True)
        )
        return estimates > _SIDE_BY_SIDE or (estimates > 1 and width > _NORMAL_WIDTH)

    def _column_groups(self, wide: bool, label_width: int) -> list[list[int]]:
        """Each group starts with the first column, which names the rows."""
        others = list(range(1, len(self.headings)))
        if not wide:
            return [[0, *others]]
        names = [_text(_marked(row[0]).value) for row in self.rows]
        lines = [line for name in names for line in _wrapped(name, label_width)]
        room = max(_PAGE_WIDTH - max(map(len, lines), default=0), _COLUMN_WIDTH)
        groups = math.ceil(len(others) / (room // _COLUMN_WIDTH))
        size = math.ceil(len(others) / groups)
        return [[0, *others[start : start + size]] for start in range(0, len(others), size)]

    def _tabular(self, columns: Sequence[int], wide: bool, label_width: int) -> str:
        align, headings = "", []
        for index in columns:
            is_text = any(isinstance(_marked(row[index]).value, str) for row in self.rows)
            align += "l" if is_text else "r"
            lines = self.headings[index].splitlines()
            if wide:
                lines = [part for line in lines for part in _wrapped(line, _COLUMN_WIDTH - 2)]
            headings.append(_stacked([*map(_latex_text, lines)], align[-1], "b"))
        lines = [rf"\begin{{tabular}}{{{align}}}", r"\toprule", " & ".join(headings) + r" \\"]
        for number, row in enumerate(self.rows):
            if number in (0, *self.rules):
                lines.append(r"\midrule")
            if not wide or any(row[index] is not None for index in columns[1:]):
                lines.append(
                    " & ".join(_latex_cell(row[index], wide, label_width) for index in columns)
                    + r" \\"
                )
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def csv_cell(value: Plain) -> Plain:
    """An apostrophe keeps a spreadsheet from reading text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value


def _marked(value: Value) -> Marked:
    return value if isinstance(value, Marked) else Marked(value)


def _text(value: Plain) -> str:
    if isinstance(value, float):
        return f"{value:z.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


def _width(value: Plain) -> float:
    """The width in characters. An interval is set in smaller type."""
    return len(_text(value)) * (0.8 if isinstance(value, IntervalEstimate) else 1)


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _wrapped(text: str, width: int) -> list[str]:
    """A word that is too long, such as a task's id, breaks before its capitals."""
    lines = textwrap.wrap(text, width, break_long_words=False)
    return [
        part
        for line in lines
        for part in (re.split(r"(?<=[a-z])(?=[A-Z])", line) if len(line) > width else [line])
    ]


def _markdown_text(text: str) -> str:
    # An underscore inside a word is not emphasis, so it needs no escape.
    return re.sub(r"([\\|<>`*\[\]&]|\b_|_\b)", r"\\\1", _one_line(text))


def _markdown_cell(value: Value) -> str:
    plain, bold, mark = _marked(value)
    text = _markdown_text(_text(plain))
    if bold:
        text = f"**{text}**"
    return f"{text} {_markdown_text(mark)}" if mark else text


def _latex_text(text: str) -> str:
    return re.sub(r"([-,'])(?=\1)", r"\1{}", _one_line(text).translate(_LATEX))  # no ligatures


def _latex_cell(value: Value, wide: bool, label_width: int) -> str:
    plain, bold, mark = _marked(value)
    interval = None
    if isinstance(plain, str):
        lines = _wrapped(plain, label_width) if wide else [plain]
        text = _stacked([*map(_latex_text, lines)], "l", "t")
    else:
        text = _text(plain).replace("%", r"\%").replace("-", "$-$")
        if parts := re.fullmatch(r"(.*) \((.*) to (.*)\)", text):
            text, interval = parts[1], f"[{parts[2]}, {parts[3]}]"
    if bold:
        text = rf"\textbf{{{text}}}"
    if mark:
        text += rf"\textsuperscript{{{_latex_text(mark)}}}"
    if not interval:
        return text
    if wide:
        return _stacked([text, rf"{{\tiny{interval}}}"], "r", "t", gap="[-3pt]")
    return rf"{text} {{\scriptsize{interval}}}"


def _stacked(lines: Sequence[str], align: str, baseline: str, gap: str = "") -> str:
    if len(lines) < 2:
        return "".join(lines)
    joined = (r"\\" + gap).join(lines)
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{align}@{{}}}}{joined}\end{{tabular}}"
