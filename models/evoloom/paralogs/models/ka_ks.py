"""The `ka-ks` model."""

from functools import partial
from typing import Any

import numpy as np

from evoloom import LIVE, Model, Output, stage
from evoloom import parameters as p
from evoloom.core.progress import Progress
from evoloom.io.alignments import read_sequence_sets
from evoloom.numerics.jumps import jump_history
from evoloom.paralogs.codes import genetic_code
from evoloom.paralogs.frames import fasta
from evoloom.paralogs.models import _shared as controls
from evoloom.paralogs.models.ka_ks_report import (
    SATURATED,
    Sample,
    counting_report,
    likelihood_report,
)
from evoloom.paralogs.pairing import codon_pairs
from evoloom.paralogs.pairwise import (
    fit_pair,
    fit_pairs,
)
from evoloom.paralogs.saturation import expected_counts, recover_ks
from evoloom.paralogs.sequence_views import history_table, pair_table
from evoloom.paralogs.simulate import simulate_pair
from evoloom.paralogs.substitution import CodonModel

SHOWN_CODONS = 20
SECONDS_PER_FIT = 0.008
Alignments = dict[str, dict[str, str]]


class KaKs(Model):
    """How far apart are two genes, and when does the silent clock stop telling?

    `fit_pair` estimates Ka and Ks by likelihood, and `nei_gojobori` by counting.

    Examples
    --------
    >>> from evoloom.paralogs import KaKs
    >>> round(KaKs(ks=0.5, codons=5000).run(within=0.1).summary["ks"], 1)
    0.5
    """

    data = p.data(
        "Coding sequences",
        read_sequence_sets,
        kind="codons",
        doc="Aligned by codon: one alignment, a file of several, or a folder of them.",
    )
    pairing = p.choice(
        "automatic",
        "Pairs",
        {
            "automatic": "Automatic",
            "all": "Every pair",
            "consecutive": "1st with 2nd, 3rd with 4th, …",
        },
        with_data=True,
        describes="data",
        doc="Which sequences are compared; automatic takes every pair if all are equally long, "
        "and otherwise takes them two by two.",
    )
    first = p.name(
        "Only this sequence", with_data=True, doc="Keep only the pairs that include this sequence."
    )
    second = p.name(
        "With this one", with_data=True, doc="Keep only the pairs that include this sequence too."
    )
    ks = controls.true_ratio(
        0.6,
        "True Ks",
        (0.01, 5),
        doc="Silent substitutions per silent site between the two genes, a measure of their age.",
    )
    omega = controls.true_ratio(
        0.2,
        "True Ka/Ks",
        (0.001, 5),
        symbol="ω",
        doc="Below 1 selection removes changes to the protein; above 1 it favours them.",
    )
    kappa = controls.kappa(advanced=False)
    codons = controls.codons()
    code = controls.code()
    likelihood = p.switch(
        True, "Fit by likelihood", advanced=True, doc="Off: counting only, which is far faster."
    )
    form = controls.form("GY", advanced=True)
    frequencies = controls.frequencies()
    seed = p.seed()

    presets = {
        "Saturated": {"ks": 4},
        "Strong transition bias": {"kappa": 12},
        "Positive selection": {"ks": 0.15, "omega": 3, "codons": 1000},
        "Primate EDN and ECP": {"data": "edn-ecp"},
        "A yeast ribosomal protein": {"data": "ydr418w"},
    }

    @stage(with_data=True, cost=LIVE)
    def names(self, data: Alignments) -> Output[None]:
        names = [*dict.fromkeys(name for sequences in data.values() for name in sequences)]
        return Output(choices={"first": names, "second": names})

    @stage(
        cost=lambda m, data: 1e-3 + 1e-4 * sum(len(s) * min(len(s), 40) for s in data.values()),
        label="finding codons",
    )
    def sample(self, data: Alignments) -> Output[Sample]:
        wanted = [name for name in (self.first, self.second) if name]
        return Output(Sample(codon_pairs(data, genetic_code(self.code), self.pairing, wanted)))

    @stage(simulates="sample", cost=LIVE)
    def simulated(self, rng: np.random.Generator) -> Output[Sample]:
        model, ks, ka = CodonModel.of(genetic_code(self.code)), self.ks, self.omega * self.ks
        states = simulate_pair(model, self.kappa, ks, ka, self.codons, rng)
        ages = np.linspace(0, max(3.0, 1.2 * ks), 41)
        counted = expected_counts(model, self.kappa, self.omega, ages)
        curve = {
            "ks": ages,
            "ng86": np.minimum([c.ks for c in counted], 2 * ages[-1]),
            "differences": [c.synonymous_differences / c.synonymous_sites for c in counted],
        }
        truth = {"ks": ks, "ka": ka, "omega": self.omega, "kappa": self.kappa}
        return Output(
            Sample({("", "first", "second"): states}, ks),
            tables={"true_expectation": curve},
            files={"pair.fasta": partial(fasta, ("first", "second"), states, model.code)},
            gaps={"true_expectation.ng86": SATURATED},
            truth=truth | {"ks_ng86": ks, "ka_ng86": ka},
        )

    @stage(cost=lambda m, sample: 1e-3 + 2e-4 * len(sample.pairs))
    def counting(self, sample: Sample) -> Output[dict[str, Any]]:
        return counting_report(sample, genetic_code(self.code))

    @stage(
        when=lambda m: m.likelihood,
        cost=lambda m, sample: 0.02 + SECONDS_PER_FIT * len(sample.pairs),
        label="likelihood fits",
    )
    def fitting(self, sample: Sample, counting: dict[str, Any], progress: Progress) -> Output[None]:
        pairs, model = (
            [*sample.pairs.values()],
            (genetic_code(self.code), self.form, self.frequencies),
        )
        if len(pairs) == 1:
            fits = [fit_pair(pairs[0][0], pairs[0][1], *model, intervals=True)]
        else:
            fits = fit_pairs(pairs, *model, progress)
        return likelihood_report(fits, counting)

    @stage(
        simulation=True,
        when=lambda m: m.likelihood,
        cost=30 * SECONDS_PER_FIT,
        label="pairs of other ages",
    )
    def ladder(self, rng: np.random.Generator, progress: Progress) -> Output[None]:
        model, ks = CodonModel.of(genetic_code(self.code)), np.linspace(0.1, 3, 30)
        counted, fitted = recover_ks(
            model,
            self.kappa,
            self.omega,
            ks,
            self.codons,
            rng,
            self.form,
            self.frequencies,
            progress,
        )
        return Output(
            tables={"true_ladder": {"ks": ks, "ng86": counted, "likelihood": fitted}},
            gaps={"true_ladder.ng86": SATURATED, "true_ladder.likelihood": SATURATED},
        )

    @stage(simulation=True, cost=3e-3)
    def mutations(self, rng: np.random.Generator) -> Output[None]:
        model = CodonModel.of(genetic_code(self.code))
        chain = model.branch(self.kappa, self.ks, self.omega * self.ks)
        history = jump_history(chain.generator, model.frequencies, np.ones(SHOWN_CODONS), rng)
        return Output(tables={"true_mutations": history_table(history, model.code)})

    @stage(cost=2e-3)
    def alignment(self, sample: Sample) -> Output[None]:
        (_, *names), states = next(iter(sample.pairs.items()))
        return Output(tables={"alignment_view": pair_table(names, states, genetic_code(self.code))})
