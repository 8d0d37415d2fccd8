"""overcooked-ai as the oracle. Its recipes are process-wide, so use one oracle at a time."""

from types import SimpleNamespace

import numpy as np
from overcooked_ai_py.mdp.actions import Action
from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld, OvercookedState
from overcooked_ai_py.planning.planners import MotionPlanner

np.Inf = np.inf  # its planner predates NumPy 2
PACKAGE_NAMES = {"counter_circuit": "counter_circuit_o_1order", "counter_circuit_tomato": "counter_circuit"}


class AutoRules(OvercookedGridworld):
    """The 2019 game: a pot starts by itself on its third ingredient."""

    def soup_to_be_cooked_at_location(self, state, pos):
        return False

    def step_environment_effects(self, state):
        for thing in state.objects.values():
            if thing.name == "soup" and thing.is_idle and len(thing.ingredients) == 3:
                thing.begin_cooking()
        super().step_environment_effects(state)


class Oracle:
    def __init__(self, layout, rules, sees_counters=False):
        self.mdp = OvercookedGridworld.from_layout_name(PACKAGE_NAMES.get(layout, layout))
        if rules == "auto":
            self.mdp.__class__ = AutoRules
        self.planner = MotionPlanner(self.mdp, self.mdp.get_counter_locations() if sees_counters else [])

    def state_from(self, snapshot):
        return OvercookedState.from_dict(snapshot)

    def step(self, state, actions):
        return self.mdp.get_state_transition(state, [Action.INDEX_TO_ACTION[each] for each in actions])

    def features(self, state):
        return np.array(self.mdp.featurize_state(state, SimpleNamespace(motion_planner=self.planner)))

    def grid(self, state):
        return np.array(self.mdp.lossless_state_encoding(state))


def essence(state):
    """A state as plain values. The package's own equality ignores a soup's extra ingredients."""

    def thing(each):
        if each is None or each.name != "soup":
            return each and each.name
        return sorted(each.ingredients), each._cooking_tick

    players = [(each.position, each.orientation, thing(each.held_object)) for each in state.players]
    return players, {cell: thing(each) for cell, each in state.objects.items()}, state.timestep
