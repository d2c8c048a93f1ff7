"""Every time slice of a heavy quark's correlator is right, or the run fails and names it."""

import h5py
import numpy as np
import pytest

from harness import CONFIGS

HISQ, CLOVER = (CONFIGS / f"lqcd/suite/heavy-{action}.ini" for action in ("hisq", "clover"))
both_kinds_of_quark = pytest.mark.parametrize("case", [HISQ, CLOVER], ids=["hisq", "clover"])
STOP = ["--checkpoint", "c.h5", "--time-limit", 1e-6]


@both_kinds_of_quark
@pytest.mark.parametrize(
    ("arguments", "backend", "ranks"),
    [
        ([], "cpu", 3),
        (["--precision", "double"], "reference", 1),
        (["--solver", "gcr-dd", "--blocks", "1,1,1,12", "--block-sweeps", 3], "cpu", 2),
    ],
    ids=["plain", "reference", "gcr-dd"],
)
def test_matches_milc(solve, case, arguments, backend, ranks):
    done = solve(case, "--verify", *arguments, backend=backend, ranks=ranks)
    assert "expected.pion = ok" in done.stdout and "reference_slices = ok" in done.stdout


@both_kinds_of_quark
def test_the_residual_alone_would_not_do(solve, case):
    expected = ["--expected", case.with_suffix(".json")]
    done = solve(case, "--verify", *expected, "--slice-tolerance", 0, status=1)
    assert "expected.pion = FAILED" in done.stdout and "reference_slices" not in done.stdout


def test_free_wilson_quarks_at_rest(solve):
    """Their energy is log(1 / (2 kappa) - 3). The correlator falls by 108 decades."""
    field = ["--lattice", "2,2,2,128", "--beta", 6, "--sweeps", 0, "--origin", "0,0,0,5"]
    quarks = ["--action", "clover", "--kappa", 0.05, "--csw", 0, "--source", "wall"]
    pion, t = np.array(solve(*field, *quarks).results["pion"][0]), np.arange(1, 128)
    shape = 7.0 ** (-2 * t) + 7.0 ** (2 * t - 256)
    np.testing.assert_allclose(pion[1:] / pion[1], shape / shape[0], rtol=1e-5)


@pytest.mark.parametrize("source", ["point", "z2"])
def test_the_estimate_covers_the_error_over_90_decades(solve, source):
    """Expected: GCR, which has neither CG's Krylov space nor its even-odd form."""
    case = ["--lattice", "2,2,2,384", "--beta", 5.7, "--sweeps", 2, "--source", source]
    case += ["--action", "hisq", "--masses", 0.4]
    got = solve(*case).results
    want = solve(*case, "--solver", "gcr-dd", "--slice-tolerance", 1e-10).results["pion"]
    assert np.min(want) < 1e-90 and got["slice_errors"][0] < 1e-5
    np.testing.assert_allclose(got["pion"], want, rtol=got["slice_errors"][0] + 1e-10)


def test_a_slice_that_vanishes_by_symmetry_is_no_failure(solve):
    """Free staggered quarks that are antiperiodic in time have G = 0 at nt / 2."""
    case = ["--lattice", "2,2,2,32", "--beta", 6, "--sweeps", 0, "--action", "asqtad"]
    pion = solve(*case, "--masses", 1, "--verify").results["pion"][0]
    assert pion[16] < 1e-18 * pion[15]


def test_splitting_with_equal_charges_gives_milcs_pion_three_times(solve):
    photon = ["--generate-u1", "--charge", 0, "--splitting", "--partner-charge", 0]
    results = solve(HISQ, *photon, "--verify").results
    for name in ("pion_charged", "pion_neutral"):
        np.testing.assert_allclose(results[name], results["pion"], rtol=1e-5)


def test_splitting_agrees_between_solvers(solve):
    case = ["--lattice", "2,2,2,64", "--beta", 6, "--sweeps", 2, "--action", "hisq", "--masses", 1]
    case += ["--generate-u1", "--alpha", 0.1, "--charge", 0.7, "--splitting", "--verify"]
    got, want = solve(*case).results, solve(*case, "--solver", "gcr-dd").results
    for name in ("pion_charged", "pion_neutral"):
        np.testing.assert_allclose(got[name], want[name], rtol=1e-5)


def test_a_run_that_stops_at_every_chance_ends_right(solve, tmp_path):
    """The later checkpoints hold propagators whose far slices are being corrected."""
    solve(HISQ, "--save-gauge", "u", cwd=tmp_path)
    case = ["--gauge", "u", "--action", "hisq", "--masses", "0.5,1.2", "--origin", "1,0,0,0"]
    case += ["--verify", "--threads", 1]
    restart, n_refining = [], 0
    while n_refining < 2:
        solve(*case, *STOP, *restart, status=75, cwd=tmp_path)
        restart = ["--restart", "c.h5"]
        with h5py.File(tmp_path / "c.h5") as file:
            n_refining += "solutions/levels" in file
    done = solve(*case, *restart, "--expected", HISQ.with_suffix(".json"), ranks=2, cwd=tmp_path)
    assert "verification = PASSED" in done.stdout


def test_underflow_names_the_slices(solve):
    """C falls by kappa^2 a slice, to below 1e-280 after some 24 slices."""
    case = ["--lattice", "2,2,2,64", "--beta", 6, "--sweeps", 1, "--action", "clover"]
    done = solve(*case, "--kappa", 1e-6, "--csw", 1, "--verify", status=1)
    assert "pion at kappa 1e-06: slices 25-39" in done.stderr
    assert "reference_slices = FAILED" in done.stdout


def test_too_few_iterations_name_the_slices(solve):
    enough = solve(HISQ, "--slice-tolerance", 0).results["iterations"]
    done = solve(HISQ, "--max-iterations", enough + 1, status=1)
    assert "raise --max-iterations" in done.stderr and "pion at mass 1.2: slices" in done.stderr
    assert max(done.results["residuals"]) <= 1e-10
