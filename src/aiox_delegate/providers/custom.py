"""A provider declared in the configuration: any command that takes a prompt and prints an answer."""

import re
from pathlib import Path
from typing import Any

from aiox_delegate.model.errors import InputError, nearest
from aiox_delegate.model.execution import CustomProvider, Invocation, Report, Request, Usage
from aiox_delegate.providers.base import Provider, confinement, home, left_in, outbox, own_cache
from aiox_delegate.providers.transcript import Transcript

_PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")  # `${name}` is a shell's.
_OPTIONS = ("model", "effort", "profile", "image")


class CustomTranscript(Transcript):
    def event(self, event: dict[str, Any]) -> str | None:
        return None

    def feed(self, line: bytes) -> str | None:
        """A line that looks like an event is only text here."""
        return line.decode(errors="replace").rstrip()

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        self.finished = self.progressed = True
        self.message = (left_in(_answer(request)) or stdout).strip()
        return super().report(request, exit_code, stdout, stderr, earlier)


class Custom(Provider):
    resumes = False
    reports_tokens = False

    def __init__(self, name: str, declared: CustomProvider) -> None:
        self.name, self.declared = name, declared
        self.install_hint = f"install it, or correct providers.{name}.command in the configuration"
        if not re.fullmatch(r"\w[\w.-]*", name):  # The provider's name becomes the log file's.
            raise InputError(f"{name} cannot be a provider's name", "use letters, digits, dots and dashes")
        if not declared.command or not declared.command[0] or any("\0" in word for word in declared.command):
            raise InputError(f"providers.{name}.command names no program", "write it as a list: [program, argument]")
        program = declared.command[0]
        self.executables = (str(Path(program).expanduser()) if program.startswith("~/") else program,)

    def invocation(self, request: Request) -> Invocation:
        argv, files = tuple(self._arguments(request)), {_answer(request): ""}
        if request.sandbox == "danger-full-access":
            return Invocation(argv=argv, enforced="nothing", files=files)
        if not request.can_confine():
            problem = f"{self.name} cannot be held to {request.sandbox}, because nothing confines commands here"
            raise InputError(problem, "see `aiox-delegate doctor`, or pass --sandbox danger-full-access")
        extra = [self._writable(request, written) for written in self.declared.writable]
        writes = "writes to the work tree and temporary folder"
        if request.sandbox == "read-only":
            writes = "no writes to the repository"
        enforced = f"our confinement: {writes}, network open"
        return Invocation(
            argv=argv,
            enforced=enforced,
            environment=own_cache(request, has_network=True),
            files=files,
            confinement=confinement(request, extra),
        )

    def _writable(self, request: Request, written: str) -> Path:
        path = home(request, written[2:]) if written.startswith("~/") else request.root / written
        if any(path.resolve().is_relative_to(kept.resolve()) for kept in (request.root, *request.git_dirs)):
            raise InputError(
                f"providers.{self.name}.writable names {path}, which is in the repository",
                "name only folders outside it: the sandbox level decides about the rest",
            )
        return path

    def _arguments(self, request: Request) -> list[str]:
        """No shell is involved, and a value is never split or read again."""
        values = {
            "workdir": request.workdir,
            "prompt_file": request.scratch / "prompt.md",
            "output": _answer(request),
            "sandbox": request.sandbox,
            "model": request.model,
            "effort": request.effort,
            "profile": request.profile,
            "image": request.images,
        }
        used = {name for word in self.declared.command for name in _PLACEHOLDER.findall(word)}
        for name in used - values.keys():
            if meant := nearest(name, values):  # Other words in braces belong to the command, as in awk.
                problem = f"providers.{self.name}.command has an unknown placeholder, {{{name}}}"
                raise InputError(problem, f"write {{{meant}}}")
        self.refuse(**{name: values[name] for name in _OPTIONS if name not in used})
        argv = [self.executables[0]]
        for word in self.declared.command[1:]:
            argv += self._expanded(word, values)
        return argv

    def _expanded(self, word: str, values: dict[str, Any]) -> list[str]:
        """An optional word without its value gives no argument, and a word with `{image}` gives one for each image."""
        names = [name for name in _PLACEHOLDER.findall(word) if name in values]
        missing = [name for name in names if not values[name]]
        if missing and word.startswith("-") and "=" in word:
            return []
        if missing:
            hint = f"give it, or make it optional in providers.{self.name}.command: --option={{{missing[0]}}}"
            raise InputError(f"{self.name} needs --{missing[0]}", hint)
        if "image" in names:
            return [_fill(word, values | {"image": image}) for image in values["image"]]
        return [_fill(word, values)]

    def transcript(self) -> Transcript:
        return CustomTranscript()


def _fill(word: str, values: dict[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), word)


def _answer(request: Request) -> Path:
    return outbox(request) / "answer.md"
