"""What each of a visitor's actions does to their open page.

The browser sends an action, such as {"do": "set", ...}; the method `on_<action>` handles it, and
`refresh` returns the parts of the display that have changed. Nothing here depends on Panel.
"""

import base64
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from evoloom import InputError, Model
from evoloom.core import fields
from evoloom.core.sources import Upload
from evoloom.io.writers import csv_text
from evoloom_app import limits
from evoloom_app.charts import Page, speech
from evoloom_app.charts.plot import Click
from evoloom_app.computing import jobs
from evoloom_app.computing.jobs import explain
from evoloom_app.lessons.exercise import Exercise
from evoloom_app.lessons.focus import opening_tab
from evoloom_app.workbench import authoring, links
from evoloom_app.workbench.datasets import DataSets
from evoloom_app.workbench.deliveries import Outbox, printing
from evoloom_app.workbench.display import Display
from evoloom_app.workbench.pin import PIN, Pin, at_step
from evoloom_app.workbench.state import SCRIPT, THEORY, VIEW, PageState
from evoloom_app.workbench.sweep_tab import SWEEP

WRITING = "writing the file"
# The actions that leave the alerts standing.
_QUIET = ("hello", "marks", "more", "poll", "present", "resize", "rest", "upload")


def _step_number(text: str) -> int | None:
    return int(text[:9]) if text.isdecimal() else None


