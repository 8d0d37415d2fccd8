"""Leaving things about. A policy has no dice but its own actions, so its dawdling decides when."""

from harness.common.arrays import Floats
from harness.common.compiled import inlined
from harness.game.codes import INTERACT, NOTHING, STAY
from harness_partners.scripted.kitchen import Kitchen
from harness_partners.scripted.memory import DAWDLED, FORGOTTEN_FOR, LAST_DISTANCE, MISLAID
from harness_partners.scripted.scene import EITHER, NONE, Scene, Survey, faced

_DAWDLES_TO_LOSE_INTEREST = 3
_FORGETS_FOR = 25  # steps; or it would pick the thing straight up again


@inlined
def distract(kitchen: Kitchen, scene: Scene, survey: Survey, errand: int, last_action: int, memory: Floats) -> int:
    """The errand or, once the cook has lost interest in what it carries, the nearest free counter."""
    memory[FORGOTTEN_FOR] = max(0, memory[FORGOTTEN_FOR] - 1)
    if scene.held == NOTHING:
        station = faced(kitchen, scene.pose)
        put_down = last_action == INTERACT and kitchen.pots <= station < kitchen.pots + kitchen.counters
        bored = memory[DAWDLED] >= _DAWDLES_TO_LOSE_INTEREST
        memory[DAWDLED] = 0
        if put_down and bored:
            memory[MISLAID], memory[FORGOTTEN_FOR] = station, _FORGETS_FOR
            return NONE  # the errand was chosen with that counter in mind
        return errand
    memory[DAWDLED] += last_action == STAY and memory[LAST_DISTANCE] > 0
    counter = int(survey.nearest[NOTHING, EITHER])
    return counter if memory[DAWDLED] >= _DAWDLES_TO_LOSE_INTEREST and counter != NONE else errand
