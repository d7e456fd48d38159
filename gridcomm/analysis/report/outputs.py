"""The files of a report, which never replace a user's own."""

import dataclasses
import json
import os
import textwrap
from collections.abc import Collection, Iterable
from pathlib import Path

from gridcomm.analysis.recording.archive import is_recording
from gridcomm.analysis.report import corpus
from gridcomm.analysis.report.figures import FIGURES
from gridcomm.analysis.report.findings import Findings
from gridcomm.analysis.report.page import render_page
from gridcomm.analysis.report.summary import summary_of
from gridcomm.analysis.report.tables import TABLES
from gridcomm.common import checks, files, manifest
from gridcomm.evaluation.export import figures, folder

_PAGE, _SUMMARY, _RECORDING = "report.html", "summary.json", "recording.npz"
_TRANSCRIPT = "transcript.html"
_EXPORTS: dict[str, Iterable[str]] = {
    **dict.fromkeys(figures.FORMATS, FIGURES),
    **dict.fromkeys(("csv", "tex"), TABLES),
    "jsonl": ("messages", "corpus"),
}


def check_outputs(
    directory: Path, force: bool, export: Collection[str] = (), transcript: bool = False
) -> None:
    """Refuse a report that cannot be written. `force` replaces only what gridcomm wrote."""
    checks.all_known("export format", export, _EXPORTS)
    names = [_PAGE, _SUMMARY, _RECORDING, *_export_names(export)]
    if transcript:
        names.append(_TRANSCRIPT)
    files.check_writable(directory / "export" if export else directory)
    manifest.check(directory, names, older=_has_a_report(directory))
    taken = [directory / name for name in names if os.path.lexists(directory / name)]
    if taken and not force:
        raise ValueError(f"{taken[0]} exists: choose another folder, or replace it with --force")


def save(found: Findings, directory: Path, force: bool, export: Collection[str]) -> Path:
    export = [export] if isinstance(export, str) else export
    transcript = found.evaluation and found.evaluation.transcript
    check_outputs(directory, force, export, bool(transcript))
    summary = json.dumps(summary_of(found), indent=1, allow_nan=False)
    contents = {
        _PAGE: render_page(found).encode(errors="replace"),
        _SUMMARY: f"{summary}\n".encode(),
        _RECORDING: found.recording.to_bytes(),
        **_exported(found, export),
    }
    if transcript:
        contents[_TRANSCRIPT] = transcript.to_html().encode(errors="replace")
    # An earlier report's other files are removed, since they would look like part of this one.
    optional = {*_export_names(_EXPORTS), _TRANSCRIPT} if (directory / _SUMMARY).exists() else set()
    outdated = optional.intersection(manifest.unedited(directory)).difference(contents)
    manifest.write(directory, contents, older=_has_a_report(directory))
    for name in outdated:
        (directory / name).unlink()
    return directory / _PAGE


def _export_names(formats: Collection[str]) -> list[str]:
    return [f"export/{name}.{each}" for each in formats for name in _EXPORTS[each]]


def _exported(found: Findings, formats: Collection[str]) -> dict[str, bytes]:
    """The content of each file. A method that did not run has none."""
    made = {}
    if "jsonl" in formats:
        made = corpus.corpus_files(found.recording, found.facts, found.caveats)
    for each in formats:
        for name in _EXPORTS[each]:
            if each in figures.FORMATS and (figure := FIGURES[name](found)):
                if found.caveats:
                    note = figures.label(" ".join(found.caveats), "See the report's caveats.")
                    figure.suptitle(textwrap.fill(note, 80), size="small")
                made[f"{name}.{each}"] = folder.render(figure, each)
            elif each in ("csv", "tex") and (table := TABLES[name](found)).rows:
                notes = [" ".join(found.caveats)] * len(table.rows)
                table = dataclasses.replace(table, footnotes=found.caveats, row_notes=notes)
                made[f"{name}.{each}"] = folder.render(table, each)
    return {f"export/{name}": content for name, content in made.items()}


def _has_a_report(directory: Path) -> bool:
    """Version 0.2.0 kept no manifest, so its reports are recognised by their recording."""
    return (directory / _SUMMARY).is_file() and is_recording(directory / _RECORDING)
