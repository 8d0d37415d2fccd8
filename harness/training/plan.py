"""A run's plan: its partners and jobs, the folder that its identity earns it, and how it is scored at the end."""

import itertools
import logging
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import harness
from harness.common import files
from harness.common.errors import HarnessError, blaming
from harness.episodes import behaviour, replay
from harness.evaluation.evaluate import summarise
from harness.evaluation.matches import play
from harness.evaluation.protocol import PROTOCOL
from harness.game.engine import Game
from harness.game.layouts import CLASSIC, Layout
from harness.policies.loading import load_policy, record_policy
from harness.policies.mixture import Mixture
from harness.policies.usage import record_use, watching
from harness.training import run_folder
from harness.training.jobs import Job, JobFolder
from harness.training.learner import Context, Learner
from harness.training.run import RunSpec
from harness.training.run_folder import CONFIG, POPULATION, RESULT, SOURCE, Digests, RunConfig

# The default training partner is the first of these that shares no game with the one that it is scored with.
_TRAIN_PARTNERS = {
    "bc_train": {"train", "fold_a", "fold_b"},
    "bc_fold_a": {"train", "fold_a"},
    "bc_fold_b": {"train", "fold_b"},
    "scripted": set[str](),
}
_LoadPartner = Callable[[str, Layout], tuple[Mixture, str]]


def make_plans(specs: Iterable[RunSpec]) -> list[Plan]:
    """A plan for each distinct run. Every partner is loaded now, so that nothing can be refused after the training."""
    specs = list(specs)

    @cache
    def load_partner(name: str, layout: Layout) -> tuple[Mixture, str]:
        game = Game(layout)
        partner = behaviour.checked(load_policy(name, game, trust_code=specs[0].options.trust_code))
        return partner, files.digest(partner.digest, behaviour.fingerprint(partner))

    plans: dict[tuple[str, str], Plan] = {}
    for spec in specs:
        plan = Plan(spec, load_partner)
        # Like code in two places may read different files there.
        if (key := (plan.identity, spec.agent.folder)) not in plans:
            plan.choose_folder(taken={each.folder for each in plans.values()})
            plans[key] = plan
    return list(plans.values())


