import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import gridcomm
from gridcomm import Channel
from gridcomm.analysis import Recording, record
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import EVALUATION_DOMAIN, play, seat_rngs
from gridcomm.rendering import Renderer, Scene
from gridcomm.teams import find_team
from tests.analysis import planted

SAMPLE = Path(__file__).parents[1] / "samples" / "recording-1.npz"
FIELDS = [field.name for field in dataclasses.fields(Recording)][1:]


@pytest.fixture(scope="module")
def talk():
    return record("talker", "Forced-v0", episodes=30, **planted.SMALL)


def rewritten(path, **changes):
    with np.load(SAMPLE) as archive:
        arrays = {**archive, **changes}
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


def header(**changes):
    with np.load(SAMPLE) as archive:
        fields = json.loads(archive["header"].tobytes()) | changes
    return np.frombuffer(json.dumps(fields).encode(), np.uint8)


def test_it_holds_the_episodes_that_evaluate_plays():
    options = {"size": 3, "episodes": 200, "channel": None}  # then `normal` has every episode
    score = gridcomm.evaluate("random", "Forced-v0", **options).conditions["normal"]
    recording = gridcomm.record("random", "Forced-v0", **options)
    assert 0 < recording.success.mean() == score.success
    assert recording.returns.mean() == pytest.approx(score.mean_return)
    assert recording.lengths.mean() == score.steps


def test_rows_line_up(talk):
    np.testing.assert_array_equal(talk.observations[:, 1, :2], talk.states[:, 2:4])
    np.testing.assert_array_equal(talk.sent[:, 0, 0], talk.states[:, 6:8])
    np.testing.assert_array_equal(talk.final_states[:, :4], talk.final_states[:, 4:])
    later = np.flatnonzero(talk.step > 0)
    moved = talk.states[later, 0] - talk.states[later - 1, 0]
    np.testing.assert_array_equal(moved, np.array([0, 0, 0, -1, 1])[talk.moves[later - 1, 0]])


@pytest.mark.parametrize("vocab", [3, None])
def test_what_is_sent_arrives_after_the_delay(vocab):
    channel = Channel(length=2, vocab=vocab, delay=2, gated=True, targeted=True)
    recording = record("random", "Forced-v0", episodes=5, n_agents=3, channel=channel)
    rows = np.flatnonzero(recording.step >= 3)
    spoke = recording.spoke[rows - 3, 2, 1]  # from agent_2 to agent_1
    assert 0 < spoke.mean() < 1
    assert not recording.arrived[recording.step < 3].any()
    np.testing.assert_array_equal(recording.arrived[rows, 1, 1], spoke)
    np.testing.assert_array_equal(
        recording.received[rows, 1, 1], recording.sent[rows - 3, 2, 1] * spoke[:, None]
    )


@pytest.mark.parametrize("task", ["Paper-6x6-v0", "Spread-Blind-v0"])
def test_save_and_load(task, tmp_path):
    recording, path = record("random", task, episodes=3, max_steps=9), tmp_path / "a.npz"
    recording.save(path)
    loaded = Recording.load(path)
    assert loaded.config == recording.config
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(loaded, name), getattr(recording, name))
    with pytest.raises(ValueError, match="exists"):
        recording.save(path)


def test_the_committed_sample_opens():
    sample = Recording.load(SAMPLE)
    assert (sample.episodes, sample.config.size, sample.success.all()) == (20, 4, True)
    np.testing.assert_array_equal(sample.sent[:, 0, 0], sample.states[:, 6:8])


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"header": header(format=3, novelty=1)}, "format version 3, newer"),
        ({"header": None}, "not a gridcomm recording"),
        ({"header": header(task="Paper-v0")}, "observations do not fit"),
        ({"header": header(task="Mine-v0")}, "unknown task"),
        ({"rewards": None}, "incomplete: it has no rewards"),
        ({"lengths": np.zeros(0, int)}, "recording is empty"),
        ({"lengths": np.array([3, 4])}, r"observations must have shape \(7, 2, 13\)"),
        ({"lengths": np.array([3, 99])}, "1 to 8 steps"),
        ({"success": np.array([print], object)}, "Object arrays cannot be loaded"),
    ],
)
def test_a_bad_file_is_refused(changes, error, tmp_path):
    with pytest.raises(ValueError, match=rf"bad\.npz.*{error}"):
        Recording.load(rewritten(tmp_path / "bad.npz", **changes))


