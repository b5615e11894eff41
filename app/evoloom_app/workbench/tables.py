"""A table on screen: searched, sorted, and shown a page at a time."""

import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from evoloom import Output
from evoloom.core.arrays import Ints
from evoloom.core.result import Columns
from evoloom_app.computing import jobs
from evoloom_app.computing.errand import Errand
from evoloom_app.workbench.readout import heading, number_text

PAGE_ROWS = 14
MAX_COLUMNS = 40
QUICK_CELLS = 50_000  # that can be searched or sorted while others wait


@dataclass(frozen=True)
class OpenTable:
    name: str
    columns: Columns
    search: str
    sort: str
    descending: bool
    page: int

    @classmethod
    def among(cls, tables: Mapping[str, Columns], asked: Mapping[str, Any]) -> Self:
        """The table and view that the browser asks for, or else the first table."""
        name = asked["table"] if asked.get("table") in tables else next(iter(tables))
        search, sort = str(asked.get("search", "")), str(asked.get("sort", ""))
        page = int(asked.get("page", 0))
        return cls(name, tables[name], search, sort, bool(asked.get("descending")), page)

    def rows(self) -> Ints:
        """The rows whose text holds the search, in order."""
        rows = np.arange(len(next(iter(self.columns.values()), ())))
        if search := self.search.lower():
            found = np.zeros(rows.size, bool)
            for column in self.columns.values():
                if column.dtype.kind in "OUT":
                    found |= np.array([search in str(c).lower() for c in column.tolist()], bool)
            rows = rows[found]
        if self.sort not in self.columns:
            return rows
        keys, direction = self.columns[self.sort][rows], -1 if self.descending else 1
        if keys.dtype.kind in "OUT":
            return rows[np.argsort([str(key) for key in keys], kind="stable")[::direction]]
        return rows[np.argsort(keys * float(direction), kind="stable")]

    @property
    def is_laborious(self) -> bool:
        cells = sum(column.size for column in self.columns.values())
        return cells > QUICK_CELLS and bool(self.search or self.sort in self.columns)

    def selected(self) -> Columns:
        rows = self.rows()
        return {name: column[rows] for name, column in self.columns.items()}

    def screenful(self, rows: Ints) -> dict[str, Any]:
        pages = max(1, math.ceil(rows.size / PAGE_ROWS))
        page = min(max(self.page, 0), pages - 1)
        shown = rows[page * PAGE_ROWS :][:PAGE_ROWS]
        columns = dict(list(self.columns.items())[:MAX_COLUMNS])
        cells = [[number_text(x, 4)[:300] for x in c[shown].tolist()] for c in columns.values()]
        return {
            "table": self.name,
            "search": self.search,
            "sort": self.sort,
            "descending": self.descending,
            "columns": [
                [n, heading(n, columns), c.dtype.kind in "iuf"] for n, c in columns.items()
            ],
            "unshown": len(self.columns) - len(columns),
            "rows": [[int(row), *line] for row, *line in zip(shown, *cells, strict=True)],
            "count": int(rows.size),
            "page": page,
            "pages": pages,
        }


class RowFinder:
    """Searches and sorts a large table in a thread, and once for all of its pages."""

    def __init__(self, errand: Errand) -> None:
        self.errand, self._key = errand, ""
        self._columns: Columns | None = None
        self._asked: tuple[str, str, bool] | None = None

    def of(self, table: OpenTable | None) -> Ints | None:
        """None while they are being found."""
        if not (table and table.is_laborious):
            self.release()
            return table.rows() if table else None
        asked = table.search, table.sort, table.descending
        if table.columns is not self._columns or asked != self._asked:
            self._columns, self._asked, self._key = table.columns, asked, secrets.token_hex()
        self.errand.follow(self._key)
        if not self.errand.error:
            self.errand.start(jobs.THREADS, lambda progress: Output(table.rows()))
        return self.errand.output.value if self.errand.output else None

    def release(self) -> None:
        self._columns = None
        self.errand.follow("")
