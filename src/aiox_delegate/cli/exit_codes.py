"""Exit codes."""

from aiox_delegate.model import errors

_BY_ERROR: dict[type[errors.AioxError], int] = {
    errors.ReviewFailedError: 1,
    errors.InputError: 2,
    errors.ProviderMissingError: 3,
    errors.RepositoryError: 4,
    errors.PolicyError: 5,
    errors.StillRunningError: 6,
    errors.ReviewOpenError: 7,
}
BY_VERDICT = {"pass": 0, "fail": 1, "needs-review": 7}


def exit_code(error: errors.AioxError) -> int:
    return next(code for kind, code in _BY_ERROR.items() if isinstance(error, kind))


def by_status(status: str) -> int:
    return {"completed": 0, "running": 6}.get(status, 1)
