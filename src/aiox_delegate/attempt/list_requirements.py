"""The criteria, checks and further checklist items that a review will hold the work to."""

import shlex
from pathlib import Path
from typing import NamedTuple

from aiox_delegate.attempt.merge_contract import each_once
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.model import scope
from aiox_delegate.model.config import ChecklistEntry
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check, Requirement
from aiox_delegate.model.requirements import requirement
from aiox_delegate.model.review import STANDARD_ITEMS
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import slug_of
from aiox_delegate.project import checklist_file
from aiox_delegate.project.load_config import Project
from aiox_delegate.text.read_input import read_text


class Demands(NamedTuple):
    checks: tuple[Check, ...]
    criteria: tuple[Requirement, ...]
    extra_items: tuple[Requirement, ...]


def requirements_of(task: Task, site: Site, story: Path | None = None) -> Demands:
    here, home = site.from_root(site.workdir), site.from_root(site.project.folder)
    checks = _declared_checks(task, site)
    declared = {check.command for check in checks}
    criteria = tuple(requirement(criterion.id, criterion.text, declared) for criterion in task.criteria)
    for criterion in criteria:
        checks += [Check(command, here) for command in criterion.commands if command not in declared]
    project_items = _project_items(site.project, declared)
    task_items = [*_definition_of_done(task, declared), *_outputs(task), *_checklists(task, site.project, story)]
    for items, folder in ((project_items, home), (task_items, here)):
        for item in items:
            checks += [Check(command, folder, item.id) for command in item.commands]
    _require_distinct([*criteria, *project_items, *task_items])
    return Demands(tuple(dict.fromkeys(checks)), criteria, (*project_items, *task_items))


def _declared_checks(task: Task, site: Site) -> list[Check]:
    project = site.project
    checks = [Check(command, site.from_root(project.folder)) for command in each_once(project.config.review.checks)]
    checks += [Check(command, site.from_root(folder)) for command, folder in project.aidf_checks]
    optional = task.checks[:1] if task.tests_required is False else ()  # The first is the task's own test command.
    here = site.from_root(site.workdir)
    return checks + [Check(command, here, required=command not in optional) for command in task.checks]


def _require_distinct(requirements: list[Requirement]) -> None:
    taken = set(STANDARD_ITEMS)
    for each in requirements:
        name = each.id.casefold()
        if name in taken:
            raise InputError(f"two checklist items have the id {name}", "rename the one in review.checklist")
        taken.add(name)


def _definition_of_done(task: Task, declared: set[str]) -> list[Requirement]:
    if not task.definition_of_done:
        return []
    parts = [requirement("", line, declared) for line in task.definition_of_done]
    commands = each_once(*(part.commands for part in parts))
    suffice = all(part.commands_suffice for part in parts)
    return [Requirement("definition-of-done", "; ".join(task.definition_of_done), commands, suffice)]


def _outputs(task: Task) -> list[Requirement]:
    """A check looks for the files, so that it sees the tree that would land. No executor may write under `.aiox/`."""
    paths = [path for path in task.outputs if not path.removeprefix("./").startswith(scope.STANDING)]
    if not paths:
        return []
    command = shlex.join(["ls", "-d", "--", *paths])
    return [Requirement("outputs", f"These files exist: {', '.join(paths)}", (command,), commands_suffice=True)]


def _checklists(task: Task, project: Project, story: Path | None) -> list[Requirement]:
    """Each checklist that a task names is one item. One that cannot be found is still the reviewer's to settle."""
    beside = [story.parent.parent / "checklists", story.parent] if story else []
    items: dict[str, Requirement] = {}
    for name in task.checklists:
        file_name = f"{Path(name).name.removesuffix('.md')}.md"
        files = [folder / file_name for folder in (*beside, *project.checklist_folders)]
        found = next((file for file in files if file.is_file()), None)
        points = checklist_file.items(read_text(found)) if found else []
        text = "\n- ".join([f"The checklist {file_name} is met", *points])
        item_id = slug_of(f"checklist-{file_name.removesuffix('.md').removesuffix('-checklist')}").lower()
        items[item_id] = Requirement(item_id, text if found else f"{text} (the file was not found)")
    return list(items.values())


def _project_items(project: Project, declared: set[str]) -> list[Requirement]:
    entries = [each for written in project.config.review.checklist for each in _checklist_entries(written, project)]
    items = []
    for number, entry in enumerate(entries, 1):
        name = slug_of(entry.id or "") or f"project-{number}"
        if entry.command:
            items.append(Requirement(name, entry.text or entry.command, (entry.command,), commands_suffice=True))
        elif entry.text:
            items.append(requirement(name, entry.text, declared))
        else:
            raise InputError(f"review.checklist: item {name} is empty", "give it a `text` or a `command`")
    return items


def _checklist_entries(written: str | ChecklistEntry, project: Project) -> list[ChecklistEntry]:
    """An entry of `review.checklist` is an item, the text of one, or a markdown file of them."""
    if isinstance(written, ChecklistEntry):
        return [written]
    path = project.folder / written
    if not (written.lower().endswith(".md") and (" " not in written or path.exists())):
        return [ChecklistEntry(text=written)]
    texts = checklist_file.items(read_text(path))
    if not texts:
        raise InputError(f"{path} lists no checklist item", "write each as `- [ ] text`")
    return [ChecklistEntry(text=text) for text in texts]
