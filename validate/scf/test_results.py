"""tercet-scf's answers: against PySCF, under symmetries, and on any back end, ranks and threads."""

import json
import shutil

import h5py
import numpy as np
import pytest

from harness import CONFIGS, run, run_c_test
from scf.running import BOHR, CASES, TIGHT, case_arguments, check_case, join_atoms, split_atoms, xyz


@pytest.mark.parametrize(
    ("name", "build", "ranks"),
    [
        ("boys", "emulated", 1),
        ("boys", "sanitized", 1),
        ("fock", "emulated", 3),
        ("fock", "sanitized", 1),
        ("matrices", "emulated", 3),
        ("matrices", "emulated", 4),
        ("matrices", "sanitized", 1),
        ("solver", "emulated", 2),
        ("solver", "sanitized", 1),
    ],
)
def test_c(name, build, ranks):
    """On three ranks the shim also runs a GPU's threads backwards."""
    run_c_test(f"scf_{name}", ranks, build, env={"TERCET_SHIM_REVERSE": str(int(ranks == 3))})


# Double precision takes every kind of shell and spin once. The other cases only add basis sets.
IN_DOUBLE = ["water_sto3g", "water_631gs", "water_ccpvdz", "hydroxide_augccpvdz", "zinc_ion_321g"]
IN_DOUBLE += ["water_def2tzvp", "hf_ccpvtz_cartesian", "hydrogen_atom_631g", "amino_631gs"]


@pytest.mark.parametrize(
    ("name", "precision"),
    [(name, "mixed") for name in CASES if "hard" not in CASES[name]]
    + [(name, "double") for name in IN_DOUBLE],
)
def test_cpu_agrees_with_pyscf(tmp_path, name, precision):
    check_case(tmp_path, name, "--backend", "cpu", "--precision", precision, "--gradient")


@pytest.mark.parametrize("name", ["h2_ccpvtz", "zinc_ion_321g"])
def test_reference_agrees_with_pyscf(tmp_path, name):
    check_case(tmp_path, name, "--backend", "reference", "--gradient")


