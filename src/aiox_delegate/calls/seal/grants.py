"""The paths that the user opens to checks with `review.readable` and `review.writable`."""

import os
from contextlib import suppress
from pathlib import Path

from aiox_delegate.calls.seal.hidden_folders import SHARED
from aiox_delegate.model.config import ReviewSettings
from aiox_delegate.process.sandbox.rules import Access, Rule


class Grants:
    """A path inside the checkout needs no grant, since a check has its own copy of that."""

    def __init__(self, settings: ReviewSettings, checkout: Path, project: str) -> None:
        def outside(names: tuple[str, ...]) -> list[Path]:
            paths = (Path(os.path.normpath(checkout / project / os.path.expanduser(name))) for name in names)
            return [path for path in paths if not path.resolve().is_relative_to(checkout)]

        self.readable = outside(settings.readable)
        self.writable = outside(settings.writable)

    def make_folders(self) -> None:
        """A sealed command could not make them itself."""
        for path in self.writable:
            with suppress(OSError):
                path.mkdir(parents=True)

    def rules(self) -> list[Rule]:
        return [*_rules(self.readable, "read"), *_rules(self.writable, "write")]


def _rules(paths: list[Path], access: Access) -> list[Rule]:
    """A link in a shared folder is hidden with it, so its target is shown in its place too."""
    rules = [Rule(path.resolve(), access) for path in paths]
    return rules + [Rule(path, access) for path in paths if any(map(path.is_relative_to, SHARED))]
