"""From a request to a run's jobs, and from its trained policies to its result."""

import re
from pathlib import Path

import harness
from harness.common import files
from harness.common.errors import HarnessError, blaming
from harness.episodes import replay
from harness.evaluation.evaluate import summarise
from harness.evaluation.matches import play
from harness.evaluation.protocol import PROTOCOL
from harness.game.engine import Game
from harness.game.layouts import CLASSIC
from harness.policies.loading import load_policy
from harness.policies.mixture import Mixture
from harness.policies.provenance import Provenance, touch, watching
from harness.training.journal import POPULATION
from harness.training.learner import Context, Learner
from harness.training.request import Request
from harness.training.run_folder import RESULT, Digests, RunConfig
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
            changed=tuple(sorted({key for job in self.jobs for key in job.learner.model_dump(exclude_defaults=True)})),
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


def _check_device(device: str) -> None:
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise HarnessError("torch finds no CUDA device. Use --device cpu, or install a CUDA build of torch.")
