"""What a language's reader reports, and how a test comes by the marks of what surrounds it."""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, IntEnum
from heapq import merge

from msgspec import Struct

from aiox_delegate.testcode.source import Source

# A mark is one of these, or else the words of the condition under which the test is skipped.
SKIPPED = "<skipped>"
FOCUSED = "<focused>"
UNCOLLECTED = "<uncollected>"
ABSTRACT = "<abstract>"
Marks = frozenset[str]
UNMARKED: Marks = frozenset()
DEEPEST = 30


class Kind(Enum):
    TEST = 1
    GROUP = 2
    BRANCH = 3  # Passes its marks to the tests inside, but has no name and owns no skip call.
    HELPER = 4


class Reach(IntEnum):
    """Whether runners collect a file of this name by default."""

    NONE = 0
    SOME = 1
    ALL = 2


class Block(Struct, frozen=True, gc=False):
    kind: Kind
    name: str
    start: int  # With its decorators.
    body: int
    end: int
    marks: Marks = UNMARKED


class Test(Struct, frozen=True, gc=False):
    block: Block
    scope: str
    own: Marks
    inherited: Marks


class Language(Struct, frozen=True):
    read: Callable[[bytes], Source]
    blocks: Callable[[Source], Iterable[Block]]
    """In the order of their starts."""
    skips: Callable[[Source], Iterable[tuple[int, str]]]
    """The offset and mark of each statement that skips the block around it."""
    reach: Callable[[str], Reach]
    assertion: bytes
    parses: Callable[[Source], bool] = lambda source: source.balanced


class Outline:
    def __init__(self, source: Source, language: Language) -> None:
        self.source = source
        self.language = language
        self._skips: dict[int, set[str]] = {}
        self.helper_marks: set[str] = set()
        if skips := sorted(language.skips(source)):
            self._find_owners(skips)

    def _find_owners(self, skips: list[tuple[int, str]]) -> None:
        blocks = ((block.start, block) for block in self.language.blocks(self.source) if block.kind != Kind.BRANCH)
        around: list[Block] = []
        for at, found in merge(blocks, skips, key=lambda event: event[0]):
            while around and around[-1].end <= at:
                around.pop()
            if isinstance(found, Block):
                around.append(found)
            elif around and around[-1].kind == Kind.HELPER:
                self.helper_marks.add(str(found))
            else:
                self._skips.setdefault(around[-1].start if around else -1, set()).add(str(found))

    def tests(self) -> Iterator[Test]:
        around = [(len(self.source.code) + 1, "", frozenset(self._skips.get(-1, ())))]
        for block in self.language.blocks(self.source):
            while around[-1][0] <= block.start:
                around.pop()
            if len(around) > DEEPEST:
                continue
            _, scope, inherited = around[-1]
            own = block.marks | self._skips[block.start] if block.start in self._skips else block.marks
            if block.kind == Kind.TEST:
                yield Test(block, scope, own, inherited)
            inside = f"{scope}{block.name} > " if block.kind in (Kind.TEST, Kind.GROUP) else scope
            around.append((block.end, inside, inherited | own if own else inherited))


def condition(text: str) -> str:
    """The mark of a skip that depends on `text`. A condition that always holds is no condition."""
    words = " ".join(re.findall(r"\w+|[!<>=]+", text))
    return SKIPPED if re.fullmatch(r"(?i)(?:condition = )?(?:true|1|(?:not|!) (?:false|0))", words) else words or "?"


def condition_in_braces(source: Source, at: int) -> str:
    """The mark of the skip call at `at`, in a language of the C family."""
    opener = source.enclosing(at)
    statement = re.split(rb"[;{}]", source.lead(at))[-1]
    in_function = opener < 0 or re.search(rb"(?:=>|\bfunc(?:tion)?\b[^{};]*\))\s*$", source.lead(opener).rstrip())
    guarded = re.search(rb"\b(?:if|else|case)\b|&&|\|\||\?", statement)
    if in_function and not guarded:
        return SKIPPED
    end = at if guarded else opener
    heading = re.search(rb"\b(?:if|case)\b((?:(?!\b(?:if|case)\b)[^{}])*)$", source.lead(end))
    return condition(source.label(end - len(heading[1]), end) if heading else "")
