"""Causal discovery over states and messages, by tigramite's PCMCI+, beside a placebo."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gridcomm.analysis.causal.independence import CanonicalCorrelation
from gridcomm.analysis.errors import NotApplicableError
from gridcomm.analysis.measures import categories
from gridcomm.analysis.protocol.components import components_of
from gridcomm.analysis.recording import Recording
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.common.forking import spread

MAX_VARIABLES = 64
MAX_LAG = 16
MAX_COLUMNS = 6000
SAMPLES = 4000

_LEAST_SAMPLES = 100
_MOST_SYMBOLS = 16
_DEEP = {"max_conds_dim": 3}
# The number of conditioning sets grows as the variables cubed, so many get a shallower search.
_MANY_VARIABLES = 32
_SHALLOW = {"max_conds_dim": 1, "max_conds_py": 6, "max_conds_px": 6}
_SPARE_EPISODES = 1.5
_FEW_VARIABLES = 16  # a search over so few is too quick to be worth a second process


class Variable(NamedTuple):
    """One time series. `kind` is "state", "move" or "message"; `agent` is whose it is."""

    name: str
    agent: str = ""
    kind: str = "state"
    symbolic: bool = False


class Link(NamedTuple):
    """`target` depends on `source` of `lag` steps earlier. At lag 0 no direction is claimed.

    Attributes:
        strength: From 0 to 1. For two reals, the size of their partial correlation.
        in_placebo: It is also found with the channel cut, so messages do not cause it.
    """

    source: Variable
    target: Variable
    lag: int
    strength: float
    p: float
    in_placebo: bool = False

    @property
    def crosses(self) -> bool:
        """Whether it joins one agent's message to something of another agent's."""
        kinds = (self.source.kind, self.target.kind)
        return self.source.agent != self.target.agent and "message" in kinds

    @property
    def steers(self) -> bool:
        """Whether it runs from a message to another agent's later move or state."""
        return self.crosses and self.target.kind != "message" and self.lag > 0

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "source": self.source.name, "target": self.target.name}


class Discovery(NamedTuple):
    links: list[Link]
    dropped: dict[str, str]
    """The variables that were left out, each with the reason."""


@dataclasses.dataclass(frozen=True)
class CausalGraph:
    """The links found as played, and those found on as many samples with the channel cut."""

    variables: list[Variable]
    links: list[Link]
    placebo_links: list[Link]
    dropped: dict[str, str]
    placebo_dropped: dict[str, str]
    max_lag: int
    alpha: float
    samples: int

    @property
    def beyond_placebo(self) -> list[Link]:
        """The links between one agent's messages and another agent that beat the placebo.

        Such a link is absent from the placebo. It is also stronger than every link of its kind that
        only the placebo has, since those show what chance can produce. Links that steer come first.
        """
        played = {link[:3] for link in self.links}
        chance = [link for link in self.placebo_links if link.crosses and link[:3] not in played]
        links = [
            link
            for link in self.links
            if link.crosses
            and not link.in_placebo
            and all(link.strength > each.strength for each in chance if each.steers == link.steers)
        ]
        return sorted(links, key=lambda link: not link.steers)

    def to_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "variables": [variable._asdict() for variable in self.variables],
            "links": [link.to_dict() for link in self.links],
            "placebo_links": [link.to_dict() for link in self.placebo_links],
        }


