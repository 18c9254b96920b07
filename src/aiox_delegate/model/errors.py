"""Expected failures. Each says what failed and what to do next."""

from collections.abc import Iterable
from difflib import get_close_matches


class AioxError(Exception):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __reduce__(self) -> tuple[object, ...]:
        """Lets an error be pickled for another process, whatever arguments its class takes."""
        return _blank, (type(self), self.message), self.__dict__


def _blank(kind: type[AioxError], message: str) -> AioxError:
    return kind.__new__(kind, message)


class ReviewFailedError(AioxError):
    """An item of the review fails."""


class InputError(AioxError):
    """Bad usage, input or configuration."""


class ProviderMissingError(AioxError):
    """The provider's command is not installed."""


class RepositoryError(AioxError):
    """The repository is not ready: not git, dirty, busy, changed since the review, or in conflict."""


class PolicyError(AioxError):
    """The work may not be delegated as it stands."""


class StillRunningError(AioxError):
    """The run has not ended."""


class ReviewOpenError(AioxError):
    """Nothing fails, but an item still needs judgement."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a mistyping of."""
    close = get_close_matches(word, list(choices))
    with_swapped_letters = [choice for choice in close if sorted(choice) == sorted(word)]
    return next(iter(with_swapped_letters + close), None)


def choose_from(word: str, choices: Iterable[str]) -> str:
    """A hint for a name that is not among `choices`."""
    names = list(choices)
    guess = nearest(word, names)
    return f"did you mean {guess}?" if guess else f"use one of: {', '.join(names)}"


def some(names: Iterable[str], most: int = 5) -> str:
    """A list short enough for one line."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def unfit_name(error: UnicodeEncodeError) -> InputError:
    """Providers and test runners take paths as text, so they cannot be told one whose bytes are no text."""
    start = error.object.rfind(" ", 0, error.start) + 1
    name = error.object[start : error.end]
    hint = "rename that folder or, if it is your home folder, set XDG_STATE_HOME to a folder outside it"
    return InputError(f"the name that begins with {name} is not UTF-8, so it cannot be passed on", hint)


def described(error: Exception) -> str:
    """The error as the reason for which a run ended."""
    if isinstance(error, UnicodeEncodeError):
        error = unfit_name(error)
    if isinstance(error, AioxError):
        return f"{error.message} ({error.hint})"
    return f"{type(error).__name__}: {error}"
