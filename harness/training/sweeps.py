"""`sweep`: the product of agents, layouts, seeds and settings, from a TOML file."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from harness.common import files
from harness.common.errors import HarnessError, unknown
from harness.common.schema import Typed, normal_keys
from harness.game.layouts import load_layouts
from harness.policies import catalogue, names
from harness.training.request import Request, learner_code
from harness.training.run_folder import Run

if TYPE_CHECKING:
    from harness.training.scheduler import Watcher

MAX_RUNS, MAX_POLICIES = 500, 10_000


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1, max_length=MAX_RUNS)]


class RunOptions(Typed):
    """What a sweep says of all its runs, and a variant may say otherwise."""

    agents: Names
    layouts: Names = ["cramped_room"]  # noqa: RUF012 (pydantic copies defaults)
    seed: int = 0
    seeds: int = 1
    partner: str = "bc_test"
    train_partner: str = "bc_train"
    preset: str | None = None
    episodes: int | None = None


class SweepFile(RunOptions):
    settings: dict[str, Any] = Field(default_factory=dict)
    """The same in every run."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Every combination of these is run."""
    variants: list[dict[str, Any]] = Field(default_factory=list)
    """Settings that change together. Each is run with every combination."""

    def combinations(self) -> Iterator[tuple[RunOptions, dict[str, Any]]]:
        grid, shared = normal_keys(self.grid), self.model_dump(include=set(RunOptions.model_fields))
        for variant, *values in itertools.product(map(normal_keys, self.variants or [{}]), *grid.values()):
            for key in grid.keys() & {*variant, *normal_keys(self.settings)}:
                raise HarnessError(f"{key} is in the grid, which would override its other value. Give it once.")
            settings = normal_keys(self.settings) | variant | dict(zip(grid, values, strict=True))
            options = RunOptions.parse({key: settings.pop(key, value) for key, value in shared.items()}, "a variant")
            for agent in set(options.agents) - set(self.agents):
                raise unknown("agent of a variant", agent, self.agents)
            yield options, settings


@dataclass(frozen=True)
class Sweep:
    runs: list[Run]
    failures: dict[Path, str]
    """The folder of each run that failed, and why."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": [run.to_dict() | {"command": run.config.command} for run in self.runs],
            "failures": [{"run": str(folder), "error": error} for folder, error in self.failures.items()],
        }


def sweep(
    file: files.PathLike,
    *,
    out: files.PathLike = "runs",
    workers: int | None = None,
    ray: str | None = None,
    device: str = "cpu",
    allow_held_out: bool = False,
    trust_code: bool = False,
    progress: Watcher | None = None,
) -> Sweep:
    """Make a run for each agent and combination of settings, skipping those that are finished.

    A file that names Python code is followed only with `trust_code`.
    """
    if ray and device != "cpu":
        raise HarnessError("Jobs on a Ray cluster ask for CPUs only. Leave out --device or --ray.")
    described = SweepFile.parse(normal_keys(files.read_toml(Path(file)), file), file)
    try:
        requests = _requests(described, device, allow_held_out, trust_code)
    except HarnessError as error:
        raise HarnessError(f"{file}: {error}") from error
    from harness.training.execution import carry_out
    from harness.training.plan import Plan

    plans = list({plan.folder: plan for plan in (Plan(request, Path(out)) for request in requests)}.values())
    outcomes = dict(zip(plans, carry_out(plans, workers, ray, progress), strict=True))
    return Sweep(
        [outcome for outcome in outcomes.values() if isinstance(outcome, Run)],
        {plan.folder: str(outcome) for plan, outcome in outcomes.items() if not isinstance(outcome, Run)},
    )


def _requests(described: SweepFile, device: str, allow_held_out: bool, trust_code: bool) -> list[Request]:
    too_large = HarnessError(f"a sweep is limited to {MAX_RUNS} runs and {MAX_POLICIES:,} policies. Split it.")
    if max(1, len(described.variants)) * math.prod(map(len, described.grid.values())) > MAX_RUNS:
        raise too_large
    combinations = list(described.combinations())
    if sum(len(options.agents) for options, _ in combinations) > MAX_RUNS:
        raise too_large
    partners = {name for options, _ in combinations for name in (options.partner, options.train_partner)}
    for name in [*filter(catalogue.is_code, described.agents), *filter(names.runs_code, sorted(partners))]:
        if not trust_code:
            raise names.untrusted(name)
    # A setting applies to the agents that have it, so that one sweep can vary bcd's lambdas beside ppo.
    fields = {agent: learner_code(agent).target.model_fields for agent in described.agents}
    known = {key for each in fields.values() for key in each}
    for key in {key for _, settings in combinations for key in settings} - known:
        raise unknown("setting", key, {*known, *RunOptions.model_fields})
    requests = [
        Request(
            agent=agent,
            layouts=load_layouts(options.layouts),
            settings={key: value for key, value in settings.items() if key in fields[agent]},
            device=device,
            allow_held_out=allow_held_out,
            trust_code=trust_code,
            **options.model_dump(exclude={"agents", "layouts"}),
        )
        for options, settings in combinations
        for agent in options.agents
    ]
    if sum(map(_policies, requests)) > MAX_POLICIES:
        raise too_large
    return requests


def _policies(request: Request) -> int:
    return sum(request.seeds + len(request.learner(layout).population()) for layout in request.layouts)
