"""Blind silent cars. scripts/traffic_timetables.py found their timetables."""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.tasks.traffic_junction.kernels import BRAKE, GAS
from gridcomm.teams.protocol import Spec


class Timetable:
    """Brakes where `plan[route, step of arrival, age]` says so, and never without a plan.

    No observation holds the step, so the agent counts its own calls.
    """

    def __init__(self, spec: Spec, plan: Array | None) -> None:
        self.layout, self.plan, self.config = spec.layout, plan, spec.config
        self.calls = 0
        self.arrival: Any = 0

    def act(self, obs: Array, first: Array) -> Any:
        if self.plan is None:
            return self.layout.pack(np.full(len(obs), GAS))
        ticks = self.config.max_ticks
        step = self.calls % ticks * self.config.max_steps // ticks - 1
        self.calls += 1
        self.arrival = np.where(first, step, self.arrival)
        brakes = self.plan[obs[:, 0].astype(np.int64), self.arrival, step - self.arrival]
        return self.layout.pack(np.where(brakes, BRAKE, GAS))
