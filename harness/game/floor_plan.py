"""The grid of a layout: reading it, and working out what the two players can reach."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from harness.common.errors import HarnessError
from harness.game.codes import DIRECTIONS, TERRAIN_LETTERS

MAX_SIDE = 64
Cell = tuple[int, int]
_LEGEND = "X counter, P pot, O onions, T tomatoes, D dishes, S serving spot, space floor, 1 and 2 players"


@dataclass(frozen=True)
class FloorPlan:
    rows: tuple[str, ...]

    @property
    def size(self) -> Cell:
        return len(self.rows[0]), len(self.rows)

    def letter(self, cell: Cell) -> str:
        return self.rows[cell[1]][cell[0]]

    def cells(self, letters: str) -> list[Cell]:
        """Where any of `letters` stands, in reading order."""
        return [(x, y) for y, row in enumerate(self.rows) for x, each in enumerate(row) if each in letters]

    @cached_property
    def floor(self) -> list[Cell]:
        return self.cells(" 12")

    @cached_property
    def pots(self) -> list[Cell]:
        return self.cells("P")

    @cached_property
    def counters(self) -> list[Cell]:
        """The counters that touch the floor: no other can ever hold anything."""
        touched = {cell for tile in self.floor for cell in _neighbours(tile)}
        return [cell for cell in self.cells("X") if cell in touched]

    @cached_property
    def reach(self) -> tuple[set[Cell], set[Cell]]:
        """For each seat, the floor that it can walk on and everything beside that floor."""
        return self._flood(self.cells("1")[0]), self._flood(self.cells("2")[0])

    def can_serve(self, ingredient_letters: set[str]) -> bool:
        """Whether a soup of these ingredients can reach a serving spot, over counters if need be."""
        hand_over = any(self.letter(cell) == "X" for cell in self.reach[0] & self.reach[1])
        usable = [{self.letter(cell) for cell in cells} for cells in self.reach]
        if hand_over:
            usable = [usable[0] | usable[1]] * 2
        for pot in self.pots:
            cooks = [letters for letters, cells in zip(usable, self.reach, strict=True) if pot in cells]
            if ingredient_letters <= set().union(*cooks) and any({"D", "S"} <= cook for cook in cooks):
                return True
        return False

    def _flood(self, start: Cell) -> set[Cell]:
        seen, frontier = {start}, [start]
        while frontier:
            for cell in _neighbours(frontier.pop()):
                if cell not in seen:
                    seen.add(cell)
                    if self.letter(cell) in " 12":
                        frontier.append(cell)
        return seen


def _neighbours(cell: Cell) -> Iterator[Cell]:
    return ((cell[0] + dx, cell[1] + dy) for dx, dy in DIRECTIONS)


def read_floor_plan(text: str, first_line: int = 1, first_column: int = 1) -> FloorPlan:
    """Check a grid. `first_line` and `first_column` say where `text` starts in its file, for errors."""
    rows: list[str] = []
    origins: list[Cell] = []
    for number, line in enumerate(text.split("\n")):
        if line.strip():
            rows.append("".join(each.upper() if each.isascii() else each for each in line.strip()))
            indent = len(line) - len(line.lstrip())
            origins.append((indent + (1 if number else first_column), first_line + number))
    if not rows:
        raise HarnessError(f"the grid is empty. Draw it with: {_LEGEND}.")
    plan = FloorPlan(tuple(rows))
    width, height = plan.size
    if max(height, *map(len, rows)) > MAX_SIDE:
        raise HarnessError(f"the grid is over the size limit of {MAX_SIDE}x{MAX_SIDE} cells.")

    def fault(x: int, y: int, message: str) -> HarnessError:
        return HarnessError(f"line {origins[y][1]}, column {origins[y][0] + x}: {message}")

    for y, row in enumerate(rows):
        for x, letter in enumerate(row):
            if letter not in TERRAIN_LETTERS + "12":
                raise fault(x, y, f"unknown character {letter!r}. Use: {_LEGEND}.")
        if len(row) != width:
            problem = f"this row is {len(row)} cells wide and the first is {width}, so the grid is ragged"
            raise fault(min(len(row), width), y, f"{problem} or open. Close each row at the same width.")
    for x, y in plan.floor:
        if x in (0, width - 1) or y in (0, height - 1):
            raise fault(x, y, "the kitchen is open here. Close the border with a counter (X).")
    for player in "12":
        starts = plan.cells(player)
        if not starts:
            raise HarnessError(f"player {player} is missing. Put a {player} on the floor.")
        if len(starts) > 1:
            raise fault(*starts[1], f"player {player} stands in two places. Remove one.")
    for letters, needed in (("P", "pot"), ("OT", "ingredient"), ("D", "dishes"), ("S", "serving spot")):
        if not plan.cells(letters):
            raise HarnessError(f"no soup can be served: there is no {needed}. Add {' or '.join(letters)}.")
        if (plan.reach[0] | plan.reach[1]).isdisjoint(plan.cells(letters)):
            problem = f"no soup can be served: neither player can reach the {needed}."
            raise fault(*plan.cells(letters)[0], f"{problem} Open a way to it.")
    return plan
