"""AE-Comm (Lin et al. 2021): the message is the code of an autoencoder of the observation."""

from types import MappingProxyType
from typing import Any

from torch import Tensor, nn

from gridcomm.baselines.agents.actor_critic import ActorCritic, required_channel
from gridcomm.baselines.agents.policy import PolicyOutput, TeamBatch
from gridcomm.baselines.nn.layers import MLP, linear
from gridcomm.teams import Spec


class SelfSupervisedSpeaker(ActorCritic):
    """Its message comes from the frames alone, by layers that only its own loss trains."""

    settings = MappingProxyType(
        {
            "training.message_weight": 0.0,
            "aids.through_channel": False,
            "aids.signalling": 0.0,
            "aids.message_entropy": 0.0,
            "aids.message_barrier": 0.0,
            "aids.teammate_prediction": 0.0,
        }
    )

    def __init__(self, spec: Spec, options: ActorCritic.Options) -> None:
        super().__init__(spec, options)
        self.targeted = required_channel(spec).targeted
        self.speaker = nn.Sequential(
            MLP(self.encoded_size, options.hidden), linear(options.hidden, self.message_size)
        )

    def forward(self, obs: Tensor, inbox: Tensor, received: Tensor, state: Any) -> PolicyOutput:
        output = super().forward(obs, inbox, received, state)
        output.message = self.speak(obs[:, : self.encoded_size])
        if self.targeted:
            output.message = output.message[:, None].expand(-1, self.n_teammates, -1)
        return output

    def speak(self, frames: Tensor) -> Tensor:
        return self.speaker(frames)

    def messages_of(self, batch: TeamBatch) -> Tensor:
        """(T, B, n, message_size). On a targeted channel, every teammate is told the same."""
        assert batch.messages is not None
        return batch.messages[:, :, :, 0] if self.targeted else batch.messages


class AEComm(SelfSupervisedSpeaker):
    """A decoder rebuilds the speaker's frames from the message as it was sampled."""

    def __init__(self, spec: Spec, options: ActorCritic.Options) -> None:
        super().__init__(spec, options)
        self.decoder = nn.Sequential(
            MLP(self.message_size, options.hidden), linear(options.hidden, self.encoded_size)
        )

    def team_loss(self, batch: TeamBatch) -> dict[str, Tensor]:
        valid = batch.valid[:, :, batch.seats]
        codes = self.messages_of(batch)[:, :, batch.seats][valid]
        frames = batch.obs[:, :, batch.seats, : self.encoded_size][valid]
        errors = (self.decoder(codes) - frames).square().mean(1)
        return {"reconstruction": errors.sum() / max(len(errors), 1)}
