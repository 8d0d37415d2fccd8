"""From a POLICY, as users name it, to something that plays."""

import inspect
from dataclasses import replace
from pathlib import Path

from harness.common import files
from harness.common.errors import HarnessError, blaming
from harness.common.schema import normal_keys
from harness.game.engine import Game
from harness.game.layouts import LayoutLike
from harness.policies import code, names, policy_file
from harness.policies.base import Policy
from harness.policies.mixture import Member, Mixture, sharing
from harness.policies.modifiers import WRAPPERS, unwrapped
from harness.policies.network import Network
from harness.policies.provenance import Provenance, held_out_digests
from harness.policies.usage import Use, record_use, watching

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
    # An object that the caller has just made, such as a learner's own network, is nobody else.
    if mixture.digest or mixture.provenance.names_sources:
        record_policy(mixture)
    return mixture


def record_policy(mixture: Mixture) -> None:
    """Put a policy on the record of whatever is being trained."""
    seen = mixture.provenance.including([Provenance(partners=(mixture.name,))])
    steps = tuple((member.digest, member.provenance.steps) for member in mixture.members)
    record_use(Use(mixture.name, seen, mixture.digest, steps))


def _adopt(policy: Policy, game: Game) -> Mixture:
    if not isinstance(policy, Mixture):
        game.observation_type(policy.observation)
        inner = unwrapped(policy)
        seen = Provenance(held_out=isinstance(inner, Network) and inner.digest in held_out_digests())
        return Mixture(game, type(policy).__name__, [Member(policy, provenance=seen)])
    if (policy.game.layout.digest, policy.game.rules) != (game.layout.digest, game.rules):
        raise HarnessError(
            f"{policy.name} was loaded for {policy.game.layout.name} under {policy.game.rules} rules, not for "
            f"{game.layout.name} under {game.rules}. Pass its name instead."
        )
    # Its observations must count down to this game's horizon.
    same = policy.game.horizon == game.horizon
    return policy if same else Mixture(game, policy.name, policy.members, policy.replicates)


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
        return _build(partner, game, term.label, is_editable=bool(partner.sources))
    if not term.is_code:
        members = policy_file.load_members(term.source, game, term.label)
    elif trust_code:
        entered = code.from_file(term.source / names.CODE_FILE, names.CODE_FUNCTION, byte_for_byte=True)
        members = _build(entered, game, term.label, is_editable=False)
    else:
        raise names.untrusted(str(term.source / names.CODE_FILE))
    declaration = declared(term.source)
    return [replace(member, provenance=member.provenance.declared_as(declaration)) for member in members]


def declared(path: Path) -> Provenance:
    """What an entry's authors declare, for its folder or one of its files. It counts beside what the files record."""
    manifest = (path if path.is_dir() else path.resolve().parent.parent) / names.MANIFEST
    stored = files.read_json(manifest) if manifest.is_file() else None
    training = normal_keys(stored, manifest).get("training") if isinstance(stored, dict) else None
    return Provenance.parse(training or {}, manifest)


def _build(partner: code.Code, game: Game, label: str, is_editable: bool) -> list[Member]:
    """Call a plug-in's factory. Whatever it loads becomes part of its policy's provenance and digest."""
    factory = partner.target
    takes_nothing = isinstance(factory, type) and not inspect.signature(factory).parameters
    with blaming(f"The partner {label}"), watching(allow_held_out=True) as usage:
        policy = factory() if takes_nothing else factory(game)
    if not isinstance(policy, Policy):
        raise HarnessError(f"The partner {label} must give a harness.Policy, not {type(policy).__name__}.")
    data = [files.path_digest(Path(each)) for each in usage.inputs if is_editable]
    wrapped = 0 if isinstance(policy, Mixture) else sum(dict(each for use in usage.uses for each in use.steps).values())
    seen = [use.provenance for use in (*partner.uses, *usage.uses)]
    return [
        replace(
            member,
            digest=files.digest(partner.digest, member.digest, [use.digest for use in usage.uses], *data),
            provenance=member.provenance.including(seen).model_copy(
                update={"steps": member.provenance.steps + wrapped}
            ),
            sources={**member.sources, **partner.sources},
            editable=is_editable,
        )
        for member in _adopt(policy, game).members
    ]
