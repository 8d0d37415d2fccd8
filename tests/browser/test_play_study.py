"""Running a study, through the server's socket."""

import json
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed

import harness
from harness.browser.saving import read_ticks
from harness.browser.study_file import read_design
from harness.browser.study_host import balanced_orders

FOLDER = Path("games/pilot")


def stored():
    people = [json.loads(path.read_text()) for path in FOLDER.glob("participants/*/participant.json")]
    return sorted(people, key=lambda person: person["number"])


@pytest.mark.parametrize("count", range(1, 8))
def test_orders_balance_positions_and_neighbours(count):
    orders = balanced_orders(count)
    assert all(sorted(order) == list(range(count)) for order in orders)
    positions = Counter(place for order in orders for place in enumerate(order))
    neighbours = Counter(pair for order in orders for pair in pairwise(order))
    assert (len(positions), len(neighbours)) == (count**2, count * (count - 1))
    assert len(set(positions.values())) == 1 >= len(set(neighbours.values()))


def test_a_study_is_blind_counterbalanced_and_anonymous(serve, visit, study_file, tmp_path):
    url = serve(study=study_file().resolve()).url
    pages = [visit(url), visit(url)]
    screens = [page.ask("hello") for page in pages]
    assert screens[0]["text"] == "May we record your moves?"
    assert not stored()
    codes = [page.finish_study(screen)["code"] for page, screen in zip(pages, screens, strict=True)]

    assert [(each["order"], each["code"]) for each in stored()] == [([0, 1], codes[0]), ([1, 0], codes[1])]
    for page, person, agents in zip(pages, stored(), (["random", "idle"], ["idle", "random"]), strict=True):
        assert [each["labels"][1] for each in page.all("game")] == [
            "Practice partner",
            "Partner A",
            "Partner B",
        ]
        games = sorted((FOLDER / "participants" / person["id"]).glob("round*.jsonl"))
        assert [harness.replay(game).seats[1].name for game in games] == agents
        assert '"random"' not in json.dumps(page.heard)
        assert json.dumps(page.heard).count(person["code"]) == 1
    everything = "".join(path.read_text() for path in FOLDER.rglob("*.*"))
    for private in ("127.0.0.1", "websockets", str(tmp_path), *pages[0].tokens.values()):
        assert private not in everything


def test_the_order_of_somebody_who_left_is_given_out_again(serve, visit, study_file):
    with serve(study=study_file()) as server:
        page = visit(server.url)
        page.finish_study(page.ask("hello"))
        visit(server.url).ask("consent")
    visit(serve(study="pilot.toml").url).ask("consent")
    assert [person["order"] for person in stored()] == [[0, 1], [1, 0], [1, 0]]


def test_a_restart_goes_on_from_the_same_step_and_loses_no_round(serve, visit, study_file):
    path = study_file(("steps = 6", "steps = 60\nseat = 1"))
    with serve(study=path) as server:
        page = visit(server.url)
        page.ask("consent"), page.ask("begin")
        asked = page.ask("begin")
    with serve(study=path) as server:
        second = visit(server.url)
        assert second.ask("hello", tokens=page.tokens) == asked
        second.ask("answers", round=asked["round"], answers={"fluency": 7})
        second.ask("begin")
    # As a crash would leave it: in the middle of round 2, and of a line.
    (person,) = stored()
    folder = FOLDER / "participants" / person["id"]
    (folder / "participant.json").write_text(json.dumps(person | {"played": person["played"][:2]}))
    game = folder / "round2.jsonl"
    game.write_text(game.read_text().split("\n")[0] + "\n" + "[4,2]\n" * 25 + "[4,")

    third = visit(serve(study=path).url)
    screen = third.ask("hello", tokens=page.tokens)
    assert (screen["number"], screen["resuming"], screen["you"]) == (2, True, 1)
    third.finish_study(screen)
    assert [frame["step"] for frame in third.all("frame")] == list(range(26, 61))
    assert harness.replay(game).actions[:, 1].tolist() == [2] * 25 + [4] * 35
    assert [tick.resumed for tick in read_ticks(game)] == [step == 25 for step in range(60)]
    rounds = stored()[0]["played"][1:]
    assert [(each["answers"]["fluency"], each["resumes"]) for each in rounds] == [(7, 0), (4, 1)]


