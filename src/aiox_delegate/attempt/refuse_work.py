"""The reasons for which work may not be delegated as it stands."""

import os
import re
import shlex

from aiox_delegate.attempt.plan_job import (
    Plan,
)
from aiox_delegate.model import scope
from aiox_delegate.model.errors import PolicyError, some


def require_delegable(planned: Plan) -> None:
    """The spec's pre-conditions on the work itself."""
    task, options = planned.job.task, planned.job.options
    name = planned.story or "the prompt"
    if not options.force:
        if task.state in ("draft", "finished"):
            raise PolicyError(f"{name} is {task.state} (status: {task.status})", "make it ready, or pass --force")
        if task.other_role:
            problem = f"{name} is work for {task.other_role}, not for a developer"
            raise PolicyError(problem, "keep it with that role, or pass --force")
    if not task.criteria:
        also = "" if task.allowed else ", and the scope with --allow PATH"
        hint = f"add an Acceptance Criteria section, or pass --criterion TEXT{also}"
        raise PolicyError(f"{name} has no acceptance criteria", hint)
    if not task.allowed:
        raise PolicyError(f"{name} allows no path: pass --allow, or add an Allowed section", _ready_command(planned))
    if len(closed := scope.unwritable(task.allowed, task.forbidden)) == len(task.allowed):
        problem = f"Forbidden covers all that is allowed ({some(closed)}), and forbidden wins"
        raise PolicyError(problem, "narrow the Forbidden entry, or allow another path with --allow")
    if task.tests_required and not planned.job.checks:
        raise PolicyError(f"task {task.id} requires tests but has no check", "give it a test_command, or pass --check")


def _ready_command(planned: Plan) -> str:
    options, mentioned = planned.job.options, planned.job.task.mentioned
    given = {"-s": planned.story and os.path.relpath(planned.story), "--story-id": options.story_id}
    given |= {"-f": options.prompt_file and str(options.prompt_file), "-t": options.slug}
    given |= {"-d": options.workdir and str(options.workdir)}
    words = [word for flag, value in given.items() if value for word in (flag, value)]
    offered = [path for path in mentioned if not planned.job.scope.forbids(re.sub(r"^\./", "", path))][:40]
    allows = [word for path in offered or ["PATH"] for word in ("--allow", path)]
    lead = "if the paths that it mentions are the scope" if offered else "name the scope"
    if not (planned.story or options.prompt_file):
        return f"{lead}, add: {shlex.join(allows)}"
    return f"{lead}, run: {shlex.join(['aiox-delegate', planned.provider, *words, *allows])}"
