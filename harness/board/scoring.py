"""Playing the protocol and the robustness suite with an entry's policies."""

from collections import Counter
from pathlib import Path

from harness.board.entries import MAX_SEEDS, Manifest, Scores
from harness.common.errors import HarnessError
from harness.episodes import behaviour
from harness.evaluation import cells
from harness.evaluation.evaluate import summarise
from harness.evaluation.matches import play
from harness.evaluation.protocol import PROTOCOL
from harness.game.engine import Game
from harness.policies.loading import load_policy
from harness.policies.mixture import Mixture
from harness.policies.policy_file import load_members
from harness.policies.provenance import Provenance


def load_policies(folder: Path, manifest: Manifest, trust_code: bool) -> list[Mixture]:
    """The entry's seeds on each layout that it has."""
    if manifest.kind == "code":
        loaded = [load_policy(folder.resolve(), layout, trust_code=trust_code) for layout in PROTOCOL.layouts]
        return [behaviour.checked(Mixture(each.game, manifest.name, each.members)) for each in loaded]
    counts = Counter(path.partition("/")[0] for path in manifest.files)
    if not counts or max(counts.values()) > MAX_SEEDS:
        raise HarnessError(f"An entry has from 1 to {MAX_SEEDS} policies on a layout.")
    games = [Game(layout, PROTOCOL.rules) for layout in PROTOCOL.layouts if layout in counts]
    policies = [Mixture(game, manifest.name, load_members(folder, game, manifest.name), True) for game in games]
    if any(len(each.members) != counts[each.game.layout.name] for each in policies):
        raise HarnessError(f"{folder} has a policy in the folder of a layout that it was not made for.")
    return policies


def score(policies: list[Mixture]) -> Scores:
    """Nothing is taken from a cache. Policies that act alike play as one, or copies would narrow the interval."""
    members = [member for policy in policies for member in policy.members]
    policies = [behaviour.distinct(policy) if policy.replicates else policy for policy in policies]
    partners = [load_policy(PROTOCOL.partner, policy.game) for policy in policies]
    result = summarise([(*pair, play(*pair)) for pair in zip(policies, partners, strict=True)], PROTOCOL.seed)
    if result.protocol != PROTOCOL.id:
        raise HarnessError(f"The installed {PROTOCOL.partner} is not the protocol's. Install overcooked-harness again.")
    suite = [(policy, load_policy(name, policy.game)) for name in PROTOCOL.robustness_partners for policy in policies]
    matches = cells.play_all(suite, PROTOCOL.robustness_episodes, PROTOCOL.seed, cache=False)
    robustness = dict.fromkeys(PROTOCOL.robustness_partners, 0.0)
    for (_, partner), match in zip(suite, matches, strict=True):
        robustness[partner.name] += match.estimate.mean / len(policies)
    steps = max(member.provenance.steps for member in members)
    return Scores(
        protocol=PROTOCOL.id,
        layouts=result.scores,
        overall=result.overall,
        robustness={name: round(mean, 4) for name, mean in robustness.items()},
        seeds=min(len(each.split()) for each in policies),
        recorded=Provenance(steps=steps).including(member.provenance for member in members),
    )
