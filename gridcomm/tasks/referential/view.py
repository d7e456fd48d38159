"""How the referential game is drawn, and what its sender knows."""

from typing import TYPE_CHECKING

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.rendering import Scene, View, palette
from gridcomm.tasks.referential.rules import RECEIVER, SENDER, ReferentialRules

if TYPE_CHECKING:
    from gridcomm.analysis import Recording
    from gridcomm.rendering.canvas import Board

_PLACES = np.array([(0.25, 0.22), (0.75, 0.22)])
_CARDS_TOP, _CARDS_HEIGHT, _CARD_WIDTH = 0.42, 0.54, 0.42
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
_RIGHT = palette.goal_colour(1)


class ReferentialPainter:
    """Each object is a card of its values. The receiver's answer is outlined once it is given."""

    def __init__(self, config: Config) -> None:
        self.rules = config.rules_as(ReferentialRules)

    def view(self, scene: Scene) -> View:
        return View(0, 0, 1, 1)

    def places(self, scene: Scene) -> Array:
        return _PLACES

    def paint_ground(self, board: "Board", scene: Scene) -> None:
        target, (cards, chosen) = self._values(scene, "object"), self._receivers_cards(scene)
        board.text("the sender sees", (0.25, 0.36))
        board.text(f"the receiver {'picks' if self.rules.shown else 'names'}", (0.75, 0.36))
        self._card(board, target, (0.25, _CARDS_TOP), 0.11, palette.RULE)
        height = min(0.11, _CARDS_HEIGHT / len(cards))
        for index, card in enumerate(cards):
            outline = _RIGHT if card == target else palette.FAILED
            top = (0.75, _CARDS_TOP + index * height)
            self._card(board, card, top, height, outline if index == chosen else palette.RULE)

    def paint_agents(self, board: "Board", scene: Scene) -> None:
        for seat in (SENDER, RECEIVER):
            board.agent(seat, _PLACES[seat], 0.055)

    def text(self, scene: Scene) -> list[str]:
        cards, chosen = self._receivers_cards(scene)
        lines = [f"A{SENDER} sees: {self._values(scene, 'object')}"]
        if self.rules.shown:
            lines.append(f"A{RECEIVER} sees: {' | '.join(cards)}")
        return [*lines, f"A{RECEIVER} answers: {'?' if chosen is None else cards[chosen]}"]

    def _values(self, scene: Scene, group: str) -> str:
        return ", ".join(f"{scene.state[f'{group}.{i}']:.0f}" for i in range(self.rules.attributes))

    def _receivers_cards(self, scene: Scene) -> tuple[list[str], int | None]:
        given = scene.state["answer.given"]
        if not self.rules.shown:
            return ([self._values(scene, "answer")], 0) if given else (["?"], None)
        cards = [self._values(scene, f"candidate_{i}") for i in range(self.rules.shown)]
        return cards, int(scene.state["answer.0"]) if given else None

    def _card(
        self, board: "Board", words: str, top: tuple[float, float], height: float, outline: str
    ) -> None:
        corners = (_SQUARE - (0.5, 0)) * (_CARD_WIDTH, 0.85 * height) + top
        board.area(corners, outline, opacity=0.2)
        board.line(corners, outline, pixels=3)
        pixels = min(30, 0.9 * height * board.scale)
        board.text(words, corners[:4].mean(axis=0), pixels, room=_CARD_WIDTH)


def facts(recording: "Recording", seat: int) -> dict[str, Array]:
    """The object's attributes. They are NaN for the receiver, which does not see them."""
    return {
        name: values if seat == SENDER else np.full(len(values), np.nan)
        for name, values in recording.frame(seat).items()
        if name.startswith("object.")
    }
