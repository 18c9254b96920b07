import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from aiox_delegate.model.scope import anchor, matcher
from aiox_delegate.run.planning_pass import quotations, shared_patterns

SEGMENTS = st.sampled_from(["a", "b", "*", "**", "?", "a*", "*.py", "?.py", "a?"])
PATTERNS = st.lists(st.lists(SEGMENTS, min_size=1, max_size=3).map("/".join), min_size=1, max_size=2).map(anchor)
FOLDERS = ["", "a/", "b/", "ab/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
PATHS = [folder + name for folder in FOLDERS for name in ("a", "b", "ab", "abc", "a.py", "ab.py")]


@given(PATTERNS, PATTERNS)
@example(("a/*",), ("a/b",))
@example(("a/?",), ("a/*",))
def test_a_proposal_never_widens_the_scope(allowed, proposed):
    is_kept = matcher(shared_patterns(allowed, proposed))
    assert [path for path in PATHS if is_kept(path) and not matcher(allowed)(path)] == []


@pytest.mark.parametrize(
    ("proposed", "kept"),
    [
        ("src/ok/** docs/** ../x", "src/ok/**"),
        ("src/a.py src/new src/*.py", "src/a.py src/new src/*.py"),
        ("**", "src/** tests/*.py"),
        ("tests/test_a.py tests/data/", "tests/test_a.py"),
    ],
)
def test_what_both_allow_is_kept(proposed, kept):
    assert shared_patterns(("src/**", "tests/*.py"), anchor(proposed.split())) == tuple(kept.split())


def test_only_a_quotation_is_a_criterion():
    text = "# Labels\n\n- A **paid** order\n  prints a `label`.\n- Do not delete old orders.\n\n订单会打印标签。\n"
    quoted = ["A paid order prints a label", "Do not delete old orders.", "订单会打印标签"]
    assert quotations([*quoted, "delete old orders", "It folds them.", "Labels", ""], text) == quoted
