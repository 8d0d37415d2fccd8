"""Watching what code loads: for a policy's record, for the held-out guard, and to know when a result is stale."""

import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakSet

from harness.common import files, imports
from harness.common.errors import HarnessError
from harness.policies.provenance import Provenance

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/")
_NUMBA_CACHES = (".nbi", ".nbc")


class Use(NamedTuple):
    """A policy or a set of games that some code has loaded."""

    name: str
    provenance: Provenance
    digest: str = ""
    steps: tuple[tuple[str, int], ...] = ()
    """Each policy's digest, and the steps that it took to train."""


@dataclass(eq=False)
class Usage:
    allow_held_out: bool
    uses: list[Use] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    bystanders: set[threading.Thread] = field(default_factory=set)
    """Threads that the watched code did not start."""

    @property
    def provenance(self) -> Provenance:
        return Provenance().including(use.provenance for use in self.uses)

    @property
    def inputs(self) -> list[str]:
        """The files and folders that users' code has read, as it named them, but for its own outputs."""
        return sorted(path for path in self.read if os.path.realpath(path) not in self.written)

    def check(self, use: Use) -> None:
        if use.provenance.saw_test and not self.allow_held_out:
            raise HarnessError(
                f"{use.name} comes from the held-out test games, which are for final scores only. Train with "
                "bc_train, or pass --allow-held-out, which marks the policy as unranked for good."
            )


_own: ContextVar[tuple[Usage, ...] | None] = ContextVar("usages", default=None)
_all: list[Usage] = []
_started_while_watched: WeakSet[threading.Thread] = WeakSet()


@contextmanager
def watching(allow_held_out: bool) -> Iterator[Usage]:
    """Collect all that the enclosed code loads, a plug-in's code and its threads too."""
    _watch_files()
    before = set(threading.enumerate())
    usage = Usage(allow_held_out, bystanders=before - set(_started_while_watched))
    token = _own.set((*_watchers(), usage))
    _all.append(usage)
    try:
        yield usage
    finally:
        _all.remove(usage)
        _own.reset(token)
        _started_while_watched.update(set(threading.enumerate()) - before)
    for use in usage.uses:
        usage.check(use)  # a refusal may have been caught, or lost in a thread


@contextmanager
def apart_from_other_threads() -> Iterator[None]:
    """Keep what this thread loads off the record of a training in another."""
    token = _own.set(_own.get() or ())
    try:
        yield
    finally:
        _own.reset(token)


def record_use(use: Use) -> None:
    """Tell whoever is watching."""
    watchers = _watchers()
    for usage in watchers:
        usage.uses.append(use)
    for usage in watchers:
        usage.check(use)


def _watchers() -> tuple[Usage, ...]:
    if (own := _own.get()) is not None:
        return own
    return tuple(usage for usage in _all if threading.current_thread() not in usage.bystanders)


@cache
def _watch_files() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.listdir", "os.scandir") or not _all or isinstance(arguments[0], int):
        return
    path = os.fsdecode(arguments[0] or os.curdir)
    if imports.is_installed(path) or path.startswith(_our_folders()) or path.endswith(_NUMBA_CACHES):
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        for usage in _watchers():
            usage.written.add(os.path.realpath(path))
    elif _asked_by_user(sys._getframe(1), is_listing=event != "open"):
        for usage in _watchers():
            usage.read.add(importlib.util.source_from_cache(path) if "__pycache__" in path else path)


def _asked_by_user(frame: FrameType | None, is_listing: bool) -> bool:
    """Imports and the harness list folders only to find a file in them, which is then opened."""
    passed_ours = False
    while frame:
        if imports.is_users(frame.f_globals):
            return not (is_listing and passed_ours)
        module = str(frame.f_globals.get("__name__"))
        passed_ours |= imports.is_built_in(module) or "importlib" in module
        frame = frame.f_back
    return not passed_ours  # a library's function, called in the user's thread


@cache
def _our_folders() -> tuple[str, ...]:
    """In a checkout, they lie outside the installed libraries."""
    names = ("harness", "agents/harness_agents", "partners/harness_partners")
    return (*_SYSTEM_FOLDERS, *(f"{files.PACKAGE.parent / name}{os.sep}" for name in names))
