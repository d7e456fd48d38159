"""A task as a PettingZoo parallel environment of strings."""

import string
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper

from gridcomm.adapters.pettingzoo_env import parallel_env
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.language.dialogue import Dialogue, Question

_LONGEST_OBSERVATION, _LONGEST_REPLY = 2**24, 2**16


def text_env(task: str | Config, *, render_mode: str | None = None, **options: Any) -> "TextEnv":
    """Make a task as a PettingZoo parallel environment with `Text` observations and actions.

    An observation is the prompt that `language_team` would send, and an agent's first one starts
    with the rules. An action is a reply. One that cannot be read plays the default action.

    An agent's info has `asked`, whether its next reply counts, and `unparsed` and `truncated`,
    which describe its last one. An agent that is not asked may be left out of the actions.
    """
    return TextEnv(parallel_env(task, render_mode=render_mode, **options))


class AnyText(spaces.Text):
    """A space that contains any characters, and samples up to 80 printable ones."""

    def __init__(self, max_length: int) -> None:
        super().__init__(max_length, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            mask = int(self.np_random.integers(81)), None
        return super().sample(mask, probability)


class TextEnv(BaseParallelWrapper):
    """What `text_env` returns."""

    env: Any

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_spaces = {a: AnyText(_LONGEST_OBSERVATION) for a in env.possible_agents}
        self.action_spaces = {agent: AnyText(_LONGEST_REPLY) for agent in env.possible_agents}
        self._dialogues: dict[str, Dialogue] = {}
        self._questions: dict[str, Question] = {}
        self._ticks: dict[str, int] = {}

    def observation_space(self, agent: str) -> spaces.Text:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Text:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        obs, infos = self.env.reset(seed, options)
        seats = enumerate(self.env.possible_agents)  # the limit on steps may have been changed
        self._dialogues = {agent: Dialogue(self.env.config, seat) for seat, agent in seats}
        self._ticks = dict.fromkeys(self._dialogues, 0)
        for info in infos.values():
            info |= {"unparsed": False, "truncated": False}
        return self._in_words(obs, infos), infos

    def step(self, actions: Mapping[str, str]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.env.agents:
            return self.env.step(actions)
        if not isinstance(actions, Mapping):
            raise ValueError(f"actions must be a dict from agent to reply, got {actions!r:.80}")
        checks.all_known("agent", actions, self._dialogues)
        chosen, notes, layout = {}, {}, self.env.layout
        for agent, dialogue in self._dialogues.items():
            question = self._questions[agent]
            reply = actions.get(agent) if question.request else ""
            if not isinstance(reply, str):
                raise ValueError(f"{agent}'s action must be a string, got {reply!r:.80}")
            read = dialogue.read(question, reply)
            answer = read or dialogue.default(question)
            chosen[agent] = layout.unflatten(layout.pad(answer.action, dialogue.layout))
            notes[agent] = {"unparsed": read is None, "truncated": answer.truncated}
        obs, rewards, terminations, truncations, infos = self.env.step(chosen)
        for agent, info in infos.items():
            info |= notes[agent]
        return self._in_words(obs, infos), rewards, terminations, truncations, infos

    def _in_words(self, obs: Mapping[str, Array], infos: dict[str, Any]) -> dict[str, str]:
        prompts = {}
        for agent, dialogue in self._dialogues.items():
            tick = 0 if infos[agent].get("first") else self._ticks[agent]
            question = dialogue.question(dialogue.layout.crop(obs[agent]), tick)
            self._questions[agent] = question
            self._ticks[agent] = tick + 1
            infos[agent]["asked"] = bool(question.request and self.env.agents)
            rules = f"{dialogue.rules} {dialogue.channel_rules}".strip()
            prompt = str(question) if self.env.agents else "The episode has ended."
            prompts[agent] = prompt if tick else f"{rules}\n\n{prompt}"
        return prompts
