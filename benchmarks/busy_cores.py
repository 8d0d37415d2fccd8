"""`vector_env` with its defaults, as a share of one thread's rate, beside 0 to 3 busy processes."""

import statistics
import subprocess
import sys

import in_process

for busy in range(4):
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
    try:
        turns = [[in_process.vector(1024, "features", threads=each) for each in (None, 1)] for _ in range(5)]
    finally:
        for process in others:
            process.kill()
    print(f"{busy} busy: {statistics.median(default / one for default, one in turns):.0%}")
