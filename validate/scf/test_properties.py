"""What holds for any molecule, tried on seeded random ones."""

from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from harness import run
from scf.running import BOHR, TIGHT, TOLERANCES, TWO_NODES, join_atoms, xyz

# Hydrides, since they have one clear solution: atomic number, hydrogens, bond in angstrom.
HYDRIDES = [(1, 1, 0.74), (2, 0, 0), (3, 1, 1.6), (7, 3, 1.0), (8, 2, 0.96), (9, 1, 0.92)]
RADICALS = [(1, 0, 0), (3, 0, 0), (6, 3, 1.08), (7, 2, 1.02)]
TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)
BASES = ["STO-3G", "3-21G", "6-31G*", "cc-pVDZ"]


def random_molecule(random, open_shell):
    """Two hydrides 3 angstrom apart, each turned and distorted, far from the origin."""
    numbers, positions = [], []
    centre = random.uniform(-50, 50, 3)
    for kinds in (HYDRIDES, RADICALS if open_shell else HYDRIDES):
        number, n_hydrogens, bond = kinds[random.integers(len(kinds))]
        rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
        centre = centre + 3 * rotation[0]
        numbers += [number] + [1] * n_hydrogens
        positions += [centre, *(centre + bond * TETRAHEDRON[:n_hydrogens] @ rotation)]
    return numbers, positions + random.normal(0, 0.05, (len(numbers), 3))


@pytest.fixture(scope="module", params=range(4))
def case(request, tmp_path_factory):
    """A molecule, solved on one thread."""
    random = np.random.default_rng(request.param)
    folder = tmp_path_factory.mktemp("random")
    numbers, positions = random_molecule(random, open_shell=request.param % 2)
    flags = ("--molecule", xyz(folder, join_atoms(numbers, positions)), "--backend", "cpu")
    flags += ("--basis", BASES[request.param], "--multiplicity", 1 + sum(numbers) % 2)
    flags += ("--functions", random.choice(["spherical", "cartesian"]))
    path = folder / "out.h5"
    exact = (*TIGHT, "--gradient", "--threads", 1, "--output", path)
    return SimpleNamespace(
        random=random,
        numbers=numbers,
        positions=positions,
        flags=flags,
        path=path,
        results=run("scf", *flags, *exact).results,
    )


def test_what_is_written_reads_back_the_same(case):
    with h5py.File(case.path) as file:
        assert list(file["molecule/atomic_numbers"]) == case.numbers
        stored = file["molecule/positions"][:] * BOHR
    np.testing.assert_allclose(stored, case.positions, rtol=0, atol=1e-13)
    flags = (*case.flags, "--guess", case.path, *TIGHT, "--first-build")
    again = run("scf", *flags, ranks=2).results
    assert again["total_energy"] == pytest.approx(case.results["total_energy"], rel=0, abs=1e-9)
    assert again["dipole"] == pytest.approx(case.results["dipole"], abs=1e-5)


def test_any_ranks_and_threads_give_the_same_answer(case):
    ranks, threads = int(case.random.integers(2, 5)), case.random.integers(1, 4)
    flags = (*case.flags, *TIGHT, "--gradient", "--threads", threads)
    got = run("scf", *flags, ranks=ranks, env=TWO_NODES).results
    for key in ("total_energy", "homo", "lumo", "dipole", "gradient"):
        want = case.results[key]
        np.testing.assert_allclose(got[key], want, rtol=0, atol=TOLERANCES[key], err_msg=key)
