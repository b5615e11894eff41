"""The `inference-comparison` model."""

import time
from functools import partial
from typing import Any

import numpy as np

from evoloom import LONG, InputError, Output, Value, stage
from evoloom import parameters as p
from evoloom.core.errors import check_limit
from evoloom.core.parallel import parallel_map, within_task
from evoloom.core.progress import Progress
from evoloom.core.stages import Generators
from evoloom.networks.inference.methods import METHODS, expected_seconds, infer_network
from evoloom.networks.inference.scoring import judge
from evoloom.networks.inference.simulate import ANY_SIZE, EXPERIMENTS, Experiment
from evoloom.networks.models._inference import InferenceControls
from evoloom.networks.models._tables import arrows, long_table
from evoloom.networks.models.inference_comparison_report import show_comparison

SIRBU = ("clga", "moga", "ga-es", "ga-ann", "peace1", "glsdc", "de-aic")
USUAL = (*SIRBU, "least-squares", "ridge", "random")
MAX_SECONDS = 6 * 3600


def _labels(*methods: str) -> tuple[str, ...]:
    """What the page shows. The parameter takes a method's name or its label."""
    return tuple(METHODS[name].label for name in methods)


class InferenceComparison(InferenceControls):
    """Which method recovers a network best, on equal data and an equal budget?

    The work is done by `inference.simulate_experiment`, `inference.infer_network` and
    `inference.judge`.

    Examples
    --------
    >>> model = InferenceComparison(methods=["ridge"], runs=2, noise_levels=[0.05])
    >>> round(model.run().summary["best_average_precision"], 2)
    1.0
    """

    system = p.choice(
        "random",
        "Network",
        EXPERIMENTS,
        doc="Which kind of network is simulated to give the measurements.",
    )
    genes = p.integer(
        3,
        "Genes",
        bounds=(3, 30),
        soft=(3, 10),
        shown=lambda m: m.system in ANY_SIZE,
        doc="How many genes the simulated network has; candidate edges grow as its square.",
    )
    methods = p.names("Methods", doc="By default Sîrbu's seven, two yardsticks and random search.")
    budget = p.integer(
        2000,
        "Evaluations",
        bounds=(200, 1_000_000),
        soft=(500, 20_000),
        log=True,
        doc="How many simulations of the whole network a search may spend on its fit.",
    )
    runs = p.integer(
        5,
        "Runs of each",
        bounds=(2, 100),
        soft=(2, 20),
        doc="How often each method is tried, each time with new noise and new random choices.",
    )
    noise_levels = p.numbers(
        [0, 0.05, 0.1],
        "Noise levels",
        bounds=(0, 1),
        advanced=True,
        doc="The relative measurement errors to compare at; rankings use the middle one.",
    )
    other_sizes = p.numbers(
        [],
        "Other gene numbers",
        bounds=(3, 30),
        advanced=True,
        shown=lambda m: m.system in ANY_SIZE,
        doc="Further networks, at the middle noise level, to see how the methods scale.",
    )
    timed = p.switch(
        False, "Measure time", advanced=True, doc="Unlike the rest, times differ from run to run."
    )

    presets = {
        "Five genes, as Sîrbu": {"system": "five-gene", "noise_levels": [0, 0.02, 0.1]},
        "Recurrent network": {
            "system": "recurrent",
            "methods": _labels("ga-ann", "ant-colony", "neuro-fuzzy", "least-squares", "random"),
        },
        "Like DREAM4": {
            "system": "hill",
            "genes": 10,
            "methods": _labels("averaging", "ridge", "neuro-fuzzy", "ga-ann"),
            "noise_levels": [0.05, 0.1, 0.2],
        },
        "Scalability": {
            "methods": _labels("least-squares", "de-aic", "clga", "ridge"),
            "noise_levels": [0.05],
            "other_sizes": [5, 7],
            "timed": True,
        },
    }

    def _levels(self) -> list[float]:
        if not self.noise_levels:
            raise InputError("There are no noise levels to compare at. Give one, such as 0.05.")
        return sorted(set(self.noise_levels))

    def _middle(self) -> float:
        levels = self._levels()
        return levels[len(levels) // 2]

    @stage(cost=lambda m: 0.1 if m.system == "hill" else 0.01)
    def preview(self) -> Output[Experiment]:
        trial = self._simulate(self.system, self.genes, self._middle())
        data, wiring = trial.data, np.asarray(trial.wiring)
        return Output(
            trial,
            summary={
                "true_edges": Value(np.count_nonzero(wiring), "True edges"),
                "middle_noise": Value(100 * self._middle(), "Noise in the rankings", "%"),
            },
            tables={
                "observed": long_table(data),
                "genes": {"name": data.genes},
                "true_network": arrows(data.genes, np.sign(wiring), wiring != 0),
            },
            choices={"methods": _labels(*METHODS)},
            chosen={
                "methods": _labels(*USUAL),
                "series": len(data),
                "points": int(data.offsets[1]),
            },
        )

    def _jobs(self, preview: Experiment) -> list[tuple[int, int, float, str]]:
        """Each fit's run, number of genes, noise and method. Too much work is refused."""
        by_label, levels = {method.label: name for name, method in METHODS.items()}, self._levels()
        methods = tuple(dict.fromkeys(by_label.get(name, name) for name in self.methods or USUAL))
        if unknown := set(methods) - set(METHODS):
            raise InputError(f"There is no method {min(unknown)!r}. Try: {', '.join(METHODS)}.")
        genes = len(preview.data.genes)
        middle, settings = self._middle(), self._settings(self.budget)
        sizes = {round(n) for n in self.other_sizes if self.system in ANY_SIZE} - {genes}
        cases = [(genes, level) for level in levels] + [(n, middle) for n in sorted(sizes)]
        jobs = [
            (run, *case, name) for run in range(self.runs) for case in cases for name in methods
        ]
        for name in methods:
            what = f"Genes for {METHODS[name].label}"
            check_limit(max({genes, *sizes}), METHODS[name].max_genes, what, "Use fewer.")
        seconds = self.runs * sum(
            expected_seconds(name, n, preview.data, settings) for run, n, _, name in jobs if not run
        )
        check_limit(seconds, MAX_SECONDS, "Expected seconds", "Lower the budget or the runs.")
        return jobs

    def _record(
        self, family: str, rngs: Generators, job: tuple[int, int, float, str]
    ) -> dict[str, Any]:
        run, genes, noise, name = job
        trial, started = self._simulate(self.system, genes, noise, run), time.thread_time()
        found = infer_network(
            trial.data,
            name,
            family=family,
            settings=self._settings(self.budget),
            seed=rngs(run),
            progress=within_task,
        )
        same = METHODS[name].family in (None, family)
        record = {
            "method": METHODS[name].label,
            "genes": genes,
            "noise": 100 * noise,
            "run": run + 1,
        }
        record |= {"seconds": time.thread_time() - started, **judge(trial, found, same)}
        kept = found.parameters if same and trial.equations else None
        return record | {"called": found.called, "parameters": kept}

    @stage(cost=LONG, stream=(..., 1))
    def comparison(self, preview: Experiment, rngs: Generators, progress: Progress) -> Output[None]:
        jobs = self._jobs(preview)
        family = preview.equations.family if preview.equations else "s-system"
        report = partial(show_comparison, trial=preview, middle=self._middle(), timed=self.timed)
        fit, one_run = partial(self._record, family, rngs), len(jobs) // self.runs
        records = parallel_map(
            fit, jobs, progress, or_threads=True, so_far=report, enough=one_run, counting="fit"
        )
        return report(records)
