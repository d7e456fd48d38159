"""The HTML report. Its templates escape every value, so names that users supply stay text."""

import base64
import functools
import io
import math
from collections import defaultdict
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps, image

from gridcomm.analysis.attribution.attribution import Attribution
from gridcomm.analysis.causal.discovery import CausalGraph
from gridcomm.analysis.facts import facts_of
from gridcomm.analysis.protocol.permutation import PERMUTATIONS
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import are_choices, move_labels, move_names
from gridcomm.analysis.report.dictionary import MOST_SYMBOLS, dictionary
from gridcomm.analysis.report.findings import FALSE_ALARM_RATE, FEW_LINKS, Findings
from gridcomm.analysis.report.wording import in_words
from gridcomm.channel import Channel, text
from gridcomm.common.arrays import Array
from gridcomm.rendering import Renderer

MOST_REPLAY_STEPS = 60

_MOST_BARS = 32
_MOST_LINKS = 40
_NEVER_THERE = "#e4e6eb"


def replay_pictures(recording: Recording) -> list[str]:
    """Data URLs of the world before each step of the report's episode."""
    episode = _typical_episode(recording)
    scenes = recording.scenes(episode)[: MOST_REPLAY_STEPS + 1]
    renderer = Renderer("rgb_array")
    return [_data_url(renderer.draw(scene), "webp", method=0) for scene in scenes]


def render_page(found: Findings) -> str:
    recording = found.recording
    facts = functools.cache(lambda seat: facts_of(recording, seat, found.facts))
    entries = {
        part.component: dictionary(
            recording, part.meaning, facts(part.component.sender), found.responses
        )
        for part in found.components
        if part.component.sender in found.in_detail
    }
    return _template("report.html").render(
        found=found,
        words=in_words(found),
        entries=entries,
        moves=move_names(recording),
        discrete=are_choices(recording.layout.moves),
        # On a grid y points down, and in a continuous world it points up.
        heat=functools.partial(_heat, y_up=not recording.layout.moves.discrete),
        bars=_bars,
        written=_written,
        move_labels=move_labels,
        episode=_typical_episode(recording),
        most_steps=MOST_REPLAY_STEPS,
        few_links=FEW_LINKS,
        most_links=_MOST_LINKS,
        false_alarm_rate=FALSE_ALARM_RATE,
        permutations=PERMUTATIONS,
        most_symbols=MOST_SYMBOLS,
    )


def graph_svg(graph: CausalGraph) -> str:
    """The links between one agent's messages and another agent, as an SVG picture."""
    links = [link for link in graph.links if link.crosses][:_MOST_LINKS]
    return _template("graph.svg").render(graph=graph, links=links)


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gridcomm.analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(name)


def _number(value: float, style: str = ".2f") -> str:
    if math.isinf(value):
        return "unbounded"
    return "–" if math.isnan(value) else format(value, f"z{style}")


def _bars(found: Attribution) -> dict[tuple[str, bool], float]:
    """Each (input, is it a message) and its share. Long messages get one bar for each sender."""
    shares: dict[tuple[str, bool], float] = defaultdict(float)
    for name, share, is_message in zip(found.inputs, found.shares, found.is_message, strict=True):
        whole = is_message and len(found.inputs) > _MOST_BARS
        shares[f"{name.partition('.')[0]}'s message" if whole else name, is_message] += share
    return shares


def _heat(shares: Array, y_up: bool) -> str:
    colours = colormaps["Blues"].with_extremes(bad=_NEVER_THERE)
    return _data_url(colours(shares[::-1] if y_up else shares, bytes=True), "png")


def _data_url(pixels: Array, kind: str, **options: Any) -> str:
    content = io.BytesIO()
    image.imsave(content, np.ascontiguousarray(pixels), format=kind, pil_kwargs=options)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _typical_episode(recording: Recording) -> int:
    return int(np.argsort(recording.lengths, kind="stable")[recording.episodes // 2])


def _written(message: Array, channel: Channel) -> str:
    if channel.is_text:
        return f'"{text.decode(message)}"'
    return " ".join(format(value, ".0f" if channel.vocab else "+.2f") for value in message)
