"""Naming a batch's tasks, and finding what each waits for."""

from collections.abc import Sequence
from pathlib import Path

from aiox_delegate.merging.batch_branch import ALREADY
from aiox_delegate.model import graph
from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.task import Task
from aiox_delegate.project.load_config import Project
from aiox_delegate.stories import list_tasks
from aiox_delegate.stories.dependencies import Found, Names, Surroundings, has_exact_ids

Needs = dict[str, tuple[str, ...]]


def gather(paths: Sequence[Path]) -> Found:
    """Every plan counts from 1. In a batch of several, an id therefore starts with the name of its plan's folder."""
    listed = list_tasks.tasks_at(paths)
    plan_folders = {path.parent for path, tasks in listed.items() if any(task.is_in_plan for task in tasks)}
    found: Found = {}
    for path, tasks in listed.items():
        for task in tasks:
            name = task.id or path.stem
            if task.is_in_plan and task.format != "openspec" and len(plan_folders) > 1:
                name = _in_plan(path, name)
            if name in found:
                problem = f"the id {name} is in both {found[name][0]} and {path}"
                raise InputError(problem, "give each task an id of its own")
            found[name] = (path, task)
    return found


def _in_plan(path: Path, task_id: str) -> str:
    return f"{path.parent.name}.{task_id}"


def needs(found: Found, project: Project, *, force: bool = False) -> tuple[Needs, dict[str, list[str]]]:
    """For each task that is to run, those of the batch that it waits for, and warnings about its notes.

    Finished tasks are left out. So are a plan's shelved tasks and those that depend on them, unless forced.
    """
    notes = _Notes(found, project, force)
    waits = {name: notes.waits_for(name) for name, (_, task) in found.items() if task.state != "finished"}
    for name in waits:
        for other in notes.holds_up(name):
            waits.get(other, []).append(name)
    stated = _among_themselves(waits)
    shelved = {name for name in waits if found[name][1].state == "shelved" and found[name][1].is_in_plan}
    if shelved and not force:
        for name in shelved | graph.stopped_by(stated, shelved):
            del waits[name]
    _keep_plans_in_order(waits, found)
    return _among_themselves(waits), notes.warnings


def _among_themselves(waits: dict[str, list[str]]) -> Needs:
    among = {}
    for name, others in waits.items():
        among[name] = tuple(dict.fromkeys(other for other in others if other in waits))
    return among


def _keep_plans_in_order(waits: dict[str, list[str]], found: Found) -> None:
    last_in: dict[Path, str] = {}
    for name, others in waits.items():
        path, task = found[name]
        if task.in_order and path in last_in:
            others.append(last_in[path])
        last_in[path] = name


def why_left_out(task: Task) -> str:
    """For a task that `needs` leaves out."""
    if task.state == "finished":
        return f"{ALREADY} {task.status}"
    return f"its status is {task.status}; --force runs it" if task.state == "shelved" else "it depends on shelved work"


class _Notes:
    """Reads the dependencies that the tasks of a batch state."""

    def __init__(self, found: Found, project: Project, force: bool) -> None:
        self.found = found
        self.force = force
        self.names = Names(found)
        self.surroundings = Surroundings(project)
        self.warnings: dict[str, list[str]] = {}

    def waits_for(self, name: str) -> list[str]:
        others = []
        for reference in self.found[name][1].depends_on:
            other = self._in_batch(reference, name)
            if other:
                others.append(other)
            else:
                self._require_done(reference, name)
        return others

    def holds_up(self, name: str) -> list[str]:
        others = (self._in_batch(reference, name) for reference in self.found[name][1].blocks)
        return [other for other in others if other]

    def _in_batch(self, reference: str, asker: str) -> str | None:
        path, task = self.found[asker]
        if task.is_in_plan and _in_plan(path, reference) in self.found:
            return _in_plan(path, reference)
        return self.names.resolve(reference, task)

    def _require_done(self, reference: str, name: str) -> None:
        path, task = self.found[name]
        outside = self.surroundings.find(reference, task, path)
        said = f"task {name} depends on {reference}"
        if outside and outside[1].state == "finished":
            return
        if self.force:
            self.warnings.setdefault(name, []).append(f"{said}, which is not known to be finished")
        elif outside:
            hint = f"add {outside[0]} to the batch, finish it first, or pass --force"
            raise InputError(f"{said}, which is neither finished nor in the batch", hint)
        elif has_exact_ids(task) or self.names.could_name(reference):
            hint = f"add it to the batch, drop the dependency, or {choose_from(reference, list(self.found)[:50])}"
            raise InputError(f"{said}, which is not in the batch", hint)
        else:
            self.warnings.setdefault(name, []).append(f"{said}, which names no task")
