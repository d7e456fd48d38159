"""BenchMARL needs an older TorchRL than `dev` installs, so `.ci/run` comes back for these."""

import dataclasses
import pickle

import pytest
from torchrl.envs import check_env_specs

import gridcomm
from gridcomm import Channel
from gridcomm.engine.tasks import BUILT_IN
from tests.adapters.torchrl.test_torchrl import SMALL, assert_seats_act_as_in_training

benchmarl = pytest.importorskip("benchmarl")
pytestmark = pytest.mark.filterwarnings("ignore:SyncDataCollector has been deprecated")


def experiment_of(folder, algorithm, model="Mlp", task="Forced-v0", **options):
    config = dataclasses.replace(
        benchmarl.experiment.ExperimentConfig.get_from_yaml(),
        max_n_frames=32,
        evaluation_interval=32,
        evaluation_episodes=4,
        loggers=["csv"],
        save_folder=folder,
        share_policy_params=False,
        on_policy_collected_frames_per_batch=32,
        on_policy_n_envs_per_worker=4,
        on_policy_n_minibatch_iters=1,
        on_policy_minibatch_size=32,
        off_policy_collected_frames_per_batch=32,
        off_policy_n_envs_per_worker=4,
        off_policy_n_optimizer_steps=1,
        off_policy_train_batch_size=16,
        off_policy_memory_size=64,
    )
    return benchmarl.experiment.Experiment(
        gridcomm.benchmarl_task(task, **options),
        getattr(benchmarl.algorithms, f"{algorithm}Config").get_from_yaml(),
        getattr(benchmarl.models, f"{model}Config").get_from_yaml(),
        seed=0,
        config=config,
    )


@pytest.mark.parametrize(
    ("algorithm", "model", "options"),
    [
        ("Mappo", "Mlp", SMALL),
        ("Ippo", "Gru", SMALL),
        ("Qmix", "Lstm", SMALL),
        ("Masac", "Mlp", {**SMALL, "channel": Channel(2, None)}),
        ("Maddpg", "Mlp", {"task": "Spread-v0", "max_steps": 4}),
        ("Mappo", "Mlp", {"task": "TrafficJunction-Easy-v0", "max_steps": 4, "channel": None}),
    ],
)
def test_it_trains_and_its_seats_act_as_its_policy_does(algorithm, model, options, tmp_path):
    experiment = experiment_of(tmp_path, algorithm, model, **options)
    experiment.run()
    assert list(tmp_path.rglob("collection_success.csv"))
    policy = experiment.algorithm.get_policy_for_loss("agents")
    team = gridcomm.benchmarl_team(experiment)
    assert_seats_act_as_in_training(team, policy, experiment.test_env)


def test_a_model_that_pools_over_agents_is_refused(tmp_path, monkeypatch):
    forward = benchmarl.models.Mlp._forward

    def pooling(self, data):  # as a graph network does
        if not self.is_critic:
            obs = data["agents", "observation"]
            data["agents", "observation"] = obs + obs.mean(-2, keepdim=True)
        return forward(self, data)

    monkeypatch.setattr(benchmarl.models.Mlp, "_forward", pooling)
    with pytest.raises(ValueError, match="this policy is centralised"):
        gridcomm.benchmarl_team(experiment_of(tmp_path, "Ippo", **SMALL))


@pytest.mark.parametrize("id", sorted(BUILT_IN))
def test_every_task_has_one_flat_action(id):
    task = gridcomm.benchmarl_task(id, channel=Channel(1, 2))
    env = task.get_env_fun(2, task.supports_continuous_actions(), 0, "cpu")()
    check_env_specs(env, seed=0)
    action = task.action_spec(env)["agents", "action"]
    assert action.ndim == 1 + task.supports_continuous_actions()


def test_options_can_be_updated_and_are_pickled():
    task = gridcomm.benchmarl_task("Forced-v0", channel=Channel(vocab=4))
    task.config.update(size=5)
    task = pickle.loads(pickle.dumps(task))
    assert task.max_steps(task.get_env_fun(1, False, 0, "cpu")()) == 10


def test_the_default_channel_is_too_large():
    with pytest.raises(ValueError, match="choose a smaller channel"):
        gridcomm.benchmarl_task("Forced-v0")
