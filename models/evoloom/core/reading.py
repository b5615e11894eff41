"""How a file was read: what a reader made of it, and what it did not use."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Account:
    """What the readers reported while one data parameter was read."""

    facts: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


class UnusedInput(UserWarning):
    """A reader that was called directly did not use part of its input."""


_account: ContextVar[Account | None] = ContextVar("account", default=None)


def tell(label: str, fact: object) -> None:
    """Report a fact about the file in hand, such as `tell("Format", "FASTA")`.

    A later fact with the same label replaces it.
    """
    if account := _account.get():
        account.facts[label] = f"{fact:,}" if type(fact) is int else str(fact)


def leave_out(sentence: str) -> None:
    """Report input that is not used: a note in a model's result, and otherwise a warning."""
    if account := _account.get():
        account.left_out.append(sentence)
    else:
        warnings.warn(sentence, UnusedInput, stacklevel=3)


@contextmanager
def accounting() -> Iterator[Account]:
    """Collect what readers report. An inner block keeps its reports from the outer one."""
    token = _account.set(account := Account())
    try:
        yield account
    finally:
        _account.reset(token)
