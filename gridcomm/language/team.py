"""A team whose seats are played by language models."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from gridcomm.common import checks, files
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.common.settings import parse_value, with_nulls
from gridcomm.engine import Config
from gridcomm.language.dialogue import Answer, Dialogue, Question
from gridcomm.language.models import Conversation, FunctionModel, Model, Reply, cached_reply
from gridcomm.teams import ProviderError, Spec

MAX_CALLS = 10_000
ATTEMPTS = 2
PROMPT = "{rules} {channel}"

ModelLike: TypeAlias = str | Callable[[Conversation], str]
Prompt: TypeAlias = str | Callable[[Conversation], Conversation]

_SECRET = re.compile(r"key|token$|secret|password|auth|header", re.IGNORECASE)


def language_team(
    model: ModelLike | Sequence[ModelLike],
    cache: str | os.PathLike[str] | None = None,
    *,
    prompt: Prompt = PROMPT,
    connections: int = 32,
    max_calls: int = MAX_CALLS,
    name: str | None = None,
    **options: Any,
) -> "LanguageTeam":
    """Make a team of a language model. Each seat has its own conversation in each episode.

    Args:
        model: A function from a list of `{"role", "content"}` dicts to a string, or the name of a
            model in Inspect, such as "openai/gpt-4o". A list gives each seat its own.
        cache: A folder that keeps the replies, so that none is paid for twice.
        prompt: The system prompt, in which {rules}, {channel} and {agent} are filled in. Or a
            function that rewrites the whole conversation before each call.
        connections: The most calls at once. A function is called from this many threads.
        max_calls: Play that could take more calls than this is refused.
        name: Identifies a function in the cache. By default its code and constants do.
        **options: For Inspect: fields of its `GenerateConfig`, such as `temperature`, and arguments
            of its `get_model`, such as `base_url`.
    """
    connections = checks.whole("connections", connections, 1, 1024)
    if not (isinstance(prompt, str) or callable(prompt)):
        raise ValueError(f"prompt must be a string or a function, got {prompt!r:.80}")
    given: Sequence[Any] = model if isinstance(model, list | tuple) else [model]
    if options and not any(isinstance(each, str) for each in given):
        raise ValueError(f"{next(iter(options))} is an option for Inspect, not for a function")
    if cache is None:
        name = "uncached"  # no fingerprint is needed
    models: list[Model] = []
    for seat, each in enumerate(given):  # seats with one model share its weights
        first = given.index(each)
        models.append(models[first] if first < seat else _model(each, connections, name, options))
    if not isinstance(cache, str | os.PathLike | None):
        raise ValueError(f"cache must be a folder or None, got {cache!r:.80}")
    if cache is not None:
        files.check_writable(cache := Path(cache).expanduser().absolute())
    max_calls = checks.whole("max_calls", max_calls, 1)
    return LanguageTeam(models, cache, prompt, connections, max_calls)


def named_team(name: str) -> "LanguageTeam":
    """The team of "MODEL,key=value,...", which caches its replies unless `cache=none`."""
    with needs("llm"):
        import platformdirs
    model, *assignments = (part.strip() for part in name.split(","))
    options: dict[str, Any] = {"cache": platformdirs.user_cache_path("gridcomm") / "replies"}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if _SECRET.search(key) or (key == "base_url" and re.search("[@?]", value)):
            raise ValueError("a team's name goes into reports, so give keys in the environment")
        if not (equals and value):
            raise ValueError("a language model's name reads llm:MODEL, or llm:MODEL,key=value")
        options[key] = with_nulls(value if key in ("cache", "prompt") else parse_value(value))
    return language_team(model, **options)


def _model(model: Any, connections: int, name: str | None, options: dict[str, Any]) -> Model:
    if callable(model):
        return FunctionModel(model, name)
    if not isinstance(model, str):
        raise ValueError(f"a model is a function or a name in Inspect, got {model!r:.80}")
    from gridcomm.language.inspect_model import InspectModel

    return InspectModel(model.removeprefix("llm:"), connections, options)


@dataclass(eq=False)
class LanguageTeam:
    """What `language_team` returns."""

    models: Sequence[Model]
    cache: Path | None
    prompt: Prompt
    connections: int
    max_calls: int
    unmetered_calls: int = 0
    """The calls made without a `Meter`, which would have checked the limit in advance."""

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> "LanguageAgent":
        if len(self.models) not in (1, n := spec.config.n_agents):
            raise ValueError(
                f"give one model, or one for each of {n} seats: got {len(self.models)}"
            )
        return LanguageAgent(self, spec.config, seat, int(rng.integers(2**63)))

    def check_calls(self, calls: int, limit: int | None = None) -> None:
        if calls > (limit := limit or self.max_calls):
            raise ProviderError(
                f"this could make {calls:,} model calls, past the limit of {limit:,}: play fewer "
                "or shorter episodes, or raise --max-calls (max_calls in Python)"
            )


@dataclass
class Occupant:
    """One seat's part in one episode. Where agents come and go, a row has several in turn."""

    row: int
    draw: str
    conversation: Conversation
    ticks: int = 0
    unread: list[str] = field(default_factory=list)
    """The messages that came on steps on which nothing was asked."""
    sent: Conversation = field(default_factory=list)
    """What the model was last given, which a `prompt` function may have rewritten."""
    calls: list[dict[str, Any]] = field(default_factory=list)
    """For the transcript: each call's new messages, its reply, and the action in words."""
    usage: Counter[str] = field(default_factory=Counter)


