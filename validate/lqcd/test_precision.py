"""Mixed precision takes at most 1.5 times the iterations of double where low modes set the pace."""

import pytest

FIELD = ["--lattice", "4,4,4,8", "--beta", 5.7, "--seed", 3, "--sweeps", 30, "--threads", 1]


@pytest.mark.parametrize(
    "quarks",
    [f"clover --csw 1.57 --kappa {kappa}" for kappa in (0.134, 0.14, 0.146)]
    + [f"hisq --masses {masses}" for masses in ("0.001", "0.01", "0.02", "0.002,0.01")],
)
def test_iterations(solve, quarks):
    case = [*FIELD, "--action", *quarks.split(), "--precision"]
    mixed, double = solve(*case, "mixed").results, solve(*case, "double").results
    assert mixed["single_precision_iterations"] > 0
    assert mixed["iterations"] <= 1.5 * double["iterations"]
    assert mixed["pion"][0] == pytest.approx(double["pion"][0], rel=1e-6)
