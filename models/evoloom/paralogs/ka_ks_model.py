"""The `ka-ks` model."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from evoloom import LIVE, InputError, Model, Output, Value, stage
from evoloom import parameters as p
from evoloom.core.arrays import Ints
from evoloom.core.errors import check_limit
from evoloom.core.progress import Progress
from evoloom.paralogs import controls
from evoloom.paralogs.codes import genetic_code
from evoloom.paralogs.codon_model import CodonModel
from evoloom.paralogs.frames import encode, fasta, stack
from evoloom.paralogs.pairwise import PairFit, fit_pair, nei_gojobori, pair_counts, simulate_pair

MAX_PAIRS = 100_000
MAX_PAIRED_CODONS = 200_000_000
SECONDS_PER_FIT = 0.008
SATURATED = "Empty where the distance is saturated, or where Ks is zero for a ratio."
Pairs = dict[tuple[str, str], Ints]


def known(number: float) -> float | None:
    return None if np.isnan(number) else number


def _row(fit: PairFit) -> dict[str, float]:
    ks = np.nan if fit.saturated else fit.ks
    omega = fit.ka / ks if ks > 0 else np.nan
    return {
        "ks": ks,
        "ka": fit.ka,
        "omega": omega,
        "kappa": fit.kappa,
        "log_likelihood": fit.log_likelihood,
    }


class KaKs(Model):
    """Synonymous and nonsynonymous distances between pairs of coding sequences."""

    data = controls.sequences()
    pairing = p.choice(
        "automatic",
        "Pairs",
        {
            "automatic": "Automatic",
            "all": "Every pair",
            "consecutive": "1st with 2nd, 3rd with 4th, …",
        },
        shown=lambda m: m.data is not None,
        doc="Automatic takes every pair if all sequences are equally long.",
    )
    first = p.name("Only this sequence", shown=lambda m: m.data is not None)
    second = p.name("With this one", shown=lambda m: m.data is not None)
    ks = controls.true_ratio(0.6, "True Ks", (0.01, 5))
    omega = controls.true_ratio(0.2, "True Ka/Ks", (0.001, 5), symbol="ω")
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

    @stage(
        "pairing",
        "first",
        "second",
        "code",
        when=lambda m: m.data is not None,
        cost=lambda m, data: 1e-3 + 1e-4 * len(data) * min(len(data), 40),
        label="finding codons",
    )
    def observed(self, data: dict[str, str]) -> Output[Pairs]:
        wanted = [name for name in (self.first, self.second) if name]
        if unknown := [name for name in wanted if name not in data]:
            raise InputError(
                f"There is no sequence {unknown[0]!r}. Choose one of the file's names."
            )
        names, aligned = list(data), len(set(map(len, data.values()))) == 1
        if len(wanted) == 2:
            listed = [(wanted[0], wanted[1])]
        elif self.pairing == "all" or (self.pairing == "automatic" and aligned):
            count = len(names) - 1 if wanted else len(names) * (len(names) - 1) / 2
            check_limit(count, MAX_PAIRS, "Pairs", "Pair consecutive sequences, or use fewer.")
            listed = (
                [(wanted[0], n) for n in names if n != wanted[0]]
                if wanted
                else [*combinations(names, 2)]
            )
        elif len(names) % 2:
            raise InputError(
                f"{len(names)} sequences cannot be taken two by two. Give whole pairs, or align "
                "them all to one length."
            )
        else:
            listed = [
                pair
                for pair in zip(names[::2], names[1::2], strict=True)
                if set(wanted) <= set(pair)
            ]
        if not listed:
            raise InputError("There is only one sequence. Give at least two.")
        codons = sum(len(data[name]) for name, _ in listed) // 3
        check_limit(codons, MAX_PAIRED_CODONS, "Codons over all pairs", "Use fewer sequences.")
        code = genetic_code(self.code)
        encoded = {
            n: encode(n, data[n], code).astype(np.int8)
            for n in dict.fromkeys(np.ravel(listed).tolist())
        }
        stacked = {(a, b): stack({a: encoded[a], b: encoded[b]}) for a, b in listed}
        dropped = sum(count for _, count in stacked.values())
        note = (
            "Columns left out for a gap, an ambiguous base or a final stop, over all "
            f"pairs: {dropped:,}."
        )
        return Output(
            {pair: states[[0, -1]] for pair, (states, _) in stacked.items()},
            notes=[note] if dropped else [],
            choices={"first": names, "second": names},
        )

    @stage(
        "ks",
        "omega",
        "kappa",
        "codons",
        "code",
        "seed",
        "data",
        when=lambda m: m.data is None,
        cost=LIVE,
    )
    def simulated(self) -> Output[Pairs]:
        model, rng = CodonModel.of(genetic_code(self.code)), np.random.default_rng(self.seed)
        states = simulate_pair(model, self.kappa, self.ks, self.omega * self.ks, self.codons, rng)
        truth = np.linspace(0, max(3.0, 1.2 * self.ks), 41)
        chain = model.branch(self.kappa, 1, self.omega)
        joints = model.frequencies[:, None] * chain.transitions(truth)
        counted = [nei_gojobori(joint, model.code) for joint in joints]
        curve = {
            "ks": truth,
            "ng86": np.minimum([c.ks for c in counted], 2 * truth[-1]),
            "differences": [c.synonymous_differences / c.synonymous_sites for c in counted],
        }
        return Output(
            {("first", "second"): states},
            tables={"true_expectation": curve},
            files={"pair.fasta": partial(fasta, ("first", "second"), states, model.code)},
            gaps={"true_expectation.ng86": SATURATED},
        )

    @stage("code", "ks", "omega", cost=lambda m, observed: 1e-3 + 8e-5 * len(observed or ()))
    def counting(self, observed: Pairs | None, simulated: Pairs) -> Output[dict[str, Any]]:
        pairs, code = observed or simulated, genetic_code(self.code)
        counted = [nei_gojobori(pair_counts(a, b, code), code) for a, b in pairs.values()]
        table: dict[str, Any] = {
            "gene1": [first for first, _ in pairs],
            "gene2": [second for _, second in pairs],
            "codons": [states.shape[1] for states in pairs.values()],
            "ks_ng86": np.array([c.ks for c in counted]),
            "ka_ng86": np.array([c.ka for c in counted]),
        }
        if observed is None:
            table["true_ks"] = [self.ks]
        summary = {"pairs": Value(len(pairs), "Pairs")} if len(pairs) > 1 else {}
        if len(pairs) == 1:
            truth = (None, None) if observed else (self.ks, self.ks * self.omega)
            summary["ks_ng86"] = Value(known(counted[0].ks), "Ks by counting", truth=truth[0])
            summary["ka_ng86"] = Value(known(counted[0].ka), "Ka by counting", truth=truth[1])
        lost = int(np.isnan(table["ks_ng86"] + table["ka_ng86"]).sum())
        return Output(
            table,
            summary=summary,
            tables={"pairs": table},
            notes=[
                f"Saturated for counting, with ¾ or more of the sites differing: {lost:,} of "
                f"{len(pairs):,} pairs."
            ]
            if lost
            else [],
            gaps={f"pairs.{column}": SATURATED for column in ("ks_ng86", "ka_ng86", "ks", "omega")},
        )

    @stage(
        "code",
        "form",
        "frequencies",
        "likelihood",
        "ks",
        "omega",
        "kappa",
        when=lambda m: m.likelihood,
        cost=lambda m, observed: 0.02 + SECONDS_PER_FIT * len(observed or ()),
        label="likelihood fits",
    )
    def fitting(
        self, observed: Pairs | None, simulated: Pairs, counting: dict[str, Any], progress: Progress
    ) -> Output[None]:
        pairs, code = observed or simulated, genetic_code(self.code)
        fits: list[PairFit] = []
        for first, second in pairs.values():
            progress(len(fits) / len(pairs))
            fits.append(fit_pair(first, second, code, self.form, self.frequencies, len(pairs) == 1))
        rows = [*map(_row, fits)]
        fitted = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        labels = {"ks": "Ks", "ka": "Ka", "omega": "Ka/Ks", "kappa": "κ"}
        if limits := fits[0].intervals:
            truth = {
                "ks": self.ks,
                "ka": self.ks * self.omega,
                "omega": self.omega,
                "kappa": self.kappa,
            }
            summary = {
                name: Value(
                    known(rows[0][name]),
                    f"{label} by likelihood",
                    interval=None if np.isnan(rows[0][name]) else limits.get(name),
                    truth=None if observed else truth[name],
                )
                for name, label in labels.items()
            }
            summary["log_likelihood"] = Value(fits[0].log_likelihood, "Log-likelihood")
        else:
            summary = {
                f"median_{name}": Value(np.nanmedian(fitted[name]), f"Median {label}")
                for name, label in labels.items()
                if not np.isnan(fitted[name]).all()
            }
        lost = int(np.isnan(fitted["omega"]).sum())
        note = (
            f"Ks is zero or has no upper limit, so there is no Ka/Ks: {lost:,} of "
            f"{len(fits):,} pairs."
        )
        names = {key: counting[key] for key in ("gene1", "gene2")}
        return Output(
            summary=summary,
            tables={"pairs": names | fitted | counting},
            notes=[note] if lost else [],
        )

    @stage(
        "omega",
        "kappa",
        "codons",
        "code",
        "form",
        "frequencies",
        "likelihood",
        "seed",
        "data",
        when=lambda m: m.data is None and m.likelihood,
        cost=30 * SECONDS_PER_FIT,
        label="pairs of other ages",
    )
    def ladder(self, progress: Progress) -> Output[None]:
        model, rng = CodonModel.of(genetic_code(self.code)), np.random.default_rng([self.seed, 1])
        truth, estimates = np.linspace(0.1, 3, 30), []
        for ks in truth:
            progress(ks / truth[-1])
            first, second = simulate_pair(model, self.kappa, ks, self.omega * ks, self.codons, rng)
            fit = fit_pair(first, second, model.code, self.form, self.frequencies)
            by_counting = nei_gojobori(pair_counts(first, second, model.code), model.code)
            estimates.append((by_counting.ks, _row(fit)["ks"]))
        counted, fitted = np.transpose(estimates)
        return Output(
            tables={"true_ladder": {"ks": truth, "ng86": counted, "likelihood": fitted}},
            gaps={"true_ladder.ng86": SATURATED, "true_ladder.likelihood": SATURATED},
        )
