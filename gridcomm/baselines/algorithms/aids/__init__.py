"""General training aids, as plug-ins. None of them is there when the team plays."""

from gridcomm.baselines.algorithms.aids.base import Aid
from gridcomm.baselines.algorithms.aids.influence import Influence
from gridcomm.baselines.algorithms.aids.message_barrier import MessageBarrier
from gridcomm.baselines.algorithms.aids.message_entropy import MessageEntropy
from gridcomm.baselines.algorithms.aids.prediction import TeammatePrediction
from gridcomm.baselines.algorithms.aids.signalling import PositiveSignalling
from gridcomm.baselines.algorithms.aids.success_model import SuccessModel

AIDS: tuple[type[Aid], ...] = (
    Influence,
    PositiveSignalling,
    MessageEntropy,
    MessageBarrier,
    TeammatePrediction,
    SuccessModel,
)
