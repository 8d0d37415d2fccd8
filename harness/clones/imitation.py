"""The clone recipe: a two-layer network on `features_blind`, fitted by cross-entropy to people's actions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from harness.common.arrays import Floats, Ints
from harness.episodes.recording import Recording
from harness.game.codes import N_ACTIONS
from harness.policies.network import Architecture, Network, Observation
from harness.policies.torch_layers import Dense, weights_of

OBSERVATION: Observation = "features_blind"
_EPOCHS, _BATCH, _LEARNING_RATE = 40, 256, 1e-3


@dataclass(frozen=True)
class Demonstrations:
    observations: Floats
    actions: Ints

    @classmethod
    def of(cls, games: Sequence[Recording]) -> Demonstrations:
        """The steps of the seats that people played. Where no person played, those of both seats."""
        return cls.of_players(
            [(game, seat) for game in games for seat in (0, 1) if game.seats[seat].human or not game.has_human]
        )

    @classmethod
    def of_players(cls, played: Sequence[tuple[Recording, int]]) -> Demonstrations:
        return cls(
            np.concatenate([game.game.observe(OBSERVATION, game.played[0][:-1], seat) for game, seat in played]),
            np.concatenate([game.actions[:, seat] for game, seat in played]),
        )


def fit(steps: Demonstrations, seed: int) -> Network:
    rng = np.random.default_rng(seed)
    architecture, generator = Architecture(), torch.Generator().manual_seed(int(rng.integers(2**63)))
    network = Dense(architecture.dense_sizes(steps.observations.shape[1:])["dense"], generator=generator)
    optimiser = torch.optim.Adam(network.parameters(), lr=_LEARNING_RATE, fused=True)
    observations, actions = torch.from_numpy(steps.observations), torch.from_numpy(steps.actions)
    for _ in range(_EPOCHS):
        order = torch.from_numpy(rng.permutation(len(actions)))
        for inputs, targets in zip(
            torch.split(observations[order], _BATCH), torch.split(actions[order], _BATCH), strict=True
        ):
            optimiser.zero_grad()
            torch.autograd.backward(cross_entropy(network(inputs), targets))
            optimiser.step()
    return Network(architecture, OBSERVATION, weights_of(network, "dense."))


def validate(fitted: Demonstrations, unseen: Demonstrations, seed: int) -> dict[str, float]:
    """How well the recipe predicts games that it did not fit, beside the action frequencies alone."""
    n = len(unseen.actions)
    predicted, _ = fit(fitted, seed).step(unseen.observations, np.zeros((n, 2), np.int64), np.zeros((n, 0), np.float32))
    counts = np.bincount(fitted.actions, minlength=N_ACTIONS) + 1
    figures = {}
    for prefix, probabilities in (("", predicted), ("baseline_", np.tile(counts / counts.sum(), (n, 1)))):
        likelihoods = probabilities[np.arange(n), unseen.actions].clip(1e-12)
        figures[f"{prefix}cross_entropy"] = float(-np.log(likelihoods).mean())
        figures[f"{prefix}accuracy"] = float((probabilities.argmax(axis=1) == unseen.actions).mean())
    return figures
