"""pandas, imported on first use: it is a fifth of a command's start, and few runs need it.

Modules that name `pd` in annotations need `from __future__ import annotations`.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeGuard

__all__ = ["inert", "is_frame", "is_missing", "pd"]


class _Pandas:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("pandas"), name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()


def is_frame(value: object) -> "TypeGuard[pd.DataFrame]":
    return "pandas" in sys.modules and isinstance(value, pd.DataFrame)


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return False
    return bool(pd.isna(cell) is True if "pandas" in sys.modules else cell is None or cell != cell)


def inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    risky = isinstance(cell, str) and len(cell) > 1 and cell.lstrip(" ")[:1] in tuple("=+-@\t\r")
    return "'" + cell if risky else cell
