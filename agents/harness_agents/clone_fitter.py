"""Clones that differ by more than their seed: each has its own few players, and its own temperature."""

from functools import cached_property

import numpy as np

from harness import Context, HarnessError, Network, Trainer
from harness.clones import imitation
from harness.episodes import humans
from harness.policies.declarations import SPLITS
from harness.policies.unstuck import Unstuck

_TEMPERATURES = (0.7, 1.2)


class CloneFitter(Trainer):
    """Fits one clone to the games that the training partner was cloned from."""

    def __init__(self, context: Context) -> None:
        assert context.partner
        self.seed = context.seed
        self.games = humans.games_behind(context.partner.provenance, context.game.layout)
        if not self.games or set(context.partner.provenance.data) - set(SPLITS):
            raise HarnessError(
                f"{context.partner.name} was not cloned from the 2019 games alone, so its players cannot be "
                "cloned again. Train with bc_train, or --set clones=0."
            )

    def epoch(self) -> dict[str, float]:
        return {"steps": 1, "score": 0}  # fitting plays no step, but an epoch must count one

    def network(self) -> Unstuck:
        return Unstuck(self._clone)

    @cached_property
    def _clone(self) -> Network:
        rng, n, players = np.random.default_rng(self.seed), len(self.games), []
        for seat in (0, 1):
            few = rng.choice(n, rng.integers(1, n + 1), replace=False)
            # Repeating them keeps the length of the fit, however few they are.
            players += [(self.games[index], seat) for index in np.resize(few, n)]
        fitted = imitation.fit(imitation.Demonstrations.of_players(players), self.seed)
        temperature = rng.uniform(*_TEMPERATURES)
        last = f"dense.{len(fitted.architecture.hidden)}."
        weights = {name: each / temperature if name.startswith(last) else each for name, each in fitted.weights.items()}
        return Network(fitted.architecture, imitation.OBSERVATION, weights)
