"""The listed networks: our kernels against torch's, and what is trained against what is played."""

import numpy as np
import pytest
import torch
from torch import nn

import harness
from harness.common.sparse import SparseRows
from harness.game.layouts import layout_names
from harness.policies.torch_layers import Dense
from harness_agents.e3t import E3T
from harness_agents.gru import unroll_gru
from harness_agents.models import Part
from harness_agents.ppo import PPO


def gradients(outputs, inputs):
    return torch.autograd.grad((outputs * torch.linspace(-1, 1, outputs.numel()).view(outputs.shape)).sum(), inputs)


@pytest.mark.parametrize(("rows", "sizes"), [(1, (3, 1)), (67, (109, 64, 64, 6)), (130, (7, 200, 17, 129))])
def test_dense_layers_are_torchs(rows, sizes):
    torch.manual_seed(0)
    ours, x = Dense(sizes), torch.randn(rows, sizes[0], requires_grad=True)
    for layer in ours:
        nn.init.normal_(layer.bias)
    theirs = nn.Sequential(*[each for layer in ours for each in (layer, nn.ReLU())][:-1])
    torch.testing.assert_close(
        *((each(x), gradients(each(x), [x, *ours.parameters()])) for each in (ours, theirs)), atol=1e-4, rtol=1e-4
    )


def test_sparse_rows_give_what_dense_ones_do():
    rng, layers = np.random.default_rng(0), Dense((30, 70, 3))
    raw, columns = rng.integers(1, 4, (50, 60), np.uint8) * (rng.random((50, 60)) < 0.1), np.arange(0, 60, 2)
    (scale, shift), chosen = rng.random((2, 30), np.float32), rng.permutation(50)[:20]
    sparse, dense = (
        SparseRows.of(raw, columns, scale, shift)[chosen],
        torch.from_numpy(raw[chosen][:, columns] * scale + shift),
    )
    torch.testing.assert_close(
        *((layers(each), gradients(layers(each), [*layers.parameters()])) for each in (sparse, dense))
    )
    assert SparseRows.of(raw + 1, columns, scale, shift) is None


@pytest.mark.parametrize("width", [5, 64])
def test_the_gru_is_torchs_and_forgets_between_episodes(width):
    torch.manual_seed(0)
    cell, recurrent = nn.GRUCell(4, width), nn.Linear(width, 3 * width)
    recurrent.weight, recurrent.bias = cell.weight_hh, cell.bias_hh
    x, first, ends = 10 * torch.randn(6, 7, 4), torch.randn(7, width), torch.rand(6, 7) < 0.3
    ours = unroll_gru(nn.functional.linear(x.flatten(0, 1), cell.weight_ih, cell.bias_ih), first, ends, recurrent)
    memory, states = first, []
    for step, ended in zip(x, ends, strict=True):
        states.append(cell(step, memory))
        memory = states[-1] * ~ended[:, None]
    found = ((each, gradients(each, [*cell.parameters()])) for each in (ours, torch.cat(states)))
    torch.testing.assert_close(*found, atol=2e-4, rtol=1e-4)


LEARNERS = [
    PPO(observation="grid"),
    PPO(observation="grid", network="gru", hidden=(16,)),
    PPO(observation="grid", network="conv", hidden=(8,)),
    PPO(observation="grid", window=2),
    PPO(window=3, window_observations=False, activation="tanh", standardise=False),
    E3T(observation="grid"),
    E3T(network="gru", activation="tanh"),
]


def trainer_of(learner, cores=1):
    game = harness.Game(horizon=17)
    learner = learner.model_copy(update={"envs": 8, "minibatch": 100, "mixed_precision": False})
    return learner.start(harness.Context(game, harness.load_policy("bc_train", game), cores=cores))


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_update_sees_what_the_saved_policy_played(learner):
    trainer = trainer_of(learner)
    for _ in range(3):
        trainer.epoch()
    trainer.agent.optimiser.step = lambda *_: None
    trainer.epoch()
    played, model = trainer.agent._experience, trainer.agent.model
    rows = np.arange(200).reshape(-1, 8) if model.is_recurrent else np.arange(200)
    logits = model.outputs(trainer.agent._inputs, rows, played.at_horizon, Part.ACTOR).logits
    assert played.probabilities.std() > 0.005
    assert logits.softmax(1).detach().numpy() == pytest.approx(played.probabilities, abs=2e-5)


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_has_the_form_that_a_users_model_has(learner):
    game, rng = harness.Game(), np.random.default_rng(0)
    module = learner.model(game.observation_type(learner.observation)[0], 6)
    weights = {name: each.numpy() for name, each in module.state_dict().items() if not name.startswith("critic")}
    network = harness.Network(learner.architecture, learner.observation, weights)
    given = [
        game.observe(learner.observation, game.random_starts(5, rng), 0).astype(np.float32),
        rng.integers(6, size=(5, 2)),
    ]
    given.append(rng.random((5, module.memory_size), np.float32))
    (logits, value, memory, _), played = module(*map(torch.from_numpy, given)), network.step(*given)
    assert value.shape == (5,)
    torch.testing.assert_close((logits.softmax(1), memory), tuple(map(torch.from_numpy, played)), atol=2e-5, rtol=0)


@pytest.mark.parametrize("learner", [PPO(), E3T(), PPO(network="gru")])
def test_a_second_core_changes_nothing(learner):
    trainers = [trainer_of(learner, cores) for cores in (1, 2)]
    one, two = ([trainer.epoch() for _ in range(5)] for trainer in trainers)
    assert one == two
    assert trainers[0].network().digest == trainers[1].network().digest


def test_the_columns_that_are_dropped_from_the_grid_never_change():
    rng = np.random.default_rng(0)
    for layout in layout_names():
        game = harness.Game(layout, "manual")
        states, dropped = game.random_starts(100, rng), np.ones(np.prod(game.observation_type("grid")[0]), bool)
        dropped[game.informative_columns("grid")] = False
        for _ in range(30):
            game.step(states, rng.integers(6, size=(100, 2)))
        seen = game.observe("grid", np.concatenate([game.start(1), states]), 0).reshape(101, -1)[:, dropped]
        assert dropped.mean() > 0.4
        assert (seen == seen[0]).all()


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("bcd", {}),
        ("causal", {}),
        ("e3t", {}),
        ("crowd", {"clones": 0}),
        ("fcp", {"population_size": 2}),
        ("mep", {"population_size": 2}),
    ],
)
def test_every_method_takes_a_gru(agent, settings):
    rows = harness.testing.check_learner(agent, network="gru", envs=8, minibatch=100, steps=600, **settings)
    assert rows[-1]["steps"] == 600
