"""Telling whether a change weakens a project's tests, from their text alone."""

from aiox_delegate.formats.suites.comparison import Comparison, compare
from aiox_delegate.formats.suites.paths import role, wants_content
from aiox_delegate.formats.suites.rust import baseline_with_tests
from aiox_delegate.formats.suites.weaknesses import Weakness

__all__ = ["Comparison", "Weakness", "baseline_with_tests", "compare", "role", "wants_content"]
