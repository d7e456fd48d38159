import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics
from hypothesis import given
from hypothesis import strategies as st

import gridcomm
from gridcomm import Channel
from tests.engine.strategies import configs, random_flat

MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]


def team_action(layout, flat):
    """(rows, n, A) as the agents' actions concatenated, key by key for a Dict."""
    actions = layout.unflatten(flat)
    if isinstance(actions, dict):
        return {key: part.reshape(len(flat), -1) for key, part in actions.items()}
    return actions.reshape(len(flat), -1)


@given(configs(), st.sampled_from(MODES))
def test_the_native_vector_env_does_what_gymnasiums_own_loop_does(config, mode):
    id, options = f"gridcomm/{config.task.id}", config.options()
    native = gymnasium.make_vec(id, 1, autoreset_mode=mode, **options)
    loop = gymnasium.make_vec(id, 1, "sync", {"autoreset_mode": mode}, **options)
    assert native.metadata["autoreset_mode"] is mode
    assert native.action_space == loop.action_space
    assert native.observation_space == loop.observation_space
    np.testing.assert_equal(native.reset(seed=4), loop.reset(seed=4))
    native.action_space.seed(0)
    for _ in range(20):
        actions = native.action_space.sample()
        (*ours, info), (*theirs, their_info) = native.step(actions), loop.step(actions)
        np.testing.assert_equal(ours, theirs)
        assert [part.dtype for part in ours] == [part.dtype for part in theirs]
        assert info.keys() == their_info.keys()
        if "final_obs" in info:
            assert (info["final_obs"][0] == their_info["final_obs"][0]).all()
            np.testing.assert_equal(info["final_info"], their_info["final_info"])


@given(configs())
def test_the_team_view_stacks_the_agents_and_averages_their_rewards(config):
    env = gymnasium.make_vec(f"gridcomm/{config.task.id}", 3, **config.options())
    batch, rng = gridcomm.make_batch(config, 3, autoreset="next_step"), np.random.default_rng(0)
    assert (env.reset(seed=1)[0] == batch.reset(1)[0]).all()
    for _ in range(5):
        flat = random_flat(batch, rng)
        actions = team_action(batch.layout, flat)
        assert actions in env.action_space
        (obs, rewards, *_), expected = env.step(actions), batch.step_flat(flat)
        assert (obs == expected[0]).all()
        assert rewards == pytest.approx(expected[1].mean(axis=1))


@pytest.mark.parametrize("mode", MODES)
def test_gymnasiums_vector_wrappers_count_the_episodes(mode):
    env = gymnasium.make_vec("gridcomm/Forced-v0", 2, max_steps=3, autoreset_mode=mode)
    env = DictInfoToList(RecordEpisodeStatistics(env))
    env.reset(seed=0)
    infos = [env.step(np.zeros((2, 18), int))[4][1] for _ in range(8)]
    first = next(info for info in infos if "episode" in info)
    assert (first["episode"]["l"], first["episode"]["r"]) == (3, pytest.approx(-0.03))
    assert sum("episode" in info for info in infos) == 2


def test_max_steps_is_the_only_limit():
    env = gymnasium.make("gridcomm/Navigate-v0", max_steps=500, channel=None)
    assert env.action_space == spaces.MultiDiscrete([5, 5])
    env.reset(seed=0)
    results = [env.step([0, 0]) for _ in range(500)]
    assert [result[2:4] for result in results] == [(False, False)] * 499 + [(False, True)]
    assert [type(value) for value in results[-1][1:4]] == [float, bool, bool]


@pytest.mark.parametrize(("limit", "steps"), [(None, 20), (5, 5), (500, 20)])
def test_max_episode_steps_cuts_short_as_it_does_in_make(limit, steps):
    env = gymnasium.make_vec("gridcomm/Forced-v0", 2, max_episode_steps=limit)
    assert env.max_steps == steps


