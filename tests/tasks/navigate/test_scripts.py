import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridcomm
from gridcomm.tasks.navigate.beliefs import BeliefTracker
from gridcomm.tasks.navigate.scripts.sweeps import sweeps
from gridcomm.teams import SCRIPTED, seat_rng, spec_of
from tests.tasks.playing import WIDE, played

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("task", "most_steps"),
    [
        ("Paper-6x6-Full-v0", 5.5),
        ("Paper-6x6-v0", 9.5),
        ("Paper-10x10-v0", 33),
        ("Paper-15x15-v0", 59),
        ("Navigate-v0", 21),
    ],
)
def test_silence_always_wins_and_soon(task, most_steps):
    result = played("silent", task, 1000, channel=None)
    assert result.success.all()
    assert result.steps.mean() < most_steps


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"observation": "paper_unsigned"}, 1),
        ({"observation": "paper_unsigned", "n_agents": 3}, 1),
        ({"observation": "paper_absolute"}, 1),
        ({"observation": "paper_located", "slip": 0.2}, 1),
        ({"observation": "paper", "n_agents": 5}, 1),
        ({"observation": "paper", "slip": 0.1}, 0.9),
        ({"n_agents": 5, "slip": 0.2, "frame_stack": 2}, 1),
        ({"size": 6, "vision_range": 0}, 1),
        ({"size": 2}, 1),
        ({"size": 41, "vision_range": 7.5}, 1),
    ],
    ids=str,
)
def test_silence_copes_with_every_option(options, least):
    assert played("silent", "Navigate-v0", channel=None, **options).success.mean() >= least


@pytest.mark.parametrize(
    ("size", "sight", "blind"), [(10, 2, False), (6, 3, True), (7, 1.5, False), (43, 3, True)]
)
def test_a_cell_is_settled_only_once_all_before_it_were_seen(size, sight, blind):
    front, back = sweeps(size, float(sight), blind)
    assert (front.rank + back.rank == size**2 - 1).all()
    for sweep in (front, back):
        assert (np.abs(np.diff(sweep.path, axis=0)).sum(axis=1) == 1).all()
        latest = 0
        for cell in sorted(np.ndindex(size, size), key=sweep.rank.__getitem__):
            assert sweep.settled[cell] == latest
            seen_at = next(i for i, at in enumerate(sweep.path) if math.dist(at, cell) <= sight)
            latest = max(latest, seen_at)


@pytest.mark.parametrize("style", ["navigate", "paper", "paper_unsigned", "paper_absolute"])
def test_without_slip_beliefs_are_never_wrong(style):
    env = gridcomm.make_batch(
        "Navigate-v0", 300, autoreset="disabled", size=6, observation=style, channel=None
    )
    obs, _ = env.reset(seed=1)
    senses, rng = BeliefTracker(spec_of(env.config)), np.random.default_rng(0)
    senses.allocate(300)
    moves = np.zeros((300, 2, 1))
    for step in range(60):
        senses.update(obs[:, 0], np.full(300, step == 0), moves[:, 0, 0].astype(np.int64))
        at = env.world.agents[:, 0]
        assert ((senses.bounds[..., 0] <= at) & (at <= senses.bounds[..., 1])).all()
        goals = np.take_along_axis(env.world.goals, env.world.order[:, 0, :, None], axis=1)
        right = (senses.offsets[:, :, 0] == goals - at[:, None]).all(axis=-1)
        assert right[senses.counts == 1].all()
        moves = rng.integers(5, size=(300, 2, 1)).astype(float)
        obs, *_ = env.advance(moves)
    assert senses.located.mean() > 0.5
    assert (senses.counts == 1).mean() > 0.3


def test_talking_saves_over_15_percent_of_the_steps():
    talker, silent = (played(team, "Navigate-v0", 500, size=15) for team in ("talker", "silent"))
    assert talker.success.all()
    assert talker.steps.mean() < 0.85 * silent.steps.mean()


@pytest.mark.parametrize(
    "channel",
    [
        {},
        {"vocab": None, "length": 2},
        {"vocab": None, "length": 8, "noise": 0.1},
        {**WIDE, "noise": 0.1},
        {**WIDE, "drop": 0.5},
        {**WIDE, "delay": 2},
        {**WIDE, "range": 8},
        {**WIDE, "gated": True, "cost": 0.002, "targeted": True},
        {**WIDE, "gated": True, "cost": 0.01},
    ],
    ids=str,
)
def test_the_talker_beats_silence_on_any_channel_worth_using(channel):
    talker = played("talker", "Navigate-v0", 300, size=15, channel=channel)
    assert talker.success.all()
    silent = played("silent", "Navigate-v0", 300, size=15, channel=None)
    assert talker.returns.mean() > silent.returns.mean()


@pytest.mark.parametrize("channel", [None, {**WIDE, "gated": True, "cost": 0.5}])
def test_the_talker_keeps_quiet_where_talk_cannot_pay(channel):
    silent = played("silent", "Navigate-v0", channel=None)
    assert (played("talker", "Navigate-v0", channel=channel).returns == silent.returns).all()


@pytest.mark.parametrize("observation", ["navigate", "paper"])
def test_talkers_split_a_large_grid(observation):
    options = {"size": 48, "n_agents": 4, "vision_range": 3, "max_steps": 600}
    talker, silent = (
        played(team, "Navigate-v0", 30, observation=observation, **options)
        for team in ("talker", "silent")
    )
    assert talker.success.all()
    assert talker.steps.mean() < 0.9 * silent.steps.mean()


@settings(max_examples=25)
@given(
    size=st.sampled_from([3, 6, 10]),
    n_agents=st.integers(2, 4),
    vision_range=st.sampled_from([2, None]),
    observation=st.sampled_from(["navigate", "paper", "paper_unsigned", "paper_located"]),
    channel=st.fixed_dictionaries(
        {
            "length": st.sampled_from([1, 3, 8]),
            "vocab": st.sampled_from([2, 16, None]),
            "noise": st.sampled_from([0, 0.1]),
            "drop": st.sampled_from([0, 0.3]),
            "delay": st.integers(0, 2),
            "targeted": st.booleans(),
        }
    ),
)
def test_the_talker_wins_whatever_the_options(**options):
    assert played("talker", "Navigate-v0", 20, **options).success.all()


@pytest.mark.parametrize("task", ["Navigate-v0", "Paper-v0", "Paper-6x6-v0", "Forced-v0"])
@pytest.mark.parametrize("team", ["silent", "talker"])
def test_an_agent_forgets_the_last_episode_when_told_first(task, team):
    def steps_of_second_episode(reuse):
        env = gridcomm.make_batch(task, 1)
        spec = spec_of(env.config)
        obs, _ = env.reset(seed=3)
        agents, actions = None, []
        for _ in range(2):
            if not (reuse and agents):
                agents = [SCRIPTED[team](spec, seat, seat_rng(0, seat)) for seat in range(2)]
            actions, ended = [], False
            while not ended:
                first = np.array([not actions])
                actions.append(np.stack([a.act(obs[:, i], first) for i, a in enumerate(agents)], 1))
                obs, _, terminated, truncated, _ = env.step(actions[-1])
                ended = terminated[0] or truncated[0]
        return np.array(actions).tolist()

    assert steps_of_second_episode(True) == steps_of_second_episode(False)
