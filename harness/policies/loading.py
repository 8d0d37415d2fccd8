"""From a POLICY, as users name it, to something that plays."""

import inspect
from dataclasses import replace
from pathlib import Path

from harness.common import files
from harness.common.errors import HarnessError, blaming
from harness.common.schema import normal_keys
from harness.game.engine import Game
from harness.game.layouts import LayoutLike
from harness.policies import catalogue, code, names, policy_file
from harness.policies.base import Policy
from harness.policies.mixture import Member, Mixture, sharing
from harness.policies.modifiers import WRAPPERS, unwrapped
from harness.policies.provenance import Provenance, Use, touch, watching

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
        terms = names.parse(name, board)
        members = [member for term in terms for member in _load_term(term, game, trust_code)]
        mixture = Mixture(game, "+".join(map(str, terms)), members, replicates=len(terms) == 1)
    announce(mixture)
    return mixture


def announce(mixture: Mixture) -> None:
    """Put a policy on the record of whatever is being trained."""
    touch(Use(mixture.name, mixture.provenance.including([Provenance(partners=(mixture.name,))]), mixture.digest))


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
    return sharing(weight, members)


def _modified(member: Member, modifier: str, amount: float, game: Game) -> Member:
    policy = unwrapped(member.policy) if modifier == "raw" else WRAPPERS[modifier](member.policy, amount, game)
    return replace(member, policy=policy, digest=files.digest(member.digest, modifier, amount))


def _load_source(term: names.Term, game: Game, trust_code: bool) -> list[Member]:
    if isinstance(term.source, str):
        partner = code.resolve("partner", term.source)
        if isinstance(partner.target, Path):
            return policy_file.load_members(partner.target, game, term.label)
        return _build(partner, game, term.label)
    if not term.is_code:
        members = policy_file.load_members(term.source, game, term.label)
    elif trust_code:
        members = _build(code.from_file(term.source / names.CODE_FILE, names.CODE_FUNCTION), game, term.label)
    else:
        raise names.untrusted(str(term.source / names.CODE_FILE))
    declaration = [declared(term.source)]
    return [replace(member, provenance=member.provenance.including(declaration)) for member in members]


def declared(path: Path) -> Provenance:
    """What an entry's authors declare, for its folder or one of its files. It counts beside what the files record."""
    manifest = (path if path.is_dir() else path.resolve().parent.parent) / names.MANIFEST
    stored = files.read_json(manifest) if manifest.is_file() else None
    training = normal_keys(stored, manifest).get("training") if isinstance(stored, dict) else None
    return Provenance.parse(training or {}, manifest)


def _build(partner: code.Code, game: Game, label: str) -> list[Member]:
    """Call a plug-in's factory. Whatever it loads becomes part of its policy's provenance and digest."""
    factory = partner.target
    takes_nothing = isinstance(factory, type) and not inspect.signature(factory).parameters
    with blaming(f"The partner {label}"), watching(allow_held_out=True) as uses:
        policy = factory() if takes_nothing else factory(game)
    if not isinstance(policy, Policy):
        raise HarnessError(f"The partner {label} must give a harness.Policy, not {type(policy).__name__}.")
    return [
        replace(
            member,
            digest=files.digest(partner.digest, member.digest, [use.digest for use in uses]),
            provenance=member.provenance.including(use.provenance for use in (*partner.uses, *uses)),
            is_code=not catalogue.is_built_in(factory.__module__),
        )
        for member in _adopt(policy, game).members
    ]
