"""The referential game in words."""

from collections.abc import Sequence

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.language import Frame, TextView, reading
from gridcomm.language.view import listed
from gridcomm.tasks.referential.rules import SENDER, ReferentialRules

_WORDS = {
    "color": "red blue green yellow purple orange pink brown black white gray gold",
    "shape": "circle square triangle star heart cube diamond ring cone arrow cross moon",
    "material": "wood glass metal paper stone plastic rubber wool clay leather ice wax",
    "place": "kitchen garden beach forest desert attic school harbor cave bridge farm tower",
}


class ReferentialText(TextView):
    """Values are named by words, or by their attribute and number once the words run out."""

    def __init__(self, config: Config, seat: int) -> None:
        super().__init__(config, seat)
        self.game = rules = config.rules_as(ReferentialRules)
        self.is_heard, self.most_moves = seat == SENDER, int(seat != SENDER)
        self.words: dict[str, list[str]] = {}
        for name in [*_WORDS, *(f"trait{i}" for i in range(len(_WORDS), 32))][: rules.attributes]:
            words = _WORDS.get(name, "").split()
            words += [f"{name}_{value}" for value in range(len(words), rules.values)]
            self.words[name] = words[: rules.values]
        # If messages are numbers, the seats share no words, so both are told the values' numbers.
        self.numbered = bool(config.channel and not config.channel.is_text)

    def rules(self) -> str:
        if self.is_heard:
            lines = ["You see an object that your partner cannot see."]
        else:
            lines = ["Your partner sees an object, which you must name."]
            lines += [f"{name.title()}s: {', '.join(words)}." for name, words in self.words.items()]
        if self.numbered:
            lines.append(f"Its {listed(self.words)} are numbered from 0 to {self.game.values - 1}.")
        return " ".join(lines)

    def describe(self, frame: Frame, step: int) -> str:
        if self.is_heard:
            return self.reveal(frame)
        shown = (frame[f"candidate_{index}"] for index in range(self.game.shown))
        lines = [f"Candidate {index}: {self._object(each)}" for index, each in enumerate(shown)]
        return "\n".join(lines) or ("" if frame["step"][0] else "Wait.")

    def reveal(self, state: Frame) -> str:
        return f"The object is {self._object(state['object'])}."

    def moves(self, frame: Frame) -> bool:
        return not self.is_heard and bool(frame["step"][0])

    def sender(self, slot: int) -> str:
        return "Your partner"

    def ask_message(self) -> str:
        if self.numbered:
            return "Tell your partner what the object is."
        return "In one short sentence, what is the object?"

    def ask_move(self) -> str:
        if self.game.shown:
            return "Which candidate is the object? Reply with its number."
        ask = f"What is the {listed(self.words)} of the object?"
        return f"{ask} Reply with a number for each." if self.numbered else ask

    def read_move(self, reply: str) -> Sequence[float] | None:
        if self.game.shown:
            return super().read_move(reply) or reading.numbers(reply)[:1] or None
        found = [reading.mentions(reply, words) for words in self.words.values()]
        return [each[0] for each in found] if all(found) else super().read_move(reply)

    def _object(self, values: Array) -> str:
        numbers = values.astype(int).tolist()
        name = " ".join(words[n] for words, n in zip(self.words.values(), numbers, strict=True))
        name = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
        return f"{name}, or {' '.join(map(str, numbers))} in numbers" if self.numbered else name
