"""`sweep`: the product of agents, layouts, seeds and settings, from a TOML file."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from harness.common import files
from harness.common.errors import HarnessError, unknown
from harness.common.schema import Typed, normal_keys
from harness.policies import catalogue, names
from harness.policies.usage import apart_from_other_threads
from harness.training.options import RunOptions, SharedOptions, SweepOptions, takes, typed_as
from harness.training.run import RunSpec, learner_code, setting_text

if TYPE_CHECKING:
    from harness.training.run_folder import Run

MAX_RUNS, MAX_POLICIES = 500, 10_000
_SHARED = [option.name for option in fields(SharedOptions)]
# A file has its own form of these: lists of the first two, and tables for the rest.
_SPELT_OTHERWISE = ("agent", "layout", "steps", "config", "settings")


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1, max_length=MAX_RUNS)]
_OPTIONS: dict[str, Any] = {
    option.name: (typed_as(option), option.default)
    for option in fields(RunOptions)
    if option.name not in (*_SHARED, *_SPELT_OTHERWISE)
}
_Runs = create_model("Runs", __base__=Typed, agents=Names, layouts=(Names, [RunOptions.layout]), **_OPTIONS)
"""What a sweep says of all its runs, and a variant may say otherwise."""


class SweepFile(_Runs):
    agents: Names
    settings: dict[str, Any] = Field(default_factory=dict)
    """The same in every run."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Every combination of these is run."""
    variants: list[dict[str, Any]] = Field(default_factory=list)
    """Settings that change together. Each is run with every combination."""

    def combinations(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """The options that each states, and its settings."""
        grid, shared = normal_keys(self.grid), self.stored(include=set(_Runs.model_fields))
        for variant, *values in itertools.product(map(normal_keys, self.variants or [{}]), *grid.values()):
            if twice := grid.keys() & {*variant, *normal_keys(self.settings)}:
                raise HarnessError(f"{min(twice)} is in the grid, which would override its other value. Give it once.")
            settings = normal_keys(self.settings) | variant | dict(zip(grid, values, strict=True))
            own = {key: settings.pop(key) for key in _Runs.model_fields if key in settings}
            stated = _Runs.parse(shared | own, "a variant").stored()
            if strangers := set(stated["agents"]) - set(self.agents):
                raise unknown("agent of a variant", min(strangers), self.agents)
            yield stated, settings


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


@takes(SweepOptions)
@apart_from_other_threads()
def sweep(options: SweepOptions) -> Sweep:
    """Make a run for each agent and combination of settings, skipping those that are finished.

    A file that names Python code is followed only with `trust_code`.
    """
    if options.ray and options.device != "cpu":
        raise HarnessError("Jobs on a Ray cluster ask for CPUs only. Leave out --device or --ray.")
    file = options.file
    described = SweepFile.parse(normal_keys(files.read_toml(Path(file)), file), file)
    try:
        specs = _specs(described, options)
    except HarnessError as error:
        raise HarnessError(f"{file}: {error}") from error
    from harness.training.plan import make_plans
    from harness.training.scheduler import carry_out

    plans = make_plans(specs)
    outcomes = dict(zip(plans, carry_out(plans, options, options.ray), strict=True))
    return Sweep(
        [outcome for outcome in outcomes.values() if not isinstance(outcome, HarnessError)],
        {plan.folder: str(outcome) for plan, outcome in outcomes.items() if isinstance(outcome, HarnessError)},
    )


def _specs(described: SweepFile, options: SweepOptions) -> list[RunSpec]:
    too_large = HarnessError(f"a sweep is limited to {MAX_RUNS} runs and {MAX_POLICIES:,} policies. Split it.")
    if max(1, len(described.variants)) * math.prod(map(len, described.grid.values())) > MAX_RUNS:
        raise too_large
    combinations = list(described.combinations())
    if sum(len(stated["agents"]) for stated, _ in combinations) > MAX_RUNS:
        raise too_large
    partners = {name for stated, _ in combinations for key in ("partner", "train_partner") if (name := stated.get(key))}
    code = [*filter(catalogue.is_code, described.agents), *filter(names.runs_code, sorted(partners))]
    if code and not options.trust_code:
        raise names.untrusted(code[0])
    # A setting applies to the agents that have it, so that one sweep can vary bcd's lambdas beside ppo.
    agents = {agent: learner_code(agent) for agent in described.agents}
    known = {key for each in agents.values() for key in each.target.model_fields}
    if unknowns := {key for _, settings in combinations for key in settings} - known:
        raise unknown("setting", min(unknowns), {*known, *_Runs.model_fields})
    runs = [
        RunOptions(
            agent,
            layout=stated.get("layouts", RunOptions.layout),
            settings={key: value for key, value in settings.items() if key in agents[agent].target.model_fields},
            **{key: value for key, value in stated.items() if key in _OPTIONS},
            **{key: getattr(options, key) for key in _SHARED},
        )
        for stated, settings in combinations
        for agent in stated["agents"]
    ]
    if described.grid or _varies_a_setting(runs):
        named = ["partner" in stated for stated, _ in combinations for _ in stated["agents"]]
        runs = [run if is_named else _on_the_folds(run) for run, is_named in zip(runs, named, strict=True)]
    specs = [RunSpec(run, agents[str(run.agent)]) for run in runs]
    acting = {key for spec in specs for key in spec.settings}
    if unused := {key for _, settings in combinations for key in settings} - acting:
        raise HarnessError(f"{min(unused)} would do nothing in any run of this sweep. Leave it out.")
    if (
        sum(len(spec.seeds) + len(each.population()) for spec in specs for each in spec.learners.values())
        > MAX_POLICIES
    ):
        raise too_large
    return specs


def _varies_a_setting(runs: list[RunOptions]) -> bool:
    choices = {(run.agent, run.preset, run.train_partner, setting_text(run.settings)) for run in runs}
    return len(choices) > len({run.agent for run in runs})


def _on_the_folds(run: RunOptions) -> RunOptions:
    """Choosing among settings is tuning, which the held-out clones must not judge."""
    met = {term.label for term in names.parse(run.train_partner)} if run.train_partner else set()
    free = [fold for fold in ("bc_fold_b", "bc_fold_a") if not met & {fold, "bc_train"}]
    if not free:
        raise HarnessError(
            f"this sweep varies a setting, so it is scored on a fold, and {run.train_partner} has seen both folds. "
            'Train with "bc_fold_a", or name the partner.'
        )
    return replace(run, partner=free[0])
