"""Whole commands, each in a new process and an empty folder."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HARNESS = Path(sys.executable).with_name("harness")

# Prints the steady rate of training: saving included; start-up, the population and the self-play warm-up not.
TRAINING = """
import json, sys, time, harness
seen = []
settings = json.loads(sys.argv[3])
partner = settings.pop("partner")
harness.run(sys.argv[2], "idle", train_partner=partner, seeds=int(sys.argv[1]), episodes=10, settings=settings,
            progress=lambda progress: seen.append((time.perf_counter(), progress.steps, progress.finished)))
runs, policies = int(sys.argv[1]), seen[-1][2]
steady = [each for each in seen if each[2] == policies - runs][1 + 2 * runs :]
print((steady[-1][1] - steady[0][1]) / (steady[-1][0] - steady[0][0]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure(*command, cold=False):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"HARNESS_CACHE": folder} | ({"NUMBA_CACHE_DIR": folder} if cold else {})
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def harness(arguments, repeats=1, cold=False):
    costs = [measure(HARNESS, *arguments.split(), cold=cold) for _ in range(repeats)]
    return costs[-1]._replace(seconds=statistics.median(cost.seconds for cost in costs))


def training(agent, runs=1, steps=2_500_000, partner="bc_train", **settings):
    arguments = str(runs), agent, json.dumps({"steps": steps, "partner": partner, **settings})
    return float(measure(sys.executable, "-c", TRAINING, *arguments).output)


def against_jax(python, network, steps, turns):
    """The median rates of our PPO and of JAX's at equal work. They take turns, since a machine's pace drifts."""
    script = Path(__file__).with_name("peer_jax_ppo.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    ours, theirs = [], []
    with subprocess.Popen([python, script], text=True, **pipes) as jax:
        for _ in range(turns):
            print(network, file=jax.stdin, flush=True)
            theirs.append(float(next(line for line in jax.stdout if line.startswith("rate")).split()[1]))
            ours.append(training("ppo", steps=steps, partner="random", observation="grid", network=network, warm_up=0))
    return statistics.median(ours), statistics.median(theirs)


def self_play():
    """Seconds until a new process has trained `sp`, saved it, and scored it with itself, and that score."""
    code = (
        "import harness; run = harness.run('sp', 'idle', steps=600_000, episodes=2);"
        "print(harness.evaluate(run, run).overall.mean)"
    )
    cost = measure(sys.executable, "-c", code)
    return cost.seconds, float(cost.output)


def peer(python, script):
    return json.loads(measure(python, Path(__file__).with_name(script)).output.splitlines()[-1])
