"""Commands that train."""

from pathlib import Path

import harness
from harness.cli import output
from harness.cli.options import (
    USUAL_LAYOUT,
    AllowHeldOut,
    Device,
    Json,
    Layouts,
    Ray,
    TrustCode,
    Whole,
    Workers,
    check_names,
)
from harness.cli.progress import show_progress
from harness.common.errors import CheckError
from harness.display.tables import Table


def run(
    *,
    agent: str = "bcd",
    partner: str = "bc_test",
    train_partner: str = "bc_train",
    layout: Layouts = None,
    seed: Whole = 0,
    seeds: Whole = 1,
    steps: Whole | None = None,
    preset: str | None = None,
    config: Path | None = None,
    set: list[str] | None = None,
    episodes: Whole | None = None,
    device: Device = "cpu",
    out: Path = Path("runs"),
    workers: Workers = None,
    allow_held_out: AllowHeldOut = False,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Train an agent, then score it with a partner that it has never met.

    Repeating a command resumes its run or, if that is finished, shows its result.

    Example: harness run --agent bcd --partner bc_test --layout all --seeds 5

    Args:
        agent: A name from `harness list agents`, or path/to/file.py:name.
        partner: The partner to be scored with.
        train_partner: The partner to train with.
        seed: The first training seed.
        seeds: How many seeds to train.
        steps: Environment steps for each policy.
        preset: A named set of settings, such as paper.
        config: A TOML file of settings.
        set: One setting, as key=value. May be repeated.
        episodes: Evaluation episodes on each layout. By default, the protocol's.
        out: Where the run's folder goes.
    """
    from harness.training.request import parse_assignments

    with show_progress() as progress:
        finished = harness.run(
            agent,
            partner,
            train_partner=train_partner,
            layout=layout or USUAL_LAYOUT,
            seed=seed,
            seeds=seeds,
            steps=steps,
            preset=preset,
            config=config,
            settings=parse_assignments(set or ()),
            episodes=episodes,
            device=device,
            out=out,
            workers=workers,
            allow_held_out=allow_held_out,
            trust_code=trust_code,
            progress=progress,
        )
    output.emit(json, finished.to_dict, lambda: [finished.result.table()])
    output.say(f"The run is in {finished.folder}")


def sweep(
    file: Path,
    /,
    *,
    out: Path = Path("runs"),
    workers: Workers = None,
    ray: Ray = None,
    device: Device = "cpu",
    allow_held_out: AllowHeldOut = False,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Run the product of agents, layouts, seeds and settings.

    Example: harness sweep sweeps/tuning.toml --workers 4

    Args:
        file: The sweep, as TOML.
        out: Where the runs' folders go.
    """
    with show_progress() as progress:
        done = harness.sweep(
            file,
            out=out,
            workers=workers,
            ray=ray,
            device=device,
            allow_held_out=allow_held_out,
            trust_code=trust_code,
            progress=progress,
        )

    def tables() -> list[Table]:
        from harness.training.run_folder import labels

        named = zip(labels(done.runs), done.runs, strict=True)
        rows = [[label, str(each.folder), each.result.overall.text()] for label, each in named]
        return [Table(("run", "folder", "score"), rows, text_columns=2)]

    output.emit(json, done.to_dict, tables)
    for folder, reason in done.failures.items():
        output.say(f"{folder}: {reason}")
    if done.failures:
        raise CheckError(
            f"{len(done.failures)} of {len(done.failures) + len(done.runs)} runs failed. The others are saved."
        )


def clone(
    split: str | None = None,
    *,
    games: Path | None = None,
    layout: Layouts = None,
    seed: Whole = 0,
    seeds: Whole = 5,
    out: Path | None = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Fit human models to the 2019 games or to recorded ones. The folder that it writes is a partner.

    Example: harness clone --split train --layout all

    Args:
        split: train (the default), test, fold_a or fold_b.
        games: A folder of recorded games to fit instead.
        seed: The first clone's seed.
        seeds: How many clones to fit for each layout.
        out: The folder to write. By default, clones/NAME.
    """
    check_names(layout)
    fitted = harness.clone(split, games=games, layout=layout, seed=seed, seeds=seeds, out=out, workers=workers)
    output.emit(json, fitted.to_dict, lambda: [fitted.table()])


COMMANDS = (run, sweep, clone)
