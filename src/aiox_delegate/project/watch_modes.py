"""Making a test runner that would watch for changes run once and end."""

import re
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.text.read_input import load_json, read_text

# A runner that watches, and the option that stops it. Of two such options, the later one counts.
_RUN_ONCE = {
    r"\bjest\b.* --watchAll(?![\w-]|[= ]false)(?!.*--watchAll[= ]false)": "--watchAll=false",
    r"\bjest\b.* --watch(?![\w-]|[= ]false)(?!.*--watch[= ]false)": "--watch=false",
    r"\bvitest\b(?!.*\brun\b|.*--watch=false)": "--run",
    r"\b(?:react-scripts|craco) test(?!.*--watchAll=false)": "--watchAll=false",
    r"\bng test(?!.*--(?:watch=false|no-watch))": "--watch=false",
}
_SCRIPT_CALL = re.compile(r"(npm|pnpm|yarn|bun) (?:run(?:-script)? )?([\w:.-]+)((?: [^&|;<>#\n]*)?)")


def run_once(command: str, folder: Path) -> str:
    """The command with the option that it needs, if it is a plain call of such a runner or of a script for one."""
    change, inside, rest = split_folder(command)
    if change:
        return change + run_once(rest, folder / inside)
    if script := script_of(command, folder):
        return with_option(command.strip(), script)
    is_plain = re.fullmatch(
        r"(?:(?:npx|yarn|pnpm|pnpm exec) )?(?:\S*/)?(?:jest|react-scripts|ng) [^&|;<>#\n]*", command
    )
    option = option_for(command) if is_plain else None
    return f"{command} {option}" if option else command


def script_of(command: str, folder: Path) -> str | None:
    """What a plain call of a package's script runs, with the call's arguments."""
    call = _SCRIPT_CALL.fullmatch(command.strip())
    script = scripts_in(folder).get(call[2]) if call else None
    return script + call[3] if call and script else None


def called_script(command: str) -> str | None:
    """The name of the package's script that this is a plain call of."""
    call = _SCRIPT_CALL.fullmatch(command.strip())
    return call[2] if call and not command.startswith("bun test") else None


def split_folder(command: str) -> tuple[str, str, str]:
    """For `cd web && npm test`: the start up to the second command, the folder, and that command."""
    found = re.match(r"""cd (?:'([^']+)'|"([^"$]+)"|([\w@./-]+)) *&& *""", command)
    if found is None:
        return "", "", command
    return found[0], found[1] or found[2] or found[3], command[found.end() :]


def with_option(call: str, script: str) -> str:
    """`call` runs this package script."""
    option = option_for(script)
    if option is None:
        return call
    needs_separator = call.startswith("npm ") and " -- " not in call
    return f"{call} -- {option}" if needs_separator else f"{call} {option}"


def option_for(script: str) -> str | None:
    """Only the last command of a script gets the arguments."""
    last = re.split(r"&&|\|\||;", script)[-1][:1000]
    return next((option for runner, option in _RUN_ONCE.items() if re.search(runner, last)), None)


def scripts_in(folder: Path) -> dict[str, str]:
    path = folder / "package.json"
    try:
        package = load_json(read_text(path), str(path)) if path.is_file() else None
    except InputError:  # The check itself will report that.
        return {}
    scripts = package.get("scripts") if isinstance(package, dict) else None
    if not isinstance(scripts, dict):
        return {}
    return {name: script for name, script in scripts.items() if isinstance(script, str)}
