"""Commands that play policies and report on them."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import harness
from harness.cli import output
from harness.cli.options import USUAL_LAYOUT, Board, Json, Layouts, Ray, TrustCode, Whole, Workers, check_names
from harness.display.tables import Table

if TYPE_CHECKING:
    from harness.episodes.recording import Recording


def eval_(
    policy: str,
    /,
    *,
    partner: str = "bc_test",
    layout: Layouts = None,
    episodes: Whole | None = None,
    seed: Whole = 0,
    board: Board = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Score a policy with a partner, in both seats.

    Example: harness eval scripted --partner bc_train@noisy=0.2 --layout all

    Args:
        policy: A partner, a leaderboard entry, a run's folder or a policy file, with any modifiers.
        partner: Another such policy.
        episodes: Episodes on each layout. By default, 100 for each seat, seed and clone.
        seed: The seed of the episodes.
    """
    result = harness.evaluate(
        policy,
        partner,
        layout=layout or USUAL_LAYOUT,
        episodes=episodes,
        seed=seed,
        board=board,
        trust_code=trust_code,
    )
    output.emit(json, result.model_dump, lambda: [result.table()])


def crossplay(
    *policies: str,
    layout: Layouts = None,
    episodes: Whole = 100,
    seed: Whole = 0,
    out: Path = Path("crossplay"),
    workers: Workers = None,
    ray: Ray = None,
    board: Board = None,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Play every policy with every other, and each one's seeds with one another.

    Example: harness crossplay bcd ppo bc_train scripted --layout all

    Args:
        policies: Partners, entries, runs or policy files.
        episodes: Episodes in each cell, on each layout.
        seed: The seed of the episodes.
        out: Where the CSV, JSON, Markdown, LaTeX and heat map go.
    """
    check_names(layout, policies, board)
    result = harness.crossplay(
        *policies,
        layout=layout or USUAL_LAYOUT,
        episodes=episodes,
        seed=seed,
        out=out,
        workers=workers,
        ray=ray,
        board=board,
        trust_code=trust_code,
    )
    if json:
        output.print_json(result.to_dict())
    else:
        for matrix in result.seed_matrices:
            output.print_table(matrix.table(), matrix.means.tolist())
        for name in result.matrices:
            output.print_table(result.table(name), result.means(name).tolist())
    output.say(f"The tables and the heat map are in {out}")


def report(*runs: Path, target: float | None = None, out: Path = Path("report"), json: Json = False) -> None:
    """Compare runs: curves, tables, differences with intervals, and how each pair cooks.

    Example: harness report runs/bcd-all-* runs/ppo-all-* --target 150

    Args:
        runs: Folders of finished runs, or of one study.
        target: The training score for "steps to reach". By default, 90% of the lowest final one on each layout.
        out: Where the tables and figures go.
    """
    result = harness.report(*runs, target=target, out=out)
    output.emit(json, result.to_dict, result.tables)
    output.say(f"The tables and figures are in {out}")


def replay(
    source: str,
    /,
    *,
    partner: str = "bc_train",
    layout: str = USUAL_LAYOUT,
    seat: Whole = 0,
    seed: Whole = 0,
    out: Path | None = None,
    terminal: bool = False,
    trust_code: TrustCode = False,
    json: Json = False,
) -> None:
    """Show an episode, as a GIF or in the terminal.

    Example: harness replay scripted --partner bc_train --layout counter_circuit --out circuit.gif

    Args:
        source: A policy, or a recorded episode (.jsonl).
        partner: Whom the policy plays with.
        layout: A layout's name or file.
        seat: The policy's seat: 0 (blue hat) or 1 (green hat).
        seed: The seed of the episode.
        out: A .gif, or a .jsonl to keep the episode itself. By default, replay.gif.
        terminal: Play it as text instead.
    """
    check_names([layout], [source, partner])
    out = out or (None if terminal else Path("replay.gif"))
    episode = harness.replay(source, partner, layout=layout, seat=seat, seed=seed, out=out, trust_code=trust_code)
    if json:
        facts = {"layout": episode.game.layout.name, "steps": len(episode.actions), "score": episode.score}
        output.print_json(facts | {"file": out and str(out)})
    elif terminal:
        _animate(episode)
    if out:
        output.say(f"Wrote {out}: {len(episode.actions)} steps, score {episode.score:g}.")


def list_(what: str, /, *, json: Json = False) -> None:
    """List the agents, partners or layouts.

    Example: harness list partners

    Args:
        what: agents, partners or layouts.
    """
    items = harness.list_items(what)
    note = (
        "Modify any policy, as in bc_train@noisy=0.2: @greedy @noisy @slow @sticky @delayed @raw @clone=0. "
        "Mix policies with +, as in bc_train@weight=3+idle."
    )
    table = Table(("name", "description"), [list(item.values()) for item in items], 2, note=note * (what == "partners"))
    output.emit(json, lambda: {"items": items}, lambda: [table])


def _animate(episode: Recording) -> None:
    """In place and at the pace of the human games on a terminal; frame after frame into a pipe."""
    from harness.rendering.pictures import STEP_MILLISECONDS
    from harness.rendering.text import LEGEND, draw_text

    (states, outcome), live = episode.played, sys.stdout.isatty()
    for step, (state, score) in enumerate(zip(states.tolist(), [0, *outcome.reward.cumsum()], strict=True)):
        home = "\x1b[H\x1b[J" * live
        print(
            f"{home}{draw_text(episode.game.layout.plan, state)}\nstep {step}   score {score:g}\n{LEGEND * live}",
            flush=live,
        )
        time.sleep(STEP_MILLISECONDS / 1000 * live)


COMMANDS = (eval_, crossplay, report, replay, list_)