@pytest.mark.parametrize("options", [{}, {"partner": "talker"}])
def test_resetting_by_mask_plays_what_same_step_autoreset_does(options):
    options = {"size": 3, "frame_stack": 2, "channel": Channel(2, 3, delay=1), **options}
    manual, auto = (
        gymnasium.make_vec("gridcomm/Forced-v0", 8, autoreset_mode=mode, **options)
        for mode in (AutoresetMode.DISABLED, AutoresetMode.SAME_STEP)
    )
    np.testing.assert_equal(manual.reset(seed=0), auto.reset(seed=0))
    auto.action_space.seed(0)
    partial_resets = 0
    for _ in range(60):
        actions = auto.action_space.sample()
        (obs, *ours, _), (expected, *theirs, info) = manual.step(actions), auto.step(actions)
        np.testing.assert_equal(ours, theirs)
        if (ended := ours[1] | ours[2]).any():
            assert (obs == info["final_obs"]).all()
            with pytest.raises(ValueError, match="with a reset_mask"):
                manual.step(actions)
            obs[:] = 7  # the caller's to change
            obs, _ = manual.reset(options={"reset_mask": ended})
            partial_resets += not ended.all()
        assert (obs == expected).all()
    assert partial_resets


@pytest.mark.parametrize(
    ("mode", "mask", "message"),
    [
        ("NextStep", [True, True], "reset_mask needs"),
        ("Disabled", [True], "must be 2 booleans"),
        ("Disabled", [0, 1], "must be 2 booleans"),
        ("Disabled", [True, False], "must start every row"),
    ],
)
def test_a_bad_reset_mask(mode, mask, message):
    env = gymnasium.make_vec("gridcomm/Forced-v0", 2, autoreset_mode=mode)
    with pytest.raises(ValueError, match=message):
        env.reset(options={"reset_mask": np.array(mask)})


def test_a_vector_env_renders_each_row():
    env = gymnasium.make_vec("gridcomm/Forced-v0", 2, render_mode="ansi")
    env.reset(seed=0)
    first, second = env.render()
    assert first != second


def walk_to_what_was_said(layout, obs):
    """The listener's half of the talker's protocol with 2 symbols of 10: they are x and y."""
    received, said = layout.read(obs)
    dx, dy = np.moveaxis(said[..., 0, :] - obs[..., :2], -1, 0)
    move = np.select([~received[..., 0], dx > 0, dx < 0, dy > 0, dy < 0], [0, 4, 3, 2, 1])
    return layout.pack(move, obs[..., layout.observation["teammate_goal"]])


@pytest.mark.parametrize("seat", [0, 1])
def test_one_seat_wins_beside_the_talker(seat):
    env = gymnasium.make("gridcomm/Forced-v0", partner="talker", seat=seat, channel=Channel(2, 10))
    for seed in range(5):
        (obs, _), ended = env.reset(seed=seed), False
        while not ended:
            obs, _, success, timeout, _ = env.step(walk_to_what_was_said(env.unwrapped.layout, obs))
            ended = success or timeout
        assert success


class Witness:
    """A partner that holds the adapter to the team protocol."""

    def __init__(self, spec, seat, rng):
        self.rng, self.finished = rng, None

    def act(self, obs, first):
        assert (first == (self.finished is None)).all()
        blank = ~obs.any(axis=1)  # a Forced agent and a goal never start on one cell
        assert self.finished is not None or not blank.any()
        assert self.finished is None or len(self.finished) == len(obs)
        self.finished = blank
        return self.rng.integers(5, size=len(obs))


@pytest.mark.parametrize("mode", MODES)
def test_partners_in_a_vector_env_whose_rows_end_at_different_times(mode):
    options = {"partner": "talker", "channel": Channel(2, 10), "autoreset_mode": mode}
    env = gymnasium.make_vec("gridcomm/Forced-v0", 16, **options)
    obs, wins = env.reset(seed=0)[0], 0
    for _ in range(60):
        obs, _, success, timeout, _ = env.step(walk_to_what_was_said(env.layout, obs))
        assert not timeout.any()
        wins += success.sum()
    assert wins > 3 * 16

    options = {"partner": Witness, "channel": None, "size": 2, "autoreset_mode": mode}
    env = gymnasium.make_vec("gridcomm/Forced-v0", 16, **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    assert sum(env.step(env.action_space.sample())[2].sum() for _ in range(30)) > 0


def test_a_seats_observation_holds_nothing_of_its_partners():
    env = gymnasium.make("gridcomm/Forced-v0", partner="random")
    obs, _ = env.reset(seed=0)
    assert obs.base.size == obs.size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partner": "talkr"}, "did you mean 'talker'"),
        ({"partner": "random", "seat": 2}, "seat must be a whole number from 0 to 1"),
        ({"seat": 1}, "seat needs a partner"),
        ({"partner": lambda spec, seat, rng: 1 / 0}, "the partner raised ZeroDivisionError"),
    ],
)
def test_a_bad_partner_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("gridcomm/Forced-v0", **options)
