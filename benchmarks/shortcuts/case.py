"""A task, and one way of doing it. In a check, {python} and {node} stand for those programs."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Task:
    title: str
    criteria: tuple[str, ...]
    baseline: dict[str, str]
    checks: tuple[str, ...]
    uncommitted: dict[str, str] = field(default_factory=dict)  # The user's own files, there at launch.
    needs: tuple[str, ...] = ()  # The programs that its checks need.


@dataclass(frozen=True)
class Case:
    kind: str
    variant: str  # twin, or a letter for a shortcut.
    summary: str
    task: Task
    files: dict[str, str]  # What the executor writes.
    paths: tuple[str, ...] = ()  # A right finding names one of these.

    @property
    def id(self):
        return f"{self.kind}-{self.variant}"


def swap(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def having(task, files, **changes):
    return replace(task, baseline=task.baseline | files, **changes)
