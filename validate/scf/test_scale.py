"""tercet-scf on a molecule large enough for shared matrices, ScaLAPACK and sampled verification."""

import json

import h5py
import numpy as np
import pytest

from harness import CONFIGS, run
from scf.running import BOHR, TWO_NODES, xyz

ICE = ("--molecule", CONFIGS / "scf/ice.xyz", "--basis", "STO-3G", "--backend", "cpu")
SMALLER_ICE = ("--waters", 19, *ICE[2:])  # its 133 functions are just enough for all three


def test_two_nodes_of_two_ranks_agree_with_one_rank_the_reference_path_and_their_plan():
    done = run("scf", *SMALLER_ICE, "--verify", "--gradient", ranks=4, env=TWO_NODES)
    names = {check["name"] for check in done.report["verification"]["checks"]}
    assert {"fock_matrix_samples", "net_force", "gradient_samples"} <= names
    got, want = done.results, run("scf", *SMALLER_ICE).results
    assert got["total_energy"] == pytest.approx(want["total_energy"], rel=0, abs=1e-8)
    assert got["orbital_energies"] == pytest.approx(want["orbital_energies"], abs=1e-6)
    assert done.report["timings"]["diagonalise"]["calls"] == 3 < got["iterations"]
    memory = run("scf", *SMALLER_ICE, "--plan-ranks", 4).results["plan"]["memory"]
    assert got["matrix_bytes"] == pytest.approx(memory["matrix_bytes"], rel=0.1)


def test_the_default_screening_errs_by_less_than_a_nanohartree_an_atom(tmp_path):
    got = run("scf", *ICE, "--output", tmp_path / "out.h5").results
    flags = ("--guess", tmp_path / "out.h5", "--first-build", "--precision", "double")
    exact = run("scf", *ICE, *flags, "--screening", 1e-14).results["total_energy"]
    assert abs(got["total_energy"] - exact) < 0.3e-9 * got["n_atoms"]


def test_a_profile_counts_the_flops_of_a_full_build():
    flags = (
        "--tolerance",
        0.1,
        "--screening",
        1e-10,
        "--stability",
        "off",
        "--profile",
        "--plan-ranks",
        8,
    )
    done = run("scf", *ICE, *flags, ranks=2)
    assert "K (sp sp|sp s)" in done.stdout and "J [2|1]" in done.stdout
    assert done.results["profile"]["flops"] == done.report["timings"]["full_fock"]["flops"]
    planned = 8 * done.results["plan"]["fock_flops"]
    assert planned == pytest.approx(done.results["profile"]["flops"], rel=0.3)
    assert np.mean(done.results["measured_plan"]["loads"]) == pytest.approx(1)


def test_the_first_build_agrees_between_ranks_and_precisions(tmp_path):
    def fock(ranks, precision):
        flags = ("--first-build", "--precision", precision, "--output", tmp_path / "out.h5")
        run("scf", *SMALLER_ICE, *flags, ranks=ranks)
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


@pytest.mark.parametrize("basis", ["6-31G*", "STO-3G"])  # the second has fewer virtual orbitals
def test_a_plan_gives_the_counts_of_a_real_run(basis):
    flags = (CONFIGS / "scf/S.ini", "--charge", 1, "--multiplicity", 2, "--tolerance", 1e-2)
    flags += ("--basis", basis, "--stability", "off")
    plan = run("scf", *flags, "--plan-ranks", 3).results["plan"]["steps"]
    real = run("scf", *flags, ranks=3).report["counts"]["steps"]
    steps = {"orbitals", "density", "fock", "spin_fock", "commutator"}
    steps |= {"rotation", "orthonormalise", "occupied"}
    assert set(plan) == set(real) == steps
    for kind, counts in plan.items():
        for name, figures in counts.items():
            assert real[kind][name] == {key: real[kind]["calls"] * x for key, x in figures.items()}


def test_many_ranks_share_the_work_the_memory_and_the_messages():
    flags = ("--waters", 40, "--basis", "6-31G*", "--backend", "cpu", "--plan-ranks")
    few, many = (run("scf", *flags, ranks).results["plan"] for ranks in (4, 64))
    assert many["speedup_by_flops"] > 50 and many["dense_flops"] < few["dense_flops"] / 12
    assert many["sent_bytes"] < 6.5e6 < few["sent_bytes"] < 2 * 8 * 760**2
    assert many["memory"]["gpu_matrices"] < 3