def test_a_file_cut_off_or_damaged_anywhere_is_refused(tmp_path):
    whole, path = SAMPLE.read_bytes(), tmp_path / "bad.npz"
    for size in range(0, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut off" if size else "is empty"):
            Recording.load(path)
    path.write_bytes(whole[:200] + bytes(20) + whole[220:])
    with pytest.raises(ValueError, match="damaged"):
        Recording.load(path)


def test_arrays_that_do_not_fit_the_task_are_refused(talk):
    with pytest.raises(ValueError, match=r"do not fit.*position\.x runs from 0 to 5"):
        dataclasses.replace(talk, config=talk.config.replace(size=5, max_steps=12))
    with pytest.raises(ValueError, match="must be a whole number"):
        dataclasses.replace(talk, actions=talk.actions + 0.5)
    with pytest.raises(ValueError, match="rewards must be finite"):
        dataclasses.replace(talk, rewards=talk.rewards * np.nan)


def test_too_many_episodes_are_refused_at_once():
    with pytest.raises(ValueError, match="past the limit"):
        record("random", episodes=10**9)


def test_from_one_environment(talk):
    arrays = {name: getattr(talk, name) for name in ("observations", "actions", "rewards")}
    ended = talk.step == talk.lengths[talk.episode] - 1
    built = Recording.from_arrays("Forced-v0", **arrays, ended=ended, **planted.SMALL)
    np.testing.assert_array_equal(built.lengths, talk.lengths)
    np.testing.assert_array_equal(built.received, talk.received)
    with pytest.raises(ValueError, match="no states"):
        built.replay()
    for bad, error in [
        (np.roll(ended, 1), "cut off"),
        (ended & False, "empty"),
        (ended[1:], "shape"),
    ]:
        with pytest.raises(ValueError, match=error):
            Recording.from_arrays("Forced-v0", **arrays, ended=bad, **planted.SMALL)


def test_from_a_batch_with_dict_actions():
    options = {"size": 2, "max_steps": 7, "channel": Channel(vocab=None)}
    env, rng = gridcomm.make_batch("Forced-v0", 40, **options), np.random.default_rng(0)
    actions = {"move": rng.integers(5, size=(20, 40, 2)), "message": rng.random((20, 40, 2, 1))}
    obs, steps = env.reset(seed=0)[0], []
    for move, message in zip(*actions.values(), strict=True):
        state = env.state()
        after, rewards, won, late, _ = env.step({"move": move, "message": message})
        steps.append((obs, rewards, won | late, state))
        obs = after
    arrays = dict(
        zip(("observations", "rewards", "ended", "states"), zip(*steps, strict=True), strict=True)
    )
    built = Recording.from_arrays("Forced-v0", actions=actions, **arrays, **options)
    assert built.episodes == np.sum(arrays["ended"])
    assert len(set(built.lengths)) > 2
    np.testing.assert_array_equal(built.arrived[:, 0, 0], built.step > 0)
    later = np.flatnonzero(built.step)
    np.testing.assert_array_equal(built.received[later, 0], built.sent[later - 1, 1])


def test_data_frame(talk):
    frame = talk.to_frame()
    assert len(frame) == 2 * talk.lengths.sum()
    assert frame.agent[:3].tolist() == ["agent_0", "agent_1", "agent_0"]
    own = frame[frame.agent == "agent_0"]
    assert (own["sent[0]"] == own["state.goal_1.x"]).all()
    assert (own["received.agent_1[1]"].isna() == (own.step == 0)).all()
    np.testing.assert_allclose(own.groupby("episode").reward.sum(), talk.returns)
    forces = record("random", "Spread-v0", episodes=1, channel=None)
    np.testing.assert_array_equal(forces.to_frame()["move.up"], forces.moves[..., 3].ravel())


@pytest.mark.parametrize("task", ["Navigate-v0", "Spread-v0"])
def test_a_replay_shows_what_the_live_renderer_did(task):
    reach = 6 if task == "Navigate-v0" else 1.5
    channel = Channel(2, 4, drop=0.3, delay=1, range=reach, gated=True, targeted=True)
    recording = record("random", task, episodes=1, n_agents=3, max_steps=12, channel=channel)
    arena, renderer = TaskArena(recording.config), Renderer("ansi")
    obs = arena.start(range(1), 0, EVALUATION_DOMAIN)
    live = [renderer.draw(Scene.of(arena.env))]
    for _ in play(find_team("random"), arena, obs, seat_rngs(arena, 0)):
        live.append(renderer.draw(Scene.of(arena.env)))
    scenes, text = recording.scenes(), recording.replay(mode="ansi")
    assert {"delivered", "lost", "out of range"} <= {key for s in scenes for key in s.tally()}
    assert len(text) == len(live)
    assert text[:-2] == live[:-2]  # the last two messages were due after the end
