"""From a request to a run's jobs, and from its trained policies to its result."""

import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

import harness
from harness.common import files
from harness.common.errors import HarnessError, blaming
from harness.common.executors import open_executor
from harness.episodes import replay
from harness.evaluation.evaluate import summarise
from harness.evaluation.matches import play
from harness.evaluation.protocol import PROTOCOL
from harness.game.engine import Game
from harness.game.layouts import CLASSIC
from harness.policies.loading import load_policy
from harness.policies.mixture import Mixture
from harness.policies.provenance import Provenance, touch, watching
from harness.training import scheduler
from harness.training.journal import POPULATION, Journal
from harness.training.learner import Context, Learner
from harness.training.request import Request
from harness.training.run_folder import CONFIG, RESULT, Digests, Run, RunConfig
from harness.training.slices import Job


class Plan:
    """Loads every partner now, so that nothing can be refused after the training."""

    def __init__(self, request: Request, out: Path) -> None:
        self.request, self.seats = request, request.chosen_preset.seats
        self.seeds = tuple(range(request.seed, request.seed + request.seeds))
        _check_device(request.device)
        games = [Game(layout) for layout in request.layouts]
        self.partners = [self._partner(request.partner, game) for game in games]
        self._recipes: dict[str, str] = {}
        self.populations: dict[str, list[Job]] = {}
        self.jobs = [job for game in games for job in self._jobs(game)]
        names = [game.layout.name for game in games]
        identity = files.digest(
            names, [each.digest for each in self.jobs] + [each.digest for each in self.partners], request.episodes
        )
        where = "all" if tuple(names) == CLASSIC else names[0] if len(names) == 1 else f"{len(names)}_layouts"
        self.folder = out / re.sub(r"[^\w.-]", "_", f"{request.label}-{where}-{identity[:8]}")

    def config(self) -> RunConfig:
        request, trained_with = self.request, self.jobs[0].context.partner
        return RunConfig(
            version=harness.__version__,
            command=request.command(),
            agent=request.label,
            partner=self.partners[0].name,
            train_partner=trained_with.name if trained_with else None,
            preset=request.preset,
            seats=self.seats,
            seeds=self.seeds,
            code=request.source.digest,
            layouts={
                name: Digests(layout=partner.game.layout.digest, training=self._recipes[name], partner=partner.digest)
                for name, partner in zip(self._recipes, self.partners, strict=True)
            },
            settings={job.context.game.layout.name: job.learner.model_dump(mode="json") for job in self.jobs},
        )

    def conclude(self) -> None:
        """Evaluate the policies as they are on disk. The result is written last: it marks the run finished."""
        from harness.display import figures
        from harness.training import results

        played, panels, label = [], {}, self.request.label
        for partner in self.partners:
            layout = partner.game.layout.name
            agent = Mixture(
                partner.game, label, load_policy(self.folder.resolve(), partner.game).members, replicates=True
            )
            played.append((agent, partner, play(agent, partner, self.request.episodes, seats=self.seats)))
            panels[layout] = {label: results.curve(results.read_histories(self.folder, layout, self.seeds), "score")}
        result = summarise(played, PROTOCOL.seed)
        results.write_matches(self.folder, self.seeds, {agent.game.layout.name: match for agent, _, match in played})
        files.write(self.folder / "curve.png", figures.curves(panels, "training score"))
        files.write(self.folder / "replay.gif", replay.to_gif(replay.record(*played[0][:2])))
        files.write(self.folder / "result.md", result.table().markdown())
        files.write(self.folder / RESULT, files.to_json(result.model_dump()))

    def _partner(self, name: str, game: Game) -> Mixture:
        return load_policy(self.request.partner_name(name), game, trust_code=self.request.trust_code)

    def _jobs(self, game: Game) -> list[Job]:
        request, learner, layout = self.request, self.request.learner(game.layout), game.layout
        with watching(request.allow_held_out):
            for use in request.source.uses:
                touch(use)
            partner = self._partner(request.train_partner, game) if learner.needs_partner else None
        inherited = Provenance().including(use.provenance for use in request.source.uses)

        def recipe(learner: Learner) -> str:
            return files.digest(
                [request.source.digest, type(learner).__qualname__, learner.model_dump(mode="json")],
                [layout.digest, layout.stage_rewards, self.seats, request.allow_held_out],
                partner and learner.needs_partner and [partner.digest, partner.provenance.model_dump()],
            )

        def job(learner: Learner, seed: int, method: str, in_population: bool) -> Job:
            context = Context(game, partner if learner.needs_partner else None, seed, self.seats, request.device)
            digest = files.digest(recipe(learner), seed, request.device)
            return Job(method, learner, context, request.allow_held_out, digest, inherited, in_population)

        self._recipes[layout.name] = recipe(learner)
        with blaming(f"The agent {request.label}"):
            learner.check_fits(game)
            population = sorted(learner.population().items())
        self.populations[layout.name] = [
            job(each, seed, f"{request.label} {POPULATION}", True) for seed, each in population
        ]
        return [job(learner, seed, request.label, False) for seed in self.seeds]


def carry_out(
    plans: Sequence[Plan], workers: int | None, ray: str | None, watcher: scheduler.Watcher | None
) -> list[Run | HarnessError]:
    """Train and evaluate whatever is unfinished. One plan's failure leaves the others be."""
    jobs = sum(not journal.finished for plan in plans for journal in _journals(plan))
    with ExitStack() as locks:
        # The executor comes first, so that a bad `workers` or `ray` leaves no folder.
        with open_executor(jobs, workers, ray if jobs else None) as executor:
            # Locks are taken in one order, so that two sweeps cannot wait for each other.
            for folder in sorted(plan.folder for plan in plans):
                locks.enter_context(_locked(folder))
            journals = {plan: _open_journals(plan) for plan in plans}
            everything = list(chain(*journals.values()))
            trained = all(journal.finished for journal in everything)
            failures = {} if trained else scheduler.train(everything, executor, watcher)
        errors = {plan: failures[each] for plan in plans for each in reversed(journals[plan]) if each in failures}
        unscored = [plan for plan in plans if plan not in errors and not (plan.folder / RESULT).exists()]
        for number, plan in enumerate(unscored, 1):
            if watcher:
                watcher(scheduler.Progress.of(everything, evaluating=(number, len(unscored))))
            try:
                plan.conclude()
            except HarnessError as error:
                errors[plan] = error
    return [errors.get(plan) or Run(plan.folder) for plan in plans]


def _journals(plan: Plan) -> list[Journal]:
    populations = {name: [Journal(plan.folder, job) for job in jobs] for name, jobs in plan.populations.items()}
    agents = [Journal(plan.folder, job, populations[job.context.game.layout.name]) for job in plan.jobs]
    return [*chain(*populations.values()), *agents]


def _open_journals(plan: Plan) -> list[Journal]:
    if not (plan.folder / CONFIG).exists():
        files.write(plan.folder / CONFIG, files.to_json(plan.config().model_dump()))
    journals = _journals(plan)
    for journal in journals:
        journal.adopt_twin()
    return journals


def _locked(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        with lock.acquire(blocking=False):
            return lock
    except Timeout:
        logging.getLogger("harness").warning("Another process is working on %s. Waiting for it.", folder)
        return lock


def _check_device(device: str) -> None:
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise HarnessError("torch finds no CUDA device. Use --device cpu, or install a CUDA build of torch.")
