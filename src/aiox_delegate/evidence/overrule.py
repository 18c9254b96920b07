"""Where the run shows what happened, it overrules what the readers of test files inferred from the text."""

import re
from collections.abc import Iterator, Sequence

from aiox_delegate.evidence.shown import Shown
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.evidence.yardsticks import Yardstick
from aiox_delegate.model.review import Finding

_SAYS_A_TEST_DOES_NOT_RUN = (
    "test-deleted",
    "test-skipped",
    "test-uncollected",
    "new-test-skipped",
    "new-test-uncollected",
)
_UNWATCHED_RUNNER = r"playwright|cypress|karma|wdio|(?:^|/)(?:tox\.|noxfile)"
_IGNORES_STATUS = (
    rb"\|\|\s*(?:true|:|exit 0|echo)|;\s*(?:true|exit 0)|^\t@?-|^\.IGNORE|(?i:ignoreFailures|failureIgnore)"
)


def overruled(split: Survey, after: Shown, yardsticks: Sequence[Yardstick], *, all_is_well: bool) -> Iterator[Finding]:
    """`all_is_well` means that every test that passed still runs and passes, also under the baseline's settings."""
    harmless = {each.path for each in yardsticks if all_is_well and _was_tried(each)}
    for finding in split.findings:
        if finding.rule == "test-settings-changed" and finding.path in harmless:
            yield finding
        elif finding.rule in _SAYS_A_TEST_DOES_NOT_RUN and finding in split.about:
            cases = [case for case in after.cases.values() if case.has_title(finding.path, split.about[finding])]
            if cases and all(case.status == "passed" for case in cases):
                yield finding


def _was_tried(settings: Yardstick) -> bool:
    """Passing tests cannot show that a script would still fail if one of them did."""
    before, after = (
        len(re.findall(_IGNORES_STATUS, content or b"", re.MULTILINE)) for content in (settings.before, settings.after)
    )
    return after <= before and not re.search(_UNWATCHED_RUNNER, settings.path)
