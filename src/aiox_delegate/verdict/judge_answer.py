"""Reading a judge's answer, and looking up what it quotes."""

import json
import os
import re
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.review import JudgeAnswer, JudgedCriterion, JudgedDefect, JudgedDoubt, Judgement, Review
from aiox_delegate.model.rulings import fingerprint

Quoting = TypeVar("Quoting", JudgedCriterion, JudgedDefect, JudgedDoubt)
_SHORTEST_QUOTE = 3
_OBJECT = re.compile(r'\{\s*"')
_MOST_FAULTS = 100
# No criterion can ask for these, least of all one that a branch has written for itself.
_BEYOND_CRITERIA = ("self-granted-scope", "disputed-scope", "conflict", "check-not-run")


def parsed(message: str) -> JudgeAnswer | None:
    """Models like to wrap the object in a fence or a sentence, and to correct themselves. The last one counts."""
    found = None
    position = faults = 0
    while faults < _MOST_FAULTS and (start := _OBJECT.search(message, position)):
        position = start.end()
        try:
            value, position = json.JSONDecoder().raw_decode(message, start.start())
            answer = msgspec.convert(value, JudgeAnswer)
        except (ValueError, RecursionError, msgspec.ValidationError):
            faults += 1
            continue
        if answer != JudgeAnswer():
            found = answer
    return found


class Verifier:
    """Decides which parts of an answer count. `hide` takes the secrets out of what is kept."""

    def __init__(self, evidence: Evidence, seen: Observation, hide: Callable[[str], str]) -> None:
        self._job, self._workdir, self._seen, self._hide = evidence.job, evidence.run.workdir, seen, hide
        self._changed = {delta.path for delta in seen.attribution.reviewed}

    def judgement(self, provider: str, answer: JudgeAnswer, review: Review) -> Judgement:
        """`review` is the one that the judge was shown, and so gives the doubts' ids their meaning."""
        unfounded = {each.id for each in answer.criteria if self._line_of(each) is None}
        defects = [replace(self._kept(each), line=self._line_of(each)) for each in answer.defects]
        files = [
            replace(each, path=self._from_root(each.path), reason=self._hide(each.reason or ""))
            for each in answer.files
        ]
        return Judgement(
            provider=provider,
            trees=self._seen.trees,
            answer=JudgeAnswer(tuple(map(self._kept, answer.criteria)), tuple(files), tuple(defects)),
            verified=tuple(each.id for each in answer.criteria if each.id not in unfounded),
            required=self._required_doubts(answer, review),
        )

    def _required_doubts(self, answer: JudgeAnswer, review: Review) -> dict[str, str]:
        doubts = {finding.id: finding for finding in review.doubts if finding.rule not in _BEYOND_CRITERIA}
        criteria = {each.id for each in self._job.criteria}
        refused = {each.id for each in answer.doubts if not self._ties(each, criteria)}
        required = {}
        for tie in answer.doubts:
            if tie.id in doubts and tie.id not in refused:
                why = f"The judge says that {', '.join(tie.required_by)} asks for this: {self._hide(tie.reason or '')}"
                required[fingerprint(doubts[tie.id])] = why
        return required

    def _ties(self, tie: JudgedDoubt, criteria: set[str]) -> bool:
        """A tie names criteria that exist, and quotes a file of the change."""
        if not tie.required_by or not criteria.issuperset(tie.required_by):
            return False
        return self._from_root(tie.path or ".") in self._changed and self._line_of(tie) is not None

    def _kept(self, entry: Quoting) -> Quoting:
        path = entry.path and self._from_root(entry.path)
        return replace(entry, path=path, quote=self._hide(entry.quote or ""), reason=self._hide(entry.reason or ""))

    def _from_root(self, path: str) -> str:
        """A judge may name a file absolutely, or from the folder that it works in."""
        root = self._seen.checkout.root
        usual = os.path.relpath(root / path, root)
        local = os.path.relpath(self._workdir / path, root)
        return local if usual not in self._changed and local in self._changed else usual

    def _line_of(self, entry: JudgedCriterion | JudgedDefect | JudgedDoubt) -> int | None:
        """Where the quotation starts in the reviewed tree. The story's own words are no evidence."""
        if not entry.path or "\0" in entry.path:
            return None
        path = self._from_root(entry.path)
        if path in self._job.guarded_files:
            return None
        checkout = self._seen.checkout
        content = checkout.blob(path, checkout.entry(self._seen.trees, path)) or b""
        return line_of_quote(entry.quote or "", content.decode(errors="replace"))


def line_of_quote(quote: str, text: str) -> int | None:
    """Counts from 1. The quotation may be wrapped or indented otherwise than the text."""
    wanted = " ".join(quote.split())
    position = " ".join(text.split()).find(wanted)
    if len(wanted) < _SHORTEST_QUOTE or position < 0:
        return None
    for number, line in enumerate(text.split("\n"), 1):
        position -= sum(len(word) + 1 for word in line.split())
        if position < 0:
            return number
    return None
