"""Building a task's world, and checking its arrays before any kernel reads them."""

from typing import Any

import numpy as np

from gridcomm.common import checks
from gridcomm.engine.config import Config


def build_world(config: Config, num_envs: int) -> Any:
    """A `World`, with whichever optional attributes its task gives it."""
    rules, n = config.rules, config.rules.n_agents
    optional = {
        "terminated": ((num_envs,), np.bool_),
        "truncated": ((num_envs,), np.bool_),
        "active": ((num_envs, n), np.bool_),
        "replaced": ((num_envs, n), np.bool_),
        "hears": ((num_envs, n, n), np.bool_),
        "senders": ((num_envs, n, n - 1), np.signedinteger),
        "moving": ((num_envs,), np.bool_),
    }
    if isinstance(rules.provides, str):
        raise ValueError(f"provides must be a tuple of names, such as ({rules.provides!r},)")
    checks.all_known("array for a world to provide", rules.provides, optional)
    if "replaced" in rules.provides and "active" not in rules.provides:
        raise ValueError("a world that provides 'replaced' must provide 'active' too")
    world = rules.build(num_envs)
    for name in rules.provides:
        array, (shape, kind) = getattr(world, name, None), optional[name]
        if not (
            isinstance(array, np.ndarray)
            and array.shape == shape
            and np.issubdtype(array.dtype, kind)
        ):
            raise ValueError(
                f"{config.task.id} provides {name!r}, so its world needs that attribute as a "
                f"{kind.__name__} array of shape {shape}"
            )
    if config.channel and config.channel.range is not None and not hasattr(world, "agents"):
        raise ValueError(f"a channel with a range needs positions, and {config.task.id} has none")
    return world
