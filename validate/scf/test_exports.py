"""The files that tercet-scf writes: HDF5, Molden and QCSchema."""

import json
import re

import h5py
import numpy as np
import pytest

from harness import run, run_c_test
from scf.running import BOHR, CASES, case_arguments, check_case, split_atoms

# Molden's components in its order, as polynomials; each is normalised below.
CARTESIAN = ["1", "x y z", "xx yy zz xy xz yz", "xxx yyy zzz xyy xxy xxz xzz yzz yyz xyz"]
SPHERICAL = [
    *CARTESIAN[:2],
    "2zz-xx-yy xz yz xx-yy xy",
    "2zzz-3xxz-3yyz 4xzz-xxx-xyy 4yzz-xxy-yyy xxz-yyz xyz xxx-3xyy 3xxy-yyy",
]
NODES, WEIGHTS = np.polynomial.hermite.hermgauss(4)  # exact up to degree 7
GRID = np.stack(np.meshgrid(NODES, NODES, NODES)).reshape(3, -1)
GRID_WEIGHTS = np.einsum("i,j,k", WEIGHTS, WEIGHTS, WEIGHTS).ravel()


def evaluate(polynomial, points):
    total = 0
    for sign, factor, axes in re.findall(r"(-?)(?=.)(\d?)([xyz]*)", polynomial):
        monomial = np.prod(points[["xyz".index(axis) for axis in axes]], axis=0)
        total = total + int(sign + (factor or "1")) * monomial
    return total


def primitive_overlap(first, second):
    (centre_a, components_a, a), (centre_b, components_b, b) = first, second
    points = GRID / np.sqrt(a + b) + ((a * centre_a + b * centre_b) / (a + b))[:, None]
    left = np.array([evaluate(c, points - centre_a[:, None]) for c in components_a])
    right = np.array([evaluate(c, points - centre_b[:, None]) for c in components_b])
    decay = np.exp(-a * b / (a + b) * np.sum((centre_a - centre_b) ** 2))
    return decay * (a + b) ** -1.5 * (left * GRID_WEIGHTS) @ right.T


def molden_overlap(text):
    """The overlap matrix of a Molden file's functions, by the format's rules alone."""
    atoms = re.search(r"\[Atoms\] AU\n([^[]*)", text)[1].splitlines()
    centres = np.array([row.split()[3:] for row in atoms], float)
    kinds = SPHERICAL if "[5D7F]" in text else CARTESIAN
    primitives, n_shells = [], 0
    for block in re.search(r"\[GTO\]\n([^[]*)", text)[1].strip().split("\n\n"):
        head, *rows = (line.split() for line in block.splitlines())
        for row in rows:
            if len(row) == 3:
                components, n_shells = kinds["spdf".index(row[0])].split(), n_shells + 1
                continue
            primitive = (centres[int(head[0]) - 1], components, float(row[0]))
            norms = np.sqrt(np.diag(primitive_overlap(primitive, primitive)))
            primitives.append((n_shells - 1, primitive, float(row[1]) / norms))
    blocks = [[0] * n_shells for _ in range(n_shells)]
    for i, first, of_first in primitives:
        for j, second, of_second in primitives:
            blocks[i][j] += np.outer(of_first, of_second) * primitive_overlap(first, second)
    return np.block(blocks)


@pytest.mark.parametrize("name", ["water_def2tzvp", "hf_ccpvtz_cartesian", "amino_631gs"])
def test_molden_orbitals_are_orthonormal_by_the_rules_of_the_format(tmp_path, name):
    results = check_case(tmp_path, name, "--molden", tmp_path / "out.molden", ranks=2).results
    text = (tmp_path / "out.molden").read_text()
    overlap = molden_overlap(text)
    assert np.diag(overlap) == pytest.approx(1, abs=1e-11)
    entries = re.findall(r"Ene= (\S+)\n Spin= (\w+)\n Occup= (\S+)\n([^S]*)", text)
    assert sum(float(entry[2]) for entry in entries) == results["n_electrons"]
    spins = {"Alpha": "orbital_energies", "Beta": "beta_orbital_energies"}
    for spin in list(spins)[: CASES[name]["multiplicity"]]:
        mine = [entry for entry in entries if entry[1] == spin]
        assert [float(entry[0]) for entry in mine] == pytest.approx(results[spins[spin]], abs=1e-9)
        orbitals = np.array([entry[3].split()[1::2] for entry in mine], float)
        assert orbitals @ overlap @ orbitals.T == pytest.approx(np.eye(len(overlap)), abs=1e-9)


@pytest.mark.parametrize("driver", ["energy", "gradient"])
def test_qcschema(tmp_path, driver):
    flags = ["--qcschema", tmp_path / "out.json"] + ["--gradient"] * (driver == "gradient")
    results = check_case(tmp_path, "water_cation_sto3g", *flags, ranks=2).results
    schema = json.loads((tmp_path / "out.json").read_text())
    assert schema["schema_name"] == "qcschema_output" and schema["success"]
    assert (schema["driver"], schema["model"]) == (driver, {"method": "hf", "basis": "STO-3G"})
    want = results["total_energy" if driver == "energy" else "gradient"]
    assert np.ravel(schema["return_result"]).tolist() == np.ravel(want).tolist()
    assert schema["properties"]["return_energy"] == results["total_energy"]
    molecule = schema["molecule"]
    symbols, positions = split_atoms(CASES["water_cation_sto3g"]["atoms"])
    assert molecule["symbols"] == symbols
    assert molecule["geometry"] == pytest.approx(positions.ravel() / BOHR, abs=1e-12)
    assert (molecule["molecular_charge"], molecule["molecular_multiplicity"]) == (1, 2)


def test_qcschema_says_when_the_scf_failed(tmp_path):
    flags = ("--qcschema", tmp_path / "out.json", "--max-iterations", 1, "--gradient")
    run("scf", *case_arguments(tmp_path, "water_sto3g"), *flags, status=1)
    schema = json.loads((tmp_path / "out.json").read_text())
    assert not schema["success"] and schema["error"]["error_type"] == "convergence_error"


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
