"""overcooked-ai: steps a second with both players' features, and frames a second, as JSON."""

import json
import os
from types import SimpleNamespace

os.environ["SDL_VIDEODRIVER"] = "dummy"

import numpy as np
import pygame
from overcooked_ai_py.mdp.actions import Action
from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld
from overcooked_ai_py.planning.planners import MotionPlanner
from overcooked_ai_py.visualization.state_visualizer import StateVisualizer
from timing import rate

np.Inf = np.inf  # its planner predates NumPy 2
ACTIONS = [
    [Action.INDEX_TO_ACTION[each] for each in pair] for pair in np.random.default_rng(0).integers(6, size=(400, 2))
]


def stepping(layout):
    # Its default planner, which ignores counters and so does less work than `features` does.
    mdp = OvercookedGridworld.from_layout_name(layout)
    planner = SimpleNamespace(motion_planner=MotionPlanner(mdp))

    def episode():
        state = mdp.get_standard_start_state()
        for pair in ACTIONS:
            state, _ = mdp.get_state_transition(state, pair)
            mdp.featurize_state(state, planner)

    return rate(episode, len(ACTIONS))


def rendering():
    mdp, painter = OvercookedGridworld.from_layout_name("cramped_room"), StateVisualizer(tile_size=60)
    state = mdp.get_standard_start_state()
    return rate(lambda: pygame.surfarray.array3d(painter.render_state(state, mdp.terrain_mtx)), 1)


rates = {layout: stepping(layout) for layout in ("cramped_room", "corridor", "cramped_room_tomato")}
print(json.dumps(rates | {"rendering": rendering()}))
