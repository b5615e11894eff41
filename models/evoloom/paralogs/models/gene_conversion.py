"""The `gene-conversion` model."""

from dataclasses import replace
from functools import partial

import numpy as np

from evoloom import LIVE, InputError, Model, Output, Value, stage
from evoloom import parameters as p
from evoloom.core.progress import Progress
from evoloom.io.trees import read_tree
from evoloom.numerics.profiles import likelihood_interval
from evoloom.paralogs.codes import NUCLEOTIDES, Code, genetic_code
from evoloom.paralogs.conversion import MOST_TAU, ConversionLikelihood, pack
from evoloom.paralogs.conversion_fit import ConversionFit, boundary_p, fit_conversion, profile_tau
from evoloom.paralogs.families import ParalogFamily, match_family
from evoloom.paralogs.frames import fasta
from evoloom.paralogs.models import _shared as controls
from evoloom.paralogs.models.gene_conversion_report import (
    conversion_report,
    converted_share,
    divergence_table,
    family_facts,
    family_report,
    tau_value,
)
from evoloom.paralogs.parallel_change import conversion_among_classes
from evoloom.paralogs.simulate import simulate_family
from evoloom.trees import Tree, caterpillar

LEVEL = 0.05
TESTS = {"site-classes": "Allowing for parallel change", "as-published": "As published"}


def _fit_seconds(model: Model, sample: ParalogFamily) -> float:
    species, _, columns = sample.states.shape
    return 0.15 + species * min(columns, 4**species) * (3e-3 if sample.code.size > 4 else 8e-5)


