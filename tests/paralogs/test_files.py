"""Users' files on the paralog pages."""

import numpy as np
import pandas as pd
import pytest

from evoloom import InputError
from evoloom.paralogs import Asymmetry, GeneConversion, KaKs, McDonaldKreitman
from tests.paralogs import selection


def pairs(count):
    rng = np.random.default_rng(0)
    for number in range(count):
        first = rng.integers(61, size=60 + number)
        second = np.where(rng.random(first.size) < 0.1, rng.integers(61, size=first.size), first)
        yield selection.spelt(first), selection.spelt(second)


def test_every_alignment_gives_its_pair_and_a_broken_one_costs_only_itself(tmp_path):
    rows = [*pairs(4)]
    rows[2] = rows[2][0], rows[2][1][:30] + "TAG" + rows[2][1][33:]
    (phylip := tmp_path / "all.phy").write_text(
        "".join(f"2 {len(a)}\nhuman  {a}\nmouse  {b}\n\n" for a, b in rows)
    )
    (axt := tmp_path / "all.axt").write_text(
        "".join(f"g{n}\n{a}\n{b}\n\n" for n, (a, b) in enumerate(rows, 1))
    )
    (folder := tmp_path / "genes").mkdir()
    for number, (a, b) in enumerate(rows, 1):
        (folder / f"g{number}.fa").write_text(f">human\n{a}\n>mouse\n{b}\n")
    alone = [KaKs(data={"a": a, "b": b}).run().summary["ka"] for a, b in (*rows[:2], rows[3])]
    for source, prefix in (phylip, ""), (axt, "g"), (folder, "g"):
        result = KaKs(data=source).run()
        assert result.tables["pairs"]["alignment"].tolist() == [f"{prefix}{n}" for n in (1, 2, 4)]
        assert result.tables["pairs"]["ka"].tolist() == pytest.approx(alone)
        assert "1 of 4" in result.notes[0] and "stop codon TAG" in result.notes[0]


def test_a_pair_is_two_sequences():
    with pytest.raises(InputError, match="two different"):
        KaKs(data=dict(zip("ab", next(pairs(1)), strict=True)), first="a", second="a").run()


def triplet(**settings):
    lines = Asymmetry(**settings).run(within=0.01).files["triplet.fasta"]().split()
    return dict(zip("abc", lines[1::2], strict=True))


def test_the_outgroup_is_not_taken_from_the_order_of_the_rows_alone():
    near, far = triplet(ks=0.1, ratio=1), triplet(ks=0.1, ratio=1)
    far["c"] = near["c"][:450] + triplet(ks=3, ratio=1)["c"][450:]
    assert Asymmetry(data=far).run().chosen["outgroup"] == "c"
    turned = {name: far[name] for name in "cab"}
    with pytest.raises(InputError, match="Choose the outgroup"):
        Asymmetry(data=turned).run()
    chosen = Asymmetry(data=turned, outgroup="c").run()
    assert chosen.summary["p_ka"] == Asymmetry(data=far).run().summary["p_ka"]


def test_there_is_no_power_against_two_ka_of_zero():
    sequences = {
        "a": "CTT" * 90 + "CTA" * 10,
        "b": "CTT" * 60 + "CTC" * 40,
        "outgroup": "CTT" * 100,
    }
    curves = Asymmetry(data=sequences).run().tables["power"].groupby("null")["power"].max()
    assert curves[["Equal Ka", "Equal Ka/Ks"]].tolist() == pytest.approx([0.05, 0.05], abs=1e-3)


def test_shared_changes_keep_the_alignments_own_numbers():
    plain = "ATG" * 30
    sequences = {f"{species}_{copy}": plain for species in "xyz" for copy in "AB"}
    sequences["x_A"] = "---" * 5 + plain[15:]
    sequences["y_A"] = sequences["y_B"] = plain[:39] + "C" + plain[40:]
    changes = GeneConversion(data=sequences, tree="((x,y),z);").run(within=0.02).tables["changes"]
    assert changes.to_numpy().tolist() == [["y", 40, "Shared by both copies"]]


COUNTS = [[9, 10, 1, 20], [4, 8, 2, 30]]


@pytest.mark.parametrize("header", ["Dn Ds Pn Ps", "FR FS PR PS", "Di D0 Pi P0"])
def test_counts_go_by_the_usual_headers_and_other_columns_are_reported(header):
    table = pd.DataFrame([*COUNTS, [1, None, 1, 1]], columns=header.split())
    table = table.assign(chromosome="2L", geneID=["a", "b", "c"]).iloc[:, ::-1]
    result = McDonaldKreitman(data=table).run()
    assert result.tables["genes"].iloc[:, :5].to_numpy().tolist() == [
        ["a", *COUNTS[0]],
        ["b", *COUNTS[1]],
    ]
    assert "such as c" in result.notes[0] and "chromosome" in result.notes[1]


def test_any_columns_can_be_named_and_a_repeated_gene_is_refused():
    table = pd.DataFrame(COUNTS, columns=[*"wxyz"]).assign(gene="a", other=["p", "q"])
    with pytest.raises(InputError) as refusal:
        McDonaldKreitman(data=table).run()
    assert refusal.value.choices == {"columns": [*"wxyz"]}
    with pytest.raises(InputError, match="several rows for 'a'"):
        McDonaldKreitman(data=table, columns="w,x,y,z").run()
    summary = McDonaldKreitman(data=table, columns="w,x,y,z", gene_column="other").run().summary
    assert [summary[cell] for cell in ("dn", "ds", "pn", "ps")] == [13, 18, 3, 50]


def test_each_file_of_alleles_is_a_group(tmp_path):
    """Codon 1 is a fixed replacement and codon 2 a silent polymorphism."""
    (tmp_path / "one.fa").write_text(">Ja\nAAACTG\n>Af\nAAACTC\n")
    (tmp_path / "two.fa").write_text(">X63 mauritiana\nGAACTG\n")
    for groups in ([], ["mauritiana"]):
        summary = McDonaldKreitman(data=tmp_path, groups=groups).run().summary
        assert [summary[cell] for cell in ("dn", "ds", "pn", "ps")] == [1, 0, 0, 1]
