"""`fcp`, `mep`, `e3t` and `crowd`, and the populations that they train with."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import harness
from harness.policies.mixture import Member, Mixture
from harness.policies.stack import MIN_MEMBERS
from harness.training import scheduler
from harness_agents.e3t import E3T
from harness_agents.experience import collect
from harness_agents.matchmaker import Matchmaker, priorities
from harness_agents.mep import population_entropy
from harness_agents.populations import Milestones
from harness_agents.ppo import PPO

SMALL = {"envs": 16, "minibatch": 200, "steps": 1200}
TINY = SMALL | {"population_size": 3, "population_steps": 800}


def tiny(agent, **options):
    return harness.run(agent, "bc_train", **{"settings": TINY, "episodes": 2, "workers": 1} | options)


def policies(run):
    return {path.relative_to(run.folder): path.read_bytes() for path in run.folder.rglob("*.safetensors")}


@pytest.mark.parametrize(
    ("agent", "settings"), [("fcp", TINY), ("mep", TINY), ("e3t", SMALL), ("crowd", SMALL | {"clones": 0})]
)
def test_they_conform(agent, settings):
    assert harness.testing.check_learner(agent, **settings)[-1]["steps"] == 1200


@pytest.mark.parametrize("agent", ["fcp", "mep"])
def test_one_command_trains_a_population_that_is_counted_and_is_a_partner(cli, agent):
    options = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    done = cli("run", "--agent", agent, "--seeds", 2, "--episodes", 2, "--workers", 1, *options, "--json")
    population = Path(done.json["run"], "population")
    assert len(harness.load_policy(population).members) == 9
    for member in harness.load_policy(done.json["run"]).members:
        assert (member.provenance.steps, member.provenance.data) == (1200 + 3 * 800, ())
    reused = harness.run("ppo", "bc_train", train_partner=population, settings=SMALL, episodes=2)
    assert harness.load_policy(reused).members[0].provenance.steps == 1200 + 3 * 800


@pytest.mark.parametrize("agent", ["fcp", "mep"])
def test_a_run_that_is_stopped_in_either_stage_ends_like_an_unbroken_one(agent, monkeypatch):
    whole = tiny(agent, out="whole")
    monkeypatch.setattr(scheduler, "_SLICE_SECONDS", 0)
    for stop_at in (1200, 2800):

        def stop(progress, stop_at=stop_at):
            if progress.steps >= stop_at:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            tiny(agent, progress=stop)
    assert policies(tiny(agent)) == policies(whole)


def test_a_population_is_the_same_on_two_workers_and_is_not_trained_twice(monkeypatch):
    first = tiny("fcp", workers=2)
    assert policies(first) == policies(tiny("fcp", out="alone"))
    trained, advance = [], scheduler.train_slice
    monkeypatch.setattr(
        scheduler, "train_slice", lambda job, *rest: trained.append(job.context.seed) or advance(job, *rest)
    )
    other = tiny("fcp", seed=1)
    assert set(trained) == {1}
    assert (
        harness.load_policy(other.folder / "population").digest
        == harness.load_policy(first.folder / "population").digest
    )


def test_a_report_counts_the_population_and_names_only_changed_settings():
    runs = [tiny("fcp"), tiny("ppo", settings=SMALL), tiny("ppo", settings=SMALL | {"window": 1})]
    found = {each["method"]: each["steps"] for each in harness.report(runs).scores}
    assert found == {"fcp": 3600, "ppo window=0": 1200, "ppo window=1": 1200}


def test_a_damaged_population_is_named():
    run = tiny("fcp")
    shutil.rmtree(run.folder / "cramped_room")
    (run.folder / "result.json").unlink()
    (run.folder / "population/cramped_room/seed101-halfway.safetensors").write_bytes(b"cut")
    with pytest.raises(harness.HarnessError, match=r"seed101-halfway\.safetensors is truncated"):
        tiny("fcp")


def test_the_halfway_snapshot_is_the_policy_that_scored_half_as_much():
    scores, played = [0, 4, 30, 55, 90, 140, 120], []

    def network():
        weights = {"dense.0.weight": np.zeros((6, 96)), "dense.0.bias": np.full(6, len(played))}
        return harness.Network(harness.Architecture(hidden=()), "features", weights)

    def epoch():
        played.append(scores[len(played)])
        return {"score": played[-1]}

    kept = Milestones(SimpleNamespace(network=network, epoch=epoch, settings=PPO()))
    for _ in scores:
        kept.epoch()
    assert {name: each.weights["dense.0.bias"][0] for name, each in kept.snapshots().items()} == {
        "untrained": 0,
        "halfway": scores.index(55),
    }


def test_meps_bonus_for_a_batch_is_that_of_each_step_alone():
    population = [member.policy for member in harness.load_policy("bc_train@raw").members]
    agent = harness.load_policy(population[0])
    experience = collect(harness.Rollout(agent.game, agent, agent, np.arange(6) % 2, 0), 30, restart=None)
    alone = [
        -np.log(np.mean([each.step(seen[None], None, None)[0][0, action] for each in population]))
        for seen, action in zip(experience.observations, experience.actions, strict=True)
    ]
    assert population_entropy(population, experience, {}) == pytest.approx(alone, abs=1e-4)
    assert np.std(alone) > 0.1


def test_the_lowest_score_has_the_highest_priority():
    assert priorities(np.array([[50, 10], [200, 50]]), 3).tolist() == [[2.5**3, 4**3], [1, 2.5**3]]


def test_partners_and_seats_are_drawn_by_rank():
    game = harness.Game()
    matchmaker = Matchmaker(PPO(focus=3, warm_up=0), harness.Context(game, harness.load_policy("idle+random")))
    played = {"partner_members": np.array([0, 0, 1, 1]), "seats": np.array([0, 1, 0, 1])}
    matchmaker.record(SimpleNamespace(**played, sparse=np.array([3.0, 0, 2, 1])))
    partners = matchmaker.partners(harness.load_policy("idle"), 0.5)
    members, seats = matchmaker.draw(partners, np.random.default_rng(0), 20_000)
    assert np.bincount(2 * members + seats) / 20_000 == pytest.approx([0.01, 0.64, 0.08, 0.27], abs=0.01)


def test_a_restart_may_change_the_partner_and_the_seat():
    agent, partners = harness.load_policy("idle"), harness.load_policy("idle+random")
    rollout = harness.Rollout(agent.game, agent, partners, np.zeros(40, int), 0)
    rows = np.arange(40)
    rollout.restart(rows, agent.game.start(40), partners=rows // 20, seats=rows % 2)
    rollout.step()
    assert (rollout.last_actions[rows, rows % 2] == 4).all()
    assert (rollout.last_actions[:20] == 4).all()
    assert (rollout.last_actions[rows, 1 - rows % 2] != 4).sum() > 10


def test_e3ts_partner_lags_and_is_noisy():
    def network(bias):
        weights = {"dense.0.weight": np.zeros((6, 96)), "dense.0.bias": [bias, 0, 0, 0, 0, 0]}
        return harness.Network(harness.Architecture(hidden=()), "features", weights)

    context, state = harness.Context(harness.Game(), None), {}
    partners = [E3T(partner_noise=0.6).itself(network(bias), context, state) for bias in (0, 1000, 1000)]
    assert [each.inner.weights["dense.0.bias"][0] for each in partners] == pytest.approx([0, 100, 190])
    assert partners[-1].step(np.zeros((1, 96)), None, None)[0][0] == pytest.approx([0.5, *[0.1] * 5])


@pytest.mark.parametrize("name", ["bc_train+bc_fold_a", "bc_train@raw+bc_fold_a@raw+scripted"])
def test_a_stack_plays_as_its_members_do_alone(name):
    loaded = harness.load_policy(name, "coordination_ring")
    apart = Mixture(loaded.game, "apart", [Member(each.policy) for each in loaded.members])
    apart._stack = None
    assert loaded._stack.size == 10 > MIN_MEMBERS
    rollout = harness.Rollout(loaded.game, loaded, harness.load_policy("random", loaded.game), np.arange(60) % 2, 0)
    for _ in range(40):
        seen = loaded.game.observe(loaded.observation, rollout.states, rollout.seats)
        stacked, alone = (each.step(seen, rollout.last_actions, rollout.agent.memory) for each in (loaded, apart))
        assert stacked[0] == pytest.approx(alone[0], abs=1e-5)
        assert np.array_equal(stacked[1], alone[1])
        rollout.step()


def test_the_crowd_is_cloned_from_the_training_partners_games_alone():
    run = harness.run(
        "crowd", "bc_fold_b", train_partner="bc_fold_a", settings=SMALL | {"clones": 2}, episodes=2, workers=1
    )
    clones = harness.load_policy(run.folder / "population")
    assert len({member.digest for member in clones.members}) == 2
    assert clones.provenance.data == harness.load_policy(run).provenance.data == ("fold_a",)
    assert harness.evaluate(clones, "scripted", episodes=20).overall.mean > 100
    with pytest.raises(harness.HarnessError, match="clones=0"):
        harness.run("crowd", train_partner="scripted", settings=SMALL | {"clones": 1}, workers=1)
