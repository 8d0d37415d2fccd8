"""Commands that train."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import harness
from harness.cli import output
from harness.cli.options import USUAL_LAYOUT, Json, Layouts, Whole, Workers, check_names
from harness.cli.progress import show_progress
from harness.common.errors import CheckError
from harness.display.tables import Table
from harness.training.options import RunOptions, SharedOptions, SweepOptions, typed_as

Assignments = Annotated[list[str] | None, Parameter(name="--set", help="One setting, as key=value. May be repeated.")]
_REPEATED = {"layout": Layouts, "settings": Assignments}
_NUMBERS: dict[Any, Any] = {int: Whole, int | None: Whole | None}


def _with_options[Command: Callable[..., None]](options: Any) -> Callable[[Command], Command]:
    """Give a command an option for each field of `options`, and --json."""
    keyword, parameters = inspect.Parameter.KEYWORD_ONLY, []
    for option in sorted(fields(options), key=fields(SharedOptions).__contains__):
        if option.name in _REPEATED:
            parameters.append(inspect.Parameter(option.name, keyword, default=None, annotation=_REPEATED[option.name]))
        elif option.doc:
            typed: Any = Annotated[_NUMBERS.get(typed_as(option), typed_as(option)), Parameter(help=option.doc)]
            if option.default is MISSING:
                parameters.append(inspect.Parameter(option.name, inspect.Parameter.POSITIONAL_ONLY, annotation=typed))
            else:
                parameters.append(inspect.Parameter(option.name, keyword, default=option.default, annotation=typed))
    parameters.append(inspect.Parameter("json", keyword, default=False, annotation=Json))

    def decorate(command: Command) -> Command:
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


@_with_options(RunOptions)
def run(*, layout: Layouts = None, settings: Assignments = None, json: bool = False, **options: Any) -> None:
    """Train an agent, then score it with a partner that it has never met.

    Repeating a command resumes its run or, if that is finished, shows its result.

    Example: harness run --agent bcd --partner bc_test --layout all --seeds 5
    """
    from harness.training.run import parse_assignments

    chosen = parse_assignments(settings or ())
    with show_progress() as progress:
        finished = harness.run(layout=layout or USUAL_LAYOUT, settings=chosen, progress=progress, **options)
    output.emit(json, finished.to_dict, lambda: [finished.result.table()])
    output.say(f"The run is in {finished.folder}")


@_with_options(SweepOptions)
def sweep(file: str, /, *, json: bool = False, **options: Any) -> None:
    """Run the product of agents, layouts, seeds and settings.

    A sweep that varies a setting is scored on the folds, unless it names its partner.

    Example: harness sweep sweeps/tuning.toml --workers 4
    """
    with show_progress() as progress:
        done = harness.sweep(file, progress=progress, **options)

    def tables() -> list[Table]:
        from harness.evaluation.scores import coverage_note
        from harness.game.layouts import CLASSIC
        from harness.reports.methods import labels

        rows = []
        for label, each in zip(labels([each.config for each in done.runs]), done.runs, strict=True):
            layouts = "all" if tuple(each.config.layouts) == CLASSIC else ", ".join(each.config.layouts)
            rows.append([label, str(each.folder), layouts, each.config.partner, each.result.overall.text()])
        note = coverage_note(score.coverage for each in done.runs for score in each.result.scores)
        return [Table(("run", "folder", "layouts", "scored with", "score"), rows, text_columns=4, note=note)]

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
