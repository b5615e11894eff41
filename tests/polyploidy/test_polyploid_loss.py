import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from evoloom import InputError
from evoloom.numerics.resampling import bootstrap_p
from evoloom.polyploidy import (
    History,
    LossLikelihood,
    PolyploidLoss,
    assemble,
    build_tracks,
    duplication_model,
    infer_orthology,
    nested_models,
    phases,
    posterior_text,
    read_gene_order,
    read_loss_model,
    read_pillars,
    read_species_tree,
    simulate_genomes,
    triplication_model,
)
from evoloom.polyploidy.ladder import bootstrap_ratios, likelihood_ratio
from evoloom.polyploidy.loss import TESTS
from evoloom.trees import parse_newick, subset

TREE = parse_newick("((a:0.3,b:0.5):0.2,c:0.6):0.4;")
PAIR = parse_newick("(a:0.3,b:0.5):0.4;")
MODELS = {2: duplication_model(0.6, 0.2, 0.1, 0.05), 3: triplication_model(switching=0.1)}


def simulated(history, pillars, seed=0, breaks=0.05):
    return simulate_genomes(history, pillars, breaks, np.random.default_rng(seed))


def test_fates_follow_the_closed_form():
    times, rate = np.linspace(0, 3, 7), 1 + 0.6 + 0.2
    chances = duplication_model(0.6, 0.2).fates(times)
    np.testing.assert_allclose(chances[:, 0], np.exp(-rate * times))
    np.testing.assert_allclose(chances[:, 5], 0.6 / rate * -np.expm1(-rate * times), atol=1e-14)


@pytest.mark.parametrize("ploidy", [2, 3])
def test_likelihood_and_posterior_equal_the_sum_over_every_path(ploidy):
    """Brute force: dense Kronecker matrices, and a sum over the ancestor's states."""
    history = History(MODELS[ploidy], PAIR)
    tracks = simulated(history, 3, seed=4, breaks=0.2).tracks
    orders, model, moves = phases.phase_orders(ploidy), history.model, history.transitions()
    states = [state[::-1] for state in product(range(len(orders)), repeat=2)]

    def emission(pillar, state):
        seen = [tracks.present[pillar, g, orders[state[g]]] for g in (0, 1)]
        below = [moves[g] @ (model.present == seen[g]).all(1) for g in (0, 1)]
        return moves[-1, model.start] @ (below[0] * below[1])

    switches = phases.switch_matrices(ploidy, history.switching)
    step = [np.kron(*switches[(links @ (1 << np.arange(ploidy)))[::-1]]) for links in tracks.linked]
    e = [[emission(pillar, state) for state in states] for pillar in range(3)]
    paths = np.einsum("a,ab,b,bc,c->abc", e[0], step[1], e[1], step[2], e[2])
    likelihood = LossLikelihood(tracks)
    assert likelihood.log_likelihood(history) == pytest.approx(np.log(paths.sum()), abs=1e-10)
    middle = posterior_text(likelihood, history).split("\n")[2].split("\t")[2 * ploidy :]
    np.testing.assert_allclose(np.array(middle, float), paths.sum((0, 2)) / paths.sum(), atol=1e-6)


@pytest.mark.parametrize("ploidy", [2, 3])
def test_gradient_equals_finite_differences_also_in_blocks(ploidy, monkeypatch):
    step = replace(MODELS[ploidy], parameters=tuple("abcdef"[: MODELS[ploidy].values.size]))
    history = History(MODELS[ploidy], TREE, first_step=step)
    likelihood, point = LossLikelihood(simulated(history, 150).tracks), history.point
    heights = [
        [likelihood.log_likelihood(history.at(point + sign * nudge)) for sign in (1, -1)]
        for nudge in 1e-6 * np.eye(point.size)
    ]
    monkeypatch.setattr(phases, "BLOCK_CELLS", 40 * likelihood.chain.states)
    expected = np.subtract(*np.transpose(heights)) / 2e-6
    np.testing.assert_allclose(likelihood.gradient(history)[1], expected, rtol=1e-4, atol=2e-3)


