"""Behaviour versions. A run is reused for as long as its learner's version stands, whatever becomes of the source.

versions.json pins each learner's defaults, and what it logs in a tiny training that passes through every schedule.
If a learner no longer matches, because somebody has edited this package, its source stands in for its version.
`python -m harness_agents.versions` pins the present behaviour, and raises the versions that must rise.
"""

import math
import pkgutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from harness import Game, HarnessError, Learner
from harness.common import files, imports
from harness.training.jobs import train_alone, train_slice
from harness_agents import CATALOGUE

PINS = Path(__file__).with_name("versions.json")
TINY = {"steps": 640, "envs": 8, "rollout_steps": 10, "minibatch": 40, "mixed_precision": False, "warm_up": 0.25}
TINY |= {"cutoff_epoch": 5, "population_size": 2, "population_steps": 240, "clones": 0}
_TARGETS = {item.target: item.name for item in CATALOGUE}


def version_of(kind: type[Learner]) -> object:
    """The versions of the learners here that `kind` builds on."""
    ours = [each for each in kind.__mro__ if f"{each.__module__}:{each.__name__}" in _TARGETS]
    if not ours:  # it has an algorithm of its own, and these two stand for the adapter
        return [_version(pkgutil.resolve_name(target)) for target, name in _TARGETS.items() if name in ("dqn", "a2c")]
    return [_version(each) for each in ours if not any(each in other.__mro__[1:] for other in ours)]


def measure(kind: type[Learner]) -> dict[str, Any]:
    settings = {key: value for key, value in TINY.items() if key in kind.model_fields}
    slices = train_alone(kind(**settings), Game(horizon=40), lambda job: train_slice(job, None, math.inf))
    rows = [row for each in slices for row in each.rows]
    totals = {name: float(f"{sum(row.get(name, 0) for row in rows):.6g}") for name in rows[-1]}
    return {"defaults": kind().model_dump(mode="json"), "totals": totals}


def matches(pinned: dict[str, Any], found: dict[str, Any]) -> bool:
    """A new setting or a new metric changes nothing. The margin is for another machine's rounding."""
    totals = ((value, found["totals"].get(name, math.nan)) for name, value in pinned["totals"].items())
    alike = all(math.isclose(*pair, rel_tol=1e-3, abs_tol=1e-3) for pair in totals)
    return alike and all(found["defaults"].get(key, value) == value for key, value in pinned["defaults"].items())


@cache
def _version(kind: type[Learner]) -> object:
    name = _TARGETS[f"{kind.__module__}:{kind.__name__}"]
    own = sorted(PINS.parent.glob("*.py"))
    # The tiny training is repeated only when some source has changed.
    sources = files.digest(name, *(path.read_bytes() for path in (*own, *sorted(files.PACKAGE.rglob("*.py")))))
    remembered = files.cache_folder() / "behaviour" / sources
    try:
        found = files.read_json(remembered)
    except HarnessError, OSError:
        found = measure(kind)
        with suppress(OSError):
            files.write(remembered, files.to_json(found))
    pinned = files.read_json(PINS).get(name)
    if pinned and matches(pinned, found):
        return [name, pinned["version"]]
    return [name, found, [imports.without_comments(path.read_bytes()) for path in own]]


def _pin() -> None:
    pins = files.read_json(PINS)
    for target, name in _TARGETS.items():
        found, before = measure(pkgutil.resolve_name(target)), pins.get(name)
        version = before["version"] + (not matches(before, found)) if before else 1
        pins[name] = {"version": version, **found}
    files.write(PINS, files.to_json(pins))


if __name__ == "__main__":
    _pin()