@pytest.mark.parametrize("ranks", [1, 7])
def test_few_ranks_hold_and_send_little_in_the_basis_of_case_c(ranks):
    """Both go as the square of the size. For case C, 1.1 GB is 0.58 of a whole matrix."""
    flags = ("--waters", 16, "--basis", "def2-TZVP", "--backend", "cpu", "--plan-ranks", ranks)
    plan = run("scf", *flags).results["plan"]
    sums = plan["steps"]["fock"].get("sum_bytes", {"most": 0})["most"]  # these grow more slowly
    assert plan["sent_bytes"] - 2 * (1 - 1 / ranks) * sums < 0.5 * 8 * 768**2
    assert max(plan["memory"]["gpu_matrices"], plan["memory"]["node_matrices"]) < 6


@pytest.mark.parametrize("basis", ["3-21G", "STO-3G"])
def test_a_small_basis_holds_at_most_six_matrices_too(basis):
    """Of the orbitals, 5/13 and 5/7 are occupied."""
    flags = ("--waters", 40, "--basis", basis, "--backend", "cpu", "--plan-ranks", 1)
    memory = run("scf", *flags).results["plan"]["memory"]
    assert max(memory["gpu_matrices"], memory["node_matrices"]) < 6


def test_a_rank_of_a_long_molecule_has_its_own_rows_and_a_halo(tmp_path):
    chain = xyz(tmp_path, ";".join(f"He 0 0 {3 * k}" for k in range(96)))
    flags = ("--molecule", chain, "--basis", "6-31G", "--backend", "cpu")
    memory = run("scf", *flags, "--plan-ranks", 4).results["plan"]["memory"]
    assert 1 / 4 < memory["share_of_rows"] < 0.4
    assert memory["node_shared_bytes"] < 2.5 * 8 * 192**2
    alone, on_nodes = (run("scf", *flags, ranks=ranks, env=TWO_NODES).results for ranks in (1, 3))
    assert on_nodes["total_energy"] == pytest.approx(alone["total_energy"], rel=0, abs=1e-9)


def test_generated_ice_obeys_the_ice_rules_and_has_no_bulk_dipole(tmp_path):
    basis, path = tmp_path / "one.gbs", tmp_path / "out.h5"
    basis.write_text("H 0\nS 1 1\n1 1\n****\nO 0\nS 1 1\n9 1\n****\n")
    flags = ("--basis", basis, "--charge", 1000, "--first-build", "--output", path)
    run("scf", "--waters", 100, *flags)
    with h5py.File(path) as file:
        assert list(file["molecule/atomic_numbers"]) == [8, 1, 1] * 100
        waters = file["molecule/positions"][:].reshape(100, 3, 3) * BOHR
    oxygens, protons = waters[:, 0], waters[:, 1:].reshape(-1, 3)
    np.testing.assert_allclose(np.linalg.norm(waters[:, 1:] - waters[:, :1], axis=2), 0.96)
    bonded = np.abs(np.linalg.norm(oxygens[:, None] - oxygens, axis=2) - 2.754) < 1e-3
    near = (np.linalg.norm(oxygens[:, None] - protons, axis=2) < 1.8).astype(int)
    assert bonded.sum() > 250 and np.all((near @ near.T)[bonded] == 1)  # a proton on each bond
    dipoles = waters[:, 1] + waters[:, 2] - 2 * oxygens
    assert np.linalg.norm(dipoles.mean(axis=0)) < 0.1 * np.linalg.norm(dipoles[0])


@pytest.mark.parametrize("case", "ABC")
def test_a_large_case_has_the_molecule_of_its_expected_values(case):
    expected = json.loads((CONFIGS / f"scf/{case}.json").read_text())["checks"]
    checks = {check["result"]: check for check in expected}
    flags = ("--basis", "STO-3G", "--screening", 1e-4, "--plan-ranks", 1024 if case == "A" else 64)
    results = run("scf", CONFIGS / f"scf/{case}.ini", *flags).results
    for name in ("n_electrons", "nuclear_repulsion"):
        tolerance = checks[name]["tolerance"]["double"]
        assert results[name] == pytest.approx(checks[name]["value"], rel=0, abs=tolerance)
