"""Shortest ways across the floor. The game's table of costs knows nothing of a partner in the way."""

from typing import NamedTuple

from harness.common.arrays import Array
from harness.common.compiled import inlined
from harness.game.codes import STAY
from harness.game.tables import UNREACHABLE
from harness_partners.scripted.kitchen import Kitchen

NOWHERE = 0  # a corner, which is never floor and never beside it


class Routes(NamedTuple):
    steps: Array  # [cell]: to stand on it or, if it is not floor, to face it
    heading: Array  # [cell]: the first action on the way there
    queue: Array


@inlined
def search(kitchen: Kitchen, routes: Routes, pose: int, obstacle: int, goal: int) -> None:
    """Fill `routes` outwards from `pose`, round the cell `obstacle`, as far as the cell `goal`."""
    steps, heading, queue = routes
    start, head, tail = pose >> 2, 0, 1
    for cell in range(len(steps)):
        steps[cell] = UNREACHABLE
    steps[start], heading[start], queue[0] = 0, STAY, start
    while head < tail and steps[queue[head]] < steps[goal]:
        cell = queue[head]
        head += 1
        for direction in range(4):
            stride = kitchen.strides[direction]
            ahead, via, cost = cell + stride, cell, steps[cell] + 1
            if not kitchen.open[ahead]:
                # Whoever walks straight up to a station has no need to turn.
                if 4 * cell + direction == pose:
                    cost = 0
                elif kitchen.open[cell - stride] and steps[cell - stride] < steps[cell]:
                    via, cost = cell - stride, steps[cell]
            if cost < steps[ahead] and ahead != obstacle:
                steps[ahead], heading[ahead] = cost, direction if via == start else heading[via]
                if kitchen.open[ahead]:
                    queue[tail] = ahead
                    tail += 1
