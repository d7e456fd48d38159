"""A scene as a picture: the task's world, the messages over it, and a panel that lists them."""

import textwrap

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.rendering import palette
from gridcomm.rendering.canvas import Board, Canvas
from gridcomm.rendering.painter import Painter
from gridcomm.rendering.scene import Scene, SceneMessage

WIDTH, HEIGHT = 768, 512
_MARGIN = 16
_SIDE = HEIGHT - 2 * _MARGIN
_PANEL_LEFT, _PANEL_WIDTH = HEIGHT, WIDTH - HEIGHT - _MARGIN
_CARD_HEIGHT = 48
_LINE_HEIGHT = 16
_MOST_CARDS = 6
_MOST_ARCS = 256
_FEW_ARCS = 24  # past this many, arcs are hairlines, or they would hide the world


def draw(painter: Painter, scene: Scene) -> Array:
    """(HEIGHT, WIDTH, 3) uint8, whatever the task and its options."""
    canvas = Canvas(WIDTH, HEIGHT, palette.PAGE)
    canvas.box((_MARGIN - 1, _MARGIN - 1), (_SIDE + 2, _SIDE + 2), palette.FAINT)
    canvas.box((_MARGIN, _MARGIN), (_SIDE, _SIDE), palette.FLOOR)
    board = Board(canvas, (_MARGIN, _MARGIN), _SIDE, painter.view(scene))
    painter.paint_ground(board, scene)
    messages = scene.messages(_MOST_ARCS)
    places = painter.places(scene) if hasattr(painter, "places") else scene.agents
    if len(places):
        _draw_traffic(canvas, board.to_pixels(places), messages, scene.delay)
    painter.paint_agents(board, scene)
    _draw_panel(canvas, scene, messages)
    _draw_legend(canvas, board.shows_goals)
    return canvas.pixels()


def _draw_traffic(canvas: Canvas, agents: Array, messages: list[SceneMessage], delay: int) -> None:
    """An arrowhead travels along each arc. A message that fails is a cross where its arc ends."""
    few = len(messages) <= _FEW_ARCS
    width, size = (2, 7) if few else (0.5, 3)
    for message in messages:
        start, end = agents[message.sender], agents[message.receiver]
        if (start == end).all():
            continue
        along = 0.3 + 0.4 * (message.age + 1) / (delay + 1)
        colour = palette.agent_colour(message.sender)
        if message.failed:
            path = _arc(start, end, np.linspace(0, along - 0.2, 12))
            for dash in path.reshape(-1, 2, 2):
                canvas.line(dash, colour, width)
            _cross(canvas, path[-1], size, palette.INK if few else colour)
            continue
        arrived = message.age == delay
        canvas.line(_arc(start, end, np.linspace(0, 1 if arrived else along, 20)), colour, width)
        behind, at = _arc(start, end, np.array([along - 0.01, along]))
        _arrowhead(canvas, at, at - behind, size, colour)


def _arc(start: Array, end: Array, along: Array) -> Array:
    """Bowed to one side, so that the two directions of a pair stay apart."""
    bow = 0.5 * _turned(end - start) * (along * (1 - along))[:, None]
    return np.clip(start + (end - start) * along[:, None] + bow, _MARGIN, _MARGIN + _SIDE)


def _turned(vector: Array) -> Array:
    return np.array([vector[1], -vector[0]])


def _arrowhead(canvas: Canvas, at: Array, heading: Array, size: float, colour: str) -> None:
    ahead = size * heading / max(float(np.hypot(*heading)), 1e-9)
    aside = 0.8 * _turned(ahead)
    canvas.polygon([at + ahead, at - ahead + aside, at - ahead - aside], colour)


def _cross(canvas: Canvas, at: Array, size: float, colour: str = palette.INK) -> None:
    for diagonal in 0.8 * size * np.array([[1, 1], [1, -1]]):
        canvas.line([at - diagonal, at + diagonal], colour, size / 2.2)


