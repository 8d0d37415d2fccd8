"""All that a page may say to the server."""

from typing import Annotated, Literal

from pydantic import Field, StrictInt, StrictStr, TypeAdapter

from harness.common.schema import Model
from harness.game.codes import N_ACTIONS, STAY

Index = Annotated[StrictInt, Field(ge=0)]


class Hello(Model):
    type: Literal["hello"]
    tokens: dict[str, str] = Field({}, max_length=100)
    """The secret that this browser holds for each study that it has joined."""


class Look(Model):
    """Asks which of the offered policies can play a layout."""

    type: Literal["look"]
    layout: Index


class Start(Model):
    """A page chooses by number among what is offered, so it never names a file. None seats the person."""

    type: Literal["start"]
    layout: Index
    seats: tuple[Index | None, Index | None]


class Press(Model):
    type: Literal["press"]
    action: Annotated[Index, Field(lt=N_ACTIONS)]


class Hold(Model):
    """The direction whose key is being kept down, or stay."""

    type: Literal["hold"]
    action: Annotated[Index, Field(le=STAY)]


class Control(Model):
    type: Literal["pause", "resume", "step"]


class Plain(Model):
    type: Literal["leave", "consent", "begin"]


class Answers(Model):
    type: Literal["answers"]
    round: Index
    answers: dict[str, StrictInt | StrictStr]


Message = Hello | Look | Start | Press | Hold | Control | Plain | Answers
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])
