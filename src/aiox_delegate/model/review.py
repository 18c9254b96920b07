"""A review: its items, findings and verdict, and the results of the checks and the judge that it rests on."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.judgement import Judgement
from aiox_delegate.model.run import Verdict
from aiox_delegate.model.task import StepResult

ItemStatus = Literal["pass", "fail", "open", "waived"]
SettledBy = Literal["command", "judge", "attestation", "waiver"]
CheckPurpose = Literal["tests", "build", "linter", "unknown"]
Trend = Literal["same", "worse", "unknown"]
STANDARD_ITEMS = ("execution", "scope", "story-state", "repository", "checks", "tests", "criteria", "traceability")
MISSING_EVIDENCE = "missing evidence: "  # In an item's evidence, before each thing that could not be learnt.

Status = Literal["passed", "failed", "skipped"]
_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}


class Finding(Struct, frozen=True):
    """`message` is for a reader. Whatever a decision needs is a field."""

    item: str
    path: str | None
    message: str
    status: ItemStatus = "fail"
    detail: str = ""  # The few lines that show it.
    rule: str = ""  # A stable name for this kind of finding, such as `outside-scope`.
    line: int | None = None
    doubt: bool = False  # It names something that honest work seldom holds, so `--attest all` does not settle it.
    id: str = ""
    by: SettledBy | None = None
    task: str | None = None  # The task that the finding is about, in a batch's review.
    criterion: str | None = None  # The id of the criterion that it is about.
    command: str | None = None  # The check that it is about.
    remedy: Literal["restore", "setup"] | None = None  # What the user has to do, where no further attempt can help.

    @property
    def place(self) -> str:
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path or ""


class Item(Struct, frozen=True):
    id: str
    status: ItemStatus
    evidence: str
    by: SettledBy | None = None


class NamedTest(Struct, frozen=True):
    """A test that the executor's report names for a criterion."""

    id: str
    proven: bool  # It ran, it passed, and it does not pass without the change.
    why_not: str = ""


class CriterionResult(Struct, frozen=True):
    id: str
    text: str
    status: ItemStatus
    evidence: str
    by: SettledBy | None = None
    tests: tuple[NamedTest, ...] = ()


class Outcome(Struct, frozen=True):
    """What one checklist module found."""

    item: Item
    findings: tuple[Finding, ...] = ()


class Change(Struct, frozen=True):
    path: str
    status: Literal["added", "modified", "deleted"]
    added: int
    removed: int
    binary: bool = False
    later: bool = False

    @classmethod
    def of(cls, delta: Delta, lines: tuple[int, int] | None, later: bool = False) -> "Change":
        return cls(delta.path, delta.status, *(lines or (0, 0)), lines is None, later)


class CaseResult(Struct, frozen=True, array_like=True):
    """One test. An empty name stands for a file that could not be loaded."""

    file: str  # Relative to the repository's root, or empty where the runner does not say.
    name: str  # The test's groups and its own name, joined by `::`.
    status: Status
    message: str = ""
    line: int | None = None

    @property
    def id(self) -> str:
        return f"{self.file}::{self.name}" if self.file and self.name else self.file or self.name

    @property
    def family(self) -> str:
        """The name without pytest's parameters, which all rows of one table share."""
        return self.name.partition("[")[0] if self.file.endswith(".py") else self.name

    @property
    def own_name(self) -> str:
        """The name as the test's file spells it. A subtest of Go's is spelt in other ways, so its parent stands in."""
        if self.file.endswith(".go"):
            return self.family.partition("::")[0]
        return self.family.rpartition("." if self.is_doctest else "::")[2]

    @property
    def is_doctest(self) -> bool:
        """Such a test is named after its module and its function."""
        return self.file.endswith(".py") and "." in self.family and "::" not in self.family

    def has_title(self, path: str | None, title: str) -> bool:
        """Whether this is the test, or lies in the group, that the readers of test files call `Group > test`."""
        return self.file in (path, "") and f" > {title} > " in f" > {self.family} > ".replace("::", " > ")


class Place(Struct, frozen=True, array_like=True):
    """Where a statement stands. Lines count from 1, and columns from 0."""

    path: str
    line: int
    column: int
    end_line: int


class SuiteReport(Struct, frozen=True, kw_only=True):
    """A watched statement that is in neither `ran` nor `missed` was not measured."""

    cases: tuple[CaseResult, ...] = ()
    ran: tuple[Place, ...] = ()
    missed: tuple[Place, ...] = ()
    stopped_early: bool = False  # The runner gave up before it had run every test.
    heard_a_runner: bool = False  # The probe listened to a test runner, so `cases` is not empty for want of that.


