import ast
import json

import numpy as np
import pytest
from oracle import Oracle, essence

import harness
from harness.episodes import humans
from harness.episodes.replay import record
from harness.game import codes
from harness.game.layouts import ALIASES, CLASSIC, layout_names
from harness.game.random_states import random_states

LAYOUTS_AND_RULES = [(layout, rules) for layout in layout_names() for rules in ("manual", "auto")]


def episodes(game):
    """One episode that cooks, from the layout's start, and a few that fumble, from random states."""
    cooks = (harness.load_policy(name, game) for name in ("scripted@noisy=0.1", "scripted_messy@noisy=0.1"))
    yield None, record(*cooks, seed=1).actions
    rng = np.random.default_rng(0)
    for start in random_states(game, 6, rng):
        yield start, rng.choice(6, (25, 2), p=[0.14, 0.14, 0.14, 0.14, 0.04, 0.4])


def both_seats(game, observation, states):
    return np.stack([game.observe(observation, states, seat) for seat in (0, 1)], axis=1)


def test_every_two_player_layout_but_one_is_offered():
    assert len(layout_names()) == 42


@pytest.mark.parametrize(("layout", "rules"), LAYOUTS_AND_RULES)
def test_states_rewards_and_encodings_match(layout, rules):
    game, oracle, seen = harness.Game(layout, rules), Oracle(layout, rules), set()
    for start, actions in episodes(game):
        theirs = (
            oracle.mdp.get_standard_start_state().deepcopy()
            if start is None
            else oracle.state_from(game.snapshot(start))
        )
        states, outcome = game.play_out(game.start(1)[0] if start is None else start, actions)
        features, grids = both_seats(game, "features_blind", states), both_seats(game, "grid", states)
        for t, joint in enumerate(actions):
            assert essence(oracle.state_from(game.snapshot(states[t]))) == essence(theirs)
            assert np.array_equal(game.to_state(theirs.to_dict()), states[t])
            assert np.array_equal(features[t], oracle.features(theirs))
            assert np.array_equal(grids[t], oracle.grid(theirs))
            theirs, info = oracle.step(theirs, joint)
            assert outcome.reward[t] == sum(info["sparse_reward_by_agent"])
            assert outcome.stage[t].tolist() == info["shaped_reward_by_agent"]
        seen |= {codes.EVENTS[event] for event in outcome.events.ravel()}
    assert {"take_dish", "take_soup", "deliver"} <= seen
    assert ("start_pot" in seen) == (rules == "manual")


@pytest.mark.parametrize("layout", ["bonus_order_test", "mdp_test", "cramped_room_o_3orders", "cramped_room_tomato"])
def test_every_recipe_pays_and_cooks_as_upstream(layout):
    game, oracle = harness.Game(layout, "manual"), Oracle(layout, "manual")
    for recipe in codes.RECIPES:
        state = game.start(1)
        state[0, 1:11] = (
            3,
            2,
            codes.SOUTH,
            codes.SOUP + recipe,
            2,
            1,
            codes.NORTH,
            codes.NOTHING,
            recipe,
            codes.IDLE,
        )
        theirs, info = oracle.step(oracle.state_from(game.snapshot(state[0])), [5, 5])
        assert game.step(state, np.array([[5, 5]])).reward[0] == sum(info["sparse_reward_by_agent"])
        assert state[0, codes.POTS + codes.TICKS_LEFT] == theirs.objects[2, 0].cook_time_remaining


@pytest.mark.parametrize("layout", [*CLASSIC, "cramped_room_tomato"])
def test_features_match_a_planner_that_sees_counters_but_for_ties(layout):
    game = harness.Game(layout)
    oracle, pointed_at_counters = Oracle(layout, game.rules, sees_counters=True), 0
    states = random_states(game, 150, np.random.default_rng(0))
    for state, ours, blind in zip(
        states, game.observe("features", states, 0), game.observe("features_blind", states, 0), strict=True
    ):
        theirs = oracle.state_from(game.snapshot(state))
        # Upstream lists loose items in the order that they were put down, and here that is reading order.
        assert np.array_equal(ours, oracle.features(theirs)[0])
        pointed_at_counters += (ours[8:18] != blind[8:18]).any()
    assert pointed_at_counters > 30


def recorded_state(game, text):
    """A state of the 2019 data, where a soup is [ingredient, count, tick]."""
    data = json.loads(text.replace("'", '"').replace("False", "false").replace("True", "true"))

    def item(thing):
        return (
            0
            if thing is None
            else codes.SOUP + thing["state"][1]
            if thing["name"] == "soup"
            else codes.ITEMS.index(thing["name"])
        )

    state = [0]
    for player in data["players"]:
        state += [
            *player["position"],
            codes.DIRECTIONS.index(tuple(player["orientation"])),
            item(player.get("held_object")),
        ]
    things = {tuple(thing["position"]): thing for thing in (data["objects"] or {}).values()}
    for pot in game.layout.plan.pots:
        _, count, tick = things.pop(pot)["state"] if pot in things else (None, 0, 0)
        state += [count, max(0, 20 - tick) if count == 3 else codes.IDLE]
    state += [item(things.pop(counter, None)) for counter in game.layout.plan.counters]
    assert not things
    return state


def test_all_human_transitions_are_reproduced():
    transitions = soups = 0
    for split in ("train", "test"):
        for name, table in humans.read_rows(split).groupby("layout_name"):
            recordings = harness.human_games(split, ALIASES.get(name, name))
            for (_, rows), recording in zip(table.groupby("workerid_num"), recordings, strict=True):
                states, outcome = recording.played
                for column, ours in (("state", states[:-1]), ("next_state", states[1:])):
                    theirs = np.array([recorded_state(recording.game, text) for text in rows[column]])
                    assert np.array_equal(ours[:, 1:], theirs[:, 1:])
                assert np.array_equal(outcome.reward, rows.reward_norm)
                transitions, soups = transitions + len(rows), soups + recording.score / 20
            assert len(ast.literal_eval(table.layout.iloc[0])) == recording.game.layout.plan.size[1]
    assert (transitions, soups) == (91_102, 1_363)
