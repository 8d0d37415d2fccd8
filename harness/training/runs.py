"""`run`: train an agent, then evaluate it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.common import files
from harness.common.errors import HarnessError
from harness.common.schema import normal_keys
from harness.game.layouts import LayoutLike, load_layouts
from harness.policies import names
from harness.training.request import Request
from harness.training.run_folder import Run

if TYPE_CHECKING:
    from harness.training.scheduler import Watcher


def run(
    agent: str = "bcd",
    partner: files.PathLike = "bc_test",
    *,
    train_partner: files.PathLike = "bc_train",
    layout: LayoutLike | Iterable[LayoutLike] = "cramped_room",
    seed: int = 0,
    seeds: int = 1,
    steps: int | None = None,
    preset: str | None = None,
    config: files.PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    device: str = "cpu",
    out: files.PathLike = "runs",
    workers: int | None = None,
    allow_held_out: bool = False,
    trust_code: bool = False,
    progress: Watcher | None = None,
) -> Run:
    """Train `agent` with `train_partner`, save it under `out`, and evaluate it with `partner`.

    Settings come from the agent's defaults, then `preset`, the TOML file `config`, `settings` and `steps`.
    The same call resumes a run that was interrupted, and returns a finished one as it is.
    """
    chosen = normal_keys(files.read_toml(Path(config)) if config else {}, config) | normal_keys(settings or {})
    request = Request(
        agent=os.fspath(agent),
        layouts=load_layouts(layout),
        partner=names.as_text(partner),
        train_partner=names.as_text(train_partner),
        seed=seed,
        seeds=seeds,
        preset=preset,
        settings=chosen if steps is None else chosen | {"steps": steps},
        episodes=episodes,
        device=device,
        allow_held_out=allow_held_out,
        trust_code=trust_code,
    )
    # Imported once the request is known to be good, so that a typo is reported at once.
    from harness.training.execution import carry_out
    from harness.training.plan import Plan

    [outcome] = carry_out([Plan(request, Path(out))], workers, None, progress)
    if isinstance(outcome, HarnessError):
        raise outcome
    return outcome
