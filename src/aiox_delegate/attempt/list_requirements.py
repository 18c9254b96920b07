"""The criteria, checks and further checklist items that a review will hold the work to."""

from collections.abc import Iterable
from pathlib import Path

from aiox_delegate.attempt.merge_contract import each_once
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.model.config import ChecklistEntry
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check, Requirement
from aiox_delegate.model.requirements import requirement
from aiox_delegate.model.review import STANDARD_ITEMS
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import slug_of
from aiox_delegate.project.load_config import Project
from aiox_delegate.text.read_input import read_text


def requirements_of(
    task: Task, site: Site
) -> tuple[tuple[Check, ...], tuple[Requirement, ...], tuple[Requirement, ...]]:
    project, here = site.project, site.from_root(site.workdir)
    home = site.from_root(project.folder)
    checks = [Check(command, home) for command in each_once(project.config.review.checks)]
    checks += [Check(command, site.from_root(folder)) for command, folder in project.aidf_checks]
    optional = task.checks[:1] if task.tests_required is False else ()  # The first is the task's own test command.
    checks += [Check(command, here, required=command not in optional) for command in task.checks]
    declared = {check.command for check in checks}
    criteria = tuple(requirement(criterion.id, criterion.text, declared) for criterion in task.criteria)
    checks += [Check(command, here) for each in criteria for command in each.commands if command not in declared]
    extra = list(_project_items(project, declared))
    checks += [Check(command, home, each.id) for each in extra for command in each.commands]
    if task.definition_of_done:
        parts = [requirement("", line, declared) for line in task.definition_of_done]
        commands, suffice = each_once(*(part.commands for part in parts)), all(part.commands_suffice for part in parts)
        extra.append(Requirement("definition-of-done", "; ".join(task.definition_of_done), commands, suffice))
        checks += [Check(command, here, "definition-of-done") for command in commands]
    taken = [*STANDARD_ITEMS, *(each.id.casefold() for each in (*criteria, *extra))]
    if len(set(taken)) < len(taken):
        twice = next(name for name in taken if taken.count(name) > 1)
        raise InputError(f"two checklist items have the id {twice}", "rename the one in review.checklist")
    return tuple(dict.fromkeys(checks)), criteria, tuple(extra)


def _project_items(project: Project, declared: set[str]) -> Iterable[Requirement]:
    entries: list[ChecklistEntry] = []
    for entry in project.config.review.checklist:
        if isinstance(entry, ChecklistEntry):
            entries.append(entry)
        elif entry.lower().endswith(".md") and ((project.folder / entry).exists() or " " not in entry):
            entries += [ChecklistEntry(text=text) for text in _checklist_lines(project.folder / entry)]
        else:
            entries.append(ChecklistEntry(text=entry))
    for number, entry in enumerate(entries, 1):
        name = slug_of(entry.id or "") or f"project-{number}"
        if not (entry.command or entry.text):
            raise InputError(f"review.checklist: item {name} is empty", "give it a `text` or a `command`")
        if entry.command:
            yield Requirement(name, entry.text or entry.command, (entry.command,), commands_suffice=True)
        else:
            yield requirement(name, entry.text or "", declared)


def _checklist_lines(path: Path) -> list[str]:
    from aiox_delegate.project.checklist_file import items

    found = items(read_text(path))
    if not found:
        raise InputError(f"{path} lists no checklist item", "write each as `- [ ] text`")
    return found
