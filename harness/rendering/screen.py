"""A desktop window, for `render_mode="human"`."""

import os

from harness.common.arrays import Array
from harness.common.errors import HarnessError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
try:
    import pygame
except ModuleNotFoundError as error:
    raise HarnessError("A window needs pygame. Run: uv pip install pygame-ce") from error


class Screen:
    def __init__(self, title: str, frame: Array, frames_per_second: int) -> None:
        pygame.display.init()
        pygame.display.set_caption(title)
        self.screen = pygame.display.set_mode(frame.shape[1::-1])
        self.clock, self.frames_per_second = pygame.time.Clock(), frames_per_second

    def show(self, frame: Array) -> None:
        pygame.event.pump()
        pygame.surfarray.blit_array(self.screen, frame.swapaxes(0, 1))
        pygame.display.flip()
        self.clock.tick(self.frames_per_second)

    def close(self) -> None:
        pygame.display.quit()