class Plan:
    folder: Path

    def __init__(self, spec: RunSpec, load_partner: _LoadPartner) -> None:
        _check_device(spec.options.device)
        self.spec, self._load_partner = spec, load_partner
        loaded = [load_partner(spec.under_preset(spec.partner), layout) for layout in spec.learners]
        self.partners = [partner for partner, _ in loaded]
        self.populations: dict[str, list[Job]] = {}
        self.jobs: list[Job] = []
        self._recipes: dict[str, str] = {}
        with blaming(f"The agent {spec.label}"):
            self._code = files.digest(spec.agent.digest, spec.agent.target.behaviour_version())
        for partner, learner in zip(self.partners, spec.learners.values(), strict=True):
            self._add_jobs(learner, partner)
        digests = [job.digest for job in self.jobs] + [digest for _, digest in loaded]
        self.identity = files.digest(spec.label, list(self._recipes), digests, spec.options.episodes)

    def choose_folder(self, taken: set[Path]) -> None:
        """The first of its names that holds no work on other data. What training reads is known only afterwards."""
        layouts = tuple(self._recipes)
        where = "all" if layouts == CLASSIC else layouts[0] if len(layouts) == 1 else f"{len(layouts)}_layouts"
        for attempt in itertools.count():
            name = f"{self.spec.label}-{where}-{files.digest(self.identity, attempt)[:8]}"
            self.folder = Path(self.spec.options.out, re.sub(r"[^\w.-]", "_", name))
            if (readers := self.spec.agent.unseen_readers) and (self.folder / RESULT).exists():
                message = "%s may read data through %s, where no change can be seen, so %s is not reused."
                logging.getLogger("harness").warning(message, self.spec.label, ", ".join(readers), self.folder)
            elif self.folder not in taken and all(each.is_current() for each in self.job_folders()):
                return

    def job_folders(self) -> list[JobFolder]:
        """The populations' first."""
        members = {name: [JobFolder(self.folder, job) for job in jobs] for name, jobs in self.populations.items()}
        agents = [JobFolder(self.folder, job, members[job.context.game.layout.name]) for job in self.jobs]
        return [*itertools.chain(*members.values()), *agents]

    def begin(self) -> None:
        """Write down what is to be trained, with a copy of the user's source."""
        if (self.folder / CONFIG).exists():
            return
        partners = {"partner": self.partners[0], "train_partner": self.jobs[0].context.partner}
        sources = [(role, member.sources) for role, each in partners.items() if each for member in each.members]
        for role, source in (("agent", self.spec.agent.sources), *sources):
            for path, content in source.items():
                files.write(self.folder / SOURCE / role / path, content)
        files.write(self.folder / CONFIG, files.to_json(self._config().model_dump()))

    def conclude(self) -> None:
        """Evaluate the policies as they are on disk. The result is written last: it marks the run finished."""
        from harness.display import figures

        played, panels, spec = [], {}, self.spec
        for partner in self.partners:
            game = partner.game
            agent = Mixture(game, spec.label, load_policy(self.folder.resolve(), game).members, replicates=True)
            played.append((agent, partner, play(agent, partner, spec.options.episodes, seats=spec.preset.seats)))
            histories = run_folder.read_histories(self.folder, game.layout.name, spec.seeds)
            panels[game.layout.name] = {spec.label: run_folder.curve(histories, "score")}
        result = summarise(played, PROTOCOL.seed)
        matches = {agent.game.layout.name: match for agent, _, match in played}
        run_folder.write_matches(self.folder, spec.seeds, matches)
        files.write(self.folder / "curve.png", figures.curves(panels, "training score"))
        files.write(self.folder / "replay.gif", replay.to_gif(replay.record(*played[0][:2])))
        files.write(self.folder / "result.md", result.table().markdown())
        files.write(self.folder / RESULT, files.to_json(result.model_dump()))

    def _add_jobs(self, learner: Learner, scored_with: Mixture) -> None:
        spec, options, game = self.spec, self.spec.options, scored_with.game
        layout, partner, partner_digest = game.layout, None, None
        if learner.needs_partner:
            name = spec.train_partner or _default_train_partner(scored_with)
            partner, partner_digest = self._load_partner(spec.under_preset(name), layout)
        with watching(options.allow_held_out):
            for use in spec.agent.uses:
                record_use(use)
            if partner:
                record_policy(partner)
        conditions = [layout.digest, layout.stage_rewards, behaviour.game_fingerprint(game), spec.preset.seats]

        def recipe(learner: Learner) -> str:
            # Defaults belong to the code, so that a new setting leaves earlier runs as they were.
            settings = learner.model_dump(mode="json", exclude_defaults=True)
            met = (
                partner and learner.needs_partner and [partner_digest, partner.provenance.stored(exclude_defaults=True)]
            )
            return files.digest(
                self._code, type(learner).__qualname__, settings, conditions, options.allow_held_out, met
            )

        def job(learner: Learner, seed: int, in_population: bool) -> Job:
            return Job(
                method=f"{spec.label} {POPULATION}" if in_population else spec.label,
                learner=learner,
                context=Context(
                    game, partner if learner.needs_partner else None, seed, spec.preset.seats, options.device
                ),
                allow_held_out=options.allow_held_out,
                digest=files.digest(recipe(learner), seed, options.device),
                imported=spec.agent.uses,
                code_folder=spec.agent.folder,
                reusable=not spec.agent.unseen_readers,
                in_population=in_population,
            )

        self._recipes[layout.name] = recipe(learner)
        with blaming(f"The agent {spec.label}"):
            learner.check_fits(game)
            population = sorted(learner.population().items())
        self.populations[layout.name] = [job(each, seed, in_population=True) for seed, each in population]
        self.jobs += [job(learner, seed, in_population=False) for seed in spec.seeds]

    def _config(self) -> RunConfig:
        spec, trained_with = self.spec, self.jobs[0].context.partner
        return RunConfig(
            version=harness.__version__,
            command=spec.command(),
            agent=spec.label,
            partner=self.partners[0].name,
            train_partner=trained_with.name if trained_with else None,
            preset=spec.options.preset,
            seats=spec.preset.seats,
            seeds=spec.seeds,
            code=self._code,
            layouts={
                name: Digests(layout=partner.game.layout.digest, training=recipe, partner=partner.digest)
                for (name, recipe), partner in zip(self._recipes.items(), self.partners, strict=True)
            },
            settings={layout.name: learner.model_dump(mode="json") for layout, learner in spec.learners.items()},
            changed=tuple(sorted({key for job in self.jobs for key in job.learner.model_dump(exclude_defaults=True)})),
        )


def _default_train_partner(scored_with: Mixture) -> str:
    # A member that took steps to train is an agent, and no model of the people that it met.
    games = {name for member in scored_with.members if not member.provenance.steps for name in member.provenance.data}
    chosen = next(name for name, overlapping in _TRAIN_PARTNERS.items() if overlapping.isdisjoint(games))
    if chosen == "scripted":
        _say_once(f"Every clone shares games with {scored_with.name}, so the training partner is scripted.")
    return chosen


@cache
def _say_once(message: str) -> None:
    logging.getLogger("harness").warning("%s To choose another, pass --train-partner.", message)


def _check_device(device: str) -> None:
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise HarnessError("torch finds no CUDA device. Use --device cpu, or install a CUDA build of torch.")
