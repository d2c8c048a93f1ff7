"""The domain-decomposed solver."""

import numpy as np
import pytest

from harness import CONFIGS

CASES = CONFIGS / "lqcd/suite"
GCR = ["--solver", "gcr-dd", "--verify"]


@pytest.mark.parametrize(
    ("case", "overlap"), [("clover", 0), ("asqtad", 0), ("wall", 1), ("hisq", 2)]
)
@pytest.mark.parametrize(
    ("backend", "build", "precision", "ranks", "blocks"),
    [
        ("cpu", "native", "mixed", 1, "1,1,1,1"),
        ("cpu", "native", "double", 4, "2,1,2,2"),
        ("cpu", "sanitized", "mixed", 2, "1,1,1,2"),
        ("reference", "native", "double", 1, "1,1,2,3"),
    ],
)
def test_matches_milc(solve, case, overlap, backend, build, precision, ranks, blocks):
    grid = {1: "1,1,1,1", 2: "1,1,1,2", 4: "2,1,1,2"}[ranks]
    shape = ["--grid", grid, "--blocks", blocks, "--block-overlap", overlap]
    arguments = [CASES / f"{case}.ini", *GCR, *shape, "--block-sweeps", 4, "--precision", precision]
    done = solve(*arguments, backend=backend, build=build, ranks=ranks)
    assert "expected.pion = ok" in done.stdout
    assert done.results["solver"] == "gcr-dd" and done.results["gcr_dd_fallbacks"] == 0


@pytest.mark.parametrize(
    ("quarks", "overlap"),
    [
        (["--action", "clover", "--kappa", 0.13, "--csw", 1], 0),
        (["--action", "hisq", "--masses", 0.1], 0),
        (["--action", "hisq", "--masses", 0.1], 1),
    ],
    ids=["clover", "hisq", "overlapping"],
)
def test_one_rank_counts_what_many_would(solve, quarks, overlap):
    case = ["--lattice", "8,4,4,12", "--beta", 6, "--sweeps", 3, *quarks, "--precision", "double"]
    blocks = [*GCR, "--blocks", "2,1,1,2", "--block-overlap", overlap]
    plain, one = solve(*case).results, solve(*case, *blocks).results
    many = solve(*case, *blocks, "--grid", "2,1,1,2", ranks=4).results
    for count in ("iterations", "halo_exchanges", "global_sums"):
        assert one[count] == many[count] > 0
    assert one["halo_exchanges"] >= (2 if overlap else 1) * one["iterations"]
    assert one["halo_exchanges"] < plain["halo_exchanges"] / 3
    np.testing.assert_allclose(many["pion"], plain["pion"], rtol=1e-8)


def test_the_plain_solver_takes_over_from_a_stall(solve):
    case = ["--lattice", "4,4,4,4", "--beta", 5.7, "--sweeps", 2, "--action", "hisq"]
    weak = ["--blocks", "2,2,2,2", "--block-sweeps", 1, "--gcr-basis", 1]
    done = solve(*case, "--masses", 0.001, *GCR, *weak)
    assert "plain solver takes over" in done.stderr
    assert done.results["gcr_dd_fallbacks"] == 1
    assert done.results["polishing_iterations"] > 0 and done.results["residuals"][0] <= 1e-10
