"""Layouts by name or from a file. Nothing here is evaluated as code, and nothing imports NumPy."""

import ast
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from harness.common import files
from harness.common.errors import HarnessError, unknown
from harness.game import snapshots, upstream
from harness.game.codes import POT_SIZE, ingredients
from harness.game.floor_plan import FloorPlan, read_floor_plan
from harness.game.menu import MENU_KEYS, Menu, amount, read_menu

CLASSIC = (
    "cramped_room",
    "asymmetric_advantages",
    "coordination_ring",
    "forced_coordination",
    "counter_circuit",
)
RULES = ("auto", "manual")
MAX_FILE_BYTES = 128 * 1024

# Papers mean by counter_circuit what overcooked-ai calls counter_circuit_o_1order.
_RENAMED = {"counter_circuit_o_1order": "counter_circuit", "counter_circuit": "counter_circuit_tomato"}
ALIASES = {
    "counter_circuit_o_1order": "counter_circuit",
    "random0": "forced_coordination",
    "random3": "counter_circuit",
}
_REFUSED = {
    "tutorial_3": "it pays an infinite reward",
    "cramped_room_single": "it has one player",
    "multiplayer_schelling": "it has four players",
}
_STAGE_REWARDS = {"PLACEMENT_IN_POT_REW": 3, "DISH_PICKUP_REWARD": 3, "SOUP_PICKUP_REWARD": 5}
_KEYS = ("grid", "start_state", "rew_shaping_params", "num_items_for_soup", *MENU_KEYS)


@dataclass(frozen=True)
class Layout:
    name: str
    plan: FloorPlan
    menu: Menu
    start: tuple[int, ...]
    stage_rewards: tuple[float, ...]  # for an ingredient in a pot, a useful dish, and a soup lifted
    definition: Mapping[str, Any] = field(compare=False, repr=False)  # what `from_definition` takes
    file: str = field(default="", compare=False)  # the name of a user's file

    @cached_property
    def digest(self) -> str:
        """Tells kitchens apart by all that bears on a score: not by name, and not by stage rewards."""
        return files.digest(self.plan.rows, self.menu.pay, self.menu.cook_time, self.start)[:16]

    @cached_property
    def servable(self) -> list[int]:
        """The recipes that pay and that the players can make and serve."""
        paid = (recipe for recipe in self.menu.orders if self.menu.pay[recipe])
        return [r for r in paid if self.plan.can_serve({name[0].upper() for name in ingredients(r)})]

    def choose_rules(self, rules: str | None) -> str:
        if rules is None:
            return "auto" if all(len(ingredients(r)) == POT_SIZE for r in self.menu.orders) else "manual"
        if rules not in RULES:
            raise unknown("rules", rules, RULES)
        if rules == "auto" and all(len(ingredients(recipe)) < POT_SIZE for recipe in self.servable):
            raise HarnessError(f"{self.name} orders no full soup, and auto pots cook no other. Use manual rules.")
        return rules

    @property
    def description(self) -> str:
        (width, height), pots, orders = self.plan.size, len(self.plan.pots), len(self.menu.orders)
        food = " and ".join(name for name in ("onions", "tomatoes") if self.plan.cells(name[0].upper()))
        counts = f"{pots} pot{'s' * (pots > 1)}, {orders} order{'s' * (orders > 1)}"
        return f"{width}x{height}, {food}, {counts}, {self.choose_rules(None)} rules"


LayoutLike = Layout | files.PathLike


def layout_names() -> list[str]:
    """Every packaged layout that can be played, the classic five first."""
    return [*CLASSIC, *sorted(_packaged_files().keys() - {*CLASSIC, *_REFUSED})]


def load_layout(layout: LayoutLike) -> Layout:
    """A packaged layout by its name, or a text grid or overcooked-ai `.layout` file by its path."""
    if isinstance(layout, Layout):
        return layout
    name = ALIASES.get(str(layout).lower(), str(layout).lower())
    if name in _REFUSED:
        raise HarnessError(f"The layout {name} cannot be played: {_REFUSED[name]}. See: harness list layouts")
    if name in _packaged_files():
        return _packaged(name)
    path = Path(str(layout))
    if path.suffix or len(path.parts) > 1 or (len(name) < 200 and path.is_file()):
        return replace(_read(path.stem, path), file=path.name)
    raise unknown("layout", layout, layout_names())


