import pandas as pd
import pytest
from distributed import LocalCluster

from evoloom import QUICK, InputError, sweep
from evoloom.core.sweeps import parse_values
from evoloom_app.cli import main
from tests.toy import CALLS, Toy

GRID = {"centre": [0, 2], "scale": [1, 7]}


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("size", "2:5", [2, 3, 4, 5]),
        ("size", "10:2:4", [10, 6, 2]),
        ("centre", "-0.1:0.2:0.1", [-0.1, 0, 0.1, 0.2]),
        ("scale", "0.01:1e8", [10.0**power for power in range(-2, 9)]),
        ("centre", "1, 2.5", [1, 2.5]),
        ("centre", "1", None),
    ],
)
def test_ranges(name, text, values):
    assert parse_values(Toy.field(name), text) == values


def test_each_row_can_be_rerun_and_a_failure_is_a_row():
    table = sweep(Toy(), GRID, 3)
    assert len(table) == table["seed"].nunique() == 12
    assert table["error"].str.contains("too large").tolist() == (table["scale"] == 7).tolist()
    row = table.iloc[7]
    assert row["mean"] == Toy(centre=row["centre"], seed=row["seed"]).run().summary["mean"]


def test_processes_and_a_cluster_give_identical_numbers():
    alone = sweep(Toy(), GRID, 2, jobs=1)
    pd.testing.assert_frame_equal(sweep(Toy(), GRID, 2, jobs=2), alone, check_exact=True)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        shared = sweep(Toy(), GRID, 2, scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(shared, alone, check_exact=True)


def test_an_interrupted_sweep_repeats_nothing(tmp_path):
    def interrupt(share, message):
        if share >= 0.5:
            raise KeyboardInterrupt

    options = {"jobs": 1, "within": QUICK, "journal": tmp_path / "journal"}
    with pytest.raises(KeyboardInterrupt):
        sweep(Toy(), GRID, 2, progress=interrupt, **options)
    with options["journal"].open("a") as journal:
        journal.write('{"centre": 2.0, "sca')  # as a killed process leaves it
    with pytest.raises(InputError, match="other settings"):
        sweep(Toy(size=9), GRID, 2, **options)
    CALLS.clear()
    resumed = sweep(Toy(), GRID, 2, **options)
    assert CALLS.count("sample") == 4
    pd.testing.assert_frame_equal(resumed, sweep(Toy(), GRID, 2, within=QUICK), check_exact=True)


def test_the_command_writes_a_table_and_a_picture(tmp_path):
    out = tmp_path / "sweep.csv"
    arguments = "sweep subfunctionalization --regions 2:4 --coding-rate 0 --replicates 2 --out"
    assert main([*arguments.split(), str(out), "--plot", "p_subfunctionalization"]) == 0
    table = pd.read_csv(out)  # with no coding mutations, the chance is 1 − 0.5^(z − 1)
    assert table["p_subfunctionalization"].tolist() == pytest.approx(
        1 - 0.5 ** (table["regions"] - 1)
    )
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".html"]
