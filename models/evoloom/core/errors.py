"""The one error that bad input raises."""

from collections.abc import Mapping, Sequence


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy.

    `choices` gives the names that a parameter could take to mend it, for a page to offer.
    `pages` names the models that read such a file, if it was given to the wrong one.
    """

    def __init__(
        self,
        message: str = "",
        *,
        choices: Mapping[str, Sequence[str] | Mapping[str, str]] | None = None,
        pages: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.choices, self.pages = dict(choices or {}), tuple(pages)

    def detached(self) -> "InputError":
        """A plain copy that can be kept or pickled: it holds no frames, and so no data."""
        kind = Setback if isinstance(self, Setback) else InputError
        return kind(str(self), choices=self.choices, pages=self.pages)


class Setback(InputError):
    """Nothing is wrong with the input, so the same work may succeed if it is tried again."""


def check_limit(amount: float, limit: float, what: str, remedy: str) -> None:
    """Refuse work past a stated limit before it starts."""
    if amount > limit:
        raise InputError(f"{what}: {amount:,.0f} is past the limit of {limit:,.0f}. {remedy}")