def causal_graph(
    live: Recording,
    cut: Recording,
    *,
    max_lag: int | None = None,
    alpha: float = 0.001,
    samples: int = SAMPLES,
    moves: bool | None = None,
    jobs: int | None = None,
) -> CausalGraph:
    """Run PCMCI+ on a recording and on its placebo, and mark the links that both have.

    `beyond_placebo` holds the links between one agent's messages and another agent that the placebo
    lacks, and that are stronger than any of their kind which only the placebo has.

    The test is Pillai's trace on residuals, with symbols one-hot, and its level assumes normal
    errors. The search conditions on at most 3 variables beside a link's parents. With over 32
    variables it conditions on 1 beside the 6 strongest parents of each end, which leaves more
    indirect links. Near-copies and noiseless dynamics hide links. `dropped` names the columns that
    are constant or copies.

    Args:
        live: A team's episodes.
        cut: The same team's, from `record(..., condition="cut")`.
        max_lag: The longest lag to look for. By default the channel's delay plus 3, or plus 2 or
            1 if that is needed to keep half of the steps: an episode's first 2·max_lag are lost.
        alpha: The level of each test.
        samples: The most steps to use of each.
        moves: Whether moves are variables too. By default discrete ones are and forces are not,
            since the velocity that they determine would hide their links.
        jobs: The most processes. By default the two searches get one each, if there are cores.
    """
    channel = live.channel
    if live.config != cut.config:
        raise ValueError(f"the placebo is of another task: {cut.config}, not {live.config}")
    if cut.arrived.any():
        raise ValueError("messages arrive in the placebo: record it with condition='cut'")
    max_lag = checks.whole("max_lag", _usual_lag(live) if max_lag is None else max_lag, 1, MAX_LAG)
    usable = [len(_usable_rows(each.lengths, max_lag)) for each in (live, cut)]
    samples = min(checks.whole("samples", samples, _LEAST_SAMPLES, 100_000), *usable)
    with_moves = live.layout.moves.discrete if moves is None else moves
    series = [_series(each, with_moves) for each in (live, cut)]

    def search(run: int) -> Discovery:
        lengths = (live, cut)[run].lengths
        return discover(series[run], lengths, max_lag, alpha, samples, 1 + channel.delay)

    found, placebo = spread(search, range(2), jobs, 0 if len(series[0]) > _FEW_VARIABLES else None)
    also = {link[:3] for link in placebo.links}
    return CausalGraph(
        variables=list(series[0]),
        links=[link._replace(in_placebo=link[:3] in also) for link in found.links],
        placebo_links=[link._replace(in_placebo=True) for link in placebo.links],
        dropped=found.dropped,
        placebo_dropped=placebo.dropped,
        max_lag=max_lag,
        alpha=alpha,
        samples=samples,
    )


def episodes_needed(recording: Recording) -> int:
    """How many episodes like these `causal_graph` needs. It raises if that does not apply."""
    max_lag = _usual_lag(recording)
    rows = _usable_rows(recording.lengths, max_lag)
    if len(rows) >= _LEAST_SAMPLES:
        series = _series(recording, recording.layout.moves.discrete)
        _prepare(series, recording.lengths, rows[:SAMPLES], max_lag)  # to check the limits
    return math.ceil(recording.episodes * min(1, _SPARE_EPISODES * SAMPLES / max(1, len(rows))))


def discover(
    series: Mapping[Variable, Array],
    lengths: Array,
    max_lag: int = 3,
    alpha: float = 0.001,
    samples: int = SAMPLES,
    steady_lag: int = 1,
) -> Discovery:
    """PCMCI+ on any episodes. No sample reaches across the start of one.

    Args:
        series: (steps,) values of each variable, episode after episode.
        lengths: The steps of each episode. The first 2·max_lag of each serve only as its past.
        max_lag: The longest lag to look for. A longer true lag is missed.
        alpha: The level of each test.
        samples: The most steps to use.
        steady_lag: A message that is constant within each episode has no identifiable lag. It is
            tested only as a cause, and only at this lag.
    """
    with needs("analysis"):
        from tigramite.data_processing import DataFrame
        from tigramite.pcmci import PCMCI

    alpha, lengths = checks.real("alpha", alpha, 0, 1), np.asarray(lengths)
    rows = _usable_rows(lengths, max_lag)[:samples]
    if len(rows) < _LEAST_SAMPLES:
        raise NotApplicableError(
            f"lags up to {max_lag} need {_LEAST_SAMPLES} steps that come after an episode's first "
            f"{2 * max_lag}, and there are {len(rows)}: record more episodes, or lower max_lag"
        )
    kept, steady, dropped, blocks = _prepare(series, lengths, rows, max_lag)
    if not kept:
        return Discovery([], dropped)
    # The test holds the samples; tigramite needs the frame only for its size.
    frame = DataFrame(np.zeros((len(rows), len(kept))))
    result = PCMCI(frame, CanonicalCorrelation(blocks, rows, 2 * max_lag)).run_pcmciplus(
        link_assumptions=_candidates(kept, steady, max_lag, min(steady_lag, max_lag)),
        tau_max=max_lag,
        pc_alpha=alpha,
        contemp_collider_rule="none",
        **(_SHALLOW if len(kept) > _MANY_VARIABLES else _DEEP),
    )
    strength, p = result["val_matrix"], result["p_matrix"]
    links = [
        Link(kept[i], kept[j], lag, float(strength[i, j, lag]), float(p[i, j, lag]))
        for i, j, lag in np.argwhere(result["graph"] != "").tolist()
        if lag or i < j
    ]
    return Discovery(sorted(links, key=lambda link: -link.strength), dropped)


