"""When a criterion is settled by a command. No other text of a story is ever run."""

import re
from collections.abc import Collection

from aiox_delegate.model.job import Requirement
from aiox_delegate.model.known_runners import is_known_runner

_PASSING = frozenset(
    """pass passes passing passed succeed succeeds successfully green clean cleanly
    passa passam passando passar pasa pasan pasando sucesso éxito""".split()
)
_FILLER = frozenset(
    """all the and still must should is are run runs running with without no zero errors error existing new
    test tests suite unit lint linting eslint typecheck type check checks typescript compilation build command
    e y o os a as el los las todos testes pruebas sem sin com con erro erros errores deve devem debe deben
    continua continuam""".split()
)
_SAYS_PASSES = (
    r"\b(?:exits?|returns?)(?: with)?(?: (?:exit )?(?:code|status))? (?:0|zero)\b"
    r"|\b(?:runs?|completes?|finishes|builds?|compiles?|reports?|has) (?:without|with no|no|zero) errors\b"
    r"|\b(?:completes?|finishes|builds|compiles|exits?) (?:successfully|cleanly)\b"
)


def requirement(name: str, text: str, declared: Collection[str]) -> Requirement:
    """ "`pnpm test` passes" has a command. "`pnpm lint` reports fewer warnings" asks for more, and has none."""
    if "`" in text:
        commands, rest = re.findall(r"`([^`\n]+)`", text), re.sub(r"`[^`\n]+`", " ", text)
    else:
        command, _, rest = text.strip().rpartition(" ")
        # Without backticks nothing shows where a runner's arguments end and the sentence goes on.
        commands = [command] if command in declared or is_known_runner(command, bare=True) else []
    words = set(re.findall(r"\w+", re.sub(_SAYS_PASSES, "passes", rest.casefold())))
    says_only_that = bool(words & _PASSING) and words <= _PASSING | _FILLER
    if commands and says_only_that and all(command in declared or is_known_runner(command) for command in commands):
        return Requirement(name, text, tuple(commands), commands_suffice=True)
    return Requirement(name, text)
