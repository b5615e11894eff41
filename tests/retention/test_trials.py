"""Verdicts and intervals from ages, on histories that the fits did not assume.

Each trial runs small, and at the size that the manual reports under `pytest -m slow -s`.
"""

from collections import Counter

import numpy as np
import pytest

from evoloom.retention import Retention, Subfunctionalization, least_birth_change
from tests.ks.genomes import counted
from tests.ks.test_trials import stages, streams
from tests.retention.histories import CHANGING, STEADY, UNSTEADY, living, stepped
from tests.trials import sizes

SHAPES = {"Excess of young pairs", "Shortfall of young pairs", "An uneven decline"}
NO_LAW = {*SHAPES, "A steady decline", "Cannot tell", None}
FALLING = {"A falling hazard", "Subfunctionalization", "Regulatory-region chain"}
RISING = {"A rising hazard", "Dosage balance", "Dosage, then release"}


def judged(**settings):
    return stages(Retention(**settings), "verdict")


def verdicts(title, results):
    found = Counter(result.summary["mechanism"] for result in results)
    print(f"\n{title}: {dict(found)}")
    return found


def share(found, accepted):
    return sum(found[verdict] for verdict in accepted) / found.total()


@sizes(1, 30)
@pytest.mark.parametrize("history", UNSTEADY)
def test_no_mechanism_is_named_that_births_would_explain(runs, history):
    results = [judged(data=UNSTEADY[history](rng)) for rng in streams(runs, 10)]
    assert share(verdicts(history, results), NO_LAW) == 1
    print("WGD alarms:", sum(result.summary["wgd_in_window"] for result in results))


@sizes(1, 30)
@pytest.mark.parametrize("history", ["births doubled in the last 0.1", "10% alleles"])
def test_a_true_bound_on_births_keeps_out_false_mechanisms(runs, history):
    bound = 2 if "doubled" in history else 1
    samples = map(UNSTEADY[history], streams(runs, 11))
    found = verdicts(history, (judged(data=ks, birth_change=bound) for ks in samples))
    assert share(found, FALLING | RISING | {"A changing hazard"}) <= 0.15


@sizes(1, 30)
@pytest.mark.parametrize("history", STEADY)
def test_constant_loss_is_not_rejected_and_its_rate_is_found(runs, history):
    results = [judged(data=STEADY[history](rng), birth_change=1) for rng in streams(runs, 12)]
    assert share(verdicts(history, results), {"Constant loss", "Cannot tell"}) >= 0.85
    rates = [one.details["loss_rate"] for one in results if one.summary["loss_rate"]]
    covered = sum(rate.interval[0] < 6 < rate.interval[1] for rate in rates)
    mean = np.mean([rate.value for rate in rates])
    print(f"Rate {mean:.2f}; 6 is covered in {covered} of {len(rates)}")
    assert mean == pytest.approx(6, rel=0.05 + 0.15 / np.sqrt(runs))


@sizes(1, 30)
@pytest.mark.parametrize(
    ("trend", "shape", "laws"),
    [("falling", "Excess of young pairs", FALLING), ("rising", "Shortfall of young pairs", RISING)],
)
def test_a_changing_hazard_is_found(runs, trend, shape, laws):
    samples = [counted(living(rng, survival=CHANGING[trend]), rng) for rng in streams(runs, 13)]
    assert share(verdicts(trend, (judged(data=ks) for ks in samples)), {shape}) >= 0.85
    steady = (judged(data=ks, birth_change=1) for ks in samples)
    assert share(verdicts(f"{trend}, births known", steady), {shape, *laws}) >= 0.85
    clean = (judged(data=ks, birth_change=1, alleles=False) for ks in samples)
    assert share(verdicts(f"{trend}, and no alleles", clean), laws) >= 0.85


