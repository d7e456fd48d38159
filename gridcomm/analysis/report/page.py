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
from gridcomm.analysis.report.findings import FALSE_ALARM_RATE, Findings
from gridcomm.analysis.report.graph_layout import lay_out, lay_out_beyond_placebo
from gridcomm.analysis.report.wording import in_words
from gridcomm.channel import text
from gridcomm.common.arrays import Array
from gridcomm.rendering import Renderer

MOST_REPLAY_STEPS = 60

_MOST_BARS = 32
_MOST_MESSAGES_HEARD = 3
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
    episode = _typical_episode(recording)
    return _template("report.html").render(
        found=found,
        words=in_words(found),
        entries=entries,
        moves=move_names(recording),
        discrete=are_choices(recording.layout.moves),
        # On a grid y points down, and in a continuous world it points up.
        heat=functools.partial(_heat, y_up=not recording.layout.moves.discrete),
        bars=_bars,
        few=found.graph and lay_out_beyond_placebo(found.graph),
        many=found.graph and lay_out(found.graph),
        episode=episode,
        steps=_replay_steps(recording, episode),
        pictures=found.pictures,
        false_alarm_rate=FALSE_ALARM_RATE,
        permutations=PERMUTATIONS,
        most_symbols=MOST_SYMBOLS,
    )


def graph_svg(graph: CausalGraph) -> str:
    """The links between one agent's messages and another agent, as an SVG picture."""
    return _template("graph.svg").render(drawing=lay_out(graph))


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


def _replay_steps(recording: Recording, episode: int) -> list[list[dict[str, Any]]]:
    """For each step and agent, in words: what it heard, then what it did and said."""
    start, layout = recording.starts[episode], recording.layout
    rows = range(start, start + min(recording.lengths[episode], MOST_REPLAY_STEPS))
    channel, moved = layout.channel, recording.moved
    talk = (recording.sent, recording.spoke & recording.audible[..., None]) if channel else None

    def written(message: Array) -> str:
        if channel and channel.is_text:
            return f'"{text.decode(message)}"'
        style = ".0f" if channel and channel.vocab else "+.2f"
        return " ".join(format(value, style) for value in message)

    def lines(names: list[str], messages: Array, present: Array) -> list[str]:
        return [
            (name if len(messages) > 1 else "") + written(message)
            for name, message, there in zip(names, messages, present, strict=False)
            if there
        ] or ["nothing"]

    def move(row: int, seat: int) -> str:
        moves, made = recording.layouts[seat].moves, recording.actions[row, seat]
        if not moved[row, seat]:
            return "(talk round)" if recording.active[row, seat] else "(empty seat)"
        if moves.discrete:
            return moves.names[move_labels(moves, made)]
        return ", ".join(f"{name} {x:.2f}" for name, x in zip(moves.names, made, strict=False))

    def turn(row: int, seat: int) -> dict[str, Any]:
        if talk is None:
            return {"move": move(row, seat), "heard": [], "said": []}
        teammates = layout.teammates(seat)
        senders = teammates if recording.senders is None else recording.senders[row, seat]
        inbox = recording.received[row, seat], recording.arrived[row, seat]
        outbox = talk[0][row, seat], talk[1][row, seat]
        heard = lines([f"from agent_{other}: " for other in senders], *inbox)
        if len(heard) > _MOST_MESSAGES_HEARD:  # their words are in the previous step's table
            heard = ["from agents " + ", ".join(map(str, np.compress(inbox[1], senders)))]
        return {
            "move": move(row, seat),
            "heard": heard,
            "said": lines([f"to agent_{other}: " for other in teammates], *outbox),
        }

    return [[turn(row, seat) for seat in range(layout.n_agents)] for row in rows]
