"""tercet-scf's way to the solution: hard cases, failure, and starting from an earlier result."""

import re
from statistics import median

import h5py
import pytest

from harness import cuda_counts, refused, run
from scf.running import CASES, case_arguments, check_case, xyz


def energy_of(name):
    return pytest.approx(CASES[name]["results"]["total_energy"], rel=0, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "backend", "build", "ranks"),
    [
        ("hf_torn_631g", "cpu", "native", 1),
        ("hf_torn_631g", "cpu", "sanitized", 2),
        ("h2_torn_sto3g", "cpu", "native", 3),  # DIIS stops at the ions, with the lower level empty
        ("h2_torn_sto3g", "cuda", "emulated", 2),
    ],
)
def test_the_fallback_finds_the_minimum_where_diis_fails(tmp_path, name, backend, build, ranks):
    flags = (*case_arguments(tmp_path, name), "--backend", backend, "--verify")
    done = run("scf", *flags, build=build, ranks=ranks)
    assert done.results["total_energy"] == energy_of(name)
    assert done.results["fallback_after"] < done.results["iterations"]
    assert done.report["timings"]["diagonalise"]["calls"] == 3


def test_a_stretched_radical_reaches_its_minimum(tmp_path):
    """Rounding decides whether DIIS gets there alone, or the fallback takes over."""
    flags = (*case_arguments(tmp_path, "mgf_stretched_631g"), "--backend", "cpu", "--verify")
    done = run("scf", *flags, ranks=2)
    assert done.results["total_energy"] == energy_of("mgf_stretched_631g")
    assert done.report["timings"]["diagonalise"]["calls"] == 3


def test_a_gpu_with_little_room_leaves_the_histories_to_the_host(tmp_path):
    """The torn molecule goes through rotations, DIIS, the test of stability and L-BFGS."""
    flags = ("--molecule", xyz(tmp_path, "N 0 0 0; N 0 0 1.5"), "--basis", "6-31G", "--threads", 1)
    want = run("scf", *flags, "--backend", "cpu").results
    env = {"TERCET_SHIM_MEMORY_MIB": "2"}
    done, (counts,) = cuda_counts("scf", *flags, env=env)
    assert done.results["instabilities_followed"] > 0
    assert done.results["total_energy"] == pytest.approx(want["total_energy"], rel=0, abs=1e-8)
    assert counts["bytes_down"] > 8 * 18 * 18 * done.results["iterations"]


@pytest.mark.parametrize("precision", ["mixed", "double"])
def test_screening_does_not_stop_a_nearly_dependent_diffuse_basis(tmp_path, precision):
    flags = (*case_arguments(tmp_path, "h6_chain_augccpvdz"), "--precision", precision)
    results = run("scf", *flags).results
    assert results["smallest_overlap_eigenvalue"] < 1e-6 and results["iterations"] <= 15
    assert results["total_energy"] == energy_of("h6_chain_augccpvdz")


def test_a_tolerance_below_the_noise_fails_but_stays_at_the_solution(tmp_path):
    """Single steps of L-BFGS follow the noise, so the commutator is judged by its median."""
    flags = ("--screening", 1e-12, "--tolerance", 1e-13, "--max-iterations", 60)
    done = run("scf", *case_arguments(tmp_path, "water_ccpvdz"), *flags, status=1)
    commutators = [float(word) for word in re.findall(r"^ +\d+ +\S+ +(\S+)", done.stdout, re.M)]
    assert len(commutators) == 60 and median(commutators[30:]) < 1e-8
    assert done.results["full_builds"] >= 4
    assert done.results["total_energy"] == energy_of("water_ccpvdz")


def test_no_convergence_fails_and_keeps_the_orbitals(tmp_path):
    flags = ("--max-iterations", 2, "--output", tmp_path / "out.h5")
    done = run("scf", *case_arguments(tmp_path, "water_321g"), *flags, ranks=2, status=1)
    assert done.stderr.count("did not converge in 2 iterations") == 1
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["converged"][0] == 0
        assert file["orbitals/coefficients"].shape == (13, 13)
    check_case(tmp_path, "water_321g", "--guess", tmp_path / "out.h5")


@pytest.mark.parametrize(
    ("name", "writers", "backend"),
    [("water_def2tzvp", 1, "cpu"), ("amino_631gs", 1, "cpu"), ("water_cation_sto3g", 3, "cuda")],
)
def test_a_converged_guess_needs_one_iteration(tmp_path, name, writers, backend):
    path = tmp_path / "out.h5"
    check_case(tmp_path, name, "--stability", "off", "--output", path, ranks=writers)
    flags = (*case_arguments(tmp_path, name), "--guess", path, "--output", path)
    results = run("scf", *flags, "--backend", backend, build="emulated", ranks=2).results
    assert results["iterations"] == 1
    assert results["total_energy"] == energy_of(name)


@pytest.mark.parametrize(
    ("earlier", "later", "closeness"),
    [
        ("water_631gs", "water_def2tzvp", 0.03),
        ("water_def2tzvp", "water_631gs", 0.03),
        ("water_sto3g", "water_cation_sto3g", 0.15),
        ("water_cation_sto3g", "water_sto3g", 0.15),
    ],
)
def test_a_guess_from_another_basis_or_charge(tmp_path, earlier, later, closeness):
    guess = ("--guess", tmp_path / "out.h5")
    check_case(tmp_path, earlier, "--output", guess[1])
    check_case(tmp_path, later, *guess)
    first = run("scf", *case_arguments(tmp_path, later), *guess, "--first-build").results
    assert 0 < first["total_energy"] - CASES[later]["results"]["total_energy"] < closeness


def test_a_guess_with_too_few_orbitals_needs_no_fourth_diagonalisation(tmp_path):
    flags = ("--molecule", xyz(tmp_path, "Li 0 0 0; H 0 0 1.6"), "--basis")
    (tmp_path / "s.gbs").write_text("H 0\nS 1 1\n0.3 1\n****\nLi 0\nS 1 1\n2 1\n****\n")
    run("scf", *flags, tmp_path / "s.gbs", "--output", tmp_path / "a.h5")
    flags += ("STO-3G", "--charge", -2)
    done, want = run("scf", *flags, "--guess", tmp_path / "a.h5"), run("scf", *flags).results
    assert done.results["total_energy"] == pytest.approx(want["total_energy"], rel=0, abs=1e-8)
    assert done.report["timings"]["diagonalise"]["calls"] == 3


def test_roothaans_steps_end_once_the_orbitals_have_settled(tmp_path):
    """The guess has neutral atoms, so the ions start with a small gap."""
    flags = ("--molecule", xyz(tmp_path, "Li 0 0 0; F 0 0 2.6"), "--basis", "6-31G", "--verify")
    lines = re.findall(r"^ +\d+ .*", run("scf", *flags).stdout, re.M)
    assert "Roothaan" in lines[1] and not any("," in line for line in lines[-3:])


def test_a_guess_that_does_not_fit_is_refused(tmp_path):
    path = tmp_path / "out.h5"
    check_case(tmp_path, "water_sto3g", "--output", path)
    flags = ("--basis", "STO-3G", "--guess", path, "--molecule")
    assert "the guess has 3 atoms" in refused("scf", *flags, xyz(tmp_path, "He 0 0 0"))
    reordered = xyz(tmp_path, "H 0 0 1; O 0 0 0; H 1 0 0")
    assert "atom 1 is not H there" in refused("scf", *flags, reordered)
    path.write_bytes(path.read_bytes()[:3000])
    assert "out.h5" in refused("scf", *flags, reordered)
