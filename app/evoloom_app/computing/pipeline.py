"""One page's way through its model's stages."""

import time
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self
from weakref import WeakKeyDictionary

from evoloom import LIVE, LONG, QUICK, InputError, Model, Output, Result, using
from evoloom.core.compiler import NotCompiled, without_compiling
from evoloom.core.errors import Setback
from evoloom.core.fields import NumberField
from evoloom.core.progress import silent
from evoloom.core.sources import Upload
from evoloom_app.computing import jobs
from evoloom_app.computing.jobs import Job, Kind, Lane, Listener
from evoloom_app.computing.shelf import Shelvable
from evoloom_app.computing.tasks import CACHE, Task, digest, identify, read_data, run_stage

LARGE_FILE = 2_000_000  # bytes; larger ones are parsed outside the server, as is any upload
STEPS = "steps"  # playback can stand in for any table, so it always counts as in view
STALL = 4 * LIVE  # a live stage that took longer than this goes to a thread next time

Outcomes = dict[str, Output[Any] | InputError]  # by key

# The names in each stage's last output on any page, which guide a page until it has its own.
_usual_offers: WeakKeyDictionary[type, dict[str, set[str]]] = WeakKeyDictionary()


def _beyond_sliders(model: type[Model], values: Mapping[str, Any]) -> str:
    """The numbers that neither a slider nor a preset gives, as text."""
    return "".join(
        f"{name}={value};"
        for name, number in model.fields().items()
        if type(number) is NumberField
        and (value := values[name]) is not None
        and not number.soft[0] <= value <= number.soft[1]
        and all(known.get(name) != value for known in (model.defaults(), *model.presets.values()))
    )


@dataclass
class Snapshot:
    """How far the stages have got with the present values."""

    result: Result
    error: InputError | None = None
    waiting: dict[str, Job | None] = field(default_factory=dict)  # label → its job, once started
    held: list[str] = field(default_factory=list)  # long stages, until Run is pressed

    @property
    def worth_retrying(self) -> bool:
        return isinstance(self.error, Setback)

    @property
    def complete(self) -> bool:
        return not (self.error or self.waiting or self.held)


