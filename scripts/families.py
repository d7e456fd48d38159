"""The built-in tasks by family, so that no script lists them."""

import re

from gridcomm.engine.tasks import BUILT_IN, TASKS


def family_of(task):
    """The name of its page in docs/reference/tasks, such as "traffic-junction"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", task.split("-")[0]).lower()


def families():
    """Each family's ids, in the order of registration, which starts with the smallest."""
    found = {}
    for task in filter(BUILT_IN.__contains__, TASKS):
        found.setdefault(family_of(task), []).append(task)
    return found


def base_of(ids):
    """The id that sets the fewest options, of which the others are presets."""
    return min(ids, key=lambda task: len(TASKS[task].defaults))
