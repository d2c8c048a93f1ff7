"""tercet-scf's answers: against PySCF, under symmetries, and on any back end, ranks and threads."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import CONFIGS, run, run_c_test

CASES = json.loads(Path(__file__).with_name("pyscf.json").read_text())["cases"]
TOLERANCES = {
    "total_energy": 1e-9,
    "nuclear_repulsion": 1e-9,
    "n_basis": 0,
    "homo": 1e-6,
    "lumo": 1e-6,
    "dipole": 1e-5,
    "mulliken_charges": 1e-5,
}
TIGHT = ("--tolerance", 1e-8)


def xyz(folder, atoms):
    rows = atoms.split(";")
    path = folder / "molecule.xyz"
    path.write_text(f"{len(rows)}\n\n" + "\n".join(rows) + "\n")
    return path


def case_arguments(folder, name):
    case = CASES[name]
    arguments = ["--molecule", xyz(folder, case["atoms"])]
    for key in ("basis", "functions", "charge"):
        arguments += [f"--{key}", case[key]]
    return arguments


def check_case(folder, name, *more, **how):
    done = run("scf", *case_arguments(folder, name), *TIGHT, *more, **how)
    for key, want in CASES[name]["results"].items():
        assert done.results[key] == pytest.approx(want, rel=0, abs=TOLERANCES[key]), key
    return done


@pytest.mark.parametrize(
    ("name", "build", "ranks"),
    [
        ("boys", "emulated", 1),
        ("boys", "sanitized", 1),
        ("fock", "emulated", 3),
        ("fock", "sanitized", 1),
        ("solver", "emulated", 2),
        ("solver", "sanitized", 1),
    ],
)
def test_c(name, build, ranks):
    run_c_test(f"scf_{name}", ranks, build)


def test_gpu_kernels_do_not_depend_on_the_order_of_threads():
    run_c_test("scf_fock", env={"TERCET_SHIM_REVERSE": "1"})


@pytest.mark.parametrize("precision", ["mixed", "double"])
@pytest.mark.parametrize("name", CASES)
def test_cpu_agrees_with_pyscf(tmp_path, name, precision):
    done = check_case(tmp_path, name, "--backend", "cpu", "--precision", precision, "--verify")
    assert done.report["verification"]["verdict"] == "PASSED"


@pytest.mark.parametrize("name", ["water_631gs", "water_ccpvdz", "h2_ccpvtz", "zinc_ion_321g"])
def test_reference_agrees_with_pyscf(tmp_path, name):
    check_case(tmp_path, name, "--backend", "reference")


@pytest.mark.parametrize(
    ("name", "precision", "ranks", "gpus"),
    [
        ("water_631gs_spherical", "mixed", 1, 1),
        ("water_321g", "double", 1, 2),
        ("water_sto3g", "mixed", 2, 3),  # the ranks have different numbers of GPUs
        ("helium_sto3g", "mixed", 3, 1),
    ],
)
def test_cuda_agrees_with_pyscf(tmp_path, name, precision, ranks, gpus):
    flags = ("--backend", "cuda", "--precision", precision, "--verify")
    env = {"TERCET_SHIM_DEVICES": str(gpus)}
    done = check_case(tmp_path, name, *flags, build="emulated", ranks=ranks, env=env)
    assert done.report["machine"]["backend"] == "cuda-emulated"
    assert done.report["machine"]["gpus_per_rank"] == -(-gpus // ranks)


@pytest.mark.parametrize("backend", ["cpu", "reference", "cuda"])
def test_a_whole_run_under_the_sanitizers(tmp_path, backend):
    name = "water_631gs_spherical" if backend == "cpu" else "water_sto3g"
    flags = ("--backend", backend, "--verify", "--output", tmp_path / "out.h5")
    check_case(tmp_path, name, *flags, build="sanitized", ranks=2, env={"TERCET_SHIM_DEVICES": "4"})


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("ranks", "threads"), [(1, 1), (1, 5), (2, 1), (3, 2), (4, 1)])
@pytest.mark.parametrize("name", ["water_631gs", "helium_sto3g"])  # helium has a single task
def test_any_ranks_and_threads(tmp_path, name, backend, ranks, threads):
    done = check_case(tmp_path, name, "--backend", backend, "--threads", threads, ranks=ranks)
    assert done.report["machine"]["threads"] == threads


@pytest.mark.parametrize("precision", ["mixed", "double"])
def test_case_s(precision):
    done = run("scf", CONFIGS / "scf/S.ini", "--verify", "--precision", precision, ranks=2)
    names = [check["name"] for check in done.report["verification"]["checks"]]
    assert {"fock_matrix", "expected.total_energy"} <= set(names)
    assert {"scf", "fock", "diagonalise"} <= set(done.report["timings"])
    assert done.results["iterations"] <= 13  # the atomic guess and DIIS at work


@pytest.mark.parametrize("functions", ["spherical", "cartesian"])
def test_rotation_translation_and_order_of_atoms(tmp_path, functions):
    rows = [line.split() for line in (CONFIGS / "scf/ethanol.xyz").read_text().splitlines()[2:]]
    symbols, positions = [row[0] for row in rows], np.array([row[1:] for row in rows], float)
    rotation = np.linalg.qr(np.random.default_rng(5).normal(size=(3, 3)))[0]

    def solve(symbols, positions):
        lines = [
            f"{s} {x:.14f} {y:.14f} {z:.14f}"
            for s, (x, y, z) in zip(symbols, positions, strict=True)
        ]
        flags = ("--basis", "6-31G*", "--functions", functions, *TIGHT)
        return run("scf", "--molecule", xyz(tmp_path, ";".join(lines)), *flags).results

    before = solve(symbols, positions)
    after = solve(symbols[::-1], (positions @ rotation.T + [1000, -700, 300])[::-1])
    assert after["total_energy"] == pytest.approx(before["total_energy"], rel=0, abs=1e-9)
    assert after["orbital_energies"] == pytest.approx(before["orbital_energies"], abs=1e-6)
    assert after["dipole"] == pytest.approx(rotation @ before["dipole"], abs=1e-5)
    assert after["mulliken_charges"][::-1] == pytest.approx(before["mulliken_charges"], abs=1e-5)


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


@pytest.mark.parametrize(
    ("name", "writers", "readers"), [("water_631gs", 3, 2), ("water_ccpvdz", 1, 4)]
)
def test_output_file(tmp_path, name, writers, readers):
    path = tmp_path / "out.h5"
    results = check_case(tmp_path, name, "--output", path, ranks=writers).results
    with h5py.File(path) as file:
        overlap, density = file["overlap"][:], file["density"][:]
        orbitals, occupations = file["orbitals/coefficients"][:], file["orbitals/occupations"][:]
        assert list(file["orbitals/energies"]) == results["orbital_energies"]
        assert file["total_energy"][0] == results["total_energy"]
        assert list(file["molecule/atomic_numbers"]) == [8, 1, 1]
        assert file["basis/shells"][:, 2].sum() == len(file["basis/primitives"])
    assert np.diag(overlap) == pytest.approx(1, abs=1e-13)
    assert orbitals @ overlap @ orbitals.T == pytest.approx(np.eye(results["n_basis"]), abs=1e-11)
    assert orbitals.T * occupations @ orbitals == pytest.approx(density, abs=1e-6)
    run_c_test("scf_output", readers, env={"TERCET_TEST_FILE": str(path)})


def test_no_convergence_fails_and_keeps_the_orbitals(tmp_path):
    flags = ("--max-iterations", 2, "--output", tmp_path / "out.h5")
    done = run("scf", *case_arguments(tmp_path, "water_321g"), *flags, ranks=2, status=1)
    assert done.stderr.count("did not converge in 2 iterations") == 1
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["converged"][0] == 0
        assert file["orbitals/coefficients"].shape == (13, 13)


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