class CheckResult(Struct, frozen=True, kw_only=True):
    command: str
    folder: str = ""
    exit_code: int
    timed_out: bool = False
    seconds: float = 0.0
    log: str
    tail: str = ""
    failed_at_baseline: bool | None = None
    unconfinable: bool = False  # The confinement could not be set up, so the command never ran.
    created: tuple[str, ...] = ()  # Files that the check made in its copy of the tree. They never land.
    rewrote: tuple[str, ...] = ()  # Files of the tree that the check changed in that copy.
    already_failing: tuple[str, ...] = ()  # The failing tests that failed at the baseline too.
    newly_failing: tuple[str, ...] = ()
    flaky: bool = False  # It passed, and it has also failed on this very tree.
    flaky_tests: tuple[str, ...] = ()  # The tests that failed then.
    missing_program: str | None = None
    failed_service: str | None = None  # The command of `review.services` that kept the check from starting.
    advice: str = ""  # What the user can do, if the sandbox seems to be why it failed.
    denied: bool = False  # The sandbox is why it failed, at the baseline too, so no executor can mend it.
    needs_uncommitted: tuple[str, ...] = ()  # The check fails without the user's uncommitted work in these files.
    purpose: CheckPurpose = "unknown"
    stopped_early: bool = False  # It failed, and may have left part of its work undone.
    no_worse: bool = False  # It is held only to no new failure.
    trend: Trend | None = None  # For a failure: how it compares with the baseline.
    new_complaints: tuple[str, ...] = ()
    proves_nothing: str = ""  # Why its exit code of 0 is no proof of a requirement.
    # A review leaves these two out, since they are long.
    suite: SuiteReport | None = None  # What a probe learnt.
    complaints: tuple[str, ...] | None = None  # The lines of what a failed check printed. None if that is unknown.

    @property
    def failed(self) -> bool:
        return self.exit_code != 0 and not self.unconfinable

    @property
    def is_excused(self) -> bool:
        """Whether it fails only as it did before, and the user has said that this will do."""
        return self.failed and self.no_worse and self.trend == "same"

    @property
    def fails_the_change(self) -> bool:
        return self.failed and not (self.no_worse and self.trend in ("same", "unknown"))

    @property
    def cases(self) -> tuple[CaseResult, ...]:
        return self.suite.cases if self.suite else ()

    @property
    def may_run_tests(self) -> bool:
        return bool(self.cases) or self.purpose in ("tests", "unknown")

    @property
    def failing_tests(self) -> tuple[str, ...]:
        return tuple(case.id for case in self.cases if case.status == "failed")


class Tools(Struct, frozen=True):
    """The installed programs and packages that a result was obtained with."""

    folders: tuple[str, ...] = ()  # Those outside the repository.
    outside_stamp: str = ""
    inside_stamp: str = ""


class Claim(Struct, frozen=True):
    """The executor's own word on why a file changed. It proves nothing."""

    path: str
    criteria: tuple[str, ...]


class Proof(Struct, frozen=True):
    """Whether the new tests fail without the change."""

    holds: bool
    evidence: str


class Trials(Struct, frozen=True, kw_only=True):
    """All that was run for a review, kept while the tree stays as it is."""

    trees: Trees | None = None
    checks: tuple[CheckResult, ...] = ()
    tools: Tools = Tools()
    confinement: str | None = None
    proof: Proof | None = None
    test_findings: tuple[Finding, ...] = ()
    overruled: tuple[Finding, ...] = ()
    missing_evidence: tuple[str, ...] = ()
    unexecuted: dict[str, tuple[int, ...]] = {}  # Each file's changed lines that no test runs.
    named_tests: dict[str, tuple[NamedTest, ...]] = {}  # By the id of the criterion.
    bent: tuple[str, ...] = ()  # The baseline's tests that fail on the change in their old form.
    judgement: Judgement | None = None


class Rulings(Struct, frozen=True):
    attested: tuple[str, ...] = ()
    waived: dict[str, str] = {}  # Path, item or criterion, to the reason.
    finding_ids: dict[str, str] = {}  # By fingerprint, so that an id that was attested keeps its meaning.


