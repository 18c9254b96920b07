"""What the scripts in `probes/` write from inside Python and node."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import msgspec

from aiox_delegate.evidence.readers.run_files import RunFiles, read_bytes, read_text
from aiox_delegate.model.suite import CaseResult, Place

_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")


def cases(files: RunFiles) -> Iterator[CaseResult]:
    for path in files.outputs("cases-*.jsonl"):
        for line in read_bytes(path).splitlines():
            with suppress(msgspec.DecodeError):  # A runner that was killed leaves half a line.
                yield msgspec.json.decode(line, type=CaseResult)


def coverage(files: RunFiles, statements: Sequence[Place]) -> dict[Place, bool]:
    """Whether each statement ran, for those where that is known."""
    facts: dict[str, set[str]] = defaultdict(set)
    for line in read_text(files.home / "out" / "statements.txt").splitlines():
        fact, _, subject = line.partition(" ")
        facts[fact].add(subject)
    if facts["started"] - facts["finished"]:  # A node was killed before it could report.
        facts["incomplete"].add("javascript")
    loaded_kinds = {_kind(path) for path in facts["loaded"]}

    has_run = {}
    for index, place in enumerate(statements):
        language = _language(place.path)
        # A file that never loads is untested only if its like do load: else the tests may use a built copy.
        was_left_out = place.path not in facts["loaded"] and _kind(place.path) in loaded_kinds
        is_certain = language and language not in facts["incomplete"] and str(index) not in facts["unknown"]
        if str(index) in facts["ran"]:
            has_run[place] = True
        elif is_certain and (was_left_out or str(index) in facts["measured"]):
            has_run[place] = False
    return has_run


def _language(path: str) -> str | None:
    if path.endswith(".py"):
        return "python"
    return "javascript" if path.endswith(_SCRIPT_SUFFIXES) else None


def _kind(path: str) -> tuple[str, str]:
    """The top folder and the suffix."""
    top, slash, _ = path.partition("/")
    return top if slash else "", PurePosixPath(path).suffix