def _draw_panel(canvas: Canvas, scene: Scene, messages: list[SceneMessage]) -> None:
    left, right = _PANEL_LEFT, _PANEL_LEFT + _PANEL_WIDTH
    title = scene.config.task.id
    canvas.text(title, (left, 30), np.clip(580 / len(title), 20, 32), room=_PANEL_WIDTH)
    canvas.text(scene.clock, (left, 60), 21, palette.FAINT)
    canvas.text(scene.note, (right, 60), 21, anchor="midright", room=_PANEL_WIDTH / 2)
    spent = min(scene.world_step / scene.config.max_steps, 1)
    canvas.box((left, 74), (_PANEL_WIDTH, 5), palette.RULE, rounding=2)
    canvas.box((left, 74), (_PANEL_WIDTH * spent, 5), palette.FAINT, rounding=2)

    top = 102
    channel = f"channel: {scene.config.channel or 'none'}"
    for line in textwrap.wrap(channel, 36, max_lines=2, placeholder=" …"):
        canvas.text(line, (left, top), 19, palette.FAINT, room=_PANEL_WIDTH)
        top += 18
    cards = messages[:_MOST_CARDS]
    for message in cards:
        lines, size = [message.content.replace(" ", "  ")], 22
        if scene.has_text:  # text may use the room of the cards that are absent
            spare = (_MOST_CARDS - len(cards)) * _CARD_HEIGHT // (len(cards) * _LINE_HEIGHT)
            lines = textwrap.wrap(message.content, 33, max_lines=1 + spare, placeholder=" …")
            size = 18
        top += _draw_card(canvas, message, lines, size, top) + 4
    if len(messages) > _MOST_CARDS:
        totals = ", ".join(f"{count} {status}" for status, count in scene.tally().items())
        canvas.text(totals, (left, top + 8), 16, palette.FAINT, room=_PANEL_WIDTH)


def _draw_legend(canvas: Canvas, goals: bool) -> None:
    left, bottom = _PANEL_LEFT, HEIGHT - _MARGIN - 7
    canvas.disc((left + 7, bottom), 7, palette.agent_colour(0))
    canvas.text("agent", (left + 18, bottom), 17, palette.FAINT)
    if goals:
        canvas.box((left + 64, bottom - 7), (14, 14), palette.goal_colour(0), rounding=2)
        canvas.text("goal", (left + 83, bottom), 17, palette.FAINT)
    else:
        left -= 54
    _arrowhead(canvas, np.array([left + 126, bottom]), np.array([1, 0]), 6, palette.FAINT)
    _cross(canvas, np.array([left + 204, bottom]), 6)
    for offset, word in ((136, "message"), (214, "lost")):
        canvas.text(word, (left + offset, bottom), 17, palette.FAINT)


def _draw_card(canvas: Canvas, message: SceneMessage, lines: list[str], size: int, top: int) -> int:
    """Return the card's height."""
    left, height = _PANEL_LEFT, _CARD_HEIGHT + _LINE_HEIGHT * max(len(lines) - 1, 0)
    canvas.box((left, top), (_PANEL_WIDTH, height), palette.FLOOR, rounding=6)
    canvas.agent(message.sender, (left + 19, top + 15), 9)
    canvas.agent(message.receiver, (left + 59, top + 15), 9)
    between = np.array([left + 39, top + 15])
    if message.failed:
        _cross(canvas, between, 5)
    else:
        _arrowhead(canvas, between, np.array([1, 0]), 5, palette.FAINT)
    colour = palette.FAILED if message.failed else palette.FAINT
    canvas.text(message.status, (left + _PANEL_WIDTH - 10, top + 15), 18, colour, "midright")
    colour = palette.FAINT if message.failed else palette.INK
    for index, line in enumerate(lines):
        at = left + 10, top + 36 + index * _LINE_HEIGHT
        canvas.text(line, at, size, colour, room=_PANEL_WIDTH - 20)
    return height
