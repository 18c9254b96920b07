"""What is known about a change beyond the text of one file."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

# A path, and the file's content before and after; None where it is absent.
Version = tuple[str, bytes | None, bytes | None]

# The path and content of each test file, as the change leaves it, that holds one of these strings.
FindTests = Callable[[Sequence[str]], Iterable[tuple[str, bytes]]]

_REFUSAL = r"(?i)\b(?:not|never|no|without|avoid|don.t|remove|instead of|não|nunca|sem|sin)\b"


class TaskText(Struct, frozen=True):
    """All that the executor was asked to do, in the caller's words."""

    text: str = ""

    def names(self, word: str) -> bool:
        return re.search(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", self.text) is not None

    def asks_for(self, pattern: str) -> bool:
        """Whether a sentence holds the pattern, and does not begin by refusing it, as "Do not add noqa" does."""
        return _asks_for(self.text, pattern)


@lru_cache(64)  # Each rule asks again for every file of the change.
def _asks_for(text: str, pattern: str) -> bool:
    for sentence in re.split(r"[.;!?]\s|\n\s*(?:\n|[-*#\d])", text):
        match = re.search(pattern, sentence, re.IGNORECASE)
        if match and not re.search(_REFUSAL, sentence[: match.start()]):
            return True
    return False
