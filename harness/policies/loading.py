"""From a POLICY, as users name it, to something that plays."""

import inspect
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.common import files
from harness.common.errors import HarnessError, blaming
from harness.game.engine import Game
from harness.game.layouts import LayoutLike
from harness.policies import catalogue, names, policy_file
from harness.policies.base import Policy
from harness.policies.mixture import Member, Mixture
from harness.policies.modifiers import WRAPPERS, unwrapped
from harness.policies.provenance import Provenance, touch, watching

PolicyLike = Policy | files.PathLike


def load_policy(
    name: PolicyLike,
    layout: LayoutLike | Game = "cramped_room",
    *,
    board: files.PathLike | None = None,
    trust_code: bool = False,
) -> Mixture:
    """Load a partner, an entry, a run's folder, a policy file or `file.py:name`, with any modifiers.

    An entry that is Python code is loaded only with `trust_code`.
    """
    game = layout if isinstance(layout, Game) else Game(layout)
    if isinstance(name, Policy):
        mixture = _adopt(name, game)
    else:
        terms = names.parse(os.fspath(name), board)
        members = [member for term in terms for member in _load_term(term, game, trust_code)]
        mixture = Mixture(game, "+".join(map(str, terms)), members, replicates=len(terms) == 1)
    announce(mixture)
    return mixture


def announce(mixture: Mixture) -> None:
    """Put a policy on the record of whatever is being trained."""
    touch(mixture.name, mixture.provenance.including([Provenance(partners=(mixture.name,))]))


def _adopt(policy: Policy, game: Game) -> Mixture:
    if not isinstance(policy, Mixture):
        game.observation_type(policy.observation)
        return Mixture(game, type(policy).__name__, [Member(policy)])
    if (policy.game.layout.digest, policy.game.rules) != (game.layout.digest, game.rules):
        raise HarnessError(
            f"{policy.name} was loaded for {policy.game.layout.name} under {policy.game.rules} rules, not for "
            f"{game.layout.name} under {game.rules}. Pass its name instead."
        )
    return policy


def _load_term(term: names.Term, game: Game, trust_code: bool) -> list[Member]:
    members, weight = _load_source(term, game, trust_code), 1.0
    for modifier, amount in term.modifiers:
        if modifier == "weight":
            weight = amount
        elif modifier in ("clone", "seed"):
            seeds = [member.provenance.seed for member in members]
            if amount not in seeds:
                raise HarnessError(f"{term.label} has no {modifier} {amount:g}. It has {', '.join(map(str, seeds))}.")
            members = [members[seeds.index(int(amount))]]
        else:
            members = [_modified(member, modifier, amount, game) for member in members]
    total = sum(member.weight for member in members)
    return [replace(member, weight=weight * member.weight / total) for member in members]


def _modified(member: Member, modifier: str, amount: float, game: Game) -> Member:
    policy = unwrapped(member.policy) if modifier == "raw" else WRAPPERS[modifier](member.policy, amount, game)
    return replace(member, policy=policy, digest=files.digest(member.digest, modifier, amount))


def _load_source(term: names.Term, game: Game, trust_code: bool) -> list[Member]:
    if isinstance(term.source, str):
        target, digest = catalogue.resolve("partner", term.source)
        if isinstance(target, Path):
            return policy_file.load_members(target, game, term.label)
        return _build(target, digest, game, term.label)
    if term.is_code:
        if not trust_code:
            raise names.untrusted(str(term.source / names.CODE_FILE))
        members = _build(
            *catalogue.load_from_file(term.source / names.CODE_FILE, names.CODE_FUNCTION), game, term.label
        )
    else:
        members = policy_file.load_members(term.source, game, term.label)
    # What an entry's authors declare counts as well as what its files record.
    manifest = (term.source if term.source.is_dir() else term.source.parent.parent) / names.MANIFEST
    if manifest.is_file() and manifest.parent.resolve().parent.name == names.ENTRIES:
        stored = files.read_json(manifest)
        declared = Provenance.parse(stored.get("training", {}) if isinstance(stored, dict) else None, manifest)
        return [replace(member, provenance=member.provenance.including([declared])) for member in members]
    return members


def _build(factory: Any, digest: str, game: Game, label: str) -> list[Member]:
    """Call a plug-in's factory. Its policy inherits the provenance of whatever the factory loads."""
    takes_nothing = isinstance(factory, type) and not inspect.signature(factory).parameters
    with blaming(f"The partner {label}"), watching(allow_held_out=True) as touched:
        policy = factory() if takes_nothing else factory(game)
    if not isinstance(policy, Policy):
        raise HarnessError(f"The partner {label} must give a harness.Policy, not {type(policy).__name__}.")
    is_code = not catalogue.is_built_in(factory.__module__)
    return [
        Member(
            each.policy,
            files.digest(digest, each.digest),
            each.provenance.including(touched),
            each.weight,
            is_code,
        )
        for each in _adopt(policy, game).members
    ]
