"""The kitchen as plain text."""

from collections.abc import Sequence

from harness.game import snapshots
from harness.game.codes import IDLE, SOUP, ingredients
from harness.game.floor_plan import FloorPlan

LEGEND = "^v>< facing; o onion, t tomato, d dish, s soup; a pot shows ticks left, or !"
_CELL_WIDTH = 7


def draw_text(plan: FloorPlan, state: Sequence[int]) -> str:
    cells = [[letter if letter not in "12" else " " for letter in row] for row in plan.rows]
    players, pots, counters = snapshots.parts(plan, state)
    for (x, y), (recipe, ticks_left) in pots.items():
        timer = "" if ticks_left == IDLE else str(ticks_left or "!")
        cells[y][x] += "".join(name[0] for name in ingredients(recipe)) + timer
    for (x, y), item in counters.items():
        cells[y][x] += _letter(item)
    for number, (x, y, facing, held) in enumerate(players, 1):
        cells[y][x] = f"{number}{'^v><'[facing]}{_letter(held)}"
    return "\n".join("".join(cell.ljust(_CELL_WIDTH) for cell in row).rstrip() for row in cells)


def _letter(item: int) -> str:
    return "s" if item >= SOUP else " otd"[item].strip()
