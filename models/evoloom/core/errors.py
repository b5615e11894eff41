"""The one error that bad input raises."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


def check_limit(amount: float, limit: float, what: str, remedy: str) -> None:
    """Refuse work past a stated limit before it starts."""
    if amount > limit:
        raise InputError(f"{what}: {amount:,.0f} is past the limit of {limit:,.0f}. {remedy}")
