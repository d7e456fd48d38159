import numpy as np
import pytest
from scipy import stats
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from gridcomm import Channel
from gridcomm.analysis import Variable, causal_graph, discover, graph_svg, record
from gridcomm.analysis.causal.independence import CanonicalCorrelation
from tests.analysis.planted import SMALL, heard, lagged, reader, team_of


def graph_of(team, task="Forced-v0", episodes=100, **options):
    live, cut = (
        record(team, task, episodes=episodes, condition=name, **options)
        for name in ("normal", "cut")
    )
    return causal_graph(live, cut)


def named(links):
    return {(link.source.name, link.target.name, link.lag) for link in links}


def chain(episodes=60, steps=25):
    """(episodes, steps, 3): m moves u two steps later, and u moves v. Episodes start far out."""
    rng = np.random.default_rng(0)
    data = rng.normal(size=(episodes, steps, 3))
    data[:, 0] += 8 * rng.normal(size=(episodes, 1))
    for t in range(1, steps):
        data[:, t, 0] += 0.8 * data[:, t - 1, 0]
        data[:, t, 1] += 0.8 * data[:, t - 2, 0] * (t > 1)
        data[:, t, 2] += 0.5 * data[:, t - 1, 1] + 0.7 * data[:, t - 1, 2]
    return data


def test_on_reals_the_whole_run_equals_tigramite_with_parcorr():
    data = chain()
    frame = DataFrame(dict(enumerate(data)), analysis_mode="multiple")
    theirs = PCMCI(frame, ParCorr()).run_pcmciplus(tau_max=2, pc_alpha=0.001, max_conds_dim=3)
    series = {Variable(name): data[..., i].ravel() for i, name in enumerate("muv")}
    links = discover(series, np.full(60, 25), max_lag=2).links
    assert named(links) == {("m", "m", 1), ("m", "u", 2), ("u", "v", 1), ("v", "v", 1)}
    assert len(links) == (theirs["graph"] != "").sum()
    for link in links:
        where = "muv".index(link.source.name), "muv".index(link.target.name), link.lag
        assert link.strength == pytest.approx(abs(theirs["val_matrix"][where]))
        assert link.p == pytest.approx(theirs["p_matrix"][where], rel=1e-6, abs=1e-300)


def test_on_symbols_the_test_is_cramers_v_and_the_analysis_of_variance():
    rng = np.random.default_rng(0)
    x, y = rng.integers(4, size=(2, 300))
    real = rng.normal(size=300) + 0.3 * (x == 2)
    blocks = [np.eye(4)[x], np.eye(4)[y], real[:, None]]  # each has a column too many
    test = CanonicalCorrelation(blocks, np.arange(300), 0)
    table = stats.contingency.crosstab(x, y).count
    strength, p, _ = test.run_test([(0, 0)], [(1, 0)])
    assert strength == pytest.approx(stats.contingency.association(table))
    assert p == pytest.approx(stats.chi2_contingency(table).pvalue, abs=0.01)
    anova = stats.f_oneway(*(real[x == symbol] for symbol in range(4)))
    assert test.run_test([(0, 0)], [(2, 0)])[1] == pytest.approx(anova.pvalue)


def test_variables_that_the_conditions_determine_are_independent():
    z = np.random.default_rng(0).normal(size=(300, 1))
    test = CanonicalCorrelation([z, 2 * z, -z], np.arange(300), 0)
    assert test.run_test([(0, 0)], [(1, 0)])[0] == pytest.approx(1)
    assert test.run_test([(0, 0)], [(1, 0)], [(2, 0)]) == (0, 1, False)


def test_many_lagged_and_same_step_conditions_give_the_partial_correlation():
    rng, rows = np.random.default_rng(0), np.arange(4, 300)
    data = rng.normal(size=(300, 4)) + rng.normal(size=(300, 1))
    given = [(2, 0), (3, -1), (0, -2), (1, -3), (2, -4)]
    known = np.column_stack([np.ones(len(rows)), *(data[rows + lag, i] for i, lag in given)])
    residuals = data[rows, :2] - known @ np.linalg.lstsq(known, data[rows, :2])[0]
    test = CanonicalCorrelation(np.hsplit(data, 4), rows, 4)
    strength = test.run_test([(0, 0)], [(1, 0)], given)[0]
    assert strength == pytest.approx(abs(np.corrcoef(residuals.T)[0, 1]))


