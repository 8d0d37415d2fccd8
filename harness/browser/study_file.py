"""The TOML file in which a researcher describes a study."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, StringConstraints, field_validator, model_validator

from harness.browser import limits
from harness.common import files
from harness.common.schema import Typed, normal_keys
from harness.game.codes import HORIZON

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=50_000)]
Answer = int | str
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Question(Typed):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]
    text: Line
    kind: Literal["rating", "text"] = "rating"
    points: StrictInt = Field(7, ge=2, le=11)
    low: Line = "Strongly disagree"
    high: Line = "Strongly agree"

    def accept(self, given: Answer | None) -> Answer | None:
        """The answer as it is stored, or None if it is no answer to this. A text may be left empty."""
        if self.kind == "rating":
            return given if given in range(1, self.points + 1) else None
        if isinstance(given, int) or len(given or "") > limits.ANSWER_LENGTH:
            return None
        return _CONTROL_CHARACTERS.sub("", given or "").strip()


USUAL_QUESTIONS = (
    Question(name="fluency", text="My partner and I worked fluently together."),
    Question(name="predictable", text="I could tell what my partner would do next."),
    Question(name="again", text="I would like to cook with this partner again."),
)


class Design(Typed):
    format: int = 1
    title: Line = "Cooking study"
    consent: Annotated[Text, Field(min_length=1)]
    agents: tuple[Line, ...] = Field(min_length=1, max_length=limits.AGENTS)
    layout: tuple[Line, ...] = Field(("cramped_room",), min_length=1, max_length=limits.LAYOUTS)
    seat: StrictInt = Field(0, ge=0, le=1)
    steps: StrictInt = Field(HORIZON, ge=1, le=limits.MAX_STEPS)
    step_ms: StrictInt = Field(limits.USUAL_STEP_MS, ge=limits.MIN_STEP_MS, le=limits.MAX_STEP_MS)
    practice_partner: Line = "scripted@slow"
    practice_steps: StrictInt = Field(200, ge=0, le=limits.MAX_STEPS)
    questions: tuple[Question, ...] = Field(USUAL_QUESTIONS, max_length=limits.QUESTIONS)
    debrief: Text = ""
    completion_code: Line | None = None
    max_participants: StrictInt = Field(1000, ge=1, le=limits.PARTICIPANTS)

    @field_validator("agents", "layout", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _distinct_questions(self) -> Self:
        if len({each.name.lower() for each in self.questions}) < len(self.questions):
            raise ValueError("two questions have the same name. Rename one")
        return self


def read_design(path: Path) -> Design:
    given = normal_keys(files.read_toml(path), path)
    if isinstance(questions := given.get("questions"), list):
        # One by one, so that a misspelt key is answered with the nearest right one.
        places = (f"{path}, question {number + 1}" for number in range(len(questions)))
        given["questions"] = [
            Question.parse(normal_keys(each, place) if isinstance(each, dict) else each, place)
            for each, place in zip(questions, places, strict=True)
        ]
    return Design.parse(given, path)
