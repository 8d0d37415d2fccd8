"""Replays: one episode of any pair, or a recorded one, as a GIF."""

from pathlib import Path

import numpy as np

from harness.common import files
from harness.common.errors import HarnessError, whole_number
from harness.episodes import behaviour, recording, streams
from harness.episodes.recording import Recording, Seat
from harness.episodes.rollout import Rollout
from harness.game.layouts import LayoutLike
from harness.policies.loading import PolicyLike, load_policy
from harness.policies.mixture import Mixture
from harness.rendering import pictures


def replay(
    source: PolicyLike | Recording,
    partner: PolicyLike = "bc_train",
    *,
    layout: LayoutLike = "cramped_room",
    seat: int = 0,
    seed: int = 0,
    out: files.PathLike | None = None,
    trust_code: bool = False,
) -> Recording:
    """Play `source` with `partner`, or open `source` if it is a recorded episode.

    If `out` is given, write the episode there: as a GIF, or as a recording if the name ends in `.jsonl`.
    """
    if out is not None and Path(out).suffix.lower() not in (".gif", recording.SUFFIX):
        raise HarnessError(f"A replay's file must end in .gif or {recording.SUFFIX}, and {out} does not.")
    if isinstance(source, Recording):
        episode = source
    elif isinstance(source, str | Path) and Path(source).suffix.lower() == recording.SUFFIX:
        episode = Recording.load(source)
    else:
        pair = (behaviour.checked(load_policy(each, layout, trust_code=trust_code)) for each in (source, partner))
        episode = record(*pair, seat=seat, seed=seed)
    if out is not None and Path(out).suffix.lower() == recording.SUFFIX:
        episode.save(out)
    elif out is not None:
        files.write(Path(out), to_gif(episode))
    return episode


def record(agent: Mixture, partner: Mixture, *, seat: int = 0, seed: int = 0) -> Recording:
    game = agent.game
    key = streams.root_key("replay", whole_number("seed", seed, 0, streams.MAX_SEED), game.layout.digest)
    rollout, actions = Rollout(game, agent, partner, np.array([whole_number("seat", seat, 0, 1)]), key), []
    for _ in range(game.horizon):
        rollout.step()
        actions.append(rollout.last_actions[0])
    first, second = (Seat(name=policy.name) for policy in ((partner, agent) if seat else (agent, partner)))
    seen = agent.provenance.including([partner.provenance])
    return Recording(game, game.start(1)[0], np.array(actions), (first, second), seen)


def to_gif(episode: Recording) -> bytes:
    states, outcome = episode.played
    return pictures.gif(episode.game.layout.plan, states, outcome.reward)
