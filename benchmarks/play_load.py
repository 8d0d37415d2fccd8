"""How well `harness play` keeps time under load: python benchmarks/play_load.py [--games 50]

It starts its own server on loopback, and a client for each game that presses five keys a second. The games
are test data, and are deleted afterwards.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Origin

from harness.browser.limits import MAX_GAMES, USUAL_STEP_MS
from harness.browser.saving import read_ticks
from harness.common.errors import whole_number

ON_TIME_MS, PRESSES_PER_SECOND = 20, 5


async def press_keys(page: ClientConnection, keys: random.Random) -> None:
    while True:
        await asyncio.sleep(keys.expovariate(PRESSES_PER_SECOND))
        await page.send(json.dumps({"type": "press", "action": keys.randrange(6)}))


async def play(url: str, number: int, delay: float) -> list[float]:
    """Play one game, and return by how many milliseconds each frame reached the client late."""
    await asyncio.sleep(delay)
    async with connect(f"ws{url[4:]}socket", origin=Origin(url.rstrip("/")), proxy=None) as page:
        await page.send(json.dumps({"type": "start", "layout": 0, "seats": [None, 0]}))
        opening = json.loads(await page.recv())
        assert opening["type"] == "game", opening
        pressing, arrivals = asyncio.create_task(press_keys(page, random.Random(number))), []
        while json.loads(await page.recv())["type"] == "frame":
            arrivals.append(time.monotonic() * 1000)
        pressing.cancel()
    assert len(arrivals) == opening["steps"]
    # The schedule is the one that the promptest frame kept.
    offsets = np.array(arrivals) - USUAL_STEP_MS * np.arange(len(arrivals))
    return list(offsets - offsets.min())


async def play_all(url: str, games: int, steps: int, spread: float) -> list[float]:
    async with asyncio.timeout(30 + spread + steps * USUAL_STEP_MS / 1000):
        played = await asyncio.gather(*(play(url, n, spread * n / games) for n in range(games)))
    return [late for game in played for late in game]


def describe(where: str, late: list[float]) -> str:
    share, (median, p99, worst) = np.mean(np.array(late) <= ON_TIME_MS), np.percentile(late, [50, 99, 100])
    spread = f"median {median:.1f} ms, 99th percentile {p99:.1f} ms, worst {worst:.1f} ms"
    return f"{where}: {share:.2%} of {len(late):,} ticks within {ON_TIME_MS} ms ({spread})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=50)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--policy", default="bc_train")
    parser.add_argument("--together", action="store_true", help="start all at once, not over two seconds")
    given = parser.parse_args()
    games, steps = (
        whole_number("games", given.games, 1, MAX_GAMES),
        whole_number("steps", given.steps, 1, 4000),
    )
    with tempfile.TemporaryDirectory() as folder:
        options = f"--port 0 --json --no-browser --steps {steps} --max-games {games} --out".split()
        command = [sys.executable, "-m", "harness", "play", given.policy, *options, folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = json.loads("".join(server.stdout.readline() for _ in range(4)))["url"]
                arrived = asyncio.run(play_all(url, games, steps, 0 if given.together else 2))
            finally:
                server.terminate()
        ticks = [tick for path in Path(folder).rglob("*.jsonl") for tick in read_ticks(path)]
    print(f"{games} games with {given.policy}, which missed {sum(bool(each.missed) for each in ticks)} ticks")
    print(describe("At the server", [tick.late_ms for tick in ticks]))
    print(describe("At the clients", arrived))


if __name__ == "__main__":
    main()
