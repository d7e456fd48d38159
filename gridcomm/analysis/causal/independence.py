"""A conditional independence test for tigramite that takes symbols and reals together."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special
from scipy.linalg import lapack

from gridcomm.common.arrays import Array

Node: TypeAlias = tuple[int, int]
"""A variable's number and a lag, which tigramite writes as 0 or less."""
Nodes: TypeAlias = frozenset[Node]

_NO_VARIANCE = 1e-7
_RIDGE = 1e-11
_FEW_CONDITIONS = 3
_CACHE_BYTES = 64 * 2**20


class _Residuals(NamedTuple):
    """A covariance matrix, each node's columns in it, and the rank of what was regressed out."""

    columns: dict[Node, Array]
    covariance: Array
    rank: int

    def indices(self, nodes: Sequence[Node]) -> Array:
        return np.concatenate([self.columns[node] for node in nodes])

    def block(self, rows: Array, columns: Array) -> Array:
        return self.covariance.take(rows[:, None] * len(self.covariance) + columns)

    def given(self, nodes: Nodes, conditions: Nodes) -> "_Residuals":
        """The covariance of `nodes`, with the `conditions` regressed out as well."""
        if not conditions:
            return self
        kept, known = self.indices(sorted(nodes)), self.indices(sorted(conditions))
        factor, varies = _cholesky(self.block(known, known))
        explained = lapack.dtrtrs(factor, self.block(kept, known).T, lower=True)[0]
        covariance = self.block(kept, kept) - explained.T @ explained
        columns = _consecutive({node: len(self.columns[node]) for node in sorted(nodes)})
        return _Residuals(columns, covariance, self.rank + int(varies.sum()))


class CanonicalCorrelation:
    """Regress Z out of X and Y, then test the canonical correlations left (Pillai's trace).

    A real is one column, and a symbol is its one-hot columns. For two reals this is tigramite's
    ParCorr. Unlike ParCorr it does not treat symbols as ordered, and unlike Gsquared it needs no
    table that grows with each condition.
    """

    measure = "canonical_correlation"

    def __init__(self, blocks: Sequence[Array], rows: Array, deepest_lag: int) -> None:
        """`blocks` holds each variable's (steps, columns). `rows` are the samples at lag 0."""
        values, lags = np.hstack(blocks), range(deepest_lag + 1)
        design = np.hstack([values[rows - lag] for lag in lags], dtype=np.float64)
        design -= design.mean(axis=0)
        norms = np.linalg.norm(design, axis=0)
        design /= np.where(norms > _NO_VARIANCE, norms, np.inf)
        columns = _consecutive(
            {(index, -lag): block.shape[1] for lag in lags for index, block in enumerate(blocks)}
        )
        self._samples, self._whole = len(rows), _Residuals(columns, design.T @ design, 0)
        self._same_step = frozenset(node for node in columns if not node[1])
        self._recent = frozenset(node for node in columns if -node[1] <= deepest_lag // 2)
        self._results: dict[Any, tuple[float, float]] = {}
        room = _CACHE_BYTES // (8 * values.shape[1] ** 2 + 1) + 1
        self._same_step_given = functools.lru_cache(room)(self._given)
        self._recent_given = functools.lru_cache(deepest_lag)(self._whole.given)

    def set_dataframe(self, frame: Any) -> None:
        """PCMCI passes its data frame here, but this test already has the samples."""

    def run_test(
        self,
        X: list[Node],
        Y: list[Node],
        Z: list[Node] | None = None,
        alpha_or_thres: float = 0.05,
        **_: Any,
    ) -> tuple[float, float, bool]:
        """(strength from 0 to 1, p, whether X and Y are dependent given Z)."""
        given = frozenset(Z or ()) - {*X, *Y}
        key = (frozenset((*X, *Y)), given)
        if key not in self._results:
            self._results[key] = self._test(X[0], Y[0], given)
        strength, p = self._results[key]
        return strength, p, p <= alpha_or_thres

    def _test(self, x: Node, y: Node, given: Nodes) -> tuple[float, float]:
        # PCMCI+ tests a link under many small sets of same-step conditions, always with one large
        # set of lagged ones. Regressing that set out only once halves the time of `explain`.
        residuals, lagged = self._whole, given - self._same_step
        if len(lagged) > _FEW_CONDITIONS:
            given -= lagged
            if given:
                residuals = self._same_step_given(self._same_step | {x, y}, lagged)
            else:
                residuals = self._given(frozenset([x, y]), lagged)
        order = residuals.indices([*sorted(given), x, y])
        y_start = len(order) - len(residuals.columns[y])
        x_start = y_start - len(residuals.columns[x])
        # In the Cholesky factor of (Z, X, Y), Y's rows split it into the parts that Z explains,
        # that X explains, and that neither does.
        factor, varies = _cholesky(residuals.block(order, order))
        y_given_z, by_x = factor[y_start:, x_start:], factor[y_start:, x_start:y_start]
        y_factor, y_varies = _cholesky(y_given_z @ y_given_z.T)
        correlations = lapack.dtrtrs(y_factor, by_x, lower=True)[0]
        correlations = correlations[y_varies][:, varies[x_start:y_start]]
        small, large = sorted(correlations.shape)
        freedom = self._samples - residuals.rank - np.count_nonzero(varies[:x_start]) - 1 - large
        if not small or freedom < 1:  # the conditions leave nothing to explain
            return 0.0, 1.0
        share = min(1.0, np.vdot(correlations, correlations) / small)
        return share**0.5, float(special.betaincc(small * large / 2, small * freedom / 2, share))

    def _given(self, nodes: Nodes, lagged: Nodes) -> _Residuals:
        """The oldest conditions depend only on a link's cause, so many links share them."""
        start = self._recent_given(self._recent, lagged - self._recent)
        return start.given(nodes, lagged & self._recent)


def _consecutive(widths: dict[Node, int]) -> dict[Node, Array]:
    """The columns of each node, if they are laid side by side."""
    edges = itertools.pairwise(itertools.accumulate(widths.values(), initial=0))
    return {node: np.arange(*span) for node, span in zip(widths, edges, strict=True)}


def _cholesky(covariance: Array) -> tuple[Array, Array]:
    """The lower factor, and which columns are not determined by the earlier ones.

    A tiny ridge, added in place, keeps the matrix positive definite when columns are collinear.
    """
    covariance.flat[:: len(covariance) + 1] += _RIDGE
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance matrix is not positive definite")
    return factor, factor.diagonal() ** 2 > _NO_VARIANCE