class Session(PageState):
    def __init__(
        self,
        model: Model,
        page: Page,
        theme: str,
        owner: str,
        wake: Callable[[], None],
        exercise: Exercise | None = None,
    ) -> None:
        super().__init__(model, page, theme, owner, wake, exercise)
        self._wake = wake
        self._data_sets = DataSets(type(model), self.settings, self.uploads)
        self._replies: dict[str, Any] = {}
        self._outbox, self._has_results = Outbox(), False
        self.display = Display(self, self.chart_clicked)
        self._phase: tuple[bool, bool] | None = None  # of the exercise: ended, and whole
        if exercise:
            exercise.begin(wake)
            self._views |= exercise.setup.views
            self._start |= exercise.setup.views
            self.tab = self.tabs[opening_tab(exercise.step)]
            self._follow_exercise(exercise)

    def _read_link(self, query: Mapping[str, str]) -> dict[str, Any]:
        """The values that can be used. Each of the others gets an alert."""
        if self.exercise and self.exercise.ended and not self.locked().isdisjoint(query):
            self.on_whole()
        locked = self.locked()
        free = {name: text for name, text in query.items() if name not in locked}
        values, rejects = links.read(self.settings, free, self.uploads)
        if self.exercise and (left := ", ".join(name for name in query if name in locked)):
            rejects.append(f"Part of the link was left out: {left}. {self.exercise.why_locked}")
        self.alerts += rejects
        return values

    def open_link(self, query: Mapping[str, str]) -> None:
        own = {n: text for n, text in query.items() if n.split(".")[0] not in ("tab", "step", PIN)}
        self.alerts = []
        self._assign(self._read_link(own))
        self.tab = self.tabs.get(query.get("tab", ""), self.tab)
        self.step = _step_number(query.get("step", ""))
        if PIN in query:
            pinned = {n[len(PIN) + 1 :]: t for n, t in query.items() if n.startswith(f"{PIN}.")}
            self._set_pin(self._start | self._read_link(pinned), _step_number(query[PIN]))

    def close(self) -> None:
        """Long work goes on for a while, in case the page is only being loaded again."""
        for pipeline in self.pipelines:
            pipeline.close(limits.GRACE_SECONDS)
        self.sweep.errand.cancel(limits.GRACE_SECONDS)
        self.arrivals.errand.cancel()
        self.chores.cancel()
        if self.exercise:
            self.exercise.close()
        self._release()

    def shelve(self) -> None:
        """Put the results on disk. The next action or refresh brings them back."""
        if self._has_results:
            for pipeline in self.pipelines:
                pipeline.shelve()
            self._release()

    def _release(self) -> None:
        if self._has_results:
            self._has_results = False
            del self.snapshot, self.result, self.shown
        for holder in (self.display, self.rows, self.sweep, self.pin, self.exercise):
            if holder:
                holder.release()

    def refresh(self) -> dict[str, Any]:
        """Advance the stages, repaint the open tab, and return what else has changed."""
        for conclude in self.chores.finished():
            with self._alerting():
                conclude()
        for name, upload, error in self.arrivals.judged():
            with self._alerting():
                self._receive(name, upload, error)
        if self.exercise:
            self._follow_exercise(self.exercise)
        screen = self.exercise.screen if self.exercise else lambda result: result
        values = self.model.values()
        only = self.exercise.all_it_reads if self.exercise else set()
        self.snapshot = self.pipeline.advance(values, self.display.on_screen, self.resting, only)
        self.result = screen(self.snapshot.result)
        if self.exercise:
            self.exercise.note_error(self.snapshot.error)
        if self.pin:
            self.pin.advance(screen)
        if (self.tab is SWEEP or self.sweep.asked) and SWEEP.title in self.tabs:
            with self._alerting():
                self.sweep.follow(values, self.view())
            if self.tab is SWEEP:
                self.result = self.sweep.prepare(self.result, self.view(), self.page.numbers)
        self.shown = at_step(self.result, self.step)
        self._has_results = True
        if piece := self._outbox.piece():
            self._replies["download"] = piece
        replies, self._replies = self._replies, {}
        return replies | self.display.changes()

    @contextmanager
    def _alerting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.alerts.append(str(explain(error)))
            self._replies["refused"] = True

    def _follow_exercise(self, exercise: Exercise) -> None:
        """Once a step ends, show its outcome; for a prediction, with the earlier run pinned."""
        exercise.update()
        before, self._phase = self._phase, (exercise.ended, exercise.whole)
        if self._phase == before:
            return
        self.tabs = exercise.tabs(self.every_tab)
        self.first_tab = self.tabs.get(opening_tab(exercise.step)) or next(
            iter(self.tabs.values()), THEORY
        )
        self.tab = self.tabs.get(self.tab.title, self.first_tab)
        if before and before[0] == exercise.ended:
            return
        if (start := self._start | exercise.values) != self._start:
            self._start = start
            self.model.param.update(**exercise.values)
        if exercise.step.settings["then"]:
            self._set_pin(exercise.setup.before if exercise.ended else None)
            self._lesson_pin = self.pin

    def _set_pin(self, values: Mapping[str, Any] | None, step: int | None = None) -> None:
        if self.pin:
            self.pin.pipeline.cancel()
        self.pin = None
        if values is not None:
            own = {name: values[name] for name in self.model.fields()}
            self.pin = Pin(own, step, self.pipeline.twin())

    def _check_unlocked(self, names: Sequence[str]) -> None:
        if self.exercise and not self.locked().isdisjoint(names):
            raise InputError(self.exercise.why_locked)

    def _assign(self, values: Mapping[str, Any]) -> None:
        self._check_unlocked([*values])
        before = self.values()
        own = {n: self.model.field(n).check(v) for n, v in values.items() if n not in self._views}
        self._views |= {name: v for name, v in values.items() if name in self._views}
        self.model.param.update(**own)
        with self._alerting():
            self._data_sets.remember(before, own)

    def _change(self, name: str, value: Any) -> None:
        changes = self._data_sets.change(self.values(), name, value)
        self._assign({n: v for n, v in changes.items() if n == name or n not in self.locked()})
        if name in self.model.data_fields():
            self.step = None

    def _receive(self, name: str, upload: Upload, refusal: InputError | None) -> None:
        field = self.model.data_fields()[name]
        self.upload_menu.cache_clear()
        if refusal is None:
            self.uploads.accept(upload, field.kind)
            return self._change(
                name, (*getattr(self.model, name), upload) if field.many else upload
            )
        self.alerts.append(f"The upload was not used. {refusal}")
        self.leads |= links.misplaced_links(refusal.pages, upload, self.uploads)
        self.uploads.refuse(upload)

    def _click(self, click: Click, key: Any) -> None:
        if not isinstance(click, str):
            return self._assign(click(key))
        name = click if click in self.settings else VIEW + click
        field = self.settings[name]
        self._assign({name: field.check(field.clicked(self.values()[name], key))})

    def chart_clicked(self, click: Click, key: Any) -> None:
        self.on_dismiss()
        with self._alerting():
            self._click(click, key)
        self._wake()

    def handle(self, action: Mapping[str, Any]) -> None:
        if not self._has_results:
            self._replies = self.refresh()
        arguments = dict(action)
        kind = arguments.pop("do", "")
        self._replies["ack"] = arguments.pop("id", 0)
        if kind not in _QUIET:
            self.on_dismiss()
        self.resting |= kind != "set"
        with self._alerting():
            getattr(self, f"on_{kind}")(**arguments)

    def on_dismiss(self) -> None:
        self.alerts, self.leads = [], {}

    def on_hello(self, width: int, memory: Mapping[str, Any] | None = None) -> None:
        """`memory` is what the browser kept from before a reload, with a link too long for it."""
        self.display.sent.clear()
        self._outbox = Outbox()  # a view that is gone may have had the start of a file
        self.on_resize(width)
        if not memory:
            return
        if link := memory.get("link"):
            self.open_link(dict(parse_qsl(link.partition("&")[2], keep_blank_values=True)))
        self.browsing = dict(memory["browsing"])
        self.pipeline.allow_long(memory["run"])
        self.sweep.resume(memory["sweep"])
        if self.pin:
            self.pin.pipeline.allow_long(memory["pinned"])

    def on_resize(self, width: int) -> None:
        self.display.board.width = min(max(int(width), 240), 4000)

    def on_set(self, name: str, value: Any, dragging: bool = False) -> None:
        self._check_unlocked([name])
        self.resting = not dragging
        self.display.sent.pop("values", None)  # a refused value must be put back
        text = fields.join_list(value) if isinstance(value, list) else value
        self._change(name, links.from_text(self.settings[name], str(text), self.uploads))

    def on_rest(self) -> None:
        self.resting = True

    def on_preset(self, name: str = "") -> None:
        """Without a name, reset."""
        model = type(self.model)
        start = {n: value for n, value in self._start.items() if n not in self.locked()}
        self._assign(start | (model.defaults() | links.preset_values(model, name) if name else {}))
        self.step = self.prompt = None

    def on_prompt(self, index: int) -> None:
        prompt = self.page.guide.prompts[index]
        self.on_preset()
        self._assign(links.declared_values(type(self.model), prompt.values))
        self.prompt = index
        self.on_tab(prompt.tab or self.first_tab.title)

    def on_present(self, height: int, chart: int = 0) -> None:
        """Show one chart at this height in pixels; 0 ends the presentation."""
        shown = int(chart), min(max(int(height), 240), 2400)
        self.display.board.presented = shown if height else None

    def on_marks(self, chart: int) -> None:
        marks = speech.clickable(self.display.board.current[chart].scene)
        self._replies["marks"] = {"chart": chart, "names": [name for _, name in marks]}

    def on_mark(self, chart: int, index: int) -> None:
        canvas = self.display.board.current[chart]
        if canvas.on_click:
            canvas.on_click(speech.clickable(canvas.scene)[index][0])

    def on_onward(self, title: str) -> None:
        way = next((way for way in self.ways_onward(self.files()) if way.title == title), None)
        if way is None:
            raise InputError("These settings no longer give that output.")
        work = partial(links.onward_link, way, self.shown, self.uploads)
        self.chores.add(WRITING, jobs.FILES, work, lambda link: self._replies.update(go=link))

    def on_print(self, chart: int, format: str, width: str, dpi: str) -> None:
        work = printing(self.display.board, chart, format, width, dpi)
        self.chores.add("drawing the figure", jobs.APART, work, self._outbox.add)

    def on_draw(self) -> None:
        self._assign({"seed": secrets.randbelow(10**6)})

    def on_pin(self) -> None:
        self._set_pin(None if self.pin else self.model.values(), self.step)

    def on_tab(self, title: str) -> None:
        self.tab, self.browsing = self.tabs.get(title, self.tab), {}

    def on_step(self, index: int) -> None:
        self.step = max(int(index), 0) if index < len(self.result.steps) - 1 else None

    def on_run(self) -> None:
        if self.tab is SWEEP and self.sweep.ready:
            return self.sweep.start()
        for pipeline in self.pipelines:
            pipeline.allow_long()

    def on_cancel(self) -> None:
        self.sweep.errand.cancel()
        for pipeline in self.pipelines:
            pipeline.cancel()
        if any(job.long for job in self.chores.waiting.values()):
            self.chores.cancel()
        if (reading := self.arrivals.errand.job) and reading.long:
            self.uploads.refuse(self.arrivals.give_up())

    def on_browse(self, **state: Any) -> None:
        self.browsing = state

    def on_row(self, index: int) -> None:
        table = self.shown.columns[self.tab.table]
        if self.tab.click:
            self._click(self.tab.click, table[self.tab.key or next(iter(table))].tolist()[index])

    def on_upload(
        self,
        name: str,
        file: str,
        chunk: str,
        first: bool,
        last: bool,
        members: Sequence[tuple[str, int]] = (),
    ) -> None:
        self._check_unlocked([name])
        self.uploads.append(base64.b64decode(chunk), first)
        if last:
            work = partial(self.uploads.keep, file, self.uploads.finish(), members)
            self.chores.add(
                "storing the upload", jobs.FILES, work, partial(self.arrivals.add, name)
            )

    def on_forget(self, name: str) -> None:
        self._check_unlocked([name])
        self.uploads.forget(getattr(self.model, name))
        self.upload_menu.cache_clear()
        self._change(name, None)

    def on_download(self, file: str) -> None:
        if file not in (files := self.files()):
            raise InputError(f"There is no {file[:80]} at these settings.")
        # The script reads the page's settings, which may change before its turn comes.
        self._write(file, partial(str, files[file]()) if file == SCRIPT else files[file])

    def _write(self, file: str, text: Callable[[], str]) -> None:
        def send(written: str) -> None:
            self._outbox.add({"name": f"{self.name}-{file}", "text": written})

        self.chores.add(WRITING, jobs.FILES, text, send)

    def on_more(self) -> None:
        self._outbox.is_asked = True

    def on_save_table(self) -> None:
        """The table on screen, with its search and its order, but all of its pages."""
        if self.confined or not (table := self.display.open_table()):
            raise InputError("There is no table to save here.")
        self._write(f"{table.name.replace(' ', '_')}.csv", lambda: csv_text(table.selected()))

    def on_author(self) -> None:
        if not self.exercise:
            self._replies["author"] = authoring.offer(self, self.display.sent)

    def on_draft(self, form: Mapping[str, Any], preview: bool) -> None:
        if not self.exercise:
            self._replies["draft"] = authoring.Draft(self, form).reply(preview)

    def on_answer(self, text: str | None = None) -> None:
        if self.exercise:
            self.exercise.submit(text, self.snapshot.result)

    def on_hint(self) -> None:
        if self.exercise:
            self.exercise.take_hint()

    def on_poll(self) -> None:
        """The teacher may have released a prediction, through another process."""
        if self.exercise:
            self.exercise.catch_up()

    def on_whole(self) -> None:
        if self.exercise and self.exercise.ended:
            self.exercise.wants_whole = True
            self._follow_exercise(self.exercise)

    def on_hand_in(self, name: str) -> None:
        if self.exercise:
            self._outbox.add(self.exercise.hand_in(name))
