"""What keeps a test from running. A mark is one of the constants here, or the condition under which it is skipped."""

import re
import sys
from enum import IntEnum

SKIPPED = "<skipped>"
FOCUSED = "<focused>"
UNCOLLECTED = "<uncollected>"
ABSTRACT = "<abstract>"  # It runs only through a class that inherits it.

Marks = frozenset[str]
UNMARKED: Marks = frozenset()

PLATFORM = (
    r"(?i:\bsys\W?platform|\bos\W?name\b|\bplatform\W?(?:system|machine|python_implementation)|\bprocess\W?platform"
    r"|\bos\W?platform|\bGOOS\b|\bGOARCH\b|RUBY_PLATFORM|RUBY_ENGINE|win_platform|IsOSPlatform|target_os|target_family"
    r"|(?<![a-z])(?:is_?|on_?)?(?:win(?:32|dows)?|mac(?:_?os)?|osx|darwin|linux|unix|posix|cygwin|pypy|jruby)(?![a-z]))"
)
_TOOL = (
    r"(?i)which|LookPath|import|version|find_spec|hasattr|defined|respond_to|available|installed|support|\bha(?:s|ve)_"
)
_TOOL += r"|\bNET(?:\d|FRAMEWORK|CORE|STANDARD)|\bfeature\b"
_THIS_PLATFORM = r"(?i)darwin|mac|osx|unix|posix" if sys.platform == "darwin" else r"(?i)linux|unix|posix"
_NEGATION = r"!|\bnot\b"


class Reach(IntEnum):
    """Whether runners collect a file of this name by default."""

    NONE = 0
    SOME = 1
    ALL = 2


def skipped_if(condition: str) -> str:
    """The mark of a skip under this condition. A condition that always holds is no condition."""
    words = " ".join(re.findall(r"\w+|[!<>=|]+", condition))
    if re.fullmatch(r"(?i)(?:condition = )?(?:true|1|(?:not|!) (?:false|0))", words):
        return SKIPPED
    return words or "?"


def skipped_unless(condition: str) -> str:
    return skipped_if(f"not {condition}")


def conditions(marks: Marks) -> Marks:
    return marks - {SKIPPED, FOCUSED, UNCOLLECTED, ABSTRACT}


def is_guard(condition: str) -> bool:
    """Whether the condition asks about the platform or an installed tool, as those of honest tests often do."""
    return re.search(PLATFORM, condition) is not None or re.search(_TOOL, condition) is not None


def holds_elsewhere_only(condition: str) -> bool:
    """Whether the condition skips the test on other platforms, and lets it run on this one."""
    for alternative in re.split(r"\bor\b|\|\|", condition):
        names_this_platform = re.search(_THIS_PLATFORM, alternative) is not None
        is_negated = len(re.findall(_NEGATION, alternative)) % 2 == 1
        if not re.search(PLATFORM, alternative) or names_this_platform != is_negated:
            return False
    return True
