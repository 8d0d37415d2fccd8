"""`make bench`: the harness and its peers, one after another on the same cores, as Markdown tables."""

import argparse
import sys
from functools import cache
from pathlib import Path

import in_process
import whole_process

TEN_POLICIES = " ".join(f"{split}@clone={clone}" for split in ("bc_train", "bc_fold_a") for clone in range(5))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--jaxmarl", type=lambda path: Path(path).absolute(), required=True, help="a Python that has jaxmarl"
)
parser.add_argument("only", nargs="*", help="run only these groups: envs, evaluation, training, agents, commands")
arguments = parser.parse_args()


@cache
def overcooked_ai():
    return whole_process.peer(sys.executable, "peer_overcooked_ai.py")


def compared(path, ours, peer, theirs):
    print(f"| {path} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ours / theirs:,.1f}x |", flush=True)


def against_overcooked_ai(path, ours, task="cramped_room"):
    compared(path, ours, "overcooked-ai", overcooked_ai()[task])


def timed(command, remark="", **options):
    cost = whole_process.harness(command, **options)
    shown = command.replace(TEN_POLICIES, "TEN_MLP_POLICIES")
    print(f"| `harness {shown}`{remark} | {cost.seconds:.2f} | {cost.megabytes:,.0f} |", flush=True)


def envs():
    # Its speed varies a lot from process to process, so it gets the best of three.
    tries = [whole_process.peer(arguments.jaxmarl, "peer_jaxmarl.py") for _ in range(3)]
    jaxmarl = {count: max(each[count] for each in tries) for count in tries[0]}
    for count in (1024, 64):
        compared(
            f"`vector_env`, {count:,} envs, `grid`",
            in_process.vector(count, "grid"),
            "JaxMARL",
            jaxmarl[str(count)],
        )
    for count in (1024, 10_240):
        against_overcooked_ai(f"`vector_env`, {count:,} envs, `features`", in_process.vector(count, "features"))
    against_overcooked_ai("`vector_env`, 1,024 envs, `census`", in_process.vector(1024, "census"))
    for layout in ("corridor", "cramped_room_tomato"):
        against_overcooked_ai(
            f"`vector_env`, 1,024 envs, `features`, {layout}",
            in_process.vector(1024, "features", layout),
            layout,
        )
    against_overcooked_ai("`parallel_env`", in_process.parallel())
    against_overcooked_ai("`env` (AEC)", in_process.aec())
    for partner in ("bc_train", "scripted"):
        against_overcooked_ai(f"`gym_env` with `{partner}`", in_process.gym(partner))
    against_overcooked_ai("`render`, frames", in_process.rendering(), "rendering")


def evaluation():
    against_overcooked_ai("`evaluate`, two MLP clones", in_process.evaluation("bc_train@clone=0", "bc_train@clone=1"))
    for entry in ("crowd", "e3t"):
        against_overcooked_ai(f"`evaluate`, `{entry}` and `bc_train`", in_process.evaluation(entry, "bc_train"))
    against_overcooked_ai("`evaluate`, two `scripted`", in_process.evaluation("scripted", "scripted"))
    against_overcooked_ai(
        "`evaluate`, two `scripted`, corridor",
        in_process.evaluation("scripted", "scripted", layout="corridor"),
        "corridor",
    )


def training():
    for network, steps, turns in (("mlp", 1_500_000, 5), ("gru", 1_200_000, 5), ("conv", 64_000, 1)):
        ours, theirs = whole_process.against_jax(arguments.jaxmarl, network, steps, turns)
        compared(f"`ppo` training on `grid`, `{network}`", ours, "PPO in JAX", theirs)


def agents():
    for remark, agent, options in (
        ("one run", "bcd", {"warm_up": 0}),
        ("two at once", "bcd", {"runs": 2, "warm_up": 0}),
        ("second stage", "fcp", {"population_steps": 6400, "steps": 1_500_000}),
        ("second stage", "mep", {"population_steps": 6400, "steps": 1_500_000}),
        ("one run", "e3t", {"steps": 1_000_000}),
        ("with its clones", "crowd", {"steps": 1_500_000, "warm_up": 0}),
        ("one run", "a2c", {"steps": 600_000}),
        ("one run", "dqn", {"steps": 400_000}),
    ):
        print(f"| `{agent}` training, {remark} | {whole_process.training(agent, **options):,.0f} | | | |", flush=True)


def commands():
    print("| Command | Seconds | Peak MB |\n|---|--:|--:|")
    whole_process.harness("run --steps 6400 --partner scripted --episodes 10")  # fills Numba's cache
    for command in ("--help", "list partners", "list layouts", "leaderboard"):
        timed(command, repeats=9)
    timed("eval bc_train --partner bc_test", repeats=3)
    timed("eval bc_train --partner bc_test --episodes 50000")
    timed("eval bc_train --partner bc_test", ", cold Numba cache", cold=True)
    timed(f"crossplay {TEN_POLICIES} --layout all")
    timed("crossplay sp fcp mep bcd")
    timed("replay scripted")
    timed("clone")
    timed("run --agent bcd --partner bc_test")
    timed("run --agent bcd --partner bc_test", ", cold Numba cache", cold=True)
    seconds, score = whole_process.self_play()
    print(f"\nFrom process start to a self-play score of {score:.0f}: {seconds:.1f} s.")


groups = [
    each
    for each in (commands, envs, evaluation, training, agents)
    if each.__name__ in arguments.only or not arguments.only
]
# Commands go first, while this process is small: a child's peak memory starts at its parent's.
if commands in groups:
    groups.pop(0)()
if groups:
    print("\n| Path | Steps/s | Peer | Its steps/s | Ratio |\n|---|--:|---|--:|--:|")
for group in groups:
    group()
