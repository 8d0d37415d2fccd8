"""Tiles made from overcooked-ai's sprites. A `Tile` says all that shows on one cell."""

import json
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from harness.game import snapshots, upstream
from harness.game.codes import ACTIONS, IDLE, ITEMS, NOTHING, SOUP
from harness.game.floor_plan import Cell, FloorPlan

SPRITE_SIZE = 15
HATS = ("blue", "green")
_TERRAIN = {"X": "counter", "P": "pot", "O": "onions", "T": "tomatoes", "D": "dishes", "S": "serve"}
_SHEETS = ("terrain", "objects", "soups", "chefs")


class Tile(NamedTuple):
    sprites: tuple[str, ...]
    """From the bottom up."""
    timer: int = 0


def bare_tile(letter: str) -> Tile:
    return Tile((f"terrain/{_TERRAIN.get(letter, 'floor')}",))


def occupied_tiles(plan: FloorPlan, state: Sequence[int]) -> dict[Cell, Tile]:
    """The cells that differ from the bare kitchen."""
    players, pots, counters = snapshots.parts(plan, state)
    tiles = {}
    for cell, (recipe, ticks_left) in pots.items():
        if recipe:
            soup = _soup("cooked" if ticks_left == 0 else "idle", recipe)
            tiles[cell] = Tile(("terrain/pot", soup), 0 if ticks_left == IDLE else ticks_left)
    for cell, item in counters.items():
        if item != NOTHING:
            thing = _soup("done", item - SOUP) if item >= SOUP else f"objects/{ITEMS[item]}"
            tiles[cell] = Tile(("terrain/counter", thing))
    for hat, (x, y, facing, held) in zip(HATS, players, strict=True):
        chef = f"chefs/{ACTIONS[facing].upper()}"
        load = ("soup-onion" if (held - SOUP) % 4 else "soup-tomato") if held >= SOUP else ITEMS[held]
        tiles[x, y] = Tile(("terrain/floor", f"{chef}-{load}" if held else chef, f"{chef}-{hat}hat"))
    return tiles


def draw_tile(tile: Tile, scale: int) -> Image.Image:
    image = Image.new("RGBA", (SPRITE_SIZE, SPRITE_SIZE), "black")
    for name in tile.sprites:
        image.alpha_composite(sprites()[name])
    side = SPRITE_SIZE * scale
    image = image.convert("RGB").resize((side, side), Image.Resampling.NEAREST)
    if tile.timer:
        ImageDraw.Draw(image).text(
            (side / 2, side * 0.95),
            str(tile.timer),
            "white",
            font(side // 3 + 3),
            "ms",
            stroke_width=1,
            stroke_fill="black",
        )
    return image


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def sprites() -> dict[str, Image.Image]:
    """Every sprite, as `sheet/name`."""
    folder, found = upstream.data_folder("graphics"), {}
    for sheet in _SHEETS:
        index, image = (
            json.loads((folder / f"{sheet}.json").read_bytes()),
            Image.open(folder / f"{sheet}.png"),
        )
        frames = index.get("frames") or {each["filename"]: each for each in index["textures"][0]["frames"]}
        with image:
            for name, frame in frames.items():
                x, y, width, height = (frame["frame"][key] for key in "xywh")
                found[f"{sheet}/{name.removesuffix('.png')}"] = image.crop((x, y, x + width, y + height)).convert(
                    "RGBA"
                )
    return found


def _soup(status: str, recipe: int) -> str:
    return f"soups/soup_{status}_tomato_{recipe // 4}_onion_{recipe % 4}"
