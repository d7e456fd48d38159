"""A stored checkpoint computes what it computed in the release."""

import numpy as np
import pytest

from gridcomm.baselines import load_team
from gridcomm.common import shipped
from gridcomm.teams import spec_of
from tests.released import replay
from tests.released.comparing import assert_close, assert_holds
from tests.released.stored import OUTPUTS, ROOT, SAMPLES_0_2, SHIPPED, actions_at, load_golden

pytestmark = pytest.mark.slow

NEAR_TIE = 1e-3


@pytest.mark.parametrize(
    "path",
    sorted([*OUTPUTS.rglob("*.npz"), *SHIPPED.glob("*.npz")]),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_checkpoint_gives_its_recorded_outputs(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(SAMPLES_0_2)
    about, golden = load_golden(path)
    team = load_team(shipped.checkpoints().get(about["team"], about["team"]), trust=True)
    assert team.config.task.id == about["task"]
    assert_holds(team.config.options(), about["options"])

    today = replay.outputs(team, golden, replay.public_outputs)
    assert_close(today["policy"], golden["policy"], "policy")
    assert_same_actions(today, golden, spec_of(team.config).layout)
    if "values" in golden:
        heads = replay.outputs(team, golden, replay.head_outputs)
        for name in {"values", "message_logits"} & golden.keys():
            assert_close(heads[name], golden[name], name)


def test_every_shipped_checkpoint_has_recorded_outputs():
    assert {path.stem for path in SHIPPED.iterdir()} == set(shipped.checkpoints())


def assert_same_actions(today, golden, layout):
    active = golden["active"]
    lead = (active.sum(), layout.n_agents)
    ours, theirs = (layout.flatten(actions_at(arrays, active), lead) for arrays in (today, golden))
    if layout.channel and layout.channel.vocab:
        # Where the two best symbols nearly tie, rounding may pick either.
        logits = golden["message_logits"][active].reshape(*lead, -1, layout.channel.vocab)
        second, best = np.moveaxis(np.sort(logits)[..., -2:], -1, 0)
        tied = best - second < NEAR_TIE
        message = slice(-tied.shape[-1], None)
        ours[..., message][tied] = theirs[..., message][tied]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
