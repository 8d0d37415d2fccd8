"""What a user asks to train, checked before anything slow is imported."""

import json
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import harness
from harness.common import files
from harness.common.errors import HarnessError, unknown, whole_number
from harness.game.layouts import CLASSIC, Layout, load_layout
from harness.policies import code, names
from harness.training.learner import Learner, Preset

MAX_SEEDS = 1000
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Request:
    agent: str
    layouts: list[Layout]
    partner: str = "bc_test"
    train_partner: str = "bc_train"
    seed: int = 0
    seeds: int = 1
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    episodes: int | None = None
    device: str = "cpu"
    allow_held_out: bool = False
    trust_code: bool = False

    def __post_init__(self) -> None:
        whole_number("seeds", self.seeds, 1, MAX_SEEDS)
        whole_number("seed", self.seed, 0, 2**32 - self.seeds)
        if self.episodes is not None:
            whole_number("episodes", self.episodes, 1, 1_000_000)
        if self.device not in DEVICES:
            raise unknown("device", self.device, DEVICES)
        for layout in self.layouts:
            self.learner(layout)
        names.check([self.partner, self.train_partner])

    @property
    def label(self) -> str:
        return self.agent.rpartition(":")[2].lower()

    @cached_property
    def source(self) -> code.Code:
        return learner_code(self.agent)

    @cached_property
    def chosen_preset(self) -> Preset:
        presets: dict[str, Preset] = {name.lower(): each for name, each in self.source.target.presets.items()}
        if self.preset is not None and self.preset.lower() not in presets:
            raise unknown("preset", self.preset, presets)
        return presets[self.preset.lower()] if self.preset else Preset()

    def learner(self, layout: Layout) -> Learner:
        """The agent's defaults, under the preset, under the user's settings."""
        kind: type[Learner] = self.source.target
        preset = self.chosen_preset
        if preset.by_layout is not None and layout.name not in preset.by_layout:
            raise HarnessError(f"The {self.preset} preset is for {', '.join(preset.by_layout)}, not {layout.name}.")
        offered = {**preset.settings, **(preset.by_layout or {}).get(layout.name, {})}
        taken = {key: value for key, value in offered.items() if key in kind.model_fields}
        return kind.parse(taken | dict(self.settings), self.label)

    def partner_name(self, name: str) -> str:
        modifiers = self.chosen_preset.partner_modifiers
        terms = (
            f"{names.as_text(term.source)}{str(term).removeprefix(term.label)}{modifiers}" for term in names.parse(name)
        )
        return "+".join(terms) if modifiers else name

    def command(self) -> str:
        """The command that repeats this, with files named without their folders."""
        layouts = (
            ["all"]
            if self.layouts == [*map(load_layout, CLASSIC)]
            else [each.file or each.name for each in self.layouts]
        )
        options = [("agent", Path(self.agent).name), ("partner", names.label(self.partner))]
        options += [("train-partner", names.label(self.train_partner))] * (self.train_partner != "bc_train")
        options += [("layout", name) for name in layouts]
        usual = {"seed": 0, "seeds": 1, "preset": None, "episodes": None, "device": "cpu"}
        options += [(key, str(getattr(self, key))) for key, value in usual.items() if getattr(self, key) != value]
        options += [("set", f"{key}={setting_text(value)}") for key, value in self.settings.items()]
        words = [word for key, value in options for word in (f"--{key}", value)]
        return shlex.join(["harness", "run", *words, *["--allow-held-out"] * self.allow_held_out])


def learner_code(agent: str) -> code.Code:
    """The agent's class, with a digest that also covers the learners that it builds on."""
    found = code.resolve("agent", agent)
    if not (isinstance(found.target, type) and issubclass(found.target, Learner)) or found.target.__abstractmethods__:
        raise HarnessError(
            f"The agent {agent} must subclass harness_agents.ppo.PPO, or harness.Learner with a start method."
        )
    bases = {base.__module__ for base in found.target.__mro__[1:] if issubclass(base, Learner) and base is not Learner}
    return found._replace(
        digest=files.digest(found.digest, sorted(set(map(code.package_digest, bases))), harness.__version__)
    )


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
