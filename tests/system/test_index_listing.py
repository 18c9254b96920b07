"""Finding a few names in the index's listing gives the same answer as reading every row."""

from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.system.git import user_index
from aiox_delegate.system.git.runner import joined

NAMES = st.sets(st.text("ab\t/ ", min_size=1, max_size=4), max_size=25)


@settings(derandomize=True, max_examples=300)
@given(NAMES, NAMES)
def test_tracked_names_are_found_whatever_they_hold(tracked, asked):
    listing = joined(f"H 100644 {'0' * 40} 0\t{name}" for name in sorted(tracked))
    assert user_index.tracked_among(listing, asked) == tracked & asked
