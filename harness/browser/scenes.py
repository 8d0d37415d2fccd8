"""What the page draws, as sprite names. So the page holds no rules."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from harness.game import snapshots
from harness.game.codes import IDLE, ingredients
from harness.game.engine import Game
from harness.game.layouts import Layout
from harness.rendering import sprites
from harness.rendering.sprites import SPRITE_SIZE

Json = dict[str, Any]


def kitchen(game: Game) -> Json:
    """All that stays the same during a game, and its opening scene."""
    layout = game.layout
    return {
        "name": layout.name,
        "description": layout.description,
        "terrain": [[sprites.bare_tile(letter).sprites[0] for letter in row] for row in layout.plan.rows],
        "orders": [{"ingredients": ingredients(r), "pay": layout.menu.pay[r]} for r in layout.servable],
        "how_to": _how_to(game),
        "scene": scene(layout, layout.start),
    }


def scene(layout: Layout, state: Sequence[int]) -> Json:
    players, pots, _ = snapshots.parts(layout.plan, state)
    shown = {
        (x, y): {"x": x, "y": y, "sprites": tile.sprites[1:]}
        for (x, y), tile in sprites.occupied_tiles(layout.plan, state).items()
    }
    # The chefs are apart from the rest, because they glide from cell to cell.
    chefs = [shown.pop((x, y)) for x, y, *_ in players]
    timers = [
        {"x": x, "y": y, "left": left, "total": layout.menu.cook_time[recipe]}
        for (x, y), (recipe, left) in pots.items()
        if left != IDLE
    ]
    return {"chefs": chefs, "things": list(shown.values()), "timers": timers}


def sprite_sheet() -> tuple[bytes, list[str]]:
    """A PNG of every sprite in one row, and their names in that order."""
    named = sprites.sprites()
    sheet = Image.new("RGBA", (SPRITE_SIZE * len(named), SPRITE_SIZE))
    for index, sprite in enumerate(named.values()):
        sheet.paste(sprite, (index * SPRITE_SIZE, 0))
    return _png(sheet), list(named)


def icon() -> bytes:
    return _png(sprites.draw_tile(sprites.bare_tile("O"), 4))


def _how_to(game: Game) -> list[Json]:
    steps = {"objects/onion": "Put an order's ingredients in a pot."}
    if game.rules == "manual":
        steps["terrain/pot"] = "Use the pot with empty hands to start it."
    else:
        steps["terrain/pot"] = "With three in it, the pot starts to cook."
    steps["objects/dish"] = "Bring a dish, and take the soup when it is ready."
    steps["terrain/serve"] = "Serve it at the grey hatch."
    steps["terrain/counter"] = "Any counter holds one thing, for later or for your partner."
    return [{"sprite": sprite, "text": text} for sprite, text in steps.items()]


def _png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG")
    return content.getvalue()
