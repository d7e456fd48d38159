"""Recording and explaining tasks that use the wider contract. Each team has a planted answer."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import gridcomm
from gridcomm import Channel, analysis
from gridcomm.analysis import Recording
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import EVALUATION_DOMAIN, play, seat_rngs
from gridcomm.rendering import Renderer, Scene
from gridcomm.teams import find_team
from gridcomm.worlds.base import Column, Moves, Rules
from tests.analysis.recording.test_recording import header, rewritten

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
GUESSER, VISITOR = 2, 3


@dataclass(frozen=True, kw_only=True)
class GossipRules(Rules):
    """Seats 0 and 1 see a secret. One of them is heard, in the first slot, and seat 2 guesses.

    Seat 3 comes on step 2. There are no positions, and the game may end early without success.
    """

    n_agents: int = 4
    max_steps: int = 6
    moves = Moves(("zero", "one"), discrete=True)
    provides = ("terminated", "active", "senders")

    def frame_columns(self):
        return [Column("own", "secret", 0, 1), Column("own", "turn", 0, 1)]

    def state_columns(self):
        return [Column("secret", "value", 0, 1), Column("heard", "seat", 0, 1, categorical=True)]

    def build(self, num_envs):
        return GossipWorld(num_envs)


class GossipWorld:
    def __init__(self, num_envs):
        self.secret, self.heard, self.last = np.zeros((3, num_envs), int)
        self.terminated = np.zeros(num_envs, bool)
        self.active = np.ones((num_envs, 4), bool)
        self.senders = np.full((num_envs, 4, 3), -1)

    def reset(self, rows, keys):
        self.secret[rows], self.heard[rows] = keys[rows] % 2, keys[rows] // 2 % 2
        self.last[rows] = 3 + keys[rows] // 4 % 3
        self.terminated[rows] = self.active[rows, VISITOR] = False
        self.senders[rows, GUESSER, 0] = self.heard[rows]

    def step(self, actions, keys, steps, rewards, success):
        success[:] = actions[:, GUESSER, 0] == self.secret
        rewards[:] = success[:, None]
        self.terminated[:], self.active[:, VISITOR] = steps >= self.last, steps >= 1

    def observe(self, rows, obs):
        obs[rows, :2, 0] = self.secret[rows, None]
        obs[rows, self.heard[rows], 1] = 1

    def state(self):
        return np.stack([self.secret, self.heard], axis=1, dtype=np.float32)


class Gossip:
    """Seat 0 tells the secret when it is heard. Seat 1 tells it only when it is not."""

    def __init__(self, spec, seat, rng):
        self.layout, self.seat, self.rng, self.guess = spec.layout, seat, rng, 0

    def act(self, obs, first):
        received, messages = self.layout.read(obs)
        self.guess = np.where(received[:, 0], messages[:, 0, 0], self.guess)
        honest = obs[:, 1] == (self.seat == 0)
        said = np.where(honest, obs[:, 0], self.rng.integers(2, size=len(obs)))
        return self.layout.pack(self.guess * (self.seat == GUESSER), said[:, None])


@pytest.fixture
def gossip():
    gridcomm.register("Gossip-v0", GossipRules, channel=Channel(length=1, vocab=2))
    yield "Gossip-v0"
    del gridcomm.engine.TASKS["Gossip-v0"]


@pytest.mark.parametrize("extra", [{}, {"talk_rounds": 1, "window": 3}], ids=str)
def test_only_what_could_be_heard_counts_and_goes_to_its_true_sender(gossip, extra):
    found = gridcomm.explain(Gossip, gossip, episodes=200, channel=Channel(1, 2, **extra))
    parts = found.components
    assert [part.informative for part in parts] == [True, False, False, False]
    assert [part.heeded for part in parts] == [True, True, False, False]
    assert parts[0].meaning.about == ["own.secret"]
    assert parts[0].meaning.information["own.secret"].value == pytest.approx(1, abs=0.03)
    tables = {r.component.sender: r.table for r in found.responses if r.listener == GUESSER}
    if not extra:
        np.testing.assert_array_equal(tables[0][:2], np.eye(2))
        # Seat 0 is heard in half the episodes, and half of the donors' bits differ.
        assert parts[0].swap.move_changes["swapped"] == pytest.approx(0.25 * 0.8, abs=0.06)
    influence = {(each.sender, each.listener): each for each in found.influence}
    assert set(influence) == {(0, GUESSER), (1, GUESSER)}
    assert influence[0, GUESSER].across_episodes > 0.85
    assert influence[0, GUESSER].cic == 0
    page = found.to_html()
    assert "(empty seat)" in page
    assert ("(talk round)" in page) == bool(extra)
    assert len(found.pictures) > 3
    str(found).encode("cp1252")


def test_seats_links_and_endings_are_stored_and_replayed(gossip, tmp_path):
    gridcomm.record("random", gossip, episodes=30).save(tmp_path / "a.npz")
    recording = Recording.load(tmp_path / "a.npz")
    np.testing.assert_array_equal(recording.active[:, VISITOR], recording.step >= 2)
    np.testing.assert_array_equal(recording.first[:, VISITOR], recording.step == 2)
    sent = recording.step < recording.lengths[recording.episode] - 1
    np.testing.assert_array_equal(recording.audible[:, 1], sent & (recording.states[:, 1] == 1))
    last = recording.starts + recording.lengths - 1
    np.testing.assert_array_equal(recording.success, recording.rewards[last, 0] == 1)
    assert recording.to_frame()["received.slot_0[0]"].notna().sum() == sent.sum()

    alone = gridcomm.record("random", gossip, episodes=1)
    arena, renderer = TaskArena(alone.config), Renderer("ansi")
    obs = arena.start(range(1), 0, EVALUATION_DOMAIN)
    turns = play(find_team("random"), arena, obs, seat_rngs(arena, 0))
    live = [renderer.draw(Scene.of(arena.env)) for _ in turns]
    assert alone.replay(mode="ansi")[1:-1] == live[:-1]


def test_arrays_without_the_senders_are_refused(gossip):
    made = gridcomm.record("random", gossip, episodes=3)
    arrays = {name: getattr(made, name) for name in ("observations", "actions", "rewards", "links")}
    ended = made.step == made.lengths[made.episode] - 1
    with pytest.raises(ValueError, match="needs senders"):
        Recording.from_arrays(gossip, **arrays, ended=ended)
    built = Recording.from_arrays(gossip, **arrays, ended=ended, senders=made.senders)
    np.testing.assert_array_equal(built.audible, made.audible)


def test_a_game_whose_seats_differ(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    task = "wrap_mpe2:SpeakerListener-Mute-v0"
    found = gridcomm.explain("wrap_mpe2:team", task, episodes=60, max_cycles=3)
    speaker, listener = found.components
    assert (speaker.informative, speaker.heeded) == (True, True)
    assert (listener.informative, listener.heeded) == (False, False)
    assert [len(found.recording.frame(seat)) for seat in (0, 1)] == [3, 11]
    assert json.loads(json.dumps(found.to_dict()))["task"] == "SpeakerListener-Mute-v0"
    assert "<section" in found.to_html()


def test_without_a_facts_hook_the_state_adds_to_the_frame(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    recording = gridcomm.record("own_task:Pointer", "own_task:Corridor-v0", episodes=60)
    guide, walker = analysis.what_is_said(recording).components
    assert list(guide.information) == ["exit.side", "state.walker.x", "move"]
    assert "state.exit.x" in walker.information
    assert guide.about[0] == "exit.side"
    assert not walker.informative
    np.testing.assert_array_equal(recording.scenes()[-1].agents[1], recording.scenes()[-1].goals[0])


def test_a_file_imports_the_module_that_it_names_only_with_trust(tmp_path, monkeypatch):
    code = 'import gridcomm\ngridcomm.register("Named-v0", "Forced-v0")\n'
    (tmp_path / "named_by_a_file.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    for fields in [
        {"task": "named_by_a_file:Named-v0"},
        {"task": "Named-v0", "module": "named_by_a_file", "format": 2},
    ]:
        path = rewritten(tmp_path / "a.npz", header=header(**fields))
        for call in (Recording.load, gridcomm.explain):
            with pytest.raises(ValueError, match=r"named_by_a_file.*--trust"):
                call(path)
    known = rewritten(tmp_path / "b.npz", header=header(task="named_by_a_file:Forced-v0"))
    assert Recording.load(known).episodes == 20
    assert "named_by_a_file" not in sys.modules
    Recording.load(path, trust=True).save(tmp_path / "again.npz")
    del gridcomm.engine.TASKS["Named-v0"], sys.modules["named_by_a_file"]
    with pytest.raises(ValueError, match="--trust"):
        Recording.load(tmp_path / "again.npz")
