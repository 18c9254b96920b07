"""One contract from the story, the prompt and the options."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate import tasks
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options
from aiox_delegate.model.task import Criterion, Task
from aiox_delegate.reports import prompts


def merged_task(options: Options, site: Site, story: Path | None, task: Task, text: str) -> Task:
    """The story, then the prompt, then the options."""
    said = tasks.read_prompt(text, str(options.prompt_file or "the prompt")) if text else Task(format="prompt")
    planned: Sequence[tuple[str, ...]] = ((), (), ())
    if story and task.format == "pipeline-task":
        from aiox_delegate.stories.staged import pipeline

        planned = pipeline.planned_scope(story)
    if malformed := [entry for entry in options.inputs if "=" not in entry]:
        raise InputError(f"--input {malformed[0]} has no value", "write it as name=value")
    inputs = tasks.bind_inputs(task, dict(entry.split("=", 1) for entry in options.inputs))
    given = "Inputs:\n" + prompts.bullets(f"{name}: {value}" for name, value in inputs.items()) if inputs else ""

    def paths(entries: Iterable[str]) -> tuple[str, ...]:
        inside = f"{site.root}/"
        return each_once(
            os.path.relpath(entry, site.workdir) if entry.startswith(inside) else entry for entry in entries
        )

    return replace(
        task,
        title=task.title or said.title,
        body="\n\n".join(filter(None, (task.body, given, text))),
        criteria=_with_criteria(task.criteria, [*said.criteria, *(Criterion("", text) for text in options.criteria)]),
        definition_of_done=each_once(task.definition_of_done, said.definition_of_done),
        allowed=paths((*task.allowed, *planned[0], *said.allowed, *options.allow)),
        forbidden=paths((*task.forbidden, *planned[1], *said.forbidden, *options.forbid)),
        allowed_prose=each_once(task.allowed_prose, said.allowed_prose),
        forbidden_prose=each_once(task.forbidden_prose, said.forbidden_prose),
        mentioned=each_once(task.mentioned, said.mentioned),
        non_goals=each_once(task.non_goals, said.non_goals, options.non_goals),
        checks=each_once(task.checks, planned[2], said.checks, options.checks),
        warnings=each_once(task.warnings, said.warnings),
    )


def each_once(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry for group in groups for entry in group if entry.strip()))


def _with_criteria(first: tuple[Criterion, ...], further: list[Criterion]) -> tuple[Criterion, ...]:
    by_id, texts = {criterion.id: criterion for criterion in first}, {"", *(criterion.text for criterion in first)}
    for criterion in further:
        if criterion.text.strip() not in texts:
            name, number = criterion.id, len(by_id)
            while not name or name in by_id:
                name = f"AC{(number := number + 1)}"
            by_id[name] = Criterion(name, criterion.text)
            texts.add(criterion.text)
    return tuple(by_id.values())
