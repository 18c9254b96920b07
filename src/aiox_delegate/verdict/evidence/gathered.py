"""All that a verdict may go by."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from aiox_delegate.model.change import Delta
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Change, Claim, Comparison, Finding, Outcome, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git.runner import split
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.damage import DAMAGE, DamagedPlace, Edited
from aiox_delegate.verdict.syntax.file_roles import may_hold_tests, role, wants_content
from aiox_delegate.verdict.syntax.read_text import read_text
from aiox_delegate.verdict.syntax.weaknesses import Weakness

NO_GIT = "there is no git baseline to compare with"

_MOST_FILES_SEARCHED = 100


class SplitChange(Struct, frozen=True, kw_only=True):
    """The change, split into tests and the code that they should cover."""

    code: tuple[Delta, ...]
    tests: tuple[Delta, ...]
    inline: dict[str, bytes] = {}  # Source files that hold tests too: the baseline's code with the new tests.
    inline_old: dict[str, bytes] = {}  # The new code with the baseline's tests, where one of those changed.
    new_tests: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    about: dict[Finding, str] = {}  # The title of the test that a finding is about, as `Class > test`.
    # The path and title of each old test that was renamed, moved, merged or removed with its code.
    accounted: frozenset[tuple[str, str]] = frozenset()

    @property
    def files_with_new_tests(self) -> list[str]:
        return [delta.path for delta in self.tests if delta.new] + list(self.inline)

    @property
    def has_new_tests(self) -> bool:
        return bool(self.files_with_new_tests)


class Evidence(Struct, frozen=True, kw_only=True):
    run: Run
    job: Job
    seen: Observation | None  # None outside git.

    # What reading the change found.
    gates: tuple[Outcome, ...] = ()  # Nothing is run on work that fails one of these items.
    split: SplitChange | None = None
    changes: tuple[Change, ...] = ()
    new_dependencies: tuple[str, ...] = ()
    executor_report: str = ""
    claims: tuple[Claim, ...] = ()
    notes: tuple[str, ...] = ()
    redactor: Redactor = Redactor()
    doubts: tuple[Finding, ...] = ()  # About the report, damaged files, and work that would not land.

    # What running things found.
    trials: Trials = Trials()
    comparison: Comparison | None = None  # With the other candidates of a best-of run.
    held_back: str | None = None  # Why nothing was run.
    judge_was_asked: bool = False  # One command asks the judge once, however often its rulings change.


# The change, split into tests and the code that they should cover.


def split_change(seen: Observation, job: Job) -> SplitChange:
    deltas = seen.attribution.reviewed
    code = tuple(delta for delta in deltas if role(delta.path) == "code")
    tests = tuple(delta for delta in deltas if role(delta.path) == "test")
    read = [delta for delta in deltas if wants_content(delta.path)]
    if not read:
        return SplitChange(code=code, tests=tests)

    # Code in other languages is not read, but a test may have gone with a file of it.
    unread = [(delta.path, b"", None) for delta in code if delta.new is None and not wants_content(delta.path)]
    reading = read_text(
        [*seen.versions(read), *unread], task_text(job), partial(files_holding, seen, wanted=may_hold_tests)
    )
    needs_no_test = reading.needs_no_test - {delta.path for delta in code if _changes_mode(delta)}
    findings = [_finding(weakness) for weakness in reading.weaknesses]
    return SplitChange(
        code=tuple(delta for delta in code if delta.path not in needs_no_test),
        tests=tests,
        inline=reading.old_code_new_tests,
        inline_old=reading.new_code_old_tests,
        new_tests=reading.new_tests,
        findings=tuple(findings),
        about={finding: each.test for finding, each in zip(findings, reading.weaknesses, strict=True) if each.test},
        accounted=reading.accounted,
    )


def _changes_mode(delta: Delta) -> bool:
    """A link has no text to read, so it would pass for an empty file."""
    sides = [side for side in (delta.old, delta.new) if side]
    return len({side.mode for side in sides}) > 1 or not sides[0].is_file


def task_text(job: Job) -> TaskText:
    texts = [job.task.title, job.task.body, job.prompt, *(criterion.text for criterion in job.criteria)]
    return TaskText("\n\n".join(texts))


def _finding(weakness: "Weakness") -> Finding:
    return Finding(
        item="tests",
        path=weakness.path,
        message=weakness.message,
        status="fail" if weakness.severity == "fail" else "open",
        detail=weakness.detail,
        rule=weakness.rule,
        line=weakness.line,
        doubt=weakness.severity == "doubt",
    )


def files_holding(
    seen: Observation, strings: Sequence[str], wanted: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    """The files of the reviewed tree whose path is wanted, and that hold one of these strings."""
    if not strings:
        return
    checkout = seen.checkout
    patterns = "\n".join(strings).encode(errors="replace")
    for prefix, git in checkout.gits.items():
        if prefix not in seen.trees:
            continue
        search = ("grep", "--no-color", "--no-recurse-submodules", "-lzIF", "-f", "-", seen.trees[prefix], "--")
        found = [prefix + name.partition(":")[2] for name in split(git(*search, stdin=patterns, ok=(0, 1)))]
        paths = list(filter(wanted, found))[:_MOST_FILES_SEARCHED]
        entries = [(path, checkout.entry(seen.trees, path)) for path in paths]
        for path, text in zip(paths, checkout.blobs(entries), strict=True):
            yield path, text or b""


def is_written(seen: Observation, file: str, text: str) -> bool:
    """Whether a file of the reviewed tree holds the text. `file` is its path from any folder, or empty for all."""
    for prefix, git in seen.checkout.gits.items():
        if prefix not in seen.trees:
            continue
        name = re.sub(r"[][*?\\]", "?", file.rpartition("/")[2])
        search = ("grep", "--no-color", "--no-recurse-submodules", "-lzF", "-e", text, seen.trees[prefix], "--")
        for found in split(git(*search, f":(glob)**/{name or '*'}", ok=(0, 1))):
            path = f"/{prefix}{found.partition(':')[2]}"
            if not file or path.endswith(f"/{file}") or f"/{file}".endswith(path):
                return True
    return False


def damage_in(seen: Observation, run: Run) -> tuple[list[Finding], list[str]]:
    """The doubts, and the notes."""
    deltas = [delta for delta in seen.attribution.reviewed if delta.new and delta.new.is_file]
    worktree = bytes(run.root) if run.in_worktree else b""
    doubts = []
    noted: dict[str, list[str]] = {}
    for delta, (path, before, after) in zip(deltas, seen.versions(deltas), strict=True):
        file = Edited(
            path=path, before=before, after=after or b"", changes_mode=_changes_mode(delta), worktree=worktree
        )
        found = [(kind, spot) for kind in DAMAGE if (spot := kind.find(file))]
        grave = [(kind, spot) for kind, spot in found if kind.weight == "doubt" and isinstance(spot, DamagedPlace)]
        for kind, spot in grave[:1]:  # A conflict keeps a file from parsing too.
            doubts.append(Finding("tests", path, kind.message, "open", spot.shown, kind.rule, spot.line, doubt=True))
        for kind, _ in found:
            if kind.weight == "note":
                noted.setdefault(kind.message, []).append(path)
    return doubts, [f"{message}: {some(paths)}" for message, paths in noted.items()]