@given(st.integers(0, 10**6), st.sampled_from([2, 3]), st.integers(2, 40))
def test_any_gene_order_puts_each_gene_on_one_track(seed, ploidy, pillars):
    rng = np.random.default_rng(seed)
    places = np.argsort(np.arange(pillars * ploidy) + rng.normal(0, 3, pillars * ploidy))
    places = np.where(rng.random(places.size) < 0.6, places, -1).reshape(pillars, 1, ploidy)
    tracks = build_tracks(("a",), places)
    np.testing.assert_array_equal(np.sort(tracks.on_tracks(places, -1)), np.sort(places))
    assert not tracks.linked[0].any()


def test_a_fit_recovers_the_simulated_rates_and_honest_confidence():
    result = PolyploidLoss(size=6000, bias=0.5, fixation=0.3, breaks=0.1).run()
    for name in "bias", "fixation", "switching":
        low, high = result.details[name].interval
        assert abs(result.summary[name] - result.details[name].truth) < high - low
    promised = 100 * result.tables["pillars"]["orthology_confidence"].mean()
    assert result.summary["true_orthology"] == pytest.approx(promised, abs=2)


def test_without_bias_confidence_counts_the_mirror_image():
    history = History(duplication_model(1), TREE)
    found = infer_orthology(LossLikelihood(simulated(history, 300, breaks=0).tracks), history)
    assert found.subgenome_confidence.max() < 0.501 and np.median(found.confidence) > 0.99


def test_the_bootstrap_finds_a_real_bias_and_no_convergence():
    result = PolyploidLoss(
        bias=0.4, fixation=0.4, branch=0.8, size=400, genomes=3, ladder=True, bootstraps=9
    ).run()
    summary = result.summary
    assert [result.details[p].status for p in ("p_bias", "p_convergence")] == ["at most", ""]
    assert summary["p_bias"] == summary["p_fixation"] == 0.1 < summary["p_convergence"]


@pytest.mark.slow
@pytest.mark.parametrize(("term", "null", "alternative"), TESTS[2][:2])
def test_bootstrap_tests_hold_their_level(term, null, alternative):
    """400 data sets with one bootstrap replicate each, pooled: 5% ± 3 standard errors."""
    models, observed, resampled = nested_models(2), [], []
    for seed in range(400):
        likelihood = LossLikelihood(simulated(History(models[null], TREE), 500, seed).tracks)
        fits = [likelihood.fit(History(models[name], TREE)) for name in (null, alternative)]
        observed.append(likelihood_ratio(*fits))
        resampled += [*bootstrap_ratios(likelihood, *fits, 1, np.random.default_rng([seed, 1]))]
    rejected = np.mean([bootstrap_p(ratio, np.array(resampled)) <= 0.05 for ratio in observed])
    print(term, rejected)
    assert rejected == pytest.approx(0.05, abs=3 * np.sqrt(2 * 0.05 * 0.95 / 400))


@pytest.fixture
def saved(tmp_path):
    """A simulation's own files, and its result."""
    result = PolyploidLoss(size=200, genomes=3).run()
    for name, text in result.files.items():
        (tmp_path / name).write_text(text())
    files = {"pillars": tmp_path / "pillars.txt", "gene_orders": sorted(tmp_path.glob("order*"))}
    return files | {"tree": result.trees["true_tree"]}, result


@pytest.mark.parametrize("delimiter", ["\t", ";", ",", " "])
def test_simulated_files_give_the_same_fit(saved, delimiter):
    files, result = saved
    for path in files["pillars"], *files["gene_orders"]:
        path.write_text(
            path.read_text().replace("\t", delimiter) + "\n\n", "utf-16", newline="\r\n"
        )
    again = PolyploidLoss(**files).run().summary["log_likelihood"]
    assert again == pytest.approx(result.summary["log_likelihood"], abs=1e-6)