class LanguageAgent:
    """Plays one seat in every row of a batch. The rows' calls are made concurrently."""

    def __init__(self, team: LanguageTeam, config: Config, seat: int, seed: int) -> None:
        self.team, self.config, self.seat, self.seed = team, config, seat, seed
        self.model, self.dialogue = team.models[seat % len(team.models)], Dialogue(config, seat)
        self.metered = False
        self.occupants: list[Occupant] = []
        self._current: dict[int, Occupant] = {}
        self._state: Callable[[], Array] | None = None

    def inform(self, state: Callable[[], Array]) -> None:
        """Play the `informed` control, which sees `state()` and neither talks nor listens."""
        self._state, self.dialogue = state, Dialogue(self.config, self.seat, mute=True)

    def act(self, obs: Array, first: Array) -> Any:
        return self.act_on(np.ones(len(obs), np.bool_), obs, first)

    def act_on(self, playing: Array, obs: Array, first: Array) -> Any:
        if not (self.metered or self.occupants):
            turns = sum(Dialogue(self.config, s).most_turns for s in range(self.config.n_agents))
            self.team.check_calls(self.team.unmetered_calls + len(playing) * turns * ATTEMPTS)
        states, turns_now = self._state and self._state(), []
        for row, seen, is_new in zip(playing.nonzero()[0].tolist(), obs, first, strict=True):
            occupant = (
                self._begin(row) if is_new or row not in self._current else self._current[row]
            )
            state = None if states is None else states[row]
            turns_now.append((occupant, self.dialogue.question(seen, occupant.ticks, state)))
            occupant.ticks += 1
        before = sum(occupant.usage["calls"] for occupant, _ in turns_now)
        answers = self._answer_all(turns_now)
        if not self.metered:
            self.team.unmetered_calls += sum(o.usage["calls"] for o, _ in turns_now) - before
        return self.dialogue.layout.unflatten(np.array([answer.action for answer in answers]))

    def _begin(self, row: int) -> Occupant:
        template = self.team.prompt if isinstance(self.team.prompt, str) else PROMPT
        parts = {
            "rules": self.dialogue.rules,
            "channel": self.dialogue.channel_rules,
            "agent": f"agent_{self.seat}",
        }
        system = re.sub(r"\{(rules|channel|agent)\}", lambda found: parts[found[1]], template)
        draw = f"{self._current[row].draw}+" if row in self._current else f"{self.seed}/{row}"
        self._current[row] = Occupant(row, draw, [{"role": "system", "content": system.strip()}])
        self.occupants.append(self._current[row])
        return self._current[row]

    def _answer_all(self, turns: list[tuple[Occupant, Question]]) -> list[Answer]:
        if self.team.connections == 1 or not any(question.request for _, question in turns):
            return [self._answer(*turn) for turn in turns]
        pool = ThreadPoolExecutor(self.team.connections)
        try:
            futures = [pool.submit(self._answer, *turn) for turn in turns]
            for future in as_completed(futures):
                future.result()
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            self.model.interrupt()
            raise
        finally:  # calls under way are already paid for, so they finish even after an error
            pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]

    def _answer(self, occupant: Occupant, question: Question) -> Answer:
        occupant.unread += question.heard
        if not question.request:
            return self.dialogue.default(question)
        content, occupant.unread = str(question._replace(heard=occupant.unread)), []
        occupant.usage["turns"] += 1
        for _ in range(ATTEMPTS):
            prompt, reply = self._call(occupant, content)
            answer = self.dialogue.read(question, reply.text)
            action = answer and self.dialogue.in_words(question, answer.action)
            occupant.calls.append({"prompt": prompt, "reply": reply.text, "action": action})
            if answer:
                occupant.usage["truncated"] += answer.truncated or reply.cut_short
                return answer
            content = f"That reply could not be read. {question.request}"
        occupant.usage.update(unparsed=1, truncated=int(reply.cut_short))
        return self.dialogue.default(question)

    def _call(self, occupant: Occupant, content: str) -> tuple[Conversation, Reply]:
        """Call the model. It returns the messages that the last call lacked, and the reply."""
        sent = asked = [*occupant.conversation, {"role": "user", "content": content}]
        if callable(self.team.prompt):
            sent = self.team.prompt([dict(message) for message in sent])
        reply = cached_reply(
            self.model, sent, self.dialogue.reply_length, occupant.draw, self.team.cache
        )
        occupant.usage.update({"cached" if reply.cached else "calls": 1, "tokens": reply.tokens})
        # Some providers refuse a conversation with an empty message in it.
        said = {"role": "assistant", "content": reply.text.strip() or "..."}
        before, occupant.sent, occupant.conversation = occupant.sent, sent, [*asked, said]
        continues = before and sent[: len(before)] == before
        return sent[len(before) + 1 :] if continues else sent, reply
