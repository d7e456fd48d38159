"""The `[training]` and `[aids]` tables of A2C and PPO."""

from typing import Literal

from pydantic import Field

from gridcomm.common.files import Document


class Training(Document):
    num_envs: int = Field(default=256, ge=1)
    """Parallel environments. A rollout may take at most about 2 GiB."""
    rollout_steps: int | Literal["episode"] = 16
    """The length of a rollout, or `"episode"` for whole episodes."""
    episodes: int | None = Field(default=None, ge=1)
    """A second budget. The run ends when either is spent."""
    epochs: int = Field(default=1, ge=1, le=100)
    """PPO's passes over a rollout, clipped at 0.2. Later ones replay the delivered messages."""
    minibatches: int = Field(default=1, ge=1)
    """PPO's updates in a pass."""
    optimizer: Literal["adam", "muon"] = "adam"
    """Or `muon`, which orthogonalises each weight matrix's update."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """It falls linearly over the budget, to 0.0001."""
    adam_share: float = Field(default=1.0, gt=0)
    """Under `muon`, Adam steps the biases and other vectors at this share of the rate."""
    weight_decay: float = Field(default=0.0, ge=0)
    """The optimiser's weight decay."""
    max_gradient_norm: float | None = Field(default=1.0, gt=0)
    """Gradients are clipped to this norm."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """`bfloat16` rounds matrix products in training, on processors that support it. CUDA rounds
    them to TF32."""
    partner: str | None = Field(default=None, min_length=1)
    """A frozen team to train beside."""
    returns: Literal["own", "team"] = "own"
    """Each agent maximises its `own` return, or the `team`'s mean."""
    gamma: float = Field(default=0.99, ge=0, le=1)
    """The discount for each world step."""
    gae_lambda: float = Field(default=0.9, ge=0, le=1)
    """λ of generalised advantage estimation."""
    bootstrap_timeouts: bool = True
    """Bootstrap the value at a truncation."""
    normalise_advantages: bool | Literal["running"] = True
    """Standardise each rollout's advantages. `"running"` divides by at least their running standard
    deviation, so that a rollout without a rare reward counts for little."""
    min_advantage_std: float = Field(default=0.0, ge=0)
    """A floor on that standard deviation, in the reward's units."""
    normalise_values: bool = False
    """Divide value targets by their running root mean square."""
    value_weight: float = Field(default=0.5, ge=0)
    """The weight of the value loss."""
    message_weight: float = Field(default=0.1, ge=0)
    """The weight of the messages' score-function loss."""
    entropy_weight: float = Field(default=0.01, ge=0)
    """The weight of the entropy bonus."""
    log_barrier: float = Field(default=0.0, ge=0)
    """A bonus on the mean log-probability of discrete moves. It keeps a rare move in use where the
    entropy's gradient has vanished. On continuous moves it is a penalty on the squared means, which
    keeps them from drifting past the bounds."""
    explore_until: float = Field(default=1.0, gt=0)
    """The share of the budget by which `entropy_weight`, both barriers, `signalling` and
    `teammate_prediction` fall linearly to 0."""


class GeneralAids(Document):
    """The aids that fit any task. An aid exists in training only, and 0 or false turns it off."""

    through_channel: bool = False
    """The listener's gradient reaches the speaker."""
    influence: float = Field(default=0.0, ge=0)
    """Rewards the speaker for raising its listeners' value estimates (Hill et al., A.1.2). It needs
    `message_weight` above 0."""
    signalling: float = Field(default=0.0, ge=0)
    """The weight of the positive signalling loss of Eccles et al. On reals it pulls each mean to
    0."""
    message_entropy: float = Field(default=0.0, ge=0)
    """A bonus on the collision entropy of whole messages of symbols, −log P(two are equal), less
    half of that entropy given the input. It gives different inputs different messages. With
    `message_weight` above 0, that half comes in as exploration fades."""
    message_barrier: float = Field(default=0.0, ge=0)
    """`log_barrier` for symbols, and a penalty on the square of each real before its tanh. It keeps
    messages from saturating."""
    central_critic: bool = False
    """A centralised critic reads the state and the time, and with `message_weight` above 0 also the
    delivered messages."""
    teammate_prediction: float = Field(default=0.0, ge=0)
    """The weight of a loss on predicting each teammate's frame, which teaches speakers to describe
    what they see. With n > 5 agents it uses one environment in ⌈(n − 1) / 4⌉."""
    success_model: float = Field(default=0.0, ge=0)
    """Learned shaping for sparse success: a classifier tells won states from visited ones, and the
    rise in its logit is a reward with this standard deviation."""
    random_search: int = Field(default=0, ge=0, le=10**12)
    """Up to this many steps of random moves first look for 256 won states for `success_model`. They
    are logged as `search_steps`."""