def load_layouts(layouts: LayoutLike | Iterable[LayoutLike]) -> list[Layout]:
    """One layout, several, or `all` for the classic five."""
    given = [layouts] if isinstance(layouts, str) or not isinstance(layouts, Iterable) else layouts
    expanded = (one for each in given for one in (CLASSIC if str(each).lower() == "all" else [each]))
    loaded = list(dict.fromkeys(map(load_layout, expanded)))
    if not loaded:
        raise HarnessError("Name at least one layout.")
    if len(loaded) > 1 and len({"mean", *(layout.name for layout in loaded)}) <= len(loaded):
        raise HarnessError("Two of these layouts have the same name, or one is called mean. Rename its file.")
    return loaded


def from_definition(name: str, definition: Any, line: int = 1, column: int = 1) -> Layout:
    """A layout from the dictionary of a `.layout` file, whose grid starts at `line` and `column`."""
    if not isinstance(definition, dict) or not isinstance(definition.get("grid"), str):
        raise HarnessError('a layout needs a "grid" that holds the kitchen as text.')
    if others := definition.keys() - _KEYS:
        raise unknown("key", min(others, key=str), _KEYS)
    if definition.get("num_items_for_soup", POT_SIZE) != POT_SIZE:
        raise HarnessError("a pot always holds three ingredients. Remove num_items_for_soup.")
    plan, menu = read_floor_plan(definition["grid"], line, column), read_menu(definition)
    given = definition.get("start_state")
    start = snapshots.from_snapshot(plan, menu, given) if given else snapshots.opening_state(plan)
    stage = definition.get("rew_shaping_params") or {}
    if not isinstance(stage, dict):
        raise HarnessError(f"rew_shaping_params must be None or like {_STAGE_REWARDS}.")
    for key in stage:
        # Upstream also lists rewards for distances, which it never pays.
        if key not in _STAGE_REWARDS and not str(key).endswith("_DISTANCE_REW"):
            raise unknown("stage reward", key, _STAGE_REWARDS)
    stage_rewards = tuple(float(amount(key, stage.get(key, usual))) for key, usual in _STAGE_REWARDS.items())
    plain = json.loads(json.dumps(definition, default=str, skipkeys=True)) | {"grid": "\n".join(plan.rows)}
    layout = Layout(name, plan, menu, (0, *start[1:]), stage_rewards, plain)
    if not layout.servable:
        raise HarnessError(
            "no soup can be served. An order's ingredients and a dish must reach one pot, and its soup a "
            "serving spot. Check the orders, or join the two sides with floor or a counter."
        )
    return layout


@cache
def _packaged_files() -> dict[str, Path]:
    paths = upstream.data_folder("layouts").glob("*.layout")
    return {_RENAMED.get(path.stem, path.stem): path for path in paths}


@cache
def _packaged(name: str) -> Layout:
    return _read(name, _packaged_files()[name])


def _read(name: str, path: Path) -> Layout:
    text = files.read_text(path, MAX_FILE_BYTES)
    try:
        if "{" in text:
            return from_definition(name, *_literal(text))
        # A bare grid orders three of one ingredient, like the classic kitchens.
        stocked = [each for each in ("onion", "tomato") if each[0] in text.lower()]
        orders = [{"ingredients": [each] * POT_SIZE} for each in stocked]
        return from_definition(name, {"grid": text, "start_all_orders": orders})
    except HarnessError as error:
        raise HarnessError(f"{path}: {error}") from error


def _literal(text: str) -> tuple[Any, int, int]:
    """The dictionary that `text` spells out, and the line and column at which its grid starts."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python would warn of a stray backslash
            tree = ast.parse("\n" * text[: -len(text.lstrip())].count("\n") + text.strip(), mode="eval").body
    except SyntaxError as error:
        raise HarnessError(f"line {error.lineno}, column {error.offset}: {error.msg}.") from error
    except (MemoryError, RecursionError, ValueError) as error:
        raise HarnessError("this is not a layout. Give a text grid or one dictionary.") from error
    if not isinstance(tree, ast.Dict):
        raise HarnessError("a .layout file holds one dictionary and nothing else.")
    definition, line, column = {}, 1, 1
    for key, value in zip(tree.keys, tree.values, strict=True):
        try:
            label = str(ast.literal_eval(key or value)).lower()
            definition[label] = ast.literal_eval(value)
        except (RecursionError, TypeError, ValueError) as error:
            where = f"line {value.lineno}, column {value.col_offset + 1}"
            raise HarnessError(f"{where}: code is never run. Write a plain value here.") from error
        if label == "grid":
            line, column = value.lineno, value.col_offset + len('"""') + 1
    return definition, line, column