class GeneConversion(Model):
    """How much of a paralog's change was copied from its twin?

    `fit_conversion` and `profile_tau` estimate the rate, and `conversion_among_classes` tests it.

    Examples
    --------
    >>> from evoloom.paralogs import GeneConversion
    >>> GeneConversion(tau=15).run(within=0.02).summary["sisters"]
    5
    """

    data = controls.sequences("Named by species and then paralog, as in cerevisiae_A.")
    tree = p.data(
        "Species tree",
        read_tree,
        kind="paralog-tree tree",
        describes="data",
        doc="Rooted, with at most one single-copy outgroup.",
    )
    tau = p.number(
        1.4,
        "Conversion rate",
        symbol="τ",
        soft=(0, 20),
        bounds=(0, MOST_TAU),
        simulation=True,
        truth=True,
        doc="How often a site is overwritten by the other copy, relative to the rate of point "
        "changes.",
    )
    age = controls.true_ratio(
        0.4,
        "Age of the duplication",
        (0.05, 2),
        unit="changes per site",
        doc="The older the duplication, the more time the copies have had to diverge.",
    )
    species = p.integer(
        5,
        "Species with both copies",
        bounds=(2, 19),
        soft=(2, 10),
        simulation=True,
        doc="Each further species is another chance to see both copies share a new base.",
    )
    length = p.integer(
        500,
        "Sites or codons",
        bounds=(20, 20_000),
        soft=(50, 2000),
        log=True,
        simulation=True,
        doc="A longer gene gives a more precise rate of conversion.",
    )
    level = p.choice(
        "automatic",
        "Model",
        {
            "automatic": "Automatic",
            "nucleotide": "Nucleotides (16 states)",
            "codon": "Codons (3,721 states)",
        },
        doc="Automatic takes codons for data, and nucleotides, which are far faster, for a "
        "simulation.",
    )
    test = p.choice(
        "site-classes",
        "Test of τ = 0",
        TESTS,
        advanced=True,
        doc="The published test takes codon bias and sites' own preferences for conversion.",
    )
    kappa = controls.kappa()
    omega = controls.true_ratio(
        0.2,
        "Ka/Ks",
        (0.01, 5),
        symbol="ω",
        advanced=True,
        shown=lambda m: m.in_codons,
        doc="How freely the protein changes, by mutation or by conversion; 1 is no constraint.",
    )
    code = controls.code(shown=lambda m: m.in_codons)
    seed = p.seed()

    presets = {
        "No conversion": {"tau": 0},
        "Concerted evolution": {"tau": 15},
        "Simulated codons": {"level": "codon", "length": 200},
        "Yeast YDR418W and YEL054C": {"data": "ydr418w", "tree": "yeast-tree"},
        "Yeast YER074W and YIL069C": {"data": "yer074w", "tree": "yeast-tree"},
        "Primate EDN and ECP": {"data": "edn-ecp", "tree": "edn-ecp-tree"},
    }

    @property
    def in_codons(self) -> bool:
        return self.level == "codon" or (self.level == "automatic" and self.has_data)

    def _code(self) -> Code:
        return genetic_code(self.code) if self.in_codons else NUCLEOTIDES

    @stage(cost=LIVE)
    def sample(self, data: dict[str, str], tree: Tree | None) -> Output[ParalogFamily]:
        if tree is None:
            raise InputError("Choose or upload the species tree of these sequences as well.")
        family, notes = match_family(data, tree, self._code())
        return replace(family_report(family), notes=notes, reading={"data": family_facts(family)})

    @stage(
        simulates="sample",
        cost=lambda m: 4e-3 + 1e-6 * m.length * m.species * (1 + m.age * (1 + m.tau / 4)),
    )
    def simulated(self, rng: np.random.Generator) -> Output[ParalogFamily]:
        tree, names = caterpillar(self.species + 1), [f"S{n + 1}" for n in range(self.species)]
        tree = tree.replace(
            names=[*names, "Out", *[""] * self.species], length=tree.length * self.age
        )
        point = pack(np.ones(4), self.kappa, self.omega, self.tau, tree.length[:-1])
        family, events = simulate_family(tree, self._code(), point, self.length, rng)
        report, sequences = family_report(family), family.sequences()
        alignment = partial(fasta, list(sequences), list(sequences.values()), family.code)
        share = converted_share(events.sum(0))
        return replace(
            report,
            tables={"true_divergence": divergence_table(self.tau, self.age), **report.tables},
            files={"paralogs.fasta": alignment, "species.nwk": tree.newick},
            truth={"tau": self.tau, "share": share, "kappa": self.kappa, "omega": self.omega},
        )

    @stage(cost=_fit_seconds, label="fitting")
    def fit(self, sample: ParalogFamily, progress: Progress) -> Output[ConversionFit]:
        likelihood = ConversionLikelihood(sample)
        return conversion_report(likelihood, fit_conversion(likelihood, progress))

    @stage(cost=lambda m, sample: 0.04 * sample.tree.n_tips, label="testing")
    def doubt(self, sample: ParalogFamily, fit: ConversionFit, progress: Progress) -> Output[bool]:
        """Whether parallel change would explain what the published model takes for conversion."""
        chance = published = boundary_p(fit.likelihood_ratio)
        notes = []
        if self.test == "site-classes":
            found = conversion_among_classes(sample, progress)
            chance = found.p
            if not found.converged:
                notes.append("A fit of the site classes did not converge: take p with care.")
        if doubtful := published < LEVEL <= chance:
            notes.append(
                "Parallel change in the two copies could explain the shared bases, so τ and the "
                "share may be 0. More species or a longer gene would tell."
            )
        return Output(doubtful, summary={"p": Value(chance, "p for no conversion")}, notes=notes)

    @stage(cost=_fit_seconds, label="profile of τ")
    def profile(
        self, sample: ParalogFamily, fit: ConversionFit, progress: Progress
    ) -> Output[tuple[float, float]]:
        taus, scores = profile_tau(ConversionLikelihood(sample), fit, progress)
        table = {"tau": taus, "log_likelihood": scores, "fall": scores - scores.max()}
        return Output(likelihood_interval(np.sqrt(taus), scores), tables={"profile": table})

    @stage(cost=1e-4, label="interval of τ")
    def interval(
        self, fit: ConversionFit, profile: tuple[float, float], doubt: bool
    ) -> Output[None]:
        low, high = profile
        tau = (
            tau_value(fit, (0, high**2), "possibly") if doubt else tau_value(fit, (low**2, high**2))
        )
        return Output(summary={"tau": tau})
