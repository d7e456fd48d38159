"""The error that an analysis raises when it does not apply."""

from gridcomm.channel import Channel


class NotApplicableError(ValueError):
    """A method does not apply to this team, task or recording.

    `explain` lists such a method as skipped, with the message as its reason.
    Any other error inside a method is a failure, and stops `explain`.
    """


def refuse_text(channel: Channel | None) -> None:
    if channel and channel.is_text:
        raise NotApplicableError("it measures symbols and reals, and these messages are text")