def _usual_lag(recording: Recording) -> int:
    step, lags = recording.step, [recording.channel.delay + extra for extra in (3, 2, 1)]
    max_lag = next((lag for lag in lags if (step >= 2 * lag).sum() >= len(step) / 2), lags[-1])
    if max_lag > MAX_LAG:
        raise NotApplicableError(
            f"the delay needs lags up to {max_lag}, past the limit of {MAX_LAG}"
        )
    return max_lag


def _prepare(
    series: Mapping[Variable, Array], lengths: Array, rows: Array, max_lag: int
) -> tuple[list[Variable], set[Variable], dict[str, str], list[Array]]:
    """The result of `_select`, and the columns of each variable that is kept."""
    used = {variable: np.asarray(values)[: rows[-1] + 1] for variable, values in series.items()}
    kept, steady, dropped = _select(used, lengths)
    blocks = [_columns(used[variable], variable.symbolic) for variable in kept]
    columns = sum(block.shape[1] for block in blocks) * (2 * max_lag + 1)
    if len(kept) > MAX_VARIABLES or columns > MAX_COLUMNS:
        raise NotApplicableError(
            f"{len(kept)} variables, in {columns:,} columns with their symbols and lags, are past "
            f"the limit of {MAX_VARIABLES} variables and {MAX_COLUMNS:,} columns"
        )
    return kept, steady, dropped, blocks


def _series(recording: Recording, with_moves: bool) -> dict[Variable, Array]:
    layout, series = recording.layout, {}
    if recording.states is not None:
        columns = recording.config.rules.state_columns()
        owners = _owners({column.group for column in columns}, layout.n_agents)
        for column, values in zip(columns, recording.states.T, strict=True):
            agent = owners.get(column.group, "")
            series[Variable(column.name, agent, symbolic=column.categorical)] = values
    for seat in range(layout.n_agents if with_moves else 0):
        agent = f"agent_{seat}"
        for index, name in enumerate(layout.action_names[layout.action["move"]]):
            variable = Variable(f"{agent}.{name}", agent, "move", layout.moves.discrete)
            series[variable] = recording.actions[:, seat, index]
    for component in components_of(recording):
        symbolic = component.kind != "real"
        variable = Variable(component.name, f"agent_{component.sender}", "message", symbolic)
        series[variable] = np.nan_to_num(component.sent(recording), nan=-1 if symbolic else 0)
    return series


def _owners(groups: set[str], n_agents: int) -> dict[str, str]:
    """Each agent's group of state columns: `agent_1`, or the task's own name, such as `car_1`."""
    counts = Counter(group.rpartition("_")[0] for group in groups if group[-1:].isdecimal())
    kinds = [kind for kind, count in counts.items() if count == n_agents]
    kind = kinds[0] if len(kinds) == 1 and "agent" not in counts else "agent"
    return {f"{kind}_{seat}": f"agent_{seat}" for seat in range(n_agents)}


def _usable_rows(lengths: Array, max_lag: int) -> Array:
    step = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.flatnonzero(step >= 2 * max_lag)


def _select(
    series: Mapping[Variable, Array], lengths: Array
) -> tuple[list[Variable], set[Variable], dict[str, str]]:
    """The variables kept, those of them that are constant in each episode, and those dropped."""
    kept: dict[bytes, Variable] = {}
    steady, dropped, ends = set(), {}, np.cumsum(lengths)
    for variable, values in series.items():
        changes = np.flatnonzero(values[1:] != values[:-1]) + 1
        is_steady = np.isin(changes, ends).all()
        content = (values.astype(np.float64) + 0.0).tobytes()  # adding 0 turns -0 into 0
        if not len(changes):
            dropped[variable.name] = "constant"
        elif is_steady and variable.kind != "message":  # it would seem to cause itself
            dropped[variable.name] = "constant within each episode"
        elif twin := kept.get(content):  # each copy would hide the other's links
            dropped[variable.name] = f"the same as {twin.name}"
        else:
            kept[content] = variable
            if is_steady:
                steady.add(variable)
    return list(kept.values()), steady, dropped


def _columns(values: Array, symbolic: bool) -> Array:
    """A real is one column. A symbol is one-hot, without its commonest and its rarest values."""
    if not symbolic:
        return values[:, None]
    codes = categories(values)
    return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1:_MOST_SYMBOLS]


def _candidates(
    variables: list[Variable], steady: set[Variable], max_lag: int, steady_lag: int
) -> dict[int, dict[tuple[int, int], str]]:
    """The links to test, as tigramite's `link_assumptions`."""
    return {
        j: {
            (i, -lag): "-?>" if lag else "o?o"
            for i, source in enumerate(variables)
            for lag in ([steady_lag] if source in steady else range(i == j, max_lag + 1))
            if target not in steady
        }
        for j, target in enumerate(variables)
    }
