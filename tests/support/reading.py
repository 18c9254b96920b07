"""Reading a change's tests, with no repository around it."""

from aiox_delegate.verdict.syntax import compare_tests
from aiox_delegate.verdict.syntax.context import TaskText


def compare(files, find_tests=lambda strings: (), story=""):
    return compare_tests.compare(files, find_tests, TaskText(story))
