import contextlib
import io
import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

# Tests run side by side, one to a core.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "SDL_VIDEODRIVER": "dummy"}

import harness
from harness.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["HARNESS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    """Run the command line in this process."""

    def call(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main([str(each) for each in arguments])
        document = json.loads(out.getvalue()) if "--json" in arguments and out.getvalue() else None
        return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue(), json=document)

    return call


@pytest.fixture(scope="session")
def small_runs(tmp_path_factory):
    """A short run of two agents, with two seeds each. Tests must not change them."""
    out = tmp_path_factory.mktemp("runs")
    return {
        agent: harness.run(agent, steps=64_000, seeds=2, episodes=100, out=out, workers=1) for agent in ("bcd", "ppo")
    }


@pytest.fixture
def no_pictures(monkeypatch):
    """They would take most of the time of a short run."""
    monkeypatch.setattr("harness.display.figures.curves", lambda *_: b"")
    monkeypatch.setattr("harness.episodes.replay.to_gif", lambda _: b"")
