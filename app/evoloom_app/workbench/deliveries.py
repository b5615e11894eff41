"""Files for the browser. They travel in pieces, so that a large one holds up no other visitor."""

import base64
from collections import deque
from functools import partial
from typing import Any

from evoloom_app.charts import Scene
from evoloom_app.computing.chores import Work
from evoloom_app.export.charts import file_stem, still_title
from evoloom_app.export.sizes import DPI, FORMAT, PRINT_THEME, WIDTH, layout_width
from evoloom_app.workbench.board import Board

PIECE = 2**20  # characters; base64 can be cut at any multiple of 4

File = dict[str, str]  # its "name", and its "text" or its bytes as "base64"


def _print(scene: Scene, form: str, width: float, dpi: int) -> File:
    from evoloom_app.export.printing import scene_bytes

    content = base64.b64encode(scene_bytes(scene, form, width, dpi)).decode()
    return {"name": f"{file_stem(still_title(scene))}.{form}", "base64": content}


def printing(board: Board, chart: int, form: str, width: str, dpi: str) -> Work[File]:
    """The work that makes one of the board's charts a file for print."""
    width_mm = WIDTH.parse(width)
    scene = board.redrawn(chart, PRINT_THEME, layout_width(width_mm))
    return partial(_print, scene, FORMAT.check(form), width_mm, DPI.parse(dpi))


class Outbox:
    def __init__(self) -> None:
        self._files: deque[File] = deque()
        self._sent = 0  # characters of the first file
        self.is_asked = True  # after a piece that says "more", the browser asks for the next

    def add(self, file: File) -> None:
        self._files.append(file)

    def piece(self) -> dict[str, Any] | None:
        """The next piece, if one is due. The last of a file has its name."""
        if not (self._files and self.is_asked):
            return None
        form = "text" if "text" in self._files[0] else "base64"
        content, start = self._files[0][form], self._sent
        piece: dict[str, Any] = {form: content[start : start + PIECE]}
        self._sent += PIECE
        if self._sent >= len(content):
            piece["name"], self._sent = self._files.popleft()["name"], 0
        self.is_asked = not self._files
        return piece | ({} if self.is_asked else {"more": True})
