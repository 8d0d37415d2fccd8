"""All that a cook knows before play starts: above all, what it brings to which pot, and what it passes."""

from typing import NamedTuple

import numpy as np

from harness.common.arrays import Array
from harness.common.errors import HarnessError
from harness.game.codes import COUNTER, DISH, DISHES, NOTHING, ONION, ONIONS, SERVING, TOMATO, TOMATOES
from harness.game.engine import Game
from harness.game.tables import KIND, STATION
from harness_partners.scripted.floor import Floor
from harness_partners.scripted.recipes import missing_items

# Beyond the game's items: a soup of any recipe, and the serving spot that takes it.
ANY_SOUP, HATCH = DISH + 1, DISH + 2
FILLING, PLATING = (NOTHING, ONION, TOMATO), (DISH, ANY_SOUP)


class Kitchen(NamedTuple):
    height: int
    pots: int
    counters: int
    strides: Array  # [direction]: from a cell to the next
    exits: Array  # [cell]: how many floor cells it touches
    rank: Array  # [cell]: tells the sides apart
    station_at: Array  # [cell]: its station or -1
    open: Array  # [cell]: whether it is floor
    station_cells: Array  # [station]
    offers: Array  # [station]: a dispenser's item, or HATCH
    cost: Array  # [pose, station]: the game's table of steps
    between: Array  # [station, station]: steps
    reach: Array  # [side, station]
    stock: Array  # [pot]: the ingredients that can get to it
    missing: Array  # [stock, contents, item]
    brings: Array  # [side, pot, item]: takes the item to this pot, or serves its soup
    passes: Array  # [side, pot, item]: hands the item over a counter, for this pot
    serves: Array  # [side]
    waiting_place: Array  # [side]: a cell


def study(game: Game, role: tuple[int, ...]) -> Kitchen:
    """The kitchen as seen by a cook whose `role` is to handle these items."""
    tables, floor, missing = game.tables, Floor(game), missing_items(game)
    kinds, at_pot = tables.stations[:, KIND], floor.reach[:, : tables.pots]
    hand_overs = floor.reach.all(axis=0) & (kinds == COUNTER)

    # [side, item]: whether it has a place to take the item from or, for a soup, to.
    places = (ONIONS, TOMATOES, DISHES, SERVING)
    has = np.array([[True, *(reach[kinds == kind].any() for kind in places)] for reach in floor.reach])
    gets = has | (has[::-1] & hand_overs.any())
    able = at_pot[:, :, None] & gets[:, None]
    able[..., PLATING] = able[..., PLATING].all(axis=2, keepdims=True)
    stock = able[..., ONION].any(axis=0) * ONION | able[..., TOMATO].any(axis=0) * TOMATO
    able &= (missing[stock, 0].any(axis=1) & able[..., DISH].any(axis=0))[:, None]
    if not able.any():
        raise HarnessError(
            f"The scripted cooks find no soup to serve on {game.layout.name}: the players cannot get past "
            "each other to what it takes. Widen the passage, or add a counter that both can reach."
        )

    brings, passes = able.copy(), able[::-1] & ~has[::-1, None]
    needed = np.column_stack([missing[stock, 0, :DISH] > 0, np.ones((tables.pots, len(PLATING)), bool)])
    in_role = np.isin(range(HATCH), role)
    serves = has[:, ANY_SOUP].copy()
    for side in range(2):
        # A role holds at the pots where the partner can do the rest. With no such pot, the cook does it all.
        shared = (np.where(in_role, able[side], able[1 - side]) | ~needed).all(axis=1)
        if shared.any() and not in_role.all():
            brings[side] &= shared[:, None] & in_role
            passes[side] &= shared[:, None]
            serves[side] &= in_role[ANY_SOUP] or not has[1 - side, ANY_SOUP]
    passes &= ~brings

    def waiting_place(side: int) -> int:
        pots = np.flatnonzero(brings[side].any(axis=1))
        return floor.waiting_place(side, pots if len(pots) else np.flatnonzero(hand_overs))

    return Kitchen(
        height=tables.height,
        pots=tables.pots,
        counters=tables.counters,
        strides=floor.strides,
        exits=floor.exits,
        rank=floor.rank,
        station_at=tables.cells[:, STATION].copy(),
        open=floor.open,
        station_cells=floor.station_cells,
        offers=np.where(kinds == SERVING, HATCH, ONION + kinds - ONIONS),
        cost=tables.cost,
        between=floor.between(),
        reach=floor.reach,
        stock=stock,
        missing=missing,
        brings=brings,
        passes=passes.copy(),  # in C order, so that one compiled kernel fits every kitchen
        serves=serves,
        waiting_place=np.array([waiting_place(side) for side in range(2)]),
    )
