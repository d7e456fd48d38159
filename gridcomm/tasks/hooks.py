"""Where a built-in task's hooks are. They are strings, so that stepping a task imports none."""


def hooks_in(package: str, name: str) -> dict[str, str]:
    """The hooks in a task's folder, whose classes' names start with `name`."""
    return {
        "silent": f"{package}.scripts:silent",
        "talker": f"{package}.scripts:talker",
        "oracle": f"{package}.scripts:oracle",
        "painter": f"{package}.view:{name}Painter",
        "facts": f"{package}.view:facts",
        "text": f"{package}.text:{name}Text",
    }
