"""`run`: train an agent, then evaluate it. All that was asked for is checked before anything slow is imported."""

import json
import os
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.common import files
from harness.common.errors import HarnessError, unknown, whole_number
from harness.common.schema import normal_keys
from harness.game.layouts import CLASSIC, Layout, load_layout, load_layouts
from harness.policies import code, names
from harness.policies.usage import apart_from_other_threads
from harness.training.learner import Learner, Preset
from harness.training.options import RunOptions, takes

if TYPE_CHECKING:
    from harness.training.run_folder import Run

MAX_SEEDS = 1000
DEVICES = ("cpu", "cuda")


@takes(RunOptions)
@apart_from_other_threads()
def run(options: RunOptions) -> Run:
    """Train `agent` with `train_partner`, save it under `out`, and evaluate it with `partner`.

    Settings come from the agent's defaults, then `preset`, the TOML file `config`, `settings` and `steps`.
    The same call resumes a run that was interrupted, and returns a finished one as it is.
    """
    spec = RunSpec(options)
    from harness.training.plan import make_plans
    from harness.training.scheduler import carry_out

    [outcome] = carry_out(make_plans([spec]), options)
    if isinstance(outcome, HarnessError):
        raise outcome
    return outcome


class RunSpec:
    """A run's options, checked, with the layouts and the learners that they name."""

    def __init__(self, options: RunOptions, in_sweep: code.Code | None = None) -> None:
        """A sweep gives the code that `options` name. The agent then takes only the settings that act on it."""
        whole_number("seed", options.seed, 0, 2**32 - whole_number("seeds", options.seeds, 1, MAX_SEEDS))
        if options.episodes is not None:
            whole_number("episodes", options.episodes, 1, 1_000_000)
        if options.device not in DEVICES:
            raise unknown("device", options.device, DEVICES)
        self.options, self.seeds = options, tuple(range(options.seed, options.seed + options.seeds))
        self.partner = names.as_text(options.partner)
        self.train_partner = None if options.train_partner is None else names.as_text(options.train_partner)
        self.label = os.fspath(options.agent).rpartition(":")[2].lower()
        from_file = normal_keys(files.read_toml(Path(options.config)), options.config) if options.config else {}
        self.settings = from_file | normal_keys(options.settings or {})
        if options.steps is not None:
            self.settings["steps"] = options.steps
        self.agent, self._takes_what_acts = in_sweep or learner_code(os.fspath(options.agent)), bool(in_sweep)
        self.preset = self._preset(options.preset)
        self.learners = {layout: self._learner(layout) for layout in load_layouts(options.layout)}
        names.check([self.partner, self.train_partner])

    def under_preset(self, partner: str) -> str:
        """A partner's name, with the preset's modifiers."""
        if not (modifiers := self.preset.partner_modifiers):
            return partner
        terms = names.parse(partner)
        return "+".join(
            f"{names.as_text(term.source)}{str(term).removeprefix(term.label)}{modifiers}" for term in terms
        )

    def command(self) -> str:
        """The command that repeats this, with files named without their folders."""
        classic = list(self.learners) == [*map(load_layout, CLASSIC)]
        words = [("agent", Path(self.options.agent).name), ("partner", names.label(self.partner))]
        if self.train_partner:
            words.append(("train-partner", names.label(self.train_partner)))
        words += [("layout", "all")] if classic else [("layout", each.file or each.name) for each in self.learners]
        for option in fields(self.options):
            value = getattr(self.options, option.name)
            if option.name in ("seed", "seeds", "preset", "episodes", "device") and value != option.default:
                words.append((option.name, str(value)))
        words += [("set", f"{key}={setting_text(value)}") for key, value in self.settings.items()]
        flags = ["--allow-held-out"] if self.options.allow_held_out else []
        return shlex.join(["harness", "run", *(word for key, value in words for word in (f"--{key}", value)), *flags])

    def _preset(self, name: str | None) -> Preset:
        presets: dict[str, Preset] = {key.lower(): each for key, each in self.agent.target.presets.items()}
        if name is not None and name.lower() not in presets:
            raise unknown("preset", name, presets)
        return presets[name.lower()] if name else Preset()

    def _learner(self, layout: Layout) -> Learner:
        """The agent's defaults, under the preset, under the user's settings."""
        kind: type[Learner] = self.agent.target
        by_layout = self.preset.by_layout
        if by_layout is not None and layout.name not in by_layout:
            raise HarnessError(f"The {self.options.preset} preset is for {', '.join(by_layout)}, not {layout.name}.")
        offered = {**self.preset.settings, **(by_layout or {}).get(layout.name, {})}
        if self._takes_what_acts:
            taken = {key: value for key, value in (offered | self.settings).items() if key in kind.model_fields}
            ignored = kind.parse(taken, self.label).ignored()
            self.settings = {key: value for key, value in self.settings.items() if key in taken.keys() - ignored.keys()}
        return kind.with_settings(self.settings, self.label, offered)


def learner_code(agent: str) -> code.Code:
    found = code.resolve("agent", agent)
    if not (isinstance(found.target, type) and issubclass(found.target, Learner)) or found.target.__abstractmethods__:
        raise HarnessError(
            f"The agent {agent} must subclass harness_agents.ppo.PPO, or harness.Learner with a start method."
        )
    return found


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value`, where a value is TOML (0.9, true, [64, 64]) or else a bare word."""
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise HarnessError(f"--set takes key=value, as in discount=0.99, not {assignment!r}.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except ValueError, RecursionError:
            settings[key] = text
    return settings


def setting_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