@sizes(1, 20)
@pytest.mark.parametrize(
    ("mechanism", "right"),
    [
        ("exponential", {"Constant loss"}),
        ("nonfunctionalization", {"Constant loss"}),
        ("neofunctionalization", {"A falling hazard"}),
        ("subfunctionalization", {"A falling hazard", "Subfunctionalization"}),
        ("chain", FALLING),
        ("dosage", {"A rising hazard", "Dosage balance"}),
        ("transition", RISING | {"A changing hazard"}),
    ],
)
def test_each_mechanism_opens_where_its_shape_shows(runs, mechanism, right):
    results = (judged(mechanism=mechanism, seed=seed) for seed in range(500, 500 + runs))
    assert share(verdicts(mechanism, results), right) >= 0.85


@sizes(2, 20)
@pytest.mark.parametrize(
    "faint",
    [
        {"mechanism": "subfunctionalization", "sub_excess": 5.84, "sub_decay": 10},
        {"mechanism": "transition", "dosage_growth": 17, "dosage_shape": 0.2573,
         "dosage_scale": 2.8e-5, "neo_excess": 30, "neo_decay": 10},
    ],
    ids=["subfunctionalization", "transition"],
)  # fmt: skip
def test_too_faint_a_change_is_not_called_constant_loss(runs, faint):
    results = (judged(**faint, pairs=5000, seed=seed) for seed in range(600, 600 + runs))
    assert share(verdicts(faint["mechanism"], results), {"Constant loss"}) <= 0.1


@sizes(1, 9)
@pytest.mark.parametrize("cut", [0.05, 0.06, 0.07, 0.08])
def test_a_cut_is_no_wgd(runs, cut):
    for seed, rng in enumerate(streams(runs, 14)):
        ks = counted(living(rng, 20_000), rng)
        assert not judged(max_age=cut, seed=seed).summary["wgd_in_window"]
        in_a_file = judged(data=ks[ks < cut], birth_change=1).summary
        assert not in_a_file["wgd_in_window"] and in_a_file["mechanism"] not in RISING
        chain = Subfunctionalization(fit_simulation=True, max_age=cut, seed=seed)
        assert stages(chain, "fit").summary["verdict"] is not None


@pytest.mark.parametrize("file", ["ks/Grape_KS.txt", "ks/Ash_KS.txt"])
@pytest.mark.parametrize("cut", [0.05, 0.08])
def test_real_ages_that_were_cut_show_no_wgd(data_file, file, cut):
    ks = np.loadtxt(data_file(file))
    assert not judged(data=ks[ks < cut]).summary["wgd_in_window"]


def test_grape_gives_no_opposite_verdicts_as_the_window_moves(data_file):
    path = data_file("ks/Grape_KS.txt")
    found = [judged(data=path, min_age=age, birth_change=1) for age in (0.01, 0.05)]
    assert [one.summary["mechanism"] for one in found] == ["Excess of young pairs", "Cannot tell"]
    published = [judged(data=path, min_age=age, rule="aic") for age in (0.01, 0.05)]
    assert [one.summary["mechanism"] for one in published] == ["A falling hazard", "Constant loss"]


@pytest.mark.parametrize("fold", [1, 0.5, 3])
def test_the_least_change_in_births_is_a_close_lower_bound(fold):
    ages = living(np.random.default_rng(0), 100_000, births=stepped(fold, 0.11))
    true = max(fold, 1 / fold)
    assert 0.75 * true < least_birth_change(ages, None, (0.01, 0.3)) <= true


@sizes(1, 60)
def test_the_chains_intervals_cover_its_simulation(runs):
    covered = Counter()
    for seed in range(700, 700 + runs):
        model = Subfunctionalization(fit_simulation=True, seed=seed)
        for name, found in stages(model, "profiles").details.items():
            if found.truth is not None:
                low, high = found.interval or (0, np.inf)
                covered[name] += low <= found.truth <= high
    print(f"\nOf {runs}: {dict(covered)}")
    assert len(covered) == 4 and min(covered.values()) >= int(0.88 * runs)


def test_the_chance_of_subfunctionalization_waits_for_steady_births():
    ks = UNSTEADY["births rising smoothly fourfold"](np.random.default_rng(0))
    found = Subfunctionalization(data=ks).run().summary
    assert found["verdict"] in SHAPES and found["p_subfunctionalization"] is None
    published = Subfunctionalization(data=ks, rule="aic").run().summary
    assert published["p_subfunctionalization"] == found["p_if_steady"] > 0
