"""What `explain` found, as JSON data."""

import dataclasses
import math
from typing import Any

import numpy as np

from gridcomm.analysis.report import wording
from gridcomm.analysis.report.findings import FALSE_ALARM_RATE, ComponentFindings, Findings

SUMMARY_FORMAT = 1


def summary_of(found: Findings) -> dict[str, Any]:
    """The content of summary.json. What is undefined or infinite is null."""
    config = found.recording.config
    return _plain(
        {
            "format": SUMMARY_FORMAT,
            "team": found.name,
            "task": config.task.id,
            "options": config.options(),
            "episodes": found.recording.episodes,
            "seed": found.seed,
            "unfinished": found.unfinished,
            "mixed": found.mixed,
            "headline": wording.headline(found),
            "verdict": " ".join(wording.in_words(found)),
            "false_alarm_rate": FALSE_ALARM_RATE,
            "components": [_component(found, part) for part in found.components],
            "groups": found.groups,
            "senders": found.said.senders if found.said else [],
            "senders_in_detail": [f"agent_{seat}" for seat in found.in_detail],
            "generalisation": found.generalisation,
            "influence": found.influence,
            "attention": found.attention,
            "attribution": found.attribution,
            "causal_graph": found.graph,
            "evaluation": found.evaluation,
            "skipped": found.skipped,
        }
    )


def _component(found: Findings, part: ComponentFindings) -> dict[str, Any]:
    meaning = part.meaning
    return {
        **part.component.to_dict(),
        "informative": part.informative,
        "heeded": part.heeded,
        "about": meaning.about,
        **_fields(meaning),
        "swap": part.swap,
        "listeners": [each for each in found.responses if each.component == part.component],
    }


def _fields(result: Any) -> dict[str, Any]:
    """A result's fields, with seats by name. The enclosing entry names its component."""
    return {
        name: f"agent_{value}" if name in ("sender", "listener") else value
        for name, value in vars(result).items()
        if name != "component"
    }


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value):
        value = _fields(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
