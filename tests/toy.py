"""Small models for testing the frame, with one stage of each cost."""

import os
import time
from pathlib import Path

import numpy as np

from evoloom import LIVE, LONG, QUICK, InputError, Model, Output, Step, Value, stage
from evoloom import parameters as p
from evoloom.core.reading import leave_out, tell
from evoloom.io import files
from evoloom_app.charts import Axis, Line, Page, Plot, Points, Tab

CALLS = []


def read_numbers(source):
    if isinstance(source, np.ndarray):
        return source.astype(float)
    words = " ".join(map(files.read_text, files.members(source))).split()
    while words[-1] == "endless":
        pass
    if words[-1] == "end":
        leave_out(f"The word {words.pop()!r} is not used.")
    tell("Numbers", len(words))
    try:
        return np.array(words, float)
    except ValueError:
        raise InputError("That is not a list of numbers.") from None


class Toy(Model):
    """What is the mean?"""

    data = p.data("Numbers", read_numbers, kind="toy")
    offsets = p.data("Offsets", read_numbers, kind="toy-offsets", describes="data", advanced=True)
    logged = p.switch(False, "Logged", describes="data")
    centre = p.number(1, "Centre", soft=(0, 5), bounds=(-9, 9), simulation=True, truth=True)
    size = p.integer(50, "Size", bounds=(2, 1000), simulation=True)
    scale = p.number(1, "Scale", soft=(0.1, 10), log=True)
    wait = p.number(0, "Wait", soft=(0, 1), advanced=True)
    gate = p.text("", "Waits for this file", advanced=True)
    gene = p.name("Gene")
    seed = p.seed()
    presets = {"Far": {"centre": 4}, "Logs": {"logged": True}}  # noqa: RUF012

    @stage("centre", "size", "logged", "seed", cost=LIVE)
    def sample(self, data, offsets):
        CALLS.append("sample")
        values = np.random.default_rng(self.seed).normal(self.centre, 1, self.size)
        values = values if data is None else data
        values = (2**values if self.logged else values) + (0 if offsets is None else offsets.sum())
        table = {"index": np.arange(values.size), "value": values}
        table["name"] = [f"g{index}" for index in table["index"]]
        steps = [
            Step(f"first {n}", {"sample": {k: v[:n] for k, v in table.items()}}) for n in (1, 2)
        ]
        return Output(
            values, tables={"sample": table}, steps=[*steps, Step("all", {"sample": table})]
        )

    @stage("scale", "centre", "data", "gene", cost=QUICK)
    def fit(self, sample):
        CALLS.append("fit")
        if self.scale > 5:
            raise InputError("That scale is too large. Lower it.")
        truth = self.centre * self.scale if self.data is None else None
        mean = Value(sample.mean() * self.scale, "Mean", truth=truth)
        return Output(summary={"mean": mean, "true_size": Value(sample.size)})

    @stage("wait", "gate", cost=LONG)
    def slow(self, sample, progress):
        time.sleep(self.wait)
        while self.gate and not Path(self.gate).exists():
            progress(0.5, "waiting", lambda: Output(summary={"so_far": Value(os.getpid())}))
            time.sleep(0.02)
        return Output(summary={"total": Value(sample.sum())}, tables={"slow": {"x": [1, 2]}})


AXES = {"x": Axis("Index"), "y": Axis("Value", toggle=True)}
PAGE = Page(
    Tab(
        "Sample",
        Plot("Values", Points("sample", "index", "value", key="name"), click="gene", **AXES),
    ),
    Tab("Line", Plot("As a line", Line("sample", "index", "value"), **AXES)),
    numbers=["mean", "total"],
)


class Boaster(Model):
    """Says that it is quick, however long it takes. Only `shown` reaches its first tab."""

    seconds = p.number(0, "Seconds", soft=(0, 1))
    reports = p.switch(False, "Reports its progress")
    seed = p.seed()

    @stage("seed", cost=QUICK)
    def hidden(self):
        CALLS.append("hidden")
        return Output(tables={"hidden": {"x": [self.seed]}})

    @stage("seed", cost=QUICK)
    def shown(self, progress):
        CALLS.append("shown")
        end = time.thread_time() + self.seconds
        while time.thread_time() < end:
            if self.reports:
                progress(0.5, "", lambda: Output(summary={"pid": Value(os.getpid())}))
        return Output(summary={"pid": Value(os.getpid())})


BOASTER_PAGE = Page(
    Tab("Shown", absent="It has a key number."), Tab("Hidden", table="hidden"), numbers=["pid"]
)
TOYS = {"Toy": (Toy, PAGE), "Boaster": (Boaster, BOASTER_PAGE)}
