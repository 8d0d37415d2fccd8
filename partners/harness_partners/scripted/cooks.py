"""The scripted cooks as policies."""

from typing import Any

import numpy as np

from harness.common.arrays import Array, Floats, Ints, States
from harness.common.compiled import kernel
from harness.common.errors import HarnessError
from harness.game.bounds import are_actions
from harness.game.codes import DISH, N_ACTIONS, STAY
from harness.game.engine import Game
from harness.policies.base import Policy
from harness_partners.scripted.errands import choose_errand, time_to_wait
from harness_partners.scripted.kitchen import FILLING, HATCH, PLATING, Kitchen, study
from harness_partners.scripted.memory import MEMORY_WIDTH
from harness_partners.scripted.mess import distract
from harness_partners.scripted.routes import Routes
from harness_partners.scripted.scene import (
    EITHER,
    Survey,
    partners_pot,
    read_scene,
    survey_pots,
    survey_stations,
)
from harness_partners.scripted.traffic import steer


class Cook(Policy):
    """Does whatever is most useful."""

    observation = "state"
    role: tuple[int, ...] = FILLING + PLATING
    dawdling = 0.0
    """The share of steps on which it does nothing. Dawdling also makes it put things down."""

    def __init__(self, game: Game) -> None:
        self.game, self.kitchen = game, study(game, self.role)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.game,)

    def initial_memory(self, n: int) -> Floats:
        return np.zeros((n, MEMORY_WIDTH), np.float32)

    def step(self, observation: Array, last_actions: Ints, memory: Floats) -> tuple[Floats, Floats]:
        kitchen = self.kitchen
        probabilities = np.zeros((len(observation), N_ACTIONS), np.float32)
        memory = np.array(memory, np.float32, order="C")
        # Each call has scratch space of its own, since threads share the cook.
        routes = Routes(*np.empty((3, len(kitchen.open)), np.int32))
        shapes = (len(kitchen.offers) + 1, (HATCH + 1, EITHER + 1), HATCH + 1, (kitchen.pots, DISH + 1))
        survey = Survey(*(np.empty(shape, np.int64) for shape in shapes))
        states, actions = np.ascontiguousarray(observation, np.int32), np.ascontiguousarray(last_actions, int)
        self.game.check_states(states)
        if actions.shape != (len(states), 2) or memory.shape != (len(states), MEMORY_WIDTH) or not are_actions(actions):
            raise HarnessError("A cook needs two last actions from 0 to 5 and its own memory for each state.")
        _act(kitchen, self.dawdling, states, actions, routes, survey, memory, probabilities)
        return probabilities, memory


class Filler(Cook):
    """Only fills and starts pots."""

    role = FILLING


class Server(Cook):
    """Only plates and serves."""

    role = PLATING


class Messy(Cook):
    """Dawdles, and leaves things on counters."""

    dawdling = 0.25


@kernel
def _act(
    kitchen: Kitchen,
    dawdling: float,
    states: States,
    last_actions: Ints,
    routes: Routes,
    survey: Survey,
    memories: Floats,
    probabilities: Floats,
) -> None:
    for row in range(len(states)):
        state, memory, chances = states[row], memories[row], probabilities[row]
        scene = read_scene(kitchen, state, memory)
        survey_stations(kitchen, state, scene, memory, routes, survey)
        survey_pots(kitchen, state, scene, memory, survey)
        claimed = partners_pot(kitchen, state, scene, memory, survey)
        errand = choose_errand(kitchen, state, scene, survey, claimed)
        if dawdling:
            errand = distract(kitchen, scene, survey, errand, last_actions[row, 0], memory)
        wait = time_to_wait(kitchen, state, scene, survey, errand, memory)
        steer(kitchen, scene, errand, wait, last_actions[row], memory, routes, chances)
        for action in range(N_ACTIONS):
            chances[action] = (1 - dawdling) * chances[action] + dawdling * (action == STAY)
