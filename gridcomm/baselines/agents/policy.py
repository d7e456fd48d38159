"""The contract between an agent and the trainer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from pydantic import Field
from torch import Tensor, nn

from gridcomm.baselines.nn.distributions import move_size
from gridcomm.baselines.nn.encoders import Encoding, encoded_width
from gridcomm.common.files import Document
from gridcomm.engine.training import TaskAids
from gridcomm.teams import Spec
from gridcomm.worlds.base import Column

State: TypeAlias = Tensor | tuple[Tensor, ...] | None

MAX_CLOCK = 32


@dataclass
class PolicyOutput:
    """What a policy gives for N rows.

    A multi-discrete move has one set of logits after another. The trainer applies any action mask.
    Without `features` or a state, auxiliary heads are skipped, and the log says so.

    Attributes:
        move: (N, move_size) logits, or means for continuous moves, whose bounds are -1 and 1.
        message: (N, message_size): length × vocab logits, or `length` reals that pass through tanh.
            On a targeted channel it is (N, n_teammates, message_size).
        value: (N,), the expected return.
        state: The recurrent state for the next step, shaped as `initial_state` gives it.
        gate: (N,) logits of sending, or (N, n_teammates) on a targeted channel. None always sends.
        features: (N, F) for auxiliary heads, which otherwise read the state.
        losses: The policy's own terms, each (N,). They are added to the loss, and logged.
    """

    move: Tensor
    message: Tensor | None = None
    value: Tensor | None = None
    state: State = None
    gate: Tensor | None = None
    features: Tensor | None = None
    losses: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class TeamBatch:
    """What `Policy.team_loss` gets: T steps of B environments, for all n seats.

    An environment may finish an episode and begin another within the T steps. Where seats differ
    in the width of `obs` or `features`, the narrower ones are padded with zeros.

    Attributes:
        obs: (T, B, n, obs_size), as `forward` got it, with no gradient.
        features: (T, B, n, F), or the flattened state if there are none, or None without either.
        messages: (T, B, n, message_size), as sampled and before the gate and the channel, with a
            straight-through gradient to the speaker. On a targeted channel it is
            (T, B, n, n_teammates, message_size), and without a channel None.
        valid: (T, B, n) bool: the seat has an occupant whose episode is in play. Mask the rest.
        first: (T, B, n) bool: this is the occupant's first step.
        episodes: (T, B) whole numbers, equal just where two steps belong to one episode.
        seats: The seats that this policy's weights play, as a slice of the third axis.
    """

    obs: Tensor
    features: Tensor | None
    messages: Tensor | None
    valid: Tensor
    first: Tensor
    episodes: Tensor
    seats: slice


class Policy(nn.Module):
    """The network of one seat, batch first. No row's output may depend on another row.

    Gradients go back through time and, with the aid `through_channel`, through messages. They stop
    at the start of an episode or a rollout. The global random numbers of torch, numpy and `random`
    follow the run's seed. A checkpoint holds the `state_dict`, so anything else that is random or
    that changes in training must be a registered buffer. `train` checks this first.

    An optional method `attention`, with the first four arguments of `forward`, returns
    (N, n_teammates) weights for `explain` to show.

    Attributes:
        obs_size: The encoded frames, then the last move, seat, clock and last message, if on.
        move_size: Logits of a discrete move, or means of a continuous one.
        message_size: length × vocab, or `length` reals; 0 without a channel.
        n_teammates: The slots of the inbox.
    """

    class Options(Document):
        """A recipe's `[agent]` table. Subclass it to add keys, or to change their defaults."""

        kind: str = "ldc"
        """A reference agent's name, or your own class as `my_module:Mine`."""
        shared: bool = False
        """Parameter sharing: one network for all seats, if their spaces are equal."""
        inputs: Encoding = "scaled"
        """How frames are encoded: `raw`, `scaled` to [−1, 1], `thermometer`, with up to 32 units
        for a column, or `standardised` by running statistics, which are frozen in play. Categorical
        columns are one-hot. Unless it is `raw`, a range above 10,000 is always standardised."""
        last_move: bool = False
        """Append the seat's last move. A reference agent with a GRU does so by default."""
        last_message: bool = False
        """Append the seat's last message."""
        seat: bool | None = None
        """Append the one-hot agent id. By default it follows `shared`."""
        clock: bool = False
        """Append the one-hot count of the seat's steps, up to 32."""
        temperature: float = Field(default=1.0, gt=0)
        """Symbols are sampled from softmax(logits / temperature). The straight-through gradient
        stays that of the plain softmax."""
        dial_noise: float = Field(default=0.0, ge=0)
        """Above 0, messages are trained as in DIAL, with this σ."""

    settings: ClassVar[Mapping[str, Any]] = {}
    """Recipe keys that are part of the method, such as {"channel.gated": True}. They override those
    of `default`, and give way to those that another recipe states and to `--set`."""
    talks: ClassVar[bool] = True
    """A policy that does not talk is trained without the channel, and ignores one in play."""
    any_team_size: ClassVar[bool] = False
    """Whether `forward` takes an inbox with any number of slots. Its weights then play in a team
    of another size, if they are shared, read no seat and speak on a broadcast channel."""
    noise_size = 0
    """If above 0, `forward` also takes `noise`: (N, noise_size) uniform samples, or None to be
    deterministic, which is how the `greedy` policy plays."""

    def __init__(self, spec: Spec, options: Any) -> None:
        super().__init__()
        self.spec, self.options = spec, options
        layout, channel = spec.layout, spec.layout.channel
        self.n_teammates = layout.n_agents - 1
        self.move_size = move_size(layout)
        self.message_size = channel.width if channel else 0
        self.n_messages = channel.messages_per_step(layout.n_agents) if channel else 0
        self.reads_seat = options.shared if options.seat is None else options.seat
        self.clock_size = options.clock * min(spec.config.max_ticks, MAX_CLOCK)
        self.encoded_size = encoded_width(observed_columns(spec, options), options.inputs)
        self.last_message_size = self.n_messages * self.message_size if options.last_message else 0
        self.obs_size = (
            self.encoded_size
            + options.last_move * self.move_size
            + self.reads_seat * layout.n_agents
            + self.clock_size
            + self.last_message_size
        )

    def initial_state(self, batch: int) -> State:
        """The state at an episode's start: a tensor or a tuple of them, batch first."""
        return None

    def forward(self, obs: Tensor, inbox: Tensor, received: Tensor, state: Any) -> PolicyOutput:
        """One step.

        Args:
            obs: (N, obs_size).
            inbox: (N, n_teammates, message_size), zeros where nothing came.
            received: (N, n_teammates) bool.
            state: What the last step returned, or `initial_state` where an episode starts.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def team_loss(self, batch: TeamBatch) -> dict[str, Tensor]:
        """Scalar losses over steps, episodes and teammates. They are added to the loss, and logged.

        It is called once for each update, in training only. With separate weights every policy
        gets the whole team's batch, and their losses are averaged.
        """
        return {}


def observed_columns(spec: Spec, options: Any) -> list[Column]:
    """The columns that are encoded: the frames, then those of any hand-made memories."""
    columns = list(spec.layout.frame_columns) * spec.layout.frame_stack
    aids = TaskAids.offered_by(spec.config)
    if isinstance(options, aids.Memories):
        columns += aids(spec.config, options).memory_columns()
    return columns
