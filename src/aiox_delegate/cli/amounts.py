"""Cost and tokens in the few characters that a table has for them."""

from aiox_delegate.model.caps import Caps
from aiox_delegate.model.execution import Usage


def spent(used: Usage) -> str:
    """Dollars if the provider reports them, and otherwise tokens."""
    if used.cost_usd is not None:
        return f"${used.cost_usd:.2f}"
    return f"{_rounded(used.tokens)} tok" if used.tokens else ""


def against_cap(used: Usage, caps: Caps) -> str:
    if caps.cost_usd is not None:
        return f"${used.cost_usd or 0:.2f}/${caps.cost_usd:.2f}"
    if caps.tokens is not None:
        return f"{_rounded(used.tokens)}/{_rounded(caps.tokens)} tok"
    return spent(used)


def _rounded(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    return f"{count // 1000}k" if count >= 10_000 else str(count)
