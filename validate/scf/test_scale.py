"""tercet-scf on a molecule large enough for shared matrices, ScaLAPACK and sampled verification."""

import h5py
import numpy as np
import pytest

from harness import CONFIGS, run

ICE = ("--molecule", CONFIGS / "scf/ice.xyz", "--basis", "STO-3G", "--backend", "cpu")
TWO_NODES = {"MPIR_CVAR_NUM_CLIQUES": "2"}  # MPICH then treats one machine as two


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    path = tmp_path_factory.mktemp("ice") / "out.h5"
    return path, run("scf", *ICE, "--output", path).results


def test_two_nodes_of_two_ranks_agree_with_one_rank_and_the_reference_path(solved):
    done = run("scf", *ICE, "--verify", "--gradient", ranks=4, env=TWO_NODES)
    names = {check["name"] for check in done.report["verification"]["checks"]}
    assert {"fock_matrix_samples", "net_force"} <= names
    assert done.results["total_energy"] == pytest.approx(solved[1]["total_energy"], rel=0, abs=1e-8)
    assert done.results["orbital_energies"] == pytest.approx(
        solved[1]["orbital_energies"], abs=1e-6
    )


def test_the_first_build_agrees_between_ranks_and_precisions(tmp_path):
    def fock(ranks, precision):
        flags = ("--first-build", "--precision", precision, "--output", tmp_path / "out.h5")
        run("scf", *ICE, *flags, ranks=ranks)
        with h5py.File(tmp_path / "out.h5") as file:
            return file["fock"][:]

    double = fock(1, "double")
    assert np.abs(fock(2, "double") - double).max() < 1e-12
    assert 0 < np.abs(fock(2, "mixed") - double).max() < 1e-8


def test_a_plan_is_balanced_and_runs_no_scf():
    results = run("scf", *ICE, "--plan-ranks", 64, ranks=2).results
    loads = results["plan"]["loads"]
    assert len(loads) == 64 and np.mean(loads) == pytest.approx(1)
    assert results["plan"]["slowest_over_mean"] == max(loads) < 1.1
    assert "total_energy" not in results


def test_a_plan_shows_idle_ranks():
    flags = (CONFIGS / "scf/S.ini", "--basis", "STO-3G", "--plan-ranks", 1000)
    plan = run("scf", *flags).results["plan"]
    assert plan["fastest_over_mean"] == 0 and plan["slowest_over_mean"] > 2


def test_a_profile_counts_the_flops_of_a_full_build(solved):
    flags = ("--guess", solved[0], "--first-build", "--profile", "--plan-ranks", 8)
    done = run("scf", *ICE, *flags, ranks=2)
    assert "K (sp sp|sp s)" in done.stdout and "J [2|1]" in done.stdout
    assert done.results["profile"]["flops"] == done.report["timings"]["full_fock"]["flops"]
    assert np.mean(done.results["measured_plan"]["loads"]) == pytest.approx(1)
