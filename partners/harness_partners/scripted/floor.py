"""The shape of the floor: what each cook can get to, and where it can stand without being in the way.

A cook does not know its seat, so it goes by its side: 1 if its cell ranks above its partner's, else 0.
Sides differ where the cooks cannot change places: in separate rooms, or in a single passage with two ends.
"""

import numpy as np

from harness.common.arrays import Array
from harness.game.codes import COUNTER, DIRECTIONS, FLOOR
from harness.game.engine import Game
from harness.game.tables import STATION, STATION_X, STATION_Y, TERRAIN, UNREACHABLE


class Floor:
    def __init__(self, game: Game) -> None:
        self.tables = tables = game.tables
        plan = game.layout.plan
        self.strides = np.array([dx * tables.height + dy for dx, dy in DIRECTIONS])
        self.station_cells = tables.stations[:, STATION_X] * tables.height + tables.stations[:, STATION_Y]
        self.open = tables.cells[:, TERRAIN] == FLOOR
        self.exits = self._beside(self.open)

        self.rooms = np.zeros((2, len(self.open)), bool)  # [side, cell]
        for room, cells in zip(self.rooms, plan.reach, strict=True):
            room[[x * tables.height + y for x, y in cells]] = True
        self.rooms &= self.open
        self.together = bool((self.rooms[0] & self.rooms[1]).any())
        self.rank = self.rooms[1].astype(np.int64)
        exits = self.exits[self.rooms[0]]
        if self.together and exits.min() == 1 and exits.max() <= 2:
            self._rank_along_passage()
        self.reach = np.array([self._beside(room)[self.station_cells] > 0 for room in self.rooms])

    def between(self) -> Array:
        """[station, station]: the steps from facing the one to facing the other."""
        steps = np.full((len(self.station_cells),) * 2, UNREACHABLE, np.int16)
        for facing, stride in enumerate(self.strides):
            cells = self.station_cells - stride
            faced = self.open.take(cells, mode="clip")
            steps[faced] = np.minimum(steps[faced], self.tables.cost[4 * cells[faced] + facing])
        return steps

    def waiting_place(self, side: int, near: Array) -> int:
        """A cell close to the stations `near` that, if possible, blocks no dead end and no station."""
        cells = np.flatnonzero(self.rooms[side])
        steps = self.tables.cost[np.ix_(4 * cells, near)].sum(axis=1)
        if not self.together:
            return int(cells[np.argmin(steps)])
        busy = (self.tables.cells[:, STATION] >= 0) & (self.tables.cells[:, TERRAIN] != COUNTER)
        trapped = self._dead_ends() & (self.exits < 3)
        return int(cells[np.lexsort((steps, self._beside(busy)[cells] > 0, trapped[cells]))[0]])

    def _beside(self, marked: Array) -> Array:
        """How many marked cells each cell touches. Marks wrap round only from border to border."""
        return np.asarray(sum(np.roll(marked, stride) for stride in self.strides))

    def _dead_ends(self) -> Array:
        through = self.open.copy()
        while (tips := through & (self._beside(through) < 2)).any():
            through &= ~tips
        return np.where(through, False, self.open)

    def _rank_along_passage(self) -> None:
        """Neither cook can get to the end behind the other."""
        first, last = np.flatnonzero(self.rooms[0] & (self.exits == 1))
        previous = cell = first
        while cell != last:
            ahead = next(each for each in cell + self.strides if self.open[each] and each != previous)
            self.rank[ahead] = self.rank[cell] + 1
            previous, cell = cell, ahead
        self.rooms[0, last] = self.rooms[1, first] = False
