"""What the browser shows for a page: its charts, and the rest as plain data."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from evoloom import Result, catalog
from evoloom.core.arrays import Ints
from evoloom.core.descriptions import descriptions_of
from evoloom.core.result import Columns, Parts
from evoloom_app import limits
from evoloom_app.charts import Tab, speech
from evoloom_app.charts.guide import Guide
from evoloom_app.charts.plot import Click, text_if_known
from evoloom_app.charts.theme import THEMES
from evoloom_app.computing.jobs import Job, crowded, explain
from evoloom_app.workbench import controls, links, readout
from evoloom_app.workbench.board import Board
from evoloom_app.workbench.prose import to_html
from evoloom_app.workbench.state import TABLES, THEORY, VIEW, PageState
from evoloom_app.workbench.sweep_tab import SWEEP
from evoloom_app.workbench.tables import MAX_COLUMNS, OpenTable

# Seconds that a slider must lie still, while held and once let go, before fits and hidden tabs
# follow. In a crowd they wait longer, so that a row of small adjustments costs one fit.
PAUSE = {"held": 0.15, "released": 0}
CROWDED_PAUSE = {"held": 0.75, "released": 0.75}


class _Watched(Parts[Any]):
    """Notes what the charts read: only that needs computing in a drag, or a player."""

    def __init__(self, items: Mapping[str, Any], read: set[str]) -> None:
        super().__init__(items)
        self._read = read

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self._read.add(str(name))
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self._read.add(name)
        return super().get(name, default)


def _waiting(label: str, job: Job | None) -> dict[str, Any]:
    if job is None:
        return {"label": label}
    told = "fraction", "message", "place", "wait", "long", "in_view"
    return {"label": label} | {name: getattr(job, name) for name in told}


class Display:
    def __init__(self, state: PageState, clicked: Callable[[Click, Any], None]) -> None:
        self._state, self._described = state, descriptions_of(type(state.model))
        self.board = Board(THEMES[state.theme], clicked)
        self.sent: dict[str, Any] = {}
        self.on_screen: set[str] = set()
        self._tabs = list(state.tabs)
        self._choices: dict[str, Any] = {}
        self._painted: tuple[Any, ...] = ()  # all that the charts on the board depend on
        self._in_use: set[str] = set()
        self._paint_error = self._data = ""

    def changes(self) -> dict[str, Any]:
        """Paint the charts, and return the other parts that differ from what was last sent."""
        state = self._state
        result, view = state.shown, state.view()
        complete = state.snapshot.complete and not (state.exercise and state.exercise.working)
        if state.resting or state.is_mystery or state.confined:
            self._update_tabs(result, view, complete)
        pinned = state.pin.result if state.pin else None
        self._follow_data()
        picture = state.result, state.step, pinned, state.tab, view
        if self._painted != (
            painted := (*picture, complete, self.board.width, self.board.presented)
        ):
            self._painted = painted
            self._paint(result, pinned, view, not complete)
        table = self.open_table()
        in_use = self._in_use | {table.name if table else ""}
        if state.resting:
            everything = {*result.details, *result.columns} if state.tab is TABLES else ()
            seen = {*in_use, *self._key_numbers(result), *everything}
            self.on_screen = state.exercise.needed(seen) if state.exercise else seen
            state.pipeline.look_at(self.on_screen)
        rows = state.rows.of(table)
        parts: dict[str, Any] = {
            "status": self._status(result, pinned),
            "player": self._player(result, in_use),
            "pause": CROWDED_PAUSE if crowded() else PAUSE,
        }
        if not state.rows.errand.job:
            parts["content"] = self._content(result, table, rows)
        # The browser is ahead of the server during a drag, so its controls are left alone.
        if state.resting:
            files = state.files()
            parts |= self._controls(result) | {
                "page": self._heading(),
                "lesson": state.exercise and state.exercise.display(),
                "tabs": {"titles": self._tabs, "open": state.tab.title},
                "meanings": {n: self._described.of_value(n) for n in self._key_numbers(result)},
                "charts": self._charts(),
                "onward": self._onward(files),
                "downloads": {
                    "charts": [canvas.scene.title for canvas in self.board.current],
                    "files": [[f, self._described.of_file(f)] for f in files],
                },
                "link": state.link(),
                "memory": state.memory(),
            }
        changed = {part: now for part, now in parts.items() if self.sent.get(part, self) != now}
        self.sent |= changed
        return changed

    def release(self) -> None:
        """Let go of the result, and of the charts that are out of sight."""
        self._painted = ()
        self.board.release()

    def _onward(self, files: Collection[str]) -> list[list[str]]:
        try:
            return [[w.title, catalog.entry(w.page).title] for w in self._state.ways_onward(files)]
        except Exception as failure:  # a page's own mistake, which must not cost it the rest
            explain(failure)
            return []

    def _follow_data(self) -> None:
        """While new data wait for Run, the charts of the old must not stand in for theirs."""
        state = self._state
        if not (state.snapshot.waiting or state.snapshot.error):
            before, self._data = self._data, state.pipeline.data_identity
            if state.snapshot.held and before not in ("", self._data):
                self.board.forget()
                self._painted = ()

    def _charts(self) -> dict[str, Any]:
        spoken = [
            {"title": c.scene.title, "summary": speech.summary(c.scene), "clicks": bool(c.on_click)}
            for c in self.board.current
        ]
        return {"spoken": spoken, "count": len(self.board.charts)}

    def _paint(
        self, result: Result, pinned: Result | None, view: Mapping[str, Any], keep: bool
    ) -> None:
        state = self._state
        self._in_use, self._paint_error = {state.tab.table}, ""
        drawn = replace(
            result,
            columns=_Watched(result.columns, self._in_use),
            trees=_Watched(result.trees, self._in_use),
        )
        charts = state.sweep.charts if state.tab is SWEEP else state.tab.charts
        try:
            if self.board.width:
                self.board.paint(charts, drawn, pinned, view, keep)
        except Exception as failure:
            self._paint_error = str(explain(failure))

    def _update_tabs(self, result: Result, view: Mapping[str, Any], complete: bool) -> None:
        state = self._state

        def visible(tab: Tab) -> bool:
            if tab is THEORY:
                return bool(state.page.theory)
            if tab is SWEEP or tab is TABLES or tab.table in result.columns:
                return True
            if any(chart.has_content(result, view) for chart in tab.charts):
                return True
            if state.is_mystery or state.confined:
                return tab is state.first_tab
            if tab is state.first_tab and state.own("charts") is not None:
                return True
            coming = state.snapshot.held or (not complete and tab.title in self._tabs)
            return bool(coming or text_if_known(tab.absent, result))

        self._tabs = [title for title, tab in state.tabs.items() if visible(tab)]
        if state.tab.title not in self._tabs:
            others = (state.tabs[title] for title in self._tabs if title != SWEEP.title)
            state.tab = next(others, state.first_tab)

    def _heading(self) -> dict[str, Any]:
        state, model = self._state, type(self._state.model)
        entry = catalog.entry(state.name) if state.name in catalog else None
        values = state.model.values()
        locked, guide = state.locked(), Guide() if state.exercise else state.page.guide
        free = not locked
        preset = links.matching_preset(model, values) if free else ""
        return {
            "title": entry.title if entry else state.name,
            "question": entry.question if entry else "",
            "presets": list(model.presets) if free else [],
            "preset": preset,
            "presetAbout": self._described.presets.get(preset, ""),
            "intro": guide.intro,
            "prompts": [[prompt.action, prompt.notice] for prompt in guide.prompts],
            "prompt": state.prompt,
            "random": "seed" in state.settings and "seed" not in locked,
            "adjustable": free or len(locked) < len(values),
            "focused": state.own("controls") is not None,
            "theme": state.theme,
            "pinned": state.pin and state.pin.differences(values),
            "uploadLimit": limits.UPLOAD_MEGABYTES,
        }

    def _controls(self, result: Result) -> dict[str, Any]:
        state, model = self._state, self._state.model
        values, error = state.values(), state.snapshot.error
        if state.is_mystery:  # which controls apply could tell a secret
            offered, idle = [n for n in model.fields() if n not in state.locked()], {}
        else:
            offered, idle = model.applicable(values), model.idle_reasons(values)
        if state.snapshot.complete:
            self._choices = {}
        self._choices |= result.choices  # a menu keeps its names while their stage reruns
        self._choices |= error.choices if error and not state.is_mystery else {}
        described = [item for item in controls.arrange(model, values) if item[0] in offered]
        locked, own = state.locked(), offered if state.is_mystery else state.own("controls")
        if own is not None:  # the few that a step has are all in sight; its seed is New draw
            described = [(n, {"advanced": False}) for n in own if n in offered and n != "seed"]
        described = [
            (n, place | {"locked": True} if n in locked else place) for n, place in described
        ]
        needed = {name for canvas in self.board.current for name in canvas.scene.needs}
        views = state.tab.views_for(self.board.charts or state.tab.charts)
        described += [(VIEW + n, {"advanced": False} if n in needed else {}) for n in views]
        settings = state.settings
        return {
            "controls": [
                controls.describe(name, settings[name], self._choices, state.upload_menu) | place
                for name, place in described
            ],
            "values": {
                name: controls.state(settings[name], values[name], result.chosen.get(name))
                | {"idle": idle.get(name, ""), "reading": [*result.reading.get(name, {}).items()]}
                | {"folded": not error and controls.folds(settings[name], values[name], place)}
                for name, place in described
            },
        }

    def _key_numbers(self, result: Result) -> list[str]:
        state = self._state
        if state.exercise and (own := state.own("numbers")) is not None:
            return [name for name in own if not state.exercise.hides(name)]
        names = list(state.page.numbers or list(result.details)[:4])
        if state.is_mystery and not state.confined:
            return [*dict.fromkeys([*names, *result.details])]  # all that the step names
        return names

    def _has_its_step(self) -> bool:
        """Whether all that a lesson's step shows is there, so that Run would add nothing to it."""
        state, result = self._state, self._state.shown
        if not state.exercise or state.exercise.step.long or state.own("charts") is None:
            return False
        has_charts = all(chart.has_content(result, state.view()) for chart in state.tab.charts)
        has_numbers = result.details.keys() >= {*self._key_numbers(result)}
        only_charts = state.tab is state.first_tab and state.tab.charts and not state.tab.table
        return bool(only_charts) and has_charts and has_numbers

    def _work(self) -> tuple[dict[str, Job | None], list[str], list[str]]:
        """The work under way, the work that waits for Run, and the errors."""
        state = self._state
        own, pinned = state.snapshot, state.pin.snapshot if state.pin else None
        waiting, held = dict(own.waiting), list(own.held)
        errors = [str(own.error or self._paint_error)]
        if pinned:
            waiting = pinned.waiting | waiting
            held = [*dict.fromkeys(held + pinned.held)]
            if pinned.error and str(pinned.error) not in errors:
                errors.append(f"The pinned run: {pinned.error}")
        if held and self._has_its_step():
            held = []
        if own.worth_retrying or (pinned and pinned.worth_retrying):
            held = held or ["again"]
        if state.is_mystery:  # the names of stages and the words of errors could tell a secret
            waiting = {"the model": next(iter(waiting.values()))} if waiting else {}
            held = ["the model"] if held else []
            errors = ["The model cannot run with these settings. Press Reset."] * any(errors)
        if state.exercise and state.exercise.missing:  # the step says so, in kinder words
            errors = []
        if state.tab is SWEEP:
            held = ["sweep"] if state.sweep.ready else held
        errors += (str(errand.error or "") for errand in (state.sweep.errand, state.rows.errand))
        others = {
            "the exercise": state.exercise.working if state.exercise else None,
            "sweep": state.sweep.errand.job,
            "searching the table": state.rows.errand.job,
            **state.chores.waiting,
            "reading the upload": state.arrivals.errand.job,
        }
        return waiting | {label: job for label, job in others.items() if job}, held, errors

    def _status(self, result: Result, pinned: Result | None) -> dict[str, Any]:
        state, order = self._state, self._key_numbers(result)
        before, (waiting, held, errors) = pinned.details if pinned else {}, self._work()
        return {
            "order": order,
            "numbers": [
                readout.key_number(name, result.details[name], before.get(name))
                for name in order
                if name in result.details
            ],
            "alerts": [*state.alerts, *filter(None, errors)],
            "leads": [*state.leads.items()],
            "notes": [] if state.confined or state.own("charts") is not None else [*result.notes],
            "held": held,
            "waiting": [
                _waiting(label, job) | ({"message": ""} if state.is_mystery else {})
                for label, job in waiting.items()
            ],
        }

    def _tables(self) -> dict[str, Columns]:
        tab, result = self._state.tab, self._state.shown
        if tab is TABLES:
            return {
                readout.SUMMARY: readout.summary_table(result, self._described),
                **result.columns,
            }
        return {tab.table: result.columns[tab.table]} if tab.table in result.columns else {}

    def open_table(self) -> OpenTable | None:
        tables = self._tables()
        return OpenTable.among(tables, self._state.browsing) if tables else None

    def _why_withheld(self) -> str:
        exercise = self._state.exercise
        if exercise and exercise.missing:
            return "The data for this step are not here yet."
        if self._state.own("charts") == [] and self._state.tab is self._state.first_tab:
            return "This step needs no chart."
        hides = exercise and not exercise.ended and exercise.step.names["hide"]
        return "This appears once the step is answered." if hides else ""

    def _content(
        self, result: Result, table: OpenTable | None, rows: Ints | None
    ) -> dict[str, Any]:
        state, tab = self._state, self._state.tab
        if tab is THEORY:
            return {"html": to_html(state.page.theory)}
        content: dict[str, Any] = {
            "empty": not table and not self.board.shown and bool(self.board.width),
            "absent": self._why_withheld() or text_if_known(tab.absent, result),
            "caption": text_if_known(tab.caption, result),
        }
        if table and rows is not None:
            gaps = (why for gap, why in result.gaps.items() if gap.startswith(f"{table.name}."))
            content["table"] = table.screenful(rows) | {
                "tables": [[name, readout.heading(name)] for name in self._tables()],
                "clicks": bool(tab.click),
                "meanings": [self._described.of_column(table.name, n) for n in table.columns][
                    :MAX_COLUMNS
                ],
                "saves": not state.confined,
                "about": [self._described.of_file(f"{table.name}.csv"), *gaps],
            }
        return content

    def _player(self, result: Result, in_use: set[str]) -> dict[str, Any] | None:
        count, step = len(self._state.result.steps), self._state.step
        if not count or in_use.isdisjoint([*result.steps[0].tables, *result.steps[0].trees]):
            return None
        index = count - 1 if step is None else min(step, count - 1)
        return {"count": count, "index": index, "caption": result.steps[0].caption}
