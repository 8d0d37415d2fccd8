"""`play`: check what was asked for, then start the server."""

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.browser import limits
from harness.common import files
from harness.common.cores import single_threaded
from harness.common.errors import HarnessError, import_extra, whole_number
from harness.game.codes import HORIZON
from harness.game.layouts import LayoutLike, load_layouts
from harness.policies import names

if TYPE_CHECKING:
    from harness.browser.server import Server
    from harness.browser.visits import Host

USUAL_FOLDER = Path("games")
_SWITCH_SECONDS = 0.0005


def play(
    *policies: files.PathLike,
    layout: LayoutLike | Iterable[LayoutLike] | None = None,
    study: files.PathLike | None = None,
    steps: int | None = None,
    step_ms: int | None = None,
    out: files.PathLike | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_hosts: Iterable[str] = (),
    max_games: int = limits.USUAL_GAMES,
    board: files.PathLike | None = None,
    trust_code: bool = False,
    wait: bool = True,
) -> Server:
    """Serve a page on which people cook with agents, or take part in the `study` that a TOML file describes.

    `policies` and `layout` are offered first, before those that the harness finds by itself. Port 0 takes
    any free one. It serves until Ctrl+C; with `wait=False` it returns the running server at once.
    """
    address = host, whole_number("port", port, 0, 65_535)
    whole_number("max_games", max_games, 1, limits.MAX_GAMES)
    if study is not None and (policies or layout or steps is not None or step_ms is not None):
        raise HarnessError("A study's file sets its agents, layouts, steps and pace. Put them there.")
    for module in ("starlette", "uvicorn", "websockets"):
        import_extra(module, "play")
    with ExitStack() as held:
        if study is None:
            offered = _lobby(policies, layout, steps, step_ms, Path(out or USUAL_FOLDER), board, trust_code)
        else:
            folder = Path(out or USUAL_FOLDER / Path(study).stem)
            offered = _study(Path(study), folder, board, trust_code, held)
        from harness.browser.live import warm_up
        from harness.browser.server import Server

        warm_up()
        held.enter_context(_punctual())
        named = [allow_hosts] if isinstance(allow_hosts, str) else allow_hosts
        server = Server(offered, address, named, max_games, held)
    if wait:
        print(f"Open {server.url} to play. Ctrl+C stops the server.", file=sys.stderr, flush=True)
        server.wait()
    return server


@contextmanager
def _punctual() -> Iterator[None]:
    """Keep the interpreter from making ticks late."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)  # how long a busy agent's thread may keep the clock's waiting
    gc.freeze()  # or a full collection would walk every imported library
    try:
        with single_threaded():
            yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)


def _lobby(
    policies: Iterable[files.PathLike],
    layout: LayoutLike | Iterable[LayoutLike] | None,
    steps: int | None,
    step_ms: int | None,
    folder: Path,
    board: files.PathLike | None,
    trust_code: bool,
) -> Host:
    steps = whole_number("steps", HORIZON if steps is None else steps, 1, limits.MAX_STEPS)
    step_ms = limits.USUAL_STEP_MS if step_ms is None else step_ms
    whole_number("step_ms", step_ms, limits.MIN_STEP_MS, limits.MAX_STEP_MS)
    layouts = load_layouts(layout) if layout else []
    names.check(policies, board)
    # Imported once the names are known to be good, so that a typo is reported at once.
    from harness.browser.lobby import Lobby
    from harness.browser.offers import Offers

    offers = Offers([names.as_text(each) for each in policies], layouts, steps, board, trust_code)
    # Better to learn now than after the first game that nothing can be saved.
    files.check_writable(folder)
    return Lobby(offers, folder, step_ms)


def _study(path: Path, folder: Path, board: files.PathLike | None, trust_code: bool, held: ExitStack) -> Host:
    from harness.browser.study_host import StudyHost
    from harness.browser.study_setup import open_study

    return StudyHost(held.enter_context(open_study(path, folder, board, trust_code)), folder)
