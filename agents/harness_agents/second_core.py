"""Doing two independent pieces of an update at once. The results are the same with or without a second core."""

import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


def both[First, Second](first: Callable[[], First], second: Callable[[], Second], cores: int) -> tuple[First, Second]:
    if cores < 2:
        return first(), second()
    future = _helper().submit(contextvars.copy_context().run, second)
    done = first()
    # If the other core is busy, the helper may not have begun.
    return done, second() if future.cancel() else future.result()


@cache
def _helper() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))
