"""The Panel component that carries a Session's messages to the browser and back."""

import json
import threading
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import panel as pn
import param
from panel.io.notebook import push
from panel.viewable import Child

from evoloom import Model
from evoloom_app import limits
from evoloom_app.charts import Page
from evoloom_app.computing.holdings import Holdings
from evoloom_app.glossary import glossary
from evoloom_app.lessons.exercise import Exercise
from evoloom_app.private_api import DirectComponent
from evoloom_app.workbench.session import Session

STATIC = Path(__file__).parent / "static"
HOLDINGS = Holdings(limits.PAGE_MEGABYTES)


def static(*names: str) -> str:
    return "\n".join((STATIC / name).read_text("utf-8") for name in names)


class Workbench(DirectComponent):
    """A model's page. Setting a parameter moves its control, and the reverse.

    The controls are the browser's own inputs, built from one description. That keeps the cost of
    a visitor, and of a slider move, to the charts and a single message.
    """

    charts = Child()
    initial = param.String()  # as JSON text, which costs Bokeh far less than a nested dict

    _esm = static(
        "dom.js",
        "authoring.js",
        "controls.js",
        "display.js",
        "edits.js",
        "explain.js",
        "lesson.js",
        "workbench.js",
    )
    _stylesheets = [static("colors.css", "workbench.css", "lesson.css")]  # noqa: RUF012

    def __init__(
        self,
        model: Model,
        page: Page,
        theme: str = "light",
        owner: str = "notebook",
        query: Mapping[str, str] | None = None,
        exercise: Exercise | None = None,
    ) -> None:
        document = pn.state.curdoc
        self._served: Any = document if document and document.session_context else None
        self._lock = threading.RLock()
        self._busy = self._woken = self._heard = self.closed = False
        with self._lock:
            self._busy = True
            self.session = Session(model, page, theme, owner, self._wake, exercise)
            if query is not None:
                self.session.open_link(query)
                self.session.display.board.width = 0
            terms = [astuple(term) for term in glossary()]
            fixed = {"served": query is not None, "glossary": terms}
            super().__init__(
                initial=json.dumps(self.session.refresh() | fixed),
                charts=pn.pane.Bokeh(self.session.display.board.layout, autodispatch=False),
                sizing_mode="stretch_width",
                margin=0,
            )
            self._busy = False
        self._watcher = model.param.watch(
            self._model_changed, list(model.fields()), onlychanged=False
        )
        if self._served:
            self._served.on_session_destroyed(lambda context: self.close())

    def close(self) -> None:
        """Stop following the model, and give up any job."""
        with self._lock:
            if not self.closed:
                self.closed = True
                self.session.model.param.unwatch(self._watcher)
                self.session.close()
                HOLDINGS.forget(self._shelve)

    def _shelve(self) -> None:
        if self._lock.acquire(blocking=False):  # or it is in use after all, in another thread
            try:
                self.session.shelve()
            finally:
                self._lock.release()

    def _count_memory(self) -> None:
        """A notebook's memory is its user's own affair, and a drag's outputs are soon gone."""
        session = self.session
        if self._served and session.resting:
            outputs = {output for pipeline in session.pipelines for output in pipeline.outputs}
            HOLDINGS.note(self._shelve, outputs, session.display.board.bytes_held)

    def _model_changed(self, *events: Any) -> None:
        if not self._busy:
            self._wake()

    def _wake(self) -> None:
        """Ask for a refresh, from any thread."""
        if self._served is None:
            if self._heard:  # a notebook loses what is sent before its view is listening
                self._refresh()
        elif not self._woken and not self.closed:
            self._woken = True
            # Added from another thread, a callback can be lost while the document holds its events.
            loop = self._served.session_context.server_context.application_context.io_loop
            loop.add_callback(self._served.add_next_tick_callback, self._refresh)

    def _handle_msg(self, data: Any) -> None:
        self._heard = True
        if data.get("do") == "leave":
            self.close()
        else:
            self._refresh(data)

    def _refresh(self, action: Any = None) -> None:
        with self._lock:
            self._woken = False
            if self.closed or self._busy:
                return
            documents = self.documents()
            self._busy = True
            for document, _ in documents:
                document.hold("combine")
            try:
                if action is not None:
                    self.session.handle(action)
                changed = self.session.refresh()
                edits, numbers = self.session.display.board.edits.take()
                if changed or edits:
                    self.send_now([json.dumps([changed, edits]), *([numbers] if numbers else [])])
                self._count_memory()
            finally:
                self._busy = False
                for document, comm in documents:
                    push(document, comm) if comm else document.unhold()