@pytest.mark.parametrize(
    ("name", "precision", "ranks", "gpus"),
    [
        ("water_321g", "double", 1, 2),
        ("water_sto3g", "mixed", 2, 3),  # the ranks have different numbers of GPUs
        ("helium_sto3g", "mixed", 3, 1),
        ("water_cation_sto3g", "mixed", 2, 2),
        ("hydrogen_atom_631g", "double", 1, 1),
        ("h2_triplet_sto3g", "mixed", 1, 1),
    ],
)
def test_cuda_agrees_with_pyscf(tmp_path, name, precision, ranks, gpus):
    flags = ("--backend", "cuda", "--precision", precision, "--verify", "--gradient")
    env = {"TERCET_SHIM_DEVICES": str(gpus)}
    done = check_case(tmp_path, name, *flags, build="emulated", ranks=ranks, env=env)
    assert done.report["machine"]["backend"] == "cuda-emulated"
    assert done.report["machine"]["gpus_per_rank"] == -(-gpus // ranks)


@pytest.mark.parametrize("backend", ["cpu", "reference", "cuda"])
def test_a_whole_run_under_the_sanitizers(tmp_path, backend):
    name = "water_631gs_spherical" if backend == "cpu" else "water_cation_sto3g"
    flags = ("--backend", backend, "--verify", "--gradient", "--output", tmp_path / "out.h5")
    flags += ("--molden", tmp_path / "out.molden", "--qcschema", tmp_path / "out.json")
    check_case(tmp_path, name, *flags, build="sanitized", ranks=2, env={"TERCET_SHIM_DEVICES": "4"})


@pytest.mark.parametrize(
    ("name", "backend", "ranks", "threads"),
    [
        ("water_cation_sto3g", "cpu", 1, 5),
        ("water_cation_sto3g", "cpu", 3, 2),
        ("water_cation_sto3g", "reference", 1, 5),
        ("water_cation_sto3g", "reference", 4, 1),
        ("helium_sto3g", "cpu", 4, 1),  # it has one pair
        ("helium_sto3g", "reference", 3, 2),
    ],
)
def test_any_ranks_and_threads(tmp_path, name, backend, ranks, threads):
    flags = ("--backend", backend, "--threads", threads, "--gradient")
    done = check_case(tmp_path, name, *flags, ranks=ranks)
    assert done.report["machine"]["threads"] == threads


@pytest.mark.parametrize("precision", ["mixed", "double"])
def test_case_s(precision):
    done = run("scf", CONFIGS / "scf/S.ini", "--verify", "--precision", precision, ranks=2)
    names = [check["name"] for check in done.report["verification"]["checks"]]
    assert {"fock_matrix", "expected.total_energy"} <= set(names)
    assert {"scf", "fock", "diagonalise"} <= set(done.report["timings"])
    assert done.results["iterations"] <= 13  # the atomic guess and DIIS at work


@pytest.mark.parametrize("name", ["water_def2tzvp", "hf_ccpvtz_cartesian", "amino_631gs"])
def test_rotation_translation_and_order_of_atoms(tmp_path, name):
    symbols, positions = split_atoms(CASES[name]["atoms"])
    rotation = np.linalg.qr(np.random.default_rng(5).normal(size=(3, 3)))[0]
    atoms = join_atoms(symbols[::-1], (positions @ rotation.T + [1000, -700, 300])[::-1])
    got = run("scf", *case_arguments(tmp_path, name, atoms), *TIGHT, "--gradient").results
    want = CASES[name]["results"]
    assert got["total_energy"] == pytest.approx(want["total_energy"], rel=0, abs=1e-9)
    assert got["homo"] == pytest.approx(want["homo"], abs=1e-6)
    assert got["dipole"] == pytest.approx(rotation @ want["dipole"], abs=1e-5)
    assert got["mulliken_charges"][::-1] == pytest.approx(want["mulliken_charges"], abs=1e-5)
    assert got["gradient"][::-1] @ rotation == pytest.approx(np.array(want["gradient"]), abs=1e-7)


@pytest.mark.parametrize("name", ["water_def2tzvp", "amino_631gs"])
def test_the_gradient_is_the_slope_of_the_energy_with_no_net_force_or_torque(tmp_path, name):
    symbols, positions = split_atoms(CASES[name]["atoms"])

    def solve(moved, *flags):
        atoms = join_atoms(symbols, positions + BOHR * moved)
        return run(
            "scf", *case_arguments(tmp_path, name, atoms), "--tolerance", 1e-9, *flags
        ).results

    gradient = np.array(solve(0, "--gradient")["gradient"])
    assert gradient.sum(axis=0) == pytest.approx(0, abs=1e-9)
    assert np.cross(positions, gradient).sum(axis=0) == pytest.approx(0, abs=1e-8)
    step = 2e-3 * np.random.default_rng(1).normal(size=positions.shape)
    energy = {k: solve(k * step, "--stability", "off")["total_energy"] for k in (-2, -1, 1, 2)}
    change = (8 * (energy[1] - energy[-1]) - (energy[2] - energy[-2])) / 12
    assert np.sum(gradient * step) == pytest.approx(change, rel=0, abs=5e-11)


def test_more_than_2_to_the_31_quartets_of_shells(tmp_path):
    atoms = ";".join(f"He {9 * (k % 8)} {9 * (k // 8 % 8)} {9 * (k // 64)}" for k in range(512))
    results = run("scf", *case_arguments(tmp_path, "helium_sto3g", atoms), ranks=2).results
    want = CASES["helium_sto3g"]["results"]["total_energy"]
    assert results["total_energy"] / 512 == pytest.approx(want, rel=0, abs=1e-9)


def test_far_molecules_add_up(tmp_path):
    case = CASES["h2_ccpvtz"]
    atoms = case["atoms"] + "; H 90000 0 0; H 90000.3 0.4 0.55"
    done = run("scf", "--molecule", xyz(tmp_path, atoms), "--basis", case["basis"], "--verify")
    want = 2 * case["results"]["total_energy"]
    assert done.results["total_energy"] == pytest.approx(want, rel=0, abs=1e-8)


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_no_electrons(tmp_path, backend):
    flags = ("--basis", "6-31G", "--charge", 2, "--backend", backend, "--verify")
    path = xyz(tmp_path, "H 0 0 0; H 0 0 1")
    results = run("scf", "--molecule", path, *flags, build="emulated").results
    assert results["total_energy"] == pytest.approx(0.52917721092, abs=1e-12)  # 1 / R
    assert results["homo"] is None


def test_a_repeated_shell_is_dropped_and_changes_nothing(tmp_path):
    energies = []
    for repeats in (0, 1):
        shells = "S 1 1.0\n1.2 1.0\n" + "S 1 1.0\n0.2 1.0\n" * (1 + repeats)
        (tmp_path / "h.gbs").write_text(f"H 0\n{shells}****\n")
        path = xyz(tmp_path, "H 0 0 0; H 0 0 0.74")
        results = run("scf", "--molecule", path, "--basis", tmp_path / "h.gbs", "--verify").results
        assert results["n_dropped"] == 2 * repeats
        assert len(results["orbital_energies"]) == 4
        energies.append(results["total_energy"])
    assert energies[1] == pytest.approx(energies[0], abs=1e-9)


def test_a_larger_overlap_cutoff_drops_functions_and_raises_the_energy(tmp_path):
    flags = ("--overlap-cutoff", 0.03, "--verify", "--output", tmp_path / "out.h5")
    results = run("scf", *case_arguments(tmp_path, "h2_ccpvtz"), *flags).results
    with h5py.File(tmp_path / "out.h5") as file:
        eigenvalues = np.linalg.eigvalsh(file["overlap"][:])
    assert results["n_dropped"] == np.count_nonzero(eigenvalues < 0.03) > 0
    assert results["smallest_overlap_eigenvalue"] == pytest.approx(eigenvalues[0])
    assert results["total_energy"] > CASES["h2_ccpvtz"]["results"]["total_energy"] + 1e-8


@pytest.mark.parametrize("cutoff", [1e-7, 0.03])
def test_uhf_diagonalises_the_overlap_only_to_drop_functions(tmp_path, cutoff):
    flags = ("--overlap-cutoff", cutoff, "--verify", "--output", tmp_path / "out.h5")
    done = run("scf", *case_arguments(tmp_path, "amino_631gs"), *flags)
    with h5py.File(tmp_path / "out.h5") as file:
        eigenvalues = np.linalg.eigvalsh(file["overlap"][:])
    assert done.results["smallest_overlap_eigenvalue"] == pytest.approx(eigenvalues[0], rel=1e-9)
    assert done.results["n_dropped"] == np.count_nonzero(eigenvalues < cutoff) == (cutoff > 0.01)
    assert done.report["timings"]["diagonalise"]["calls"] == 3 + done.results["n_dropped"]


def test_verify_fails_on_a_gpu_that_flips_a_bit(tmp_path):
    flags = (*case_arguments(tmp_path, "water_sto3g"), "--backend", "cuda", "--verify")
    env = {"TERCET_SHIM_FLIP_BIT": "30"}
    done = run(
        "scf",
        *flags,
        "--tolerance",
        1e-4,
        "--screening",
        1e-13,
        build="emulated",
        env=env,
        status=1,
    )
    assert done.report["verification"]["verdict"] == "FAILED"


def test_verify_fails_on_a_wrong_expected_value(tmp_path):
    shutil.copytree(CONFIGS / "scf", tmp_path, dirs_exist_ok=True)
    expected = json.loads((tmp_path / "S.json").read_text())
    expected["checks"][0]["value"] += 1e-6
    (tmp_path / "S.json").write_text(json.dumps(expected))
    done = run("scf", tmp_path / "S.ini", "--verify", status=1)
    failed = [c["name"] for c in done.report["verification"]["checks"] if not c["passed"]]
    assert failed == ["expected.total_energy"]
