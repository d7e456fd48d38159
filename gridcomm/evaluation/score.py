"""The means of a set of episodes, with their intervals."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridcomm.evaluation import statistics
from gridcomm.evaluation.episodes import Episodes


@dataclass(frozen=True)
class Score:
    """Means over episodes, with 95% intervals.

    Attributes:
        success: None where a task has none.
        metrics: The world's own measures at the end of an episode, such as Spread's coverage.
        agent_returns: Each seat's mean return.
        send_rate: The share of messages whose gate was open: 1 with no gate, None with no channel.
    """

    success: float | None
    success_ci: tuple[float, float] | None
    mean_return: float
    return_ci: tuple[float, float]
    steps: float
    steps_on_success: float | None
    metrics: dict[str, float] = field(default_factory=dict)
    agent_returns: tuple[float, ...] = ()
    send_rate: float | None = None
    steps_ci: tuple[float, float] | None = None

    @classmethod
    def of(cls, played: Episodes, span: statistics.Span | None = None) -> "Score":
        """Without `span`, the range of a return, the return's interval is approximate."""
        won, each = played.success, played.agent_returns
        winning_steps = () if won is None else played.steps[won]
        return cls(
            success=None if won is None else float(won.mean()),
            success_ci=None if won is None else statistics.success_interval(won),
            mean_return=float(played.returns.mean()),
            return_ci=statistics.mean_interval(played.returns, span),
            steps=float(played.steps.mean()),
            steps_on_success=float(np.mean(winning_steps)) if len(winning_steps) else None,
            metrics={name: float(values.mean()) for name, values in played.metrics.items()},
            agent_returns=() if each is None else tuple(each.mean(axis=0).tolist()),
            send_rate=None if played.send_rates is None else float(played.send_rates.mean()),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "success": self.success,
            "success_ci": self.success_ci and list(self.success_ci),
            "return": self.mean_return,
            "return_ci": list(self.return_ci),
            "steps": self.steps,
            "steps_ci": self.steps_ci and list(self.steps_ci),
            "steps_on_success": self.steps_on_success,
            "metrics": dict(self.metrics),
            "agent_returns": list(self.agent_returns),
            "send_rate": self.send_rate,
        }
