"""Leading each participant through a study: consent, practice, rounds with questions, and a code."""

import secrets
from collections import Counter
from functools import partial
from pathlib import Path
from string import ascii_uppercase

from harness.browser import limits, scenes, study_folder
from harness.browser.live import Booking, Summary
from harness.browser.messages import Answers, Hello, Message, Plain
from harness.browser.scenes import Json
from harness.browser.study_folder import PARTICIPANT, Participant, Played, Round
from harness.browser.study_setup import Study
from harness.browser.visits import Close, Visit
from harness.common import files
from harness.policies.mixture import Mixture

_CODE_LETTERS = "ACDEFHJKLMNPRTUVWXY"  # none that looks like a digit
_REPLACED = Close(4000, "The study has been opened in another tab.")


def balanced_orders(count: int) -> list[tuple[int, ...]]:
    """A Williams design: each agent comes in each position, and after each other agent, equally often."""
    first = [(index + 1) // 2 if index % 2 else -index // 2 for index in range(count)]
    square = [tuple((agent + shift) % count for agent in first) for shift in range(count)]
    return square + [order[::-1] for order in square if count % 2 and count > 1]


class StudyHost:
    """A page is told only its own participant's screen, and never an agent's name."""

    def __init__(self, study: Study, folder: Path) -> None:
        self.folder, self._study, self._design = folder, study, study.design
        self._people = {each.token_digest: each for each in study_folder.read_participants(folder, study.design)}
        self._present: dict[Visit, str] = {}
        # One browser may take part in several studies at the same address.
        self._key = files.digest(study.design.title, study.design.consent)[:16]

    async def hear(self, visit: Visit, message: Message) -> None:
        person = self._people.get(self._present.get(visit, ""))
        match message:
            case Hello() if not person:
                self._recognise(visit, message.tokens.get(self._key, ""))
            case Plain(type="consent") if not person and not self._full:
                self._enrol(visit)
            case Plain(type="begin") if person and self._may_begin(person) and not visit.playing:
                visit.start_game(self._book(person), partial(self._finish_round, visit, person))
            case Answers() if person and person.owes_answers and message.round == len(person.played):
                self._take_answers(visit, person, message)
            case _ if not visit.playing:
                self._show(visit)

    def leave(self, visit: Visit) -> None:
        self._present.pop(visit, None)

    @property
    def _full(self) -> bool:
        return len(self._people) >= self._design.max_participants

    def _recognise(self, visit: Visit, token: str) -> None:
        if (digest := files.digest(token)) in self._people:
            for other in [each for each, held in self._present.items() if held == digest]:
                other.dismiss(_REPLACED)
            self._present[visit] = digest
        self._show(visit)

    def _enrol(self, visit: Visit) -> None:
        token = secrets.token_urlsafe(32)
        person = Participant(
            id=f"p{secrets.token_hex(6)}",
            number=1 + max((each.number for each in self._people.values()), default=0),
            token_digest=files.digest(token),
            code=self._design.completion_code or "".join(secrets.choice(_CODE_LETTERS) for _ in range(8)),
            order=self._next_order(),
        )
        self._save(person)
        self._present[visit] = person.token_digest
        visit.send({"type": "token", "study": self._key, "token": token})
        self._show(visit)

    def _next_order(self) -> tuple[int, ...]:
        """The least used. The order of somebody who left early is given out again."""
        people, here = self._people.values(), set(self._present.values())
        kept = Counter(each.order for each in people if each.token_digest in here or each.finished(self._design))
        given = Counter(each.order for each in people)
        return min(balanced_orders(len(self._design.agents)), key=lambda order: (kept[order], given[order]))

    def _may_begin(self, person: Participant) -> bool:
        return not person.owes_answers and not person.finished(self._design)

    def _book(self, person: Participant) -> Booking:
        round_ = person.rounds(self._design)[len(person.played)]
        partner, label = self._partner(person, round_)
        path = self.folder / person.game_file(round_)
        if self._design.seat:
            return Booking(partner.game, (partner, None), (label, "You"), self._design.step_ms, path)
        return Booking(partner.game, (None, partner), ("You", label), self._design.step_ms, path)

    def _partner(self, person: Participant, round_: Round) -> tuple[Mixture, str]:
        if round_.agent is None:
            assert self._study.practice
            return self._study.practice, "Practice partner"
        letter = ascii_uppercase[person.order.index(round_.agent)]
        return self._study.agents[round_.agent][round_.layout], f"Partner {letter}"

    def _finish_round(self, visit: Visit, person: Participant, summary: Summary) -> None:
        asks = self._design.questions and person.rounds(self._design)[len(person.played)].number
        played = Played(**summary._asdict(), answers=None if asks else {})
        self._save(person.model_copy(update={"played": (*person.played, played)}))
        self._show(visit)

    def _take_answers(self, visit: Visit, person: Participant, message: Answers) -> None:
        answers = {each.name: each.accept(message.answers.get(each.name)) for each in self._design.questions}
        if None in answers.values():
            visit.refuse("Please answer every rating, and keep texts within their limit.")
            return
        answered = person.played[-1].model_copy(update={"answers": answers})
        self._save(person.model_copy(update={"played": (*person.played[:-1], answered)}))
        self._show(visit)

    def _save(self, person: Participant) -> None:
        files.write(self.folder / person.folder / PARTICIPANT, files.to_json(person.model_dump()))
        self._people[person.token_digest] = person

    def _show(self, visit: Visit) -> None:
        person = self._people.get(self._present.get(visit, ""))
        visit.send({"title": self._design.title, "study": self._key, **self._screen(person)})

    def _screen(self, person: Participant | None) -> Json:
        design = self._design
        if person is None:
            return {"type": "full"} if self._full else {"type": "consent", "text": design.consent}
        if person.finished(design):
            return {"type": "done", "code": person.code, "text": design.debrief}
        rounds = person.rounds(design)
        round_ = rounds[len(person.played) - person.owes_answers]
        partner, label = self._partner(person, round_)
        place = {"number": round_.number, "rounds": rounds[-1].number, "partner": label}
        if person.owes_answers:
            return place | {
                "type": "questions",
                "round": len(person.played),
                "score": person.played[-1].score,
                "questions": [each.model_dump() for each in design.questions],
                "longest": limits.ANSWER_LENGTH,
            }
        return place | {
            "type": "briefing",
            "kitchen": scenes.kitchen(partner.game),
            "you": design.seat,
            "seconds": partner.game.horizon * design.step_ms / 1000,
            "resuming": (self.folder / person.game_file(round_)).exists(),
        }
