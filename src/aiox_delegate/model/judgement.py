"""A judge's answer, and what we made of it. `templates/judge.schema.json` describes the same answer to the judge."""

from typing import Literal

from msgspec import Struct

from aiox_delegate.model.change import Trees

REMOVED = 0  # The line of a quotation that stands only in what the change removed.


class JudgedTest(Struct, frozen=True):
    """A test that should fail if the judge is right."""

    path: str = ""
    content: str = ""
    # From running it.
    outcome: Literal["failed", "passed"] | None = None  # None if it did not run.
    name: str = ""
    output: str = ""  # How it failed, or why it did not run.
    fails_at_baseline: bool = False  # It fails in the same way without the change.


class JudgedCriterion(Struct, frozen=True):
    id: str
    met: bool | None = None
    path: str | None = None
    quote: str | None = None
    reason: str | None = None
    test: JudgedTest | None = None


class JudgedFile(Struct, frozen=True):
    path: str
    required_by: tuple[str, ...]
    reason: str | None = None


class JudgedDefect(Struct, frozen=True):
    """Lines that are wrong, or that nobody asked for."""

    path: str | None = None
    quote: str | None = None
    reason: str | None = None
    test: JudgedTest | None = None
    line: int | None = None  # Where the quotation stands in the reviewed tree, if it does. We look that up.


class JudgedDoubt(Struct, frozen=True):
    id: str
    required_by: tuple[str, ...] = ()
    confirmed: bool | None = None
    path: str | None = None
    quote: str | None = None
    reason: str | None = None

    def is_tied_to(self, criteria: set[str]) -> bool:
        return not self.confirmed and bool(self.required_by) and criteria.issuperset(self.required_by)


class FalseClaim(Struct, frozen=True):
    quote: str | None = None  # From the executor's report.
    reason: str | None = None


class JudgeAnswer(Struct, frozen=True):
    criteria: tuple[JudgedCriterion, ...] = ()
    files: tuple[JudgedFile, ...] = ()
    defects: tuple[JudgedDefect, ...] = ()
    doubts: tuple[JudgedDoubt, ...] = ()
    unasked: tuple[JudgedDefect, ...] = ()
    false_claims: tuple[FalseClaim, ...] = ()


class Judgement(Struct, frozen=True, kw_only=True):
    provider: str
    trees: Trees
    answer: JudgeAnswer = JudgeAnswer()
    verified: tuple[str, ...] = ()  # Criteria whose quotation stands in the reviewed tree.
    trouble: str | None = None
    # Each maps the fingerprint of an open finding to the judge's reason.
    required: dict[str, str] = {}  # A criterion asks for what it names, or it is a weak sign and no fault.
    confirmed: dict[str, str] = {}  # It is a fault.
