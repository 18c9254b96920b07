"""Completing the records of format versions 1 and 2, which say some things only in words.

The wordings here are those that the old releases wrote. They do not follow today's messages.
"""

import re
from typing import Any

from aiox_delegate.model.batch import Batch
from aiox_delegate.model.review import Review, Trials
from aiox_delegate.model.run import Run

_LACKS_SETUP = "the cause lies with this machine or the configuration, so another attempt would not help"
_OVERWRITTEN = "this protected file, which git ignores, was changed or deleted"


def complete(kind: type, data: Any) -> None:
    """Adds the fields that a document lacks. A later release writes every field, so its documents stay as they are."""
    if kind is Run:
        data.setdefault("lacks_setup", (data.get("reason") or "").startswith(_LACKS_SETUP))
    elif kind is Batch:
        finished = [name for name, (_, reason) in data["set_aside"].items() if reason.startswith("already")]
        data.setdefault("finished", finished)
    elif kind in (Review, Trials):
        for finding in data.get("findings" if kind is Review else "test_findings", ()):
            if "remedy" not in finding:
                _complete_finding(finding)


def _complete_finding(finding: dict[str, Any]) -> None:
    message = finding["message"]
    if finding["item"] == "criteria":
        finding["criterion"] = message.partition(": ")[0]
    if command := re.match(r"(?s)`(.+?)` ", message):
        finding["command"] = command[1]
    if message == _OVERWRITTEN:
        finding["remedy"] = "restore"
    if finding.get("rule") == "task-blocked" and _LACKS_SETUP in message:
        finding["remedy"] = "setup"
