"""How long work reports on itself."""

from typing import Any, Protocol


class Progress(Protocol):
    """Called between chunks of work with the share done, from 0 to 1."""

    def __call__(self, fraction: float, message: str = "", partial: Any = None) -> None:
        """`partial` is a function that returns the Output so far; it is called only if shown."""


def silent(fraction: float, message: str = "", partial: Any = None) -> None:
    """The Progress that reports to nobody."""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """Map a sub-task's progress onto its part of the whole."""

    def report(fraction: float, message: str = "", partial: Any = None) -> None:
        progress(start + fraction * (stop - start), message, partial)

    return report
