"""The folder of a plan, whose tasks take their criteria and context from the files beside them."""

from pathlib import Path

from aiox_delegate.model.text import uncoloured
from aiox_delegate.text.read_input import read_text

# The files that stand for a whole folder, in the order in which they are looked for.
_TASK_FILES = ("tasks.md", "tasks.json", "tasks/tasks.json", "prd.json")


class PlanFolder:
    """With no path, as for a file that was read from git, the folder holds nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    @property
    def name(self) -> str:
        return self.path.name if self.path else ""

    def is_under(self, name: str) -> bool:
        return self.path is not None and name in self.path.parts[-4:-1]

    def files(self, *patterns: str) -> tuple[str, ...]:
        if self.path is None:
            return ()
        found = []
        for pattern in patterns:
            found += sorted(self.path.glob(pattern))
        return tuple(file.relative_to(self.path).as_posix() for file in found if file.is_file())

    def text(self, name: str) -> str:
        if self.path is None or not (self.path / name).is_file():
            return ""
        return uncoloured(read_text(self.path / name))


def task_file_of(folder: Path) -> Path | None:
    """The file that holds the tasks, if this is the folder of one plan."""
    for name in _TASK_FILES:
        if (folder / name).is_file():
            return folder / name
    proposal = folder / "proposal.md"
    return proposal if proposal.is_file() and "openspec" in folder.resolve().parts else None