def test_a_delimiter_at_the_end_of_every_line_is_no_gene(saved):
    path = saved[0]["pillars"]
    clean = read_pillars(path).genes
    path.write_text(path.read_text().replace("\n", "\t\n"))
    np.testing.assert_array_equal(read_pillars(path).genes, clean)


def test_names_that_differ_between_files_are_named(saved):
    files = saved[0]
    with pytest.raises(InputError, match="no tip 'Genome_C'"):
        PolyploidLoss(**files | {"tree": "((Genome_A,Genome_B),C);"}).run()
    order = files["gene_orders"][0]
    gene = order.read_text().split()[2]
    order.write_text(order.read_text().replace(f"\t{gene}\n", "\tother\n"))
    with pytest.raises(InputError, match=rf"'{gene}' \(pillar \d+\) is not in order-Genome_A"):
        PolyploidLoss(**files).run()


def test_the_largest_state_spaces_work_and_larger_are_refused():
    for ploidy, genomes in (2, 10), (3, 5):
        model = PolyploidLoss(ploidy=ploidy, genomes=genomes, size=60, fit=False)
        assert np.isfinite(model.run().summary["log_likelihood"])
    with pytest.raises(InputError, match="Hidden states for 6 genomes"):
        PolyploidLoss(ploidy=3, genomes=6).run()


@given(text=st.text("ab12 \t\n#*;():.,NONE", max_size=80))
def test_any_text_is_read_or_refused(text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "polyploid.txt"
    path.write_text(text)
    for reader in read_pillars, read_gene_order, read_loss_model, read_species_tree:
        try:
            assert reader(path) is not None
        except InputError as error:
            assert str(error)


def yeasts(data_file, *species):
    orders = [data_file(f"polyploidy/ygob/{name}_genome.txt") for name in species]
    return {"pillars": data_file("polyploidy/ygob/pillars.txt"), "gene_orders": orders}


def test_yeast_likelihoods_equal_points(data_file):
    """Expected values: POInT 1.63 on the same pillars, which prints four decimals."""
    tree = "((((Scerevisiae,Suvarum),Cglabrata),Ncastellii),Vpolyspora);"
    five = yeasts(data_file, *parse_newick(tree).tip_names) | {"newick": tree}
    three = yeasts(data_file, "Scerevisiae", "Cglabrata", "Vpolyspora")
    three["newick"] = "((Scerevisiae,Cglabrata),Vpolyspora);"
    point = {"fit": False, "bias": 0.8, "fixation": 0.1, "switching": 0.01}
    for values, expected in [
        (three, -11685.0090),
        (five, -14408.8771),
        (five | {"convergence": 0.1}, -14492.4839),
    ]:
        summary = PolyploidLoss(**values, **point).run().summary
        assert summary["log_likelihood"] == pytest.approx(expected, abs=2e-4)
    fitted = PolyploidLoss(**three).run().summary
    assert 0 <= fitted["log_likelihood"] + 10175.2628 < 0.01
    assert (fitted["bias"], fitted["fixation"]) == pytest.approx((0.8058, 0.1382), abs=2e-3)
    # The ladder's values are from an independent implementation.
    ladder = PolyploidLoss(**five, ladder=True, bootstraps=0).run().tables["ladder"]
    found = ladder.set_index("model")["log_likelihood"].drop("bias").tolist()
    assert found == pytest.approx(
        [-12827.891, -12526.554, -12522.850, -12505.479, -12500.714], abs=3e-3
    )


@pytest.fixture
def brassiceae(data_file):
    folder = data_file("polyploidy/brassiceae")
    return {
        "pillars": folder / "FourSpp_M2Opt3.txt",
        "gene_orders": sorted(folder.glob("*geneorders.txt")),
        "tree": next(folder.glob("*.tre")),
        "loss_model": folder / "WGT_3rate_G1Dom_model.txt",
    }


def test_brassiceae_likelihoods_equal_the_published(brassiceae):
    """Hao et al. (2021) stored −68856.7978 with rates rounded to four decimals."""
    stored = PolyploidLoss(**brassiceae, fit=False, tree_values=True).run().summary
    assert stored["log_likelihood"] == pytest.approx(-68856.7978, abs=3e-3)
    own = PolyploidLoss(**brassiceae, fit=False).run(within=1.5).summary  # independent calculation
    assert own["log_likelihood"] == pytest.approx(-68858.9629, abs=1e-4)
    tracks, _ = assemble(
        read_pillars(brassiceae["pillars"]), [*map(read_gene_order, brassiceae["gene_orders"])]
    )
    assert (~tracks.linked.any(2))[1:].sum(0).tolist() == [11, 11, 16, 71]


def test_every_kind_of_model_file_equals_point_on_twenty_pillars(brassiceae, tmp_path):
    """Expected values: POInT 1.63 with -no_opt on these same files."""
    folder, short = brassiceae["pillars"].parent, tmp_path / "twenty.txt"
    short.write_text("".join(brassiceae["pillars"].read_text().splitlines(True)[:21]))
    marked = tmp_path / "marked.tre"
    text = re.sub(r"(:[\d.]+)([,)])", r"\1:1\2", brassiceae["tree"].read_text())
    marked.write_text(re.sub(r"(:[\d.]+);", r"\1:2;", text))
    stem_rates = {"loss_model": folder / "WGT_3rate_G1Dom_brnspec_model.txt"}
    for changes, expected in [
        ({}, -97.0338),
        ({"root_model": folder / "WGT_RootModel.txt"}, -103.417),
        (stem_rates | {"tree": marked}, -97.0397),
        (stem_rates, -97.0397),
    ]:
        model = PolyploidLoss(**brassiceae | {"pillars": short} | changes, fit=False)
        assert model.run().summary["log_likelihood"] == pytest.approx(expected, abs=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("Null", -69906.36),
        ("2rate_G1Dom", -68940.8),
        ("3rate_G1Dom", -68855.82),
        ("3rate_G1Dom_brnspec", -68767.74),
    ],
)
def test_brassiceae_refits_reach_the_published_likelihoods(brassiceae, model, published):
    file = brassiceae["loss_model"].with_name(f"WGT_{model}_model.txt")
    found = PolyploidLoss(**brassiceae | {"loss_model": file}).run().summary["log_likelihood"]
    assert found > published - 0.005


