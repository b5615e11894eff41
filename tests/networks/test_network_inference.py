import pytest

from evoloom.networks import NetworkInference


def test_dream4(data_file):
    summaries = [
        NetworkInference(
            data=data_file(f"networks/dream4/insilico_size10_{k}_timeseries.tsv"),
            known=data_file(f"networks/dream4/DREAM4_GoldStandard_InSilico_Size10_{k}.tsv"),
            resamples=0,
        )
        .run()
        .summary
        for k in (1, 2)
    ]
    ridge = [summary["ridge_average_precision"] for summary in summaries]
    assert ridge == pytest.approx([0.645, 0.456], abs=1e-3)  # an independent calculation
    assert sum(summary["average_precision"] for summary in summaries) >= sum(ridge)


def test_likely_edges_are_drawn_apart_from_the_called_ones():
    tables = NetworkInference(resamples=0).run().tables
    edges, drawn = tables["edges"], tables["candidates"]
    doubtful = edges[edges["likely"] & ~edges["called"]]
    grey = drawn[drawn["group"] == "Likely, not confirmed"]
    assert len(doubtful) > 0 and len(drawn) - len(grey) == edges["called"].sum()
    assert {*grey["source"] + grey["target"]} == {*doubtful["regulator"] + doubtful["target"]}


def test_a_true_edge_has_one_sign_in_both_drawings():
    tables = NetworkInference(resamples=0, confirm=False).run().tables
    both = tables["true_network"].merge(tables["true_outcome"], on=["source", "target"])
    assert len(both) == len(tables["true_network"]) and (both.weight_x == both.weight_y).all()


def test_true_edges_are_the_stable_ones():
    edges = NetworkInference(system="recurrent", noise=0.02).run().tables["edges"]
    assert edges["stability"][edges["true_edge"]].min() > 0.8
    assert edges["stability"][~edges["true_edge"]].max() < 0.5
    assert list(edges["true_edge"][:4]) == [True] * 4
