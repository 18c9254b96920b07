"""One contract from the story, the prompt and the options."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate import tasks
from aiox_delegate.attempt import job_scope
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options
from aiox_delegate.model.task import Criterion, Task
from aiox_delegate.reports import prompts


def merged_task(options: Options, site: Site, story: Path | None, task: Task, text: str) -> Task:
    """The story, then the prompt, then the options."""
    said = tasks.read_prompt(text, str(options.prompt_file or "the prompt")) if text else Task(format="prompt")
    planned_allowed, planned_forbidden, planned_checks = _from_plan_artifact(story, task)
    inputs = _inputs(options, task)
    given = "Inputs:\n" + prompts.bullets(f"{name}: {value}" for name, value in inputs.items()) if inputs else ""
    allowed = (*task.allowed, *planned_allowed, *said.allowed, *options.allow)
    forbidden = (*task.forbidden, *planned_forbidden, *said.forbidden, *options.forbid)
    typed_criteria = [Criterion("", criterion) for criterion in options.criteria]
    merged = replace(
        task,
        title=task.title or said.title,
        body="\n\n".join(filter(None, (task.body, given, said.body if said.criteria else text))),
        criteria=_with_criteria(task.criteria, [*said.criteria, *typed_criteria]),
        definition_of_done=each_once(task.definition_of_done, said.definition_of_done),
        allowed=each_once(job_scope.as_meant(allowed, site)),
        forbidden=each_once(job_scope.every_reading(forbidden, site)),
        allowed_prose=each_once(task.allowed_prose, said.allowed_prose),
        forbidden_prose=each_once(task.forbidden_prose, said.forbidden_prose),
        mentioned=each_once(task.mentioned, said.mentioned),
        non_goals=each_once(task.non_goals, said.non_goals, options.non_goals),
        checks=each_once(task.checks, planned_checks, said.checks, options.checks),
        unrun_checks=each_once(task.unrun_checks, said.unrun_checks),
        depends_on=each_once(task.depends_on, said.depends_on),
        outputs=_outputs(task, inputs),
        warnings=each_once(task.warnings, said.warnings),
    )
    return job_scope.with_orders(merged, site)


def _from_plan_artifact(story: Path | None, task: Task) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """A pipeline record has no scope of its own. Its plan gives the allowed paths, forbidden paths and checks."""
    if story is None or task.format != "pipeline-task":
        return (), (), ()
    from aiox_delegate.stories.staged import pipeline

    return pipeline.planned_scope(story)


def _inputs(options: Options, task: Task) -> dict[str, str]:
    given = {}
    for entry in options.inputs:
        name, equals, value = entry.partition("=")
        if not equals:
            raise InputError(f"--input {entry} has no value", "write it as name=value")
        given[name] = value
    return tasks.bind_inputs(task, given)


def _outputs(task: Task, inputs: dict[str, str]) -> tuple[str, ...]:
    """A path may hold an input, as in `docs/{name}.md`. One that still has a gap or a wildcard cannot be looked for."""
    paths = []
    for path in task.outputs:
        for name, value in inputs.items():
            path = path.replace(f"{{{name}}}", value)
        if not set(path) & set("{}<>*"):
            paths.append(path)
    return each_once(paths)


def each_once(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry for group in groups for entry in group if entry.strip()))


def _with_criteria(first: tuple[Criterion, ...], further: list[Criterion]) -> tuple[Criterion, ...]:
    """A further criterion keeps its id if that is free, and is dropped if it repeats one."""
    by_id = {criterion.id: criterion for criterion in first}
    texts = {"", *(criterion.text for criterion in first)}
    for criterion in further:
        if criterion.text.strip() in texts:
            continue
        name, number = criterion.id, len(by_id)
        while not name or name in by_id:
            number += 1
            name = f"AC{number}"
        by_id[name] = Criterion(name, criterion.text)
        texts.add(criterion.text)
    return tuple(by_id.values())
