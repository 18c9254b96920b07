"""The checks of Rust, Go, Maven, Gradle, Ruby and .NET projects."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.toolchains.automation import Automation
from aiox_delegate.project.toolchains.proposal import Proposal, in_turn
from aiox_delegate.system.read_input import load_toml, read_bytes, read_text


def _as_spelled(
    automation: Automation, kind: str, tool: str, usual: list[str], lacks: str | None = None
) -> list[Proposal]:
    calls = automation.spellings(rf"(?:bundle exec |bin/)?{tool}", usual)
    return in_turn([Proposal(kind, call, tool, lacks) for call in calls])


def cargo(project: Path) -> Iterator[Proposal]:
    path = project / "Cargo.toml"
    if not path.is_file():
        return
    text = read_text(path)
    scope = " --workspace" if "workspace" in load_toml(text, str(path)) else ""
    is_configured = "clippy" in text or any(project.glob("*clippy.toml"))
    automation = Automation(project)
    if is_configured or any("cargo clippy" in line for line in automation.commands):
        lacks = None if shutil.which("cargo-clippy") else "clippy"
        yield from _as_spelled(automation, "lint", "cargo clippy", [f"cargo clippy{scope}"], lacks)
    yield from _as_spelled(automation, "test", "cargo test", [f"cargo test{scope}"])


def go(project: Path) -> Iterator[Proposal]:
    path = project / "go.mod"
    if not path.is_file():
        return
    if not re.search(r"(?m)^[ \t]*+module\b", read_text(path)):
        raise InputError(f"{path} has no module line", "correct the file")
    automation = Automation(project)
    if not automation.commands or any("go vet" in line for line in automation.commands):
        yield from _as_spelled(automation, "lint", "go vet", ["go vet ./..."])
    yield from _as_spelled(automation, "test", "go test", ["go test ./..."])


def jvm(project: Path) -> Iterator[Proposal]:
    """Both tools work offline here, because a sealed check has no network."""
    lacks = None if shutil.which("java") else "java"
    if (project / "pom.xml").is_file():
        program = "./mvnw" if (project / "mvnw").is_file() else "mvn"
        yield Proposal("test", f"{program} --batch-mode --offline test", "mvn", lacks)
    elif any(project.glob("build.gradle*")) or any(project.glob("settings.gradle*")):
        program = "./gradlew" if (project / "gradlew").is_file() else "gradle"
        yield Proposal("test", f"{program} --offline test", "gradle", lacks)


def ruby(project: Path) -> Iterator[Proposal]:
    if not any((project / name).is_file() for name in ("Gemfile", "Rakefile", ".rspec", "bin/rails")):
        return
    automation = Automation(project)
    for linter in ("rubocop", "standardrb"):
        yield from _as_spelled(automation, "lint", linter, [])
    prefix = "bundle exec " if (project / "Gemfile").is_file() else ""
    rakefile = project / "Rakefile"
    tasks = read_bytes(rakefile).decode(errors="replace") if rakefile.is_file() else ""
    if (project / ".rspec").is_file() or "RSpec::Core::RakeTask" in tasks:
        yield from _as_spelled(automation, "test", "rspec", [f"{prefix}rspec"])
    elif (project / "bin/rails").is_file():
        yield Proposal("test", "bin/rails test", "rails test")
    elif re.search(
        r"""TestTask\.(?:new|create)(?:\(?\s*(?::test\b|["']test["'])|\s*(?:do|\{|$))|task\W+test\b""", tasks
    ):
        yield Proposal("test", f"{prefix}rake test", "rake")


def dotnet(project: Path) -> Iterator[Proposal]:
    solutions = sorted([*project.glob("*.sln"), *project.glob("*.slnx")])
    test_projects = [file for file in sorted(project.glob("*.[cf]sproj")) if b"Test" in read_bytes(file)]
    for file in (solutions or test_projects)[:1]:
        yield Proposal("test", f"dotnet test {shlex.quote(file.name)} --no-restore", "dotnet test")