class Pipeline:
    """Call `advance` whenever values change, and whenever `wake` is called from a job's thread."""

    def __init__(self, model: type[Model], owner: str, wake: Listener) -> None:
        self.model, self._owner, self._wake = model, owner, wake
        self._keys: dict[str, str] = {}
        self._done: Outcomes = {}  # safe from the cache's evictions
        self._shelved: Shelvable[Outcomes] | None = None
        self._jobs: dict[str, Job] = {}
        self._allowed: set[str] = set()  # keys
        self._granted: set[str] = set()  # stages whose keys are allowed at the next advance
        self._typed = ""
        self._values: Mapping[str, Any] = {}
        self._since = 0.0  # when they last changed
        self._offers: dict[str, set[str]] = {}  # the names in each stage's last output
        self._usual_offers = _usual_offers.setdefault(model, {})
        self._parts: list[Any] = []  # the values and outputs behind `_result`
        self._result: Result | None = None
        self._identities: dict[str, tuple[Any, list[tuple[str, int]]]] = {}

    def allow_long(self, stages: Collection[str] | None = None) -> None:
        """Let the long stages run, or these of them, for the present values only."""
        self._allowed, self._granted = set(), set(self.model.stages() if stages is None else stages)
        self._done = {key: done for key, done in self._done.items() if isinstance(done, Output)}

    @property
    def asked(self) -> list[str]:
        """The stages that Run has been pressed for, at the present values."""
        return [name for name, key in self._keys.items() if key in self._allowed]

    def twin(self) -> Self:
        """Another pipeline that starts with this one's outputs, and its leave to run."""
        twin = type(self)(self.model, self._owner, self._wake)
        twin._done, twin._allowed = dict(self._done), set(self._allowed)
        return twin

    def identity(self, values: Mapping[str, Any], without: Collection[str]) -> str:
        """The same for the same model, data and values, apart from those named."""
        data = self.model.data_fields()
        kept = [self._keys[n] if n in data else v for n, v in values.items() if n not in without]
        return digest(id(self.model), kept)

    @property
    def data_identity(self) -> str:
        return "".join(self._keys[name] for name in self.model.data_fields())

    def cancel(self, grace: float = 0) -> None:
        self._allowed = set()
        for name in list(self._jobs):
            self._jobs.pop(name).leave(self._wake, grace)

    @property
    def outputs(self) -> set[Output[Any]]:
        """All that it holds."""
        partials = (job.partial for job in self._jobs.values())
        return {one for one in (*self._done.values(), *partials) if isinstance(one, Output)}

    def take(self, key: str, output: Output[Any]) -> None:
        """Keep an output that was made elsewhere, for the next `advance`."""
        self._done[key] = output

    def shelve(self) -> None:
        """Put its outputs, and its jobs' inputs, on disk until the next `advance`."""
        self._shelved = Shelvable(self._done)
        self._shelved.shelve()
        for job in self._jobs.values():
            job.task.shelve()
        self._release()

    def close(self, grace: float) -> None:
        """What Run gave becomes the newest in the cache, where a reload looks for it."""
        for key in self._allowed:
            if isinstance(output := self._done.get(key), Output):
                CACHE.put(key, output)
        self.cancel(grace)
        self._release()

    def _release(self) -> None:
        self._done, self._parts, self._result = {}, [], None

    def look_at(self, on_screen: Set[str]) -> None:
        """The work behind these results goes before any that is out of sight."""
        for name in self._jobs.keys() - self._unseen(on_screen):
            self._jobs[name].in_view = True

    def advance(
        self,
        values: Mapping[str, Any],
        on_screen: Set[str] | None = None,
        resting: bool = True,
        only: Set[str] = frozenset(),
    ) -> Snapshot:
        """Stages that give nothing `on_screen` wait for a drag to end, and then for spare time.

        If `only` some results will ever be read, stages that are known not to give them are spared.
        """
        if self._shelved:
            self._done, self._shelved = self._shelved.get() | self._done, None
        stages = self.model.stages()
        unseen = set() if on_screen is None else self._unseen(only or on_screen)
        spared = self._spared(only)
        if any(value is not self._values.get(name) for name, value in values.items()):
            self._values, self._since = values, time.monotonic()
        self._typed = _beyond_sliders(self.model, values)
        if not resting:
            jobs.note_drag(id(self))
        outputs: dict[str, Output[Any]] = {}
        shown: list[Output[Any]] = []
        errors: list[InputError] = []
        held: list[str] = []
        waiting: dict[str, Job | None] = {}
        done: Outcomes = {}
        found: Output[Any] | Lane | InputError | None
        self._keys = {}
        for name in (*self.model.data_fields(), *stages):
            label = stages[name].label if name in stages else "reading data"
            needs = self._needs(name)
            try:
                key = self._keys[name] = self._key(name, values)
                if name in self._granted:
                    self._allowed.add(key)
                self._collect(name)
                found = self._done.get(key) or CACHE.get(key)
                is_due = resting or name not in unseen
                if found is None and name in spared:
                    continue
                if found is None and is_due and all(need in outputs for need in needs):
                    found = self._start(name, key, values, outputs, resting, name not in unseen)
            except Exception as error:
                key, found = self._keys.setdefault(name, "failed"), jobs.explain(error)
            if isinstance(found, Output):
                outputs[name] = done[key] = found
                shown.append(found)
                self._offers[name] = {*found.summary, *found.tables, *found.trees}
                self._offers[name] |= {STEPS} if len(found.steps) else set()
                if self._offers[name]:  # a stage that does not apply here may do elsewhere
                    self._usual_offers[name] = self._offers[name]
            elif isinstance(found, InputError):
                errors.append(found)
                if key != "failed":
                    done[key] = found
            elif found is jobs.LONG:
                held.append(label)
            elif name in self._jobs or all(need in outputs for need in needs):
                job = waiting[label] = self._jobs.get(name)
                if job and job.partial and job.key == key:
                    shown.append(job.partial)
        self._done, self._granted = done, set()
        if not spared <= self._spared(only):  # at these values a stage gave less than usual
            return self.advance(values, on_screen, resting, only)
        return Snapshot(self._merged(values, shown), next(iter(errors), None), waiting, held)

    def _merged(self, values: Mapping[str, Any], outputs: list[Output[Any]]) -> Result:
        """The very same Result as last time if nothing has changed, which spares a repaint."""
        parts = [*values.values(), *outputs]
        if not self._result or [*map(id, parts)] != [*map(id, self._parts)]:
            self._parts = parts
            self._result = self.model.result_of(values, outputs)
        return self._result

    def suppliers(self, names: Set[str]) -> list[str]:
        """The stages that last gave any of these summary values, tables or trees."""
        return [name for name in self.model.stages() if names & self._offers.get(name, set())]

    def _unseen(self, on_screen: Set[str]) -> set[str]:
        offers, wanted = self._usual_offers | self._offers, on_screen | {STEPS}
        seen = (name for name in self.model.stages() if wanted & offers.get(name, wanted))
        return self.model.stages().keys() - self.model.with_needs(seen)

    def _spared(self, only: Set[str]) -> set[str]:
        """None, unless the other stages are known to give every one of these results."""
        unseen, offers = self._unseen(only), self._usual_offers | self._offers
        given = {name for stage in offers.keys() - unseen for name in offers[stage]}
        return unseen - self._jobs.keys() if only and only <= given else set()

    def _needs(self, name: str) -> tuple[str, ...]:
        stage = self.model.stages().get(name)
        return stage.needs if stage else ()

    def _identify(self, name: str, value: Any) -> list[tuple[str, int]]:
        if name not in self._identities or self._identities[name][0] is not value:
            sources = self.model.data_fields()[name].sources(value)
            self._identities[name] = value, [identify(source) for source in sources]
        return self._identities[name][1]

    def _data_key(self, name: str, value: Any) -> str:
        data = self.model.data_fields()[name]
        return digest(id(data.reader), name, data.many, self._identify(name, value))

    def reading(self, name: str, value: Any) -> tuple[str, Lane, Task]:
        """The key, the lane and the task for reading a data parameter at this value."""
        size = sum(size for _, size in self._identify(name, value))
        sources = self.model.data_fields()[name].sources(value)
        if any(isinstance(source, Upload) for source in sources):  # a small one may unpack large
            lane = jobs.APART
        else:
            lane = jobs.PREPARE if size > LARGE_FILE else jobs.FILES
        return self._data_key(name, value), lane, partial(read_data, self.model, name, value)

    def _key(self, name: str, values: Mapping[str, Any]) -> str:
        if name in self.model.data_fields():
            return self._data_key(name, values[name])
        stage = self.model.stages()[name]
        inputs = [self._keys.get(p) or values[p] for p in (*stage.parameters, *stage.needs)]
        return digest(id(self.model), name, inputs)

    def _collect(self, name: str) -> None:
        """Take a finished job's outcome, or drop a job whose inputs have changed."""
        job = self._jobs.get(name)
        if job is None:
            return
        if outcome := job.output or job.error:
            self._done[job.key] = outcome
        elif job.key == self._keys[name] or (
            job.lane is jobs.PREPARE and name in self.model.stages()
        ):
            return  # compiling is worth finishing whatever the values
        self._jobs.pop(name).leave(self._wake)

    def _start(
        self,
        name: str,
        key: str,
        values: Mapping[str, Any],
        outputs: Mapping[str, Output[Any]],
        resting: bool,
        in_view: bool,
    ) -> Output[Any] | Lane | None:
        """The output if it can be had at once; the long lane if it waits for Run."""
        if name in self._jobs:
            return None
        task: Task
        if name in self.model.data_fields():
            _, lane, task = self.reading(name, values[name])
            if not self._identify(name, values[name]):
                return task(silent)
        else:
            stage = self.model.stages()[name]
            earlier = {need: outputs[need].value for need in stage.needs}
            inputs = stage.inputs(self.model, values)
            if not stage.applies(inputs, earlier):
                return stage.skipped(earlier)
            task = partial(run_stage, self.model, name, values, earlier)
            seconds = stage.seconds(inputs, earlier)
            lane = self._lane(name, seconds)
            if lane is jobs.LONG and key not in self._allowed:
                return lane
            if (seconds > LIVE or lane is jobs.APART) and not resting:
                return None
            if seconds <= LIVE and (output := self._run_live(name, task)):
                if resting:  # the values that a drag passes through are not worth keeping
                    CACHE.put(key, output)
                return output
        in_view |= lane is jobs.LONG  # Run was pressed for it
        self._jobs[name] = lane.submit(
            key, task, self._owner, self._wake, in_view, self._kind(name), since=self._since
        )
        return None

    def _kind(self, name: str) -> Kind:
        """What a stage's time is remembered by: the model, the data and any typed numbers."""
        data = [self._keys.get(field) for field in self.model.data_fields()]
        return self.model, name, self._typed, *data

    def _lane(self, name: str, declared: float) -> Lane:
        """Within the sliders a declared cost holds until it is seen to fail. Beyond them it has to
        be seen to hold."""
        if declared > QUICK:
            return jobs.LONG
        unknown, allowed = (LONG, QUICK) if self._typed else (0, jobs.OVERRUN)
        if jobs.last_seconds(self._kind(name), unknown) > allowed:
            return jobs.APART
        return jobs.quick_lane() if declared > LIVE else jobs.THREADS

    def _run_live(self, name: str, task: Task) -> Output[Any] | None:
        kind = self._kind(name)
        if jobs.last_seconds(kind, LONG) > STALL:  # a first run loads code, so is no live one
            return None
        started = time.thread_time()
        try:
            with without_compiling(), using(jobs=1):
                output = task(silent)
        except NotCompiled:
            return None
        jobs.note_seconds(kind, time.thread_time() - started)
        return output
