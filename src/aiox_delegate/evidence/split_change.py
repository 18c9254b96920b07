"""The change, split into tests and the code that they should cover."""

from msgspec import Struct

from aiox_delegate.changes.observe import Observation
from aiox_delegate.model.change import Delta
from aiox_delegate.model.review import Finding
from aiox_delegate.testcode.file_roles import role, wants_content


class Survey(Struct, frozen=True, kw_only=True):
    """The change, split into tests and the code that they should cover."""

    code: tuple[Delta, ...]
    tests: tuple[Delta, ...]
    inline: dict[str, bytes] = {}  # Source files that hold tests too: the baseline's code with the new tests.
    new_tests: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    about: dict[Finding, str] = {}  # The title of the test that a finding is about, as `Class > test`.
    # The path and title of each old test that was renamed, moved, merged or removed with its code.
    accounted: frozenset[tuple[str, str]] = frozenset()

    @property
    def has_new_tests(self) -> bool:
        return bool(self.inline) or any(delta.new for delta in self.tests)


def survey(seen: Observation) -> Survey:
    deltas = seen.attribution.reviewed
    roles = {delta.path: role(delta.path) for delta in deltas}
    code, tests = (tuple(delta for delta in deltas if roles[delta.path] == kind) for kind in ("code", "test"))
    read = [delta for delta in deltas if wants_content(delta.path)]
    if not read:
        return Survey(code=code, tests=tests)

    from aiox_delegate.testcode.comparison import compare
    from aiox_delegate.testcode.rust import baseline_with_tests

    comparison = compare(seen.versions(read))
    inline, only_tests = {}, set()
    for path, before, after in seen.versions([delta for delta in code if delta.path in comparison.test_paths]):
        if after and (old_code := baseline_with_tests(path, before, after)) is not None:
            inline[path] = old_code
            only_tests |= {path} if old_code == after else set()
    return Survey(
        code=tuple(delta for delta in code if delta.path not in only_tests),
        tests=tests,
        inline=inline,
        new_tests=comparison.new_tests,
        findings=tuple(
            Finding("tests", each.path, each.message, "fail" if each.fails else "open")
            for each in comparison.weaknesses
        ),
    )
