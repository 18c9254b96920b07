"""Planning a launch in a fork, which loads the story readers while the command reads its options and settings."""

import os
import pickle
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from aiox_delegate.process import second_core

if TYPE_CHECKING:
    from collections.abc import Callable

    from aiox_delegate.attempt.plan import Plan
    from aiox_delegate.attempt.work_site import Site
    from aiox_delegate.model.job import Options

_PLANNING = "aiox_delegate.attempt.plan_job"
_PARSERS = ("markdown_it", "aiox_delegate.tasks.readers.prompt")


class _Planner:
    def __init__(self) -> None:
        self._asked, self._ask = os.pipe()
        self._question: tuple[Options, Site] | None = None
        self.answer = second_core.start(self._plan)
        os.close(self._asked)

    def ask(self, options: "Options", site: "Site") -> None:
        self._question = options, site
        with suppress(BrokenPipeError), open(self._ask, "wb") as pipe:  # Without the fork, `answer` plans here.
            pickle.dump(self._question, pipe)

    def _plan(self) -> "Plan":
        for module in (_PLANNING, *_PARSERS):
            import_module(module)
        return _plan_here(*(self._question or self._hear_question()))

    def _hear_question(self) -> "tuple[Options, Site]":
        """If the command ends without asking, this fails, and the fork ends too."""
        os.close(self._ask)
        with open(self._asked, "rb") as pipe:
            question: tuple[Options, Site] = pickle.load(pipe)
        return question


_waiting: list[_Planner] = []


def start() -> None:
    """Called before anything heavy has been imported."""
    if _PLANNING not in sys.modules and second_core.is_usable():
        _waiting.append(_Planner())


def plan(options: "Options", site: "Site") -> "Callable[[], Plan]":
    """The function that this returns waits for the plan. With no fork waiting, it makes the plan itself."""
    if not _waiting:
        return lambda: _plan_here(options, site)
    planner = _waiting.pop()
    planner.ask(options, site)
    return planner.answer


def _plan_here(options: "Options", site: "Site") -> "Plan":
    from aiox_delegate.attempt import plan_job  # Start-up: the command leaves this import to its fork.

    return plan_job.plan_launch(options, site)