def test_pillars_and_gene_orders_are_read_from_spreadsheets(saved, tmp_path):
    for path, reader in (
        (saved[0]["pillars"], read_pillars),
        (saved[0]["gene_orders"][0], read_gene_order),
    ):
        book = Workbook()
        for line in path.read_text().splitlines():
            book.active.append([int(c) if c.isdecimal() else c for c in line.split("\t")])
        book.save(sheet := tmp_path / "sheet.xlsx")
        np.testing.assert_array_equal(reader(sheet).genes, reader(path).genes)


def test_a_gene_listed_twice_in_an_order_is_refused(saved):
    order = saved[0]["gene_orders"][0]
    order.write_text(order.read_text() + order.read_text().splitlines(True)[1])
    with pytest.raises(InputError, match=r"is in order-Genome_A\.txt twice"):
        PolyploidLoss(**saved[0]).run()


def species_tree(tmp_path, text):
    (tmp_path / "species.tre").write_text(text)
    return read_species_tree(tmp_path / "species.tre")


def test_decimal_commas_in_a_tree_are_not_set_numbers(tmp_path):
    with pytest.raises(InputError, match="decimal comma"):
        species_tree(tmp_path, "((a:0,3,b:0,5):0,2,c:0,6):0,4;")


def test_parameter_sets_stay_with_their_branches(tmp_path):
    species = species_tree(tmp_path, "(((a:0.1,b:0.1:1):0.1:2,\nc:0.2:2):0.1:2,d:0.3:1):0.4:1;")
    assert species.branch_sets(species.tree, 2).tolist() == [0, 0, 1, 0, 1, 1, 0]
    assert species.branch_sets(subset(species.tree, "dba"), 2).tolist() == [0, 0, 0, 1, 0]
    with pytest.raises(InputError, match="joins branches of different parameter sets"):
        species.branch_sets(subset(species.tree, "acd"), 2)
    species = species_tree(tmp_path, "(a:0.1:1,b:0.1:3):0.4:2;")
    with pytest.raises(InputError, match="from 1 to the model's 2"):
        species.branch_sets(species.tree, 2)