def test_no_sample_crosses_the_start_of_an_episode():
    data = np.random.default_rng(0).normal(size=(400, 4, 2))
    data[1:, 0, 1] = data[:-1, -1, 0]  # b opens each episode with the last a of the one before
    series = {Variable(name): data[..., i].ravel() for i, name in enumerate("ab")}
    assert discover(series, np.full(400, 4), max_lag=1).links == []
    assert named(discover(series, np.array([1600]), max_lag=1).links) == {("a", "b", 1)}


@pytest.mark.parametrize(("delay", "wait"), [(0, 0), (0, 2), (2, 0)])
def test_a_known_lag_is_found_and_the_placebo_has_no_such_link(delay, wait):
    graph = graph_of(lagged(wait), channel=Channel(2, 3, delay=delay))
    lag = 1 + delay + wait
    crossing = [link for link in graph.links if link.crosses]
    assert named(crossing) == {
        ("agent_0.message[0]", "agent_1.move", lag),
        ("agent_1.message[0]", "agent_0.move", lag),
    }
    assert not any(link.in_placebo for link in crossing)
    physics = [link for link in graph.links if link.in_placebo]
    assert ("agent_0.move", "agent_0.x", 1) in named(physics)


def test_a_known_lag_of_reals_on_spread():
    def act(agent, obs):
        forces = 0.5 * agent.rng.random((len(obs), 4))
        forces[:, 1] += 0.25 * (1 + heard(agent, obs, 1)) * (agent.seat == 2)
        return forces, agent.rng.uniform(-1, 1, (len(obs), 2))

    graph = graph_of(team_of(act), "Spread-v0", episodes=40)
    strong = [link for link in graph.links if link.crosses and link.strength > 0.2]
    assert named(strong) == {("agent_0.message[1]", "agent_2.vx", 2)}


def test_links_from_a_hidden_common_cause_are_marked_by_the_placebo():
    def act(agent, obs):  # both read the same clock, and neither listens
        noisy = agent.rng.random(len(obs)) < 0.3
        message = np.where(noisy, agent.rng.integers(2, size=len(obs)), agent.step > 12)
        return agent.rng.integers(5, size=len(obs)), message[:, None]

    graph = graph_of(team_of(act), channel=Channel())
    crossing = [link for link in graph.links if link.crosses]
    assert crossing
    assert all(link.in_placebo for link in crossing)
    assert graph_svg(graph).count('class="link placebo"') == len(crossing)


def test_columns_are_dropped_by_name():
    def act(agent, obs):
        die = agent.rng.integers(3, size=len(obs))
        return agent.rng.integers(5, size=len(obs)), np.stack([die, die, 0 * die], axis=1)

    dropped = graph_of(team_of(act), episodes=20, channel=Channel(3, 3)).dropped
    assert dropped["goal_0.x"] == "constant within each episode"
    assert dropped["agent_0.message[1]"] == "the same as agent_0.message[0]"
    assert dropped["agent_0.message[2]"] == "constant"


def test_a_message_that_is_steady_within_an_episode_is_only_a_cause():
    graph = graph_of(reader(lambda agent, rows: agent.rng.random(rows)), **SMALL)
    messages = [link for link in graph.links if "message" in (link.source.kind, link.target.kind)]
    assert ("agent_0.message[0]", "agent_1.move", 1) in named(messages)
    assert all(link.target.kind != "message" and link.lag == 1 for link in messages)


def test_what_cannot_be_run_is_refused():
    live = record("random", episodes=20)
    with pytest.raises(ValueError, match="messages arrive in the placebo"):
        causal_graph(live, live)
    with pytest.raises(ValueError, match="another task"):
        causal_graph(live, record("random", episodes=20, size=5, condition="cut"))
    with pytest.raises(ValueError, match="record more episodes, or lower max_lag"):
        causal_graph(live, record("random", episodes=20, condition="cut"), max_lag=10)


def test_a_predators_cell_is_its_own_and_does_not_cross_to_its_message():
    graph = graph_of("talker", "PredatorPrey-Easy-v0", channel=Channel(1, None))
    owners = {variable.name: variable.agent for variable in graph.variables}
    assert (owners["predator_2.x"], owners["prey.x"]) == ("agent_2", "")
