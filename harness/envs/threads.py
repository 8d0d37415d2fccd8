"""Stepping on several threads, but only for as long as that is the faster way.

Threads wait for each other at every step. Beside a busy process, one of them is often off its core, and the step
then takes a hundred times as long.
"""

import math
import multiprocessing
import os
import threading
from functools import cache
from time import perf_counter
from typing import Any

import numba

from harness.envs.stepping import advance, advance_in_parts

_TIMED_STEPS = 3
# In seconds: how much saved time may pay for later stalls, and the loss that ends a spell on several threads.
_MOST_SAVED, _LOSS_ALLOWED = 0.02, 0.001
# One thread then takes over for this many times the loss, so that trying again costs a few percent at most.
_PAUSE_FACTOR, _LONGEST_PAUSE = 40, 2.0

# Numba's thread pool may serve only one caller at a time, and must not be used after a fork.
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


class Threaded:
    """`advance`, on up to `threads` threads."""

    def __init__(self, threads: int) -> None:
        self.threads, self._steps = threads, 0
        self._seconds_alone, self._saved, self._paused_until = math.inf, 0.0, 0.0

    def __call__(self, *arguments: Any) -> int:
        start = perf_counter()
        self._steps += 1
        if self._steps <= _TIMED_STEPS or start < self._paused_until or not _pool.acquire(blocking=False):
            finished = advance(*arguments)
            self._seconds_alone = min(perf_counter() - start, 1.01 * self._seconds_alone)
            return finished
        try:
            finished = self._on_threads(arguments)
        finally:
            _pool.release()
        now = perf_counter()
        if self._steps > _TIMED_STEPS + 1:  # the first call loads the kernel
            self._saved = min(self._saved + self._seconds_alone - (now - start), _MOST_SAVED)
        if self._saved < -_LOSS_ALLOWED:
            self._paused_until, self._saved = now + min(-self._saved * _PAUSE_FACTOR, _LONGEST_PAUSE), 0.0
        return finished

    def _on_threads(self, arguments: tuple[Any, ...]) -> int:
        if _pool_size() <= self.threads:
            return int(advance_in_parts(self.threads, *arguments))
        before = numba.get_num_threads()
        numba.set_num_threads(self.threads)  # or the idle ones would spin too
        try:
            return int(advance_in_parts(self.threads, *arguments))
        finally:
            numba.set_num_threads(before)


@cache
def _pool_size() -> int:
    """Start Numba's pool, which would fix multiprocessing's start method, and reset its caller's torch threads."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    starter = threading.Thread(target=numba.get_num_threads)
    starter.start()
    starter.join()
    multiprocessing.set_start_method(start_method, force=True)
    return int(numba.config.NUMBA_NUM_THREADS)