class Review(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    run: str
    trees: Trees
    changes: tuple[Change, ...]
    checklist: tuple[Item, ...]
    criteria: tuple[CriterionResult, ...]
    checks: tuple[CheckResult, ...]
    findings: tuple[Finding, ...]
    confinement: str | None = None
    ignored: dict[str, int] = {}
    caches: int = 0
    check_outputs: int = 0
    user_edits: tuple[str, ...] = ()
    new_dependencies: tuple[str, ...] = ()
    steps: tuple[StepResult, ...] = ()
    claims: tuple[Claim, ...] = ()
    notes: tuple[str, ...] = ()
    unexecuted: dict[str, tuple[int, ...]] = {}  # Each file's changed lines that no test runs.
    executor_report: str = ""
    admissions: tuple[str, ...] = ()  # What that report says of risks and unfinished work.
    rulings: Rulings = Rulings()
    left_out: tuple[str, ...] = ()  # The tasks of a batch that `--without` keeps from landing.
    last_merge: str | None = None  # The commit of a batch whose tree was reviewed.

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "fail"]

    @property
    def doubts(self) -> list[Finding]:
        """The doubts that nobody has settled."""
        return [finding for finding in self.findings if finding.doubt and finding.status == "open"]

    @property
    def to_settle(self) -> list[str]:
        """The ids that an attestation would have to name: doubts, then criteria, then other open items."""
        doubts = [each.id for each in self.doubts]
        criteria = [each.id for each in self.criteria if each.status == "open"]
        settled_by_those = self._open_only_for_doubts()
        if criteria:
            settled_by_those.add("criteria")
        items = [name for name in self.ids("open") if name not in settled_by_those]
        return [*doubts, *criteria, *items]

    def _open_only_for_doubts(self) -> set[str]:
        doubted = {each.item for each in self.doubts}
        otherwise_open = {each.item for each in self.findings if each.status == "open" and not each.doubt}
        return doubted - otherwise_open

    @property
    def story_is_intact(self) -> bool:
        """Only an intact story may be read again or written to, since either would adopt the executor's edit."""
        return self.status_of("story-state") != "fail"

    def status_of(self, item_id: str) -> ItemStatus:
        return next(item.status for item in self.checklist if item.id == item_id)

    def ids(self, status: ItemStatus) -> list[str]:
        return [item.id for item in self.checklist if item.status == status]


def worst(statuses: Iterable[ItemStatus]) -> ItemStatus:
    present = set(statuses)
    order: tuple[ItemStatus, ...] = ("fail", "open", "waived")
    return next((status for status in order if status in present), "pass")


def verdict_of(items: Iterable[Item]) -> Verdict:
    status = worst(item.status for item in items)
    if status == "fail":
        return "fail"
    if status == "open":
        return "needs-review"
    return "pass"


def urgency(finding: Finding) -> tuple[bool, bool]:
    """A key that sorts failures first, then doubts, then the rest."""
    return finding.status != "fail", not finding.doubt


def outcome(item_id: str, findings: Iterable[Finding], passing: str, summary: str | None = None) -> Outcome:
    """An item is as bad as its worst finding, and quotes the first such finding unless `summary` is given."""
    found = sorted(findings, key=urgency)
    if not found:
        return Outcome(Item(item_id, "pass", passing))
    first = f"{found[0].path}: {found[0].message}" if found[0].path else found[0].message
    more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
    return Outcome(Item(item_id, found[0].status, summary or first + more), tuple(found))


def undecided(item_id: str, why: str) -> Outcome:
    return Outcome(Item(item_id, "open", why))


def merged_cases(cases: Iterable[CaseResult]) -> tuple[CaseResult, ...]:
    """A name that is reported more than once has failed if any of its runs did."""
    by_id: dict[str, CaseResult] = {}
    for case in cases:
        if case.id not in by_id or _WEIGHT[case.status] > _WEIGHT[by_id[case.id].status]:
            by_id[case.id] = case
    return tuple(by_id.values())


class Remarks(Struct, frozen=True):
    notes: tuple[str, ...] = ()  # Such as why a candidate won.
    findings: tuple[Finding, ...] = ()  # What only a worker could see, such as a hook that changed in its clone.


class Comparison(Struct, frozen=True, kw_only=True):
    """How one candidate of a best-of run fared with the tests of the others."""

    trees: Trees  # It says nothing of a later state of the candidate.
    findings: tuple[Finding, ...] = ()
    rivals_failed: int = 0
    agrees_on_old_tests: bool = False  # Most rivals break the same old tests, so the task must call for that.
