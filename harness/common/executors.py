"""Where jobs run: in this process, in local workers, or on a Ray cluster. Only this module knows of Ray.

A job takes all that it needs as arguments and returns all that it makes, so no disk need be shared.
"""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.common.cores import core_count
from harness.common.errors import HarnessError, import_extra, one_line, whole_number
from harness.common.imports import pickled

MAX_WORKERS = 1024


@dataclass(frozen=True)
class Executor:
    workers: int
    submit: Callable[..., Future[Any]]

    def as_finished[Key, Value](self, jobs: Mapping[Key, Callable[[], Value]]) -> Iterator[tuple[Key, Value]]:
        """Each result as soon as it is there, so that the caller can save it before any interruption."""
        waiting, running = list(jobs)[::-1], dict[Future[Value], Key]()
        while waiting or running:
            # A second job for each worker keeps it busy while this process saves.
            while waiting and len(running) < 2 * self.workers - 1:
                key = waiting.pop()
                running[self.submit(jobs[key])] = key
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


@contextmanager
def open_executor(jobs: int, workers: int | None = None, ray: str | None = None) -> Iterator[Executor]:
    """By default, a worker for each core."""
    if workers is not None:
        whole_number("workers", workers, 1, MAX_WORKERS)
    count = min(jobs, workers or core_count())
    if ray is not None:
        with _cluster(ray, workers) as executor:
            yield executor
    elif count > 1:
        with _processes(count) as executor:
            yield executor
    else:
        yield Executor(1, _call_now)


def _call_now(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(function(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    # loky, unlike multiprocessing, does not run the user's script again in each worker.
    import loky

    def new_pool() -> Any:
        return loky.ProcessPoolExecutor(count, initializer=_follow_parent, initargs=(os.getpid(),))

    pool = new_pool()

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        nonlocal pool
        try:
            return _settled(pool.submit(_attempt, _packed(function, arguments, shared_disk=True)))
        except BrokenExecutor:  # a worker died, and took with it only the jobs that were running
            pool = new_pool()
            return submit(function, *arguments)

    try:
        yield Executor(count, submit)
    finally:
        pool.shutdown(kill_workers=True)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str, workers: int | None) -> Iterator[Executor]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = import_extra("ray", "ray")
    joined = not ray.is_initialized()
    if joined:
        _check_reachable(address)
        try:
            ray.init(address=address, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise HarnessError(f"Cannot join the Ray cluster at {address} ({one_line(error)}).") from error
    # Ray repeats a job whose node dies. Jobs are pure functions, so that is safe.
    remote = ray.remote(num_cpus=1, max_retries=10)(_attempt)

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return _settled(remote.remote(_packed(function, arguments, shared_disk=False)).future())

    try:
        yield Executor(workers or max(1, int(ray.cluster_resources().get("CPU", 1))), submit)
    finally:
        if joined:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself keeps trying a wrong address for many minutes."""
    import socket

    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError, ValueError) as error:
        raise HarnessError(
            f"No Ray cluster answers at {address}. Give the HOST:PORT that `ray start --head` prints."
        ) from error


def _packed(function: Callable[..., Any], arguments: tuple[Any, ...], shared_disk: bool) -> bytes:
    try:
        return pickled(partial(function, *arguments), shared_disk)
    except Exception as error:
        raise HarnessError(f"A plug-in cannot be sent to a worker ({one_line(error)}). Use --workers 1.") from error


def _attempt(job: bytes) -> Any:
    """In a worker: return our own errors as values, to tell them from the loss of the worker itself."""
    try:
        return pickle.loads(job)()
    except HarnessError as error:
        return error


def _settled(attempt: Future[Any]) -> Future[Any]:
    """The outcome of `_attempt`, with every kind of failure as a `HarnessError`."""
    future: Future[Any] = Future()

    def settle(done: Future[Any]) -> None:
        if lost := done.exception():
            advice = "Repeat the command, perhaps with fewer --workers."
            future.set_exception(HarnessError(f"A worker failed ({one_line(lost)}). {advice}"))
        elif isinstance(outcome := done.result(), HarnessError):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)

    attempt.add_done_callback(settle)
    return future