@pytest.mark.parametrize(
    "text",
    [
        "A\n1\tg1\n1.0\tg2\n2\tg3\n",
        "Two words\n\nA\nchr1\tg1\nchr1\tg2\nchrX\tg3\n",
        "contig,gene\n1,g1\n1,g2\nX,g3\n",
    ],
)
def test_contigs_may_be_named_or_numbered(tmp_path, text):
    (path := tmp_path / "order.txt").write_text(text)
    order = read_gene_order(path)
    assert order.genes == ["g1", "g2", "g3"]
    assert order.contigs[0] == order.contigs[1] != order.contigs[2]


@pytest.mark.parametrize("cell", ["NA", "#REF!", ""])
def test_a_missing_contig_is_no_break_in_the_order(tmp_path, cell):
    (path := tmp_path / "order.txt").write_text(f"A\n1\tg1\n{cell}\tg2\n1\tg3\n")
    with pytest.raises(InputError, match="line 3"):
        read_gene_order(path)


def test_a_short_row_of_ygobs_table_is_not_dropped(tmp_path):
    rows = [[f"g{row}_{column}" for column in range(33)] for row in range(4)]
    for number, row in enumerate(rows):
        row[12] = f"Anc_1.{9 - number}"
    (path := tmp_path / "ygob.txt").write_text("".join("\t".join(row) + "\t\n" for row in rows))
    assert read_pillars(path).genes[0, 0].tolist() == ["g3_0", "g3_32"]
    path.write_text(path.read_text().replace("g2_5\t", ""))
    with pytest.raises(InputError, match="line 3"):
        read_pillars(path)


@pytest.mark.parametrize(("kind", "least"), [("ONE_TO_INF", 1), ("MINUS_INF_TO_INF", 0)])
def test_a_fit_keeps_to_a_parameters_range(kind, least, brassiceae, tmp_path):
    text, count = re.subn(
        r"(?m)^(\S+\s+)ZERO_TO_INF(\s+)[\d.]+",
        rf"\g<1>{kind}\g<2>1.5",
        brassiceae["loss_model"].read_text(),
    )
    (model := tmp_path / "model.txt").write_text(text)
    lines = brassiceae["pillars"].read_text().splitlines(True)
    (short := tmp_path / "short.txt").write_text("".join(lines[:301]))
    ranged = read_loss_model(model).values == 1.5
    files = {"pillars": short, "loss_model": model, "gene_orders": brassiceae["gene_orders"][:2]}
    rates = PolyploidLoss(**brassiceae | files).run().tables["rates"]["value"][: ranged.size]
    assert ranged.sum() == count > 0 and rates[ranged].min() >= least
    assert (rates[ranged].min() < 1) == (least == 0), "unbounded, these rates fit below 1"


def test_the_orthologs_are_the_pillars_with_a_row_for_each_subgenome():
    tables = PolyploidLoss(size=200, genomes=3, fit=False).run().tables
    orthologs, pillars = tables["orthologs"], tables["pillars"].set_index("pillar")
    for row in orthologs.to_dict("records"):
        assert row["Genome_B"] == pillars.loc[row["pillar"], f"Genome_B {row['subgenome']}"]
    kept = (pillars.filter(like="Genome") != "NONE").sum().sum()
    assert (orthologs.filter(like="Genome") != "NONE").sum().sum() == kept
