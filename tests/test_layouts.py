import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.game.layouts import from_definition
from harness.game.menu import MENU_KEYS
from harness.game.random_states import random_states

CRAMPED = "XXPXX\nO  2O\nX1  X\nXDXSX\n"


def load(text, name="kitchen.txt"):
    Path(name).write_bytes(text.encode())
    return harness.load_layout(name)


@pytest.mark.parametrize(
    "text",
    [
        CRAMPED,
        "\ufeff" + CRAMPED.replace("\n", "\r\n"),
        CRAMPED.lower(),
        "\n\n" + CRAMPED.replace("\n", "  \n\n    "),
        f'\n  {{"grid": """{CRAMPED}""", "start_all_orders": [{{"ingredients": ["Onion", "onion", "onion"]}}]}}',
    ],
)
def test_files_as_people_save_them(text):
    assert load(text).digest == harness.load_layout("cramped_room").digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("XXPXX\nO  2O\nX1 X\nXDXSX", "line 3, column 5.*ragged"),
        ("XXP X\nO  2O\nX1  X\nXDXSX", "line 1, column 4.*open"),
        ("\n  XXPXX\n  O ?2O\n  X1  X\n  XDXSX", r"line 3, column 5: unknown character '\?'"),
        ('{\n  "grid": """XX?XX\n O  2O\n X1  X\n XDXSX"""}', "line 2, column 16"),
        ("XXPXX\nO   O\nX1  X\nXDXSX", "player 2 is missing"),
        ("XXPXX\nO 12O\nX1  X\nXDXSX", "line 3, column 2: player 1 stands in two"),
        ("XXPXX\nO  2O\nX1  X\nXDXXX", "no soup can be served.*serving spot"),
        ("XXPXS\nO  2O\nX1  X\nXDXXX", "line 1, column 5: no soup can be served"),
        ("XXXXPX\nO1XX2S\nXDXXXX", "no soup can be served"),
        ("", "empty"),
        ("X" * 65, "64x64"),
        ("X" * 200_000, "size limit"),
        (f'{{"grid": """{CRAMPED}""", "cook_tim": 3}}', "cook_time"),
        (f'{{"grid": """{CRAMPED}""", "cook_time": 999}}', "1 to 255"),
        (
            f'{{"grid": """{CRAMPED}""", "start_all_orders": [{{"ingredients": ["tomato"]}}]}}',
            "no soup can be served",
        ),
    ],
    ids=range(15),
)
def test_bad_files_name_the_cause(text, message):
    with pytest.raises(harness.HarnessError, match=message):
        load(text)


def test_a_layout_file_is_never_run():
    with pytest.raises(harness.HarnessError, match="line 1, column 10: code is never run"):
        load('{"grid": open("ran", "w").name}', "kitchen.layout")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("random0", "forced_coordination"),
        ("RANDOM3", "counter_circuit"),
        ("counter_circuit_o_1order", "counter_circuit"),
    ],
)
def test_aliases(alias, name):
    assert harness.load_layout(alias).name == name


def test_tutorial_3_is_refused_by_name():
    with pytest.raises(harness.HarnessError, match=r"tutorial_3.*infinite"):
        harness.load_layout("tutorial_3")


def test_default_rules_follow_the_orders():
    assert [harness.Game(name).rules for name in ("cramped_room", "simple_tomato", "pipeline")] == [
        "auto",
        "auto",
        "manual",
    ]


def test_the_largest_kitchen_cooks():
    rows = ["XXOPDS".ljust(64, "X"), "X1 2".ljust(63) + "X", *["X".ljust(63) + "X"] * 61, "X" * 64]
    assert harness.evaluate("scripted", "scripted", layout=load("\n".join(rows)), episodes=2).overall.mean >= 100


@given(st.lists(st.tuples(st.integers(0, len(CRAMPED) - 1), st.sampled_from("XXPOTDS   12\n\t?")), max_size=4))
def test_any_edited_grid_is_refused_or_plays(edits):
    letters = list(CRAMPED)
    for index, letter in edits:
        letters[index] = letter
    try:
        game = harness.Game(from_definition("edited", {"grid": "".join(letters)}))
    except harness.HarnessError:
        return
    rng = np.random.default_rng(0)
    states, _ = game.play_out(random_states(game, 1, rng)[0], rng.integers(6, size=(50, 2)))
    assert np.array_equal(game.to_state(game.snapshot(states[-1])), states[-1])


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["onion", "tomato", "x"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["ingredients", "players", "objects"]), inner)
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from([*MENU_KEYS, "start_state", "rew_shaping_params"]), VALUES, max_size=3))
def test_any_definition_is_refused_or_sound(definition):
    with contextlib.suppress(harness.HarnessError):
        assert np.isfinite(from_definition("any", {"grid": CRAMPED, **definition}).menu.pay).all()
