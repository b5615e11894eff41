import numpy as np
import pytest

from evoloom import InputError
from evoloom.networks import NetworkDynamics
from evoloom.networks.inference.equations import SYSTEMS


def test_five_gene_steady_state():
    result = NetworkDynamics().run()
    state = result.tables["steady_states"].iloc[0]
    second = (5 / 10 / 0.8 ** (1 / 3)) ** 0.5  # by hand: X3 = 1, X4 = X5 = 0.8^(1/3), X1 = X2
    assert list(state) == [
        "Stable",
        *map(pytest.approx, [second, second, 1, *[0.8 ** (1 / 3)] * 2]),
    ]


def test_a_gene_that_slows_synthesis_and_decay_alike_is_drawn_as_a_repressor():
    # In Hlavacek and Savageau's system G3's orders in G2 are g = h = −1.
    edges = NetworkDynamics().run().tables["edges"].set_index(["source", "target"])
    assert edges.loc[("G2", "G3"), "weight"] == -1


def test_two_gene_eigenvalues():
    # By hand, the Jacobian at (1, 1) is [[3, −7.5], [7.5, −6]], with roots −1.5 ± 6i.
    summary = NetworkDynamics(system="two-gene").run().summary
    assert [summary["growth_rate"], summary["period"]] == pytest.approx([-1.5, np.pi / 3])


def test_mutual_repression_is_a_switch():
    states = (
        NetworkDynamics(**NetworkDynamics.presets["A toggle switch"]).run().tables["steady_states"]
    )
    stable = states[states["stability"] == "Stable"]
    assert (
        set(stable["G1"].round()) == {0, 1} and (stable["G1"] + stable["G2"]).round(4).eq(1).all()
    )
    assert set(states["stability"][states["G1"].round(4) == 0.5]) == {"Unstable"}


@pytest.mark.parametrize(
    "values",
    [
        {"edits": [(0, 10, -1)]},
        {"edits": [(9, 0, 1)]},
        {"start": [1]},
        {"start": [0] * 5},
        {"up": "G9"},
    ],
)
def test_bad_settings_are_refused(values):
    with pytest.raises(InputError):
        NetworkDynamics(**values).run()


def test_a_toggle_switchs_outer_states_are_drawn_as_stable():
    """Two genes that repress each other rest with either on, and have a saddle between."""
    result = NetworkDynamics(**NetworkDynamics.presets["A toggle switch"]).run()
    rests = result.tables["rests"].sort_values("x")
    assert rests["stability"].tolist() == ["Stable", "Unstable", "Stable"]
    assert (result.choices["edits"][0], result.choices["edits.columns"][4]) == ("G1", "b")


@pytest.mark.parametrize("system", SYSTEMS)
def test_huge_couplings_give_a_result_or_a_message(system):
    try:
        assert NetworkDynamics(system=system, coupling=100).run().summary["steady_states"] >= 0
    except InputError as error:
        assert "Weaken" in str(error)
