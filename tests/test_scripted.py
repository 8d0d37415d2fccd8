import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import Game, HarnessError, Rollout, list_items, load_policy
from harness.evaluation.matches import play
from harness.game.codes import EVENTS, PLAYERS, STAY
from harness.game.layouts import CLASSIC, RULES, from_definition, layout_names
from harness.game.random_states import random_states
from harness_partners.scripted import Cook, Filler, Messy, Server

COOKS = ("scripted", "scripted_filler", "scripted_server", "scripted_messy")
SHARED_POTS = [name for name in CLASSIC if name != "forced_coordination"]


def kitchen(*rows, order=("onion",) * 3):
    return from_definition("kitchen", {"grid": "\n".join(rows), "start_all_orders": [{"ingredients": order}]})


def unseen_kitchen(seed):
    """Scattered walls and stations, and in some a wall down the middle."""
    rng = np.random.default_rng(seed)
    while True:
        grid = np.full((rng.integers(4, 8), rng.integers(5, 11)), "X")
        grid[1:-1, 1:-1][rng.random(grid[1:-1, 1:-1].shape) > rng.uniform(0.1, 0.45)] = " "
        if rng.random() < 0.3:
            grid[:, grid.shape[1] // 2] = "X"
        for ground, letters in ((" ", "12"), ("X", [*"PODS", *rng.choice(list("PODS"), rng.integers(4))])):
            for letter, cell in zip(letters, rng.permutation(np.argwhere(grid == ground)), strict=False):
                grid[tuple(cell)] = letter
        try:
            return kitchen(*map("".join, grid))
        except HarnessError:
            continue


def match(first, second, layout, episodes=8, seats=(0, 1)):
    return play(load_policy(first, layout), load_policy(second, layout), episodes, seats=seats, threads=1)


def counts(events):
    return dict(zip(EVENTS, events, strict=True))


def late_scores(game, starts):
    """What two `scripted` earn in the second half of each episode: nothing, if they have jammed."""
    cook = load_policy("scripted", game)
    rollout = Rollout(game, cook, cook, np.zeros(len(starts), int), root_key=0)
    rollout.states[:] = starts
    rewards = [rollout.step().outcome.reward for _ in range(game.horizon)]
    return np.sum(rewards[game.horizon // 2 :], axis=0)


def test_the_cooks_are_in_the_catalogue():
    assert set(COOKS) <= {item["name"] for item in list_items("partners")}


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(("layout", "target"), list(zip(CLASSIC, (180, 280, 140, 120, 100), strict=True)))
def test_two_cooks_beat_the_target_in_every_episode(layout, target, rules):
    assert match("scripted", "scripted", Game(layout, rules), 50).scores.min() >= target


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("layout", CLASSIC)
def test_filler_and_server_score_in_both_seats(layout, rules):
    assert match("scripted_filler", "scripted_server", Game(layout, rules), 50).scores.min() >= 80


@pytest.mark.parametrize("partner", ["scripted", "idle", "random"])
@pytest.mark.parametrize("layout", SHARED_POTS)
def test_roles_are_kept(layout, partner):
    game = Game(layout, "manual")
    filler, server = (counts(match(name, partner, game).events[0]) for name in COOKS[1:3])
    assert min(filler["pot_onion"], filler["start_pot"]) > 0
    assert filler["take_dish"] == filler["take_soup"] == filler["deliver"] == 0
    assert server["take_onion"] == server["pot_onion"] == server["start_pot"] == 0
    assert server["deliver"] > 0 or partner != "scripted"


@pytest.mark.parametrize("layout", CLASSIC)
def test_cooks_with_a_human_clone(layout):
    assert match("scripted", "bc_train", layout, 20).estimate.mean >= 60


def test_onions_and_dishes_are_handed_over():
    at_pots, far_side = map(counts, match("scripted", "scripted", "forced_coordination", seats=(0,)).events)
    assert far_side["drop_onion"] >= at_pots["pick_up_onion"] >= 3 * at_pots["deliver"] > 0
    assert far_side["drop_dish"] >= at_pots["pick_up_dish"] >= at_pots["deliver"]


def test_things_cross_a_single_counter_both_ways():
    played = match("scripted", "scripted", kitchen("XOXXXPX", "D1 X 2X", "XSXXXXX"), seats=(0,))
    far_side, at_pot = map(counts, played.events)
    assert played.scores.min() >= 100
    assert at_pot["drop_soup"] >= far_side["deliver"] > 0


def test_a_soup_has_first_call_on_the_only_counter():
    two_pots = kitchen("XXPPXXXXX", "X   D   X", "X  1X2  X", "XXXXXOXSX")
    assert match("scripted", "scripted", two_pots).scores.min() >= 100


def test_messy_dawdles_and_leaves_things():
    messy, tidy = (counts(match(name, "idle", "counter_circuit").events[0]) for name in ("scripted_messy", "scripted"))
    assert tidy["drop_onion"] == 0
    assert messy["drop_onion"] > max(3, messy["pick_up_onion"])
    assert messy["stay"] > tidy["stay"] + 50
    assert 0 < messy["deliver"] < tidy["deliver"]


def test_cooks_alone_by_walking_round_an_idle_partner():
    ring = kitchen("XXXXXXX", "O1 2  P", "X XXX X", "D     S", "XXXXXXX")
    assert match("scripted", "idle", ring, seats=(0,)).scores.min() >= 60


def test_gives_up_a_pot_that_an_idle_partner_blocks():
    two_pots = kitchen("XOPXXXPX", "X12    X", "X      X", "XDSXXXXX")
    assert match("scripted", "idle", two_pots, seats=(0,)).scores.min() >= 60


@pytest.mark.parametrize(
    "rows",
    [
        ("XXXXXXXXX", "O1     2P", "XDXX XXSX", "XXXXXXXXX"),
        ("XOXXXXXX", "D 1   2P", "S  XXXXX", "XXXXXXXX"),
        ("XXXXXXX", "O1   2P", "XXDXSXX"),
    ],
    ids=["one lay-by", "dead end", "no way past"],
)
def test_gets_out_of_deadlocks_from_any_two_cells(rows):
    game = Game(kitchen(*rows))
    floor = game.layout.plan.floor
    cells = np.array([(*one, *other) for one in floor for other in floor if one != other])
    starts = game.start(len(cells))
    starts[:, PLAYERS + np.array([0, 1, 4, 5])] = cells
    assert late_scores(game, starts).min() > 0


@pytest.mark.parametrize("layout", layout_names())
def test_every_packaged_layout_from_random_states(layout):
    game = Game(layout)
    assert late_scores(game, random_states(game, 8, np.random.default_rng(0))).min() > 0


@pytest.mark.parametrize("rules", RULES)
def test_unseen_kitchens(rules):
    games = {seed: Game(unseen_kitchen(seed), rules) for seed in range(1000, 1040)}
    assert [seed for seed, game in games.items() if late_scores(game, game.start(4)).min() == 0] == []


@pytest.mark.parametrize("order", [["onion"], ["onion"] * 2, ["tomato", "onion"]])
def test_cooks_just_what_is_ordered(order):
    played = match("scripted", "scripted", kitchen("XXPXX", "O  2T", "X1  X", "XDXSX", order=order))
    assert played.scores.mean() == pytest.approx(20 * counts(played.events.sum(axis=0))["deliver"])
    assert played.scores.min() >= 200


def test_the_largest_kitchen():
    rows = ["X" * 64, *["X" + " " * 62 + "X"] * 62, "X" * 64]
    rows[30] = "X" + "P 1 O 2 D  S".center(62) + "X"
    assert match("scripted", "scripted", kitchen(*rows), 2).scores.min() >= 100


def test_a_kitchen_that_only_looks_workable_is_refused():
    with pytest.raises(HarnessError, match="Widen the passage"):
        load_policy("scripted", kitchen("XXXX", "O12P", "XDSX"))


@pytest.mark.parametrize("kind", [Cook, Filler, Server, Messy])
def test_step_is_pure_and_survives_pickling(kind):
    game, rng = Game("coordination_ring"), np.random.default_rng(0)
    cook = kind(game)
    states, actions = random_states(game, 500, rng), rng.integers(6, size=(500, 2))
    memory = cook.step(states, np.full_like(actions, STAY), cook.initial_memory(500))[1]
    arguments = (states, actions, np.hstack([memory, memory])[:, : memory.shape[1]])
    before = [each.copy() for each in arguments]

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda each: each.step(*arguments), [cook, cook, pickle.loads(pickle.dumps(cook))]))

    probabilities, after = results[0]
    assert all(map(np.array_equal, arguments, before, strict=True))
    assert all(np.array_equal(p, probabilities) and np.array_equal(m, after) for p, m in results)
    assert probabilities.dtype == after.dtype == np.float32
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-6)
