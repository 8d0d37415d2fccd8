"""All that the kernels need to know about a layout, worked out once.

A cell is `x * height + y`, and a pose is `4 * cell + facing`. A station is anything that a player can face:
the pots come first, then the counters, then the dispensers and serving spots.
"""

from typing import NamedTuple

import numpy as np

from harness.common.arrays import Array, Floats
from harness.common.compiled import kernel
from harness.game import columns
from harness.game.codes import DIRECTIONS, DISHES, FLOOR, HORIZON, ONIONS, POT, SERVING, TERRAIN_LETTERS, TOMATOES
from harness.game.layouts import Layout

UNREACHABLE = 30_000
# Columns of `cells`, `stations`, `recipes` and `nearest`.
TERRAIN, STATION, TILE = range(3)
STATION_X, STATION_Y, KIND = range(3)
PAY, COOK_TIME = range(2)
FIRST_POT, SECOND_POT, ONION_COST, TOMATO_COST, DISH_COST = range(5)


class Tables(NamedTuple):
    height: int
    pots: int
    counters: int
    tiles: int
    horizon: int
    auto: bool
    stage_pot: float
    stage_dish: float
    stage_soup: float
    cells: Array  # [cell, 3]: its terrain, its station or -1, and its number among the floor tiles or -1
    stations: Array  # [station, 3]: its x, y and terrain
    recipes: Floats  # [recipe, 2]: its pay and cook time
    cost: Array  # [pose, station]: moves and turns until the station is faced, or UNREACHABLE
    nearest: Array  # [pose, 5]: the two nearest pots or -1, and the cost of each kind of dispenser
    blocks: Floats  # [pose, 46]: a player's features with empty hands, pots and counters unseen
    backdrop: Array  # [cell * 26]: the `grid` encoding of the bare kitchen


def build_tables(layout: Layout, rules: str) -> Tables:
    plan = layout.plan
    width, height = plan.size
    terrain = np.array([[max(0, TERRAIN_LETTERS.find(each)) for each in row] for row in plan.rows]).T
    places = [*plan.pots, *plan.counters, *plan.cells("OTDS")]
    stations = np.array([(x, y, terrain[x, y]) for x, y in places], np.int32)
    cells = np.full((width * height, 3), -1, np.int32)
    cells[:, TERRAIN] = terrain.ravel()
    cells[stations[:, STATION_X] * height + stations[:, STATION_Y], STATION] = np.arange(len(stations))
    cells[[x * height + y for x, y in plan.floor], TILE] = np.arange(len(plan.floor))

    cost = np.full((4 * len(cells), len(stations)), UNREACHABLE, np.int16)
    strides = np.array([dx * height + dy for dx, dy in DIRECTIONS])
    _fill_costs(cells, strides, np.empty(len(cost), np.int64), cost)
    nearest, blocks = _static_features(cells, stations, cost, strides, height)

    backdrop = np.zeros((len(cells), columns.LAYERS), np.uint8)
    backdrop[:, columns.TERRAIN_LAYERS : columns.POT_LAYERS] = cells[:, [TERRAIN]] == np.arange(POT, SERVING + 1)
    recipes = np.column_stack([layout.menu.pay, layout.menu.cook_time]).astype(np.float32)
    return Tables(
        height=height,
        pots=len(plan.pots),
        counters=len(plan.counters),
        tiles=len(plan.floor),
        horizon=HORIZON,
        auto=rules == "auto",
        stage_pot=layout.stage_rewards[0],
        stage_dish=layout.stage_rewards[1],
        stage_soup=layout.stage_rewards[2],
        cells=cells,
        stations=stations,
        recipes=recipes,
        cost=cost,
        nearest=nearest,
        blocks=blocks,
        backdrop=backdrop.ravel(),
    )


@kernel
def _fill_costs(cells: Array, strides: Array, queue: Array, cost: Array) -> None:
    """Search backwards from the poses that face each station."""
    for target in range(len(cells)):
        station, head, tail = cells[target, STATION], 0, 0
        if station < 0:
            continue
        for facing in range(4):
            cell = target - strides[facing]
            if 0 <= cell < len(cells) and cells[cell, TERRAIN] == FLOOR:
                cost[4 * cell + facing, station] = 0
                queue[tail] = 4 * cell + facing
                tail += 1
        while head < tail:
            pose = queue[head]
            head += 1
            cell, stride = pose // 4, strides[pose % 4]
            # A pose is reached by walking in from behind, or by turning on the spot towards a wall.
            for origin, possible in (
                (cell - stride, cells[cell - stride, TERRAIN] == FLOOR),
                (cell, cells[cell + stride, TERRAIN] != FLOOR),
            ):
                for earlier in range(4 * origin, 4 * origin + 4):
                    if possible and cost[earlier, station] == UNREACHABLE:
                        cost[earlier, station] = cost[pose, station] + 1
                        queue[tail] = earlier
                        tail += 1


def _static_features(cells: Array, stations: Array, cost: Array, strides: Array, height: int) -> tuple[Array, Floats]:
    poses = np.arange(len(cost))
    position = np.column_stack(np.divmod(poses // 4, height))
    nearest = np.empty((len(poses), 5), np.int32)
    blocks = np.zeros((len(poses), columns.BLOCK), np.float32)

    def point_at(kind: int, rank: int, column: int) -> tuple[Array, Array]:
        """Write the offset of the nearest (rank 0) or next station of a kind. Return it and its cost."""
        choices = np.flatnonzero(stations[:, KIND] == kind)
        if len(choices) <= rank:
            return np.full(len(poses), -1), np.full(len(poses), UNREACHABLE)
        station = choices[np.argsort(cost[:, choices], axis=1, kind="stable")[:, rank]]
        found = cost[poses, station] < UNREACHABLE
        blocks[found, column : column + 2] = (stations[station, :2] - position)[found]
        return np.where(found, station, -1), cost[poses, station]

    blocks[poses, columns.FACING + poses % 4] = 1
    for item, kind in enumerate((ONIONS, TOMATOES, DISHES)):
        nearest[:, ONION_COST + item] = point_at(kind, 0, columns.NEAREST_ITEM + 2 * item)[1]
    point_at(SERVING, 0, columns.NEAREST_SERVING)
    for rank in range(2):
        start = columns.POTS + rank * columns.POT_WIDTH
        nearest[:, FIRST_POT + rank] = point_at(POT, rank, start + columns.POT_OFFSET)[0]
        blocks[:, start + columns.POT_EXISTS] = nearest[:, FIRST_POT + rank] >= 0
    blocks[:, columns.WALLS :] = cells[:, TERRAIN].take(poses[:, None] // 4 + strides, mode="clip") != FLOOR
    return nearest, blocks
