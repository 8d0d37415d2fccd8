"""How everything here is timed. Peers import this too, so it needs only the standard library."""

import statistics
import time


def rate(work, units, seconds=0.3, repeats=5):
    """The median rate over `repeats` spells, after a warm-up call. `work()` does `units` of work."""
    work()
    rates = []
    for _ in range(repeats):
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            work()
            calls += 1
        rates.append(calls * units / elapsed)
    return statistics.median(rates)
