"""A pinned run: its settings, so that a link can hold it, and its own way through the stages."""

from collections.abc import Callable, Mapping
from typing import Any

from evoloom import Result
from evoloom.core.fields import ChoiceField
from evoloom_app.computing.pipeline import Pipeline, Snapshot
from evoloom_app.workbench import links

PIN = "pin"  # in a link, `pin` is its step and `pin.NAME` a setting


def at_step(result: Result, step: int | None) -> Result:
    """The result at a step of its playback; None is the last, however many there are."""
    last = len(result.steps) - 1
    return result if last < 0 else result.at_step(last if step is None else min(step, last))


class Pin:
    def __init__(self, values: Mapping[str, Any], step: int | None, pipeline: Pipeline) -> None:
        self.values, self.step, self.pipeline = values, step, pipeline
        self.snapshot: Snapshot | None = None
        self.result: Result | None = None
        self._screened: Result | None = None

    def advance(self, screen: Callable[[Result], Result]) -> None:
        if not (self.snapshot and self.snapshot.complete):
            self.snapshot = self.pipeline.advance(self.values)
        if (screened := screen(self.snapshot.result)) is not self._screened:
            self._screened, self.result = screened, at_step(screened, self.step)

    def release(self) -> None:
        self.snapshot = self.result = self._screened = None

    def link(self, start: Mapping[str, Any]) -> dict[str, str]:
        settings = links.write(self.pipeline.model.fields(), self.values, start)
        step = "last" if self.step is None else str(self.step)
        return {PIN: step} | {f"{PIN}.{name}": text for name, text in settings.items()}

    def differences(self, values: Mapping[str, Any]) -> list[str]:
        """Its settings where they are not these, each as its label and its value."""
        model, found = self.pipeline.model, []
        for name in links.write(model.fields(), self.values, values):
            field, value = model.field(name), self.values[name]
            text = field.options[value] if isinstance(field, ChoiceField) else field.format(value)
            found.append(f"{field.label}: {text[:60] or 'none'}")
        return found