def test_a_participant_can_reach_only_their_own_data_and_skip_nothing(serve, visit, study_file):
    url = serve(study=study_file()).url
    first, other = visit(url), visit(url)
    first.ask("consent"), first.ask("begin")
    asked = first.ask("begin")
    before = stored()
    (study,) = first.tokens
    for guess in (before[0]["id"], before[0]["token_digest"], ""):
        assert other.ask("hello", tokens={study: guess})["type"] == "consent"
    assert other.ask("answers", round=asked["round"], answers={"fluency": 1})["type"] == "consent"
    assert other.ask("start", layout=0, seats=[None, 0])["type"] == "consent"
    assert first.ask("begin") == first.ask("consent") == asked
    assert first.ask("answers", round=0, answers={"fluency": 1}) == asked
    for answers in ({}, {"fluency": 8}, {"fluency": "3"}, {"fluency": 3, "comment": "x" * 1001}):
        assert first.ask("answers", round=asked["round"], answers=answers)["type"] == "problem"
    assert stored() == before


def test_a_second_tab_takes_over(serve, visit, study_file):
    url = serve(study=study_file(("practice_steps = 3", "practice_steps = 20000"))).url
    first = visit(url)
    first.ask("consent")
    first.send("begin")
    first.until("frame")
    assert visit(url).ask("hello", tokens=first.tokens)["resuming"]
    with pytest.raises(ConnectionClosed, match="another tab"):
        first.until("nothing")


def test_options_for_layouts_code_size_and_no_practice(serve, visit, study_file):
    Path("study").mkdir()
    Path("study/galley.txt").write_text("XXPXXX\nO1  2O\nXDXXSX\n")
    options = """
        practice_steps = 0
        layout = ["galley.txt", "cramped_room"]
        max_participants = 1
        completion_code = "C1"
    """
    url = serve(study=study_file(("practice_steps = 3", options), name="study/pilot.toml")).url
    page = visit(url)
    assert page.finish_study(page.ask("hello"))["code"] == "C1"
    assert [each["kitchen"]["name"] for each in page.all("game")] == ["galley", "cramped_room"] * 2
    assert visit(url).ask("consent")["type"] == "full"
    assert json.loads((FOLDER / "study.json").read_text())["bc_test"] == [None, None]


def test_a_running_or_changed_study_is_refused(serve, visit, study_file):
    with serve(study=study_file()) as server:
        with pytest.raises(harness.HarnessError, match="Another server is running"):
            serve(study="pilot.toml")
        visit(server.url).ask("consent")
    with pytest.raises(harness.HarnessError, match="has changed since the study"):
        serve(study=study_file(("steps = 6", "steps = 7")))
    page = visit(serve(study=study_file(("steps = 6", "steps = 6\nmax_participants = 1"))).url)
    assert page.ask("hello")["type"] == "full"


def test_code_in_a_study_runs_only_with_trust(serve, study_file):
    Path("own.py").write_text("open('ran', 'w').close()\nfrom harness_partners.trivial import Idle")
    path = study_file(('"idle"', '"random+own.py:Idle"'))
    with pytest.raises(harness.HarnessError, match="--trust-code"):
        serve(study=path)
    assert not Path("ran").exists()
    serve(study=path, trust_code=True)
    assert Path("ran").exists()


def test_the_way_a_file_was_saved_changes_nothing(study_file):
    consent = ('"May we record your moves?"', '"""\nOne.\n\nTwo.\n"""')
    plain = read_design(study_file(consent))
    cased = [("agents", "Agents"), ("questions", "QUESTIONS"), ('kind = "text"', 'Kind = "Text"')]
    windows = study_file(consent, *cased, ("\nconsent", "\ufeff\n\nconsent"), ("\n", "\r\n"))
    assert read_design(windows) == plain
    assert plain.consent == "One.\n\nTwo."


def test_the_example_is_a_valid_study():
    design = read_design(Path(__file__).parents[2] / "examples" / "study.toml")
    assert [harness.load_policy(each).name for each in design.agents] == ["bc_train", "scripted"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("agents", "agnets"), "Did you mean agents"),
        (("kind", "knid"), "question 2: Unknown setting 'knid'"),
        (('"idle"', '"idel"'), "Did you mean idle"),
        (('"idle"', '"RANDOM"'), "two agents have the same name"),
        (('"idle"', '"runs/gone"'), "Paths start from the study file's folder"),
        (('"comment"', '"fluency"'), "two questions have the same name"),
        (("steps = 6", "steps = 0"), "steps: Input should be greater"),
        (("steps = 6", "steps = true"), "steps: Input should be a valid integer"),
        (("steps = 6", "steps = 6\nSteps = 7"), "'steps' is set twice"),
        (("steps = 6", "format = 2"), "newer format"),
        (('"May we record your moves?"', '" "'), "consent: "),
    ],
)
def test_a_bad_study_file_is_reported_before_anything_starts(cli, study_file, change, message):
    result = cli("play", "--study", study_file(change), "--port", 0)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert not FOLDER.exists()
