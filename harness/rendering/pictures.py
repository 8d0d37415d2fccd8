"""Whole frames and GIFs, put together from cached tiles."""

import io
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw

from harness.common.arrays import Array, Floats, States
from harness.common.errors import HarnessError
from harness.game.floor_plan import FloorPlan
from harness.rendering import sprites
from harness.rendering.sprites import SPRITE_SIZE, Tile

STEP_MILLISECONDS = 150
MAX_GIF_PIXELS = 1_000_000_000
_LONGEST_SIDE, _CAPTION_HEIGHT = 960, 24
_BLACK, _WHITE = 0, 1


class Painter:
    """Draws states as RGB arrays or, if `indexed`, as arrays of indices into the GIF palette."""

    def __init__(self, plan: FloorPlan, indexed: bool = False) -> None:
        self.plan, self.indexed = plan, indexed
        self.scale = int(np.clip(_LONGEST_SIDE // (SPRITE_SIZE * max(plan.size)), 1, 4))
        rows = ([_pixels(sprites.bare_tile(letter), self.scale, indexed) for letter in row] for row in plan.rows)
        self.backdrop = np.vstack([np.hstack(row) for row in rows])

    def draw(self, state: Sequence[int]) -> Array:
        frame, side = self.backdrop.copy(), SPRITE_SIZE * self.scale
        for (x, y), tile in sprites.occupied_tiles(self.plan, state).items():
            frame[y * side : (y + 1) * side, x * side : (x + 1) * side] = _pixels(tile, self.scale, self.indexed)
        return frame


def gif(plan: FloorPlan, states: States, rewards: Floats) -> bytes:
    """An episode at the pace of the human games, with the step and score below."""
    painter = Painter(plan, indexed=True)
    if painter.backdrop.size * len(states) > MAX_GIF_PIXELS:
        raise HarnessError(f"A GIF of this kitchen is limited to {MAX_GIF_PIXELS // painter.backdrop.size:,} steps.")

    def frames() -> Iterator[Image.Image]:
        for step, (state, score) in enumerate(zip(states.tolist(), [0, *rewards.cumsum()], strict=True)):
            caption = _caption(f" step {step}   score {score:g}", painter.backdrop.shape[1])
            image = Image.fromarray(np.vstack([painter.draw(state), caption]))
            image.putpalette(_palette().getpalette() or [])
            yield image

    content, images = io.BytesIO(), frames()
    next(images).save(
        content,
        "GIF",
        save_all=True,
        append_images=images,
        duration=STEP_MILLISECONDS,
        loop=0,
        optimize=True,
    )
    return content.getvalue()


@lru_cache(maxsize=4096)
def _pixels(tile: Tile, scale: int, indexed: bool) -> Array:
    image = sprites.draw_tile(tile, scale)
    return np.asarray(image.quantize(palette=_palette(), dither=Image.Dither.NONE) if indexed else image)


def _caption(text: str, width: int) -> Array:
    strip, letters = (
        np.full((_CAPTION_HEIGHT, width), _BLACK, np.uint8),
        np.hstack([_glyph(each) for each in text]),
    )
    strip[:, : letters.shape[1]] = letters[:, :width]
    return strip


@cache
def _glyph(letter: str) -> Array:
    font = sprites.font(16)
    image = Image.new("P", (round(font.getlength(letter)) + 1, _CAPTION_HEIGHT), _BLACK)
    ImageDraw.Draw(image).text((0, 2), letter, _WHITE, font)
    return np.asarray(image)


@cache
def _palette() -> Image.Image:
    colours = np.vstack([np.asarray(each.convert("RGB")) for each in sprites.sprites().values()])
    palette = Image.fromarray(colours).quantize(254)
    palette.putpalette([0, 0, 0, 255, 255, 255, *(palette.getpalette() or [])])
    return palette
