"""tercet-scf's readers: files as people save them, and one clear message for each fault."""

import gzip

import numpy as np
import pytest

from harness import CONFIGS, refused, run
from scf.running import join_atoms, xyz

WATER = "3\nwater\nO 0.1 0.2 0.3\nH 0.95 0.55 0.05\nH -0.45 0.98 0.37\n"

# One made-up basis in both formats, with an SP shell, a general contraction and a d shell.
GAUSSIAN = """! a comment
****
H 0
S 2 2.00
1.0 0.3
0.125D+00 0.8
****
-O 0
S 3 1.00
130.0 0.15
24.0 0.53
6.4 0.44
S 2 1.00
24.0 -0.1
6.4 1.0
SP 2 1.00
1.2 0.4 0.6
0.38 0.7 0.4
D 1 1.00
8.0d-1 1.0
****
"""
NWCHEM = """# a comment
BASIS "ao basis" SPHERICAL PRINT
H S
4.0 0.3
0.5 0.8
O S
130.0 0.15 0.0
24.0 0.53 -0.1
6.4 0.44 1.0
o sp
1.2 0.4 0.6
.38 0.7 0.4
O D
8.0E-01 1.0
END
"""
GAUSSIAN_POTENTIAL = "{0} 0\n{0}-ECP 1 2\np potential\n1\n2 1.0 0.5\ns-p potential\n1\n2 3.0 4.5\n"
NWCHEM_POTENTIAL = "ECP\n{0} nelec 2\n{0} ul\n2 1.0 0.5\nEND\n"


def arguments(folder, molecule=WATER, basis=None):
    for name, text in (("m.xyz", molecule), ("b.txt", basis or "")):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return ["--molecule", folder / "m.xyz", "--basis", folder / "b.txt" if basis else "sto-3g"]


def answer(*words, **how):
    results = run("scf", *words, "--backend", "cpu", **how).results
    return results["n_basis"], results["total_energy"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    flags = arguments(tmp_path_factory.mktemp("clean"), basis=GAUSSIAN)
    return pytest.approx(answer(*flags), rel=0, abs=1e-9)


MOLECULES = {
    "windows": "\ufeff" + WATER.replace("\n", "\r\n"),
    "tabs, case, no final newline": WATER.replace(" ", "\t").lower().rstrip(),
    "atomic numbers": WATER.replace("O ", "8 ").replace("H ", "1 "),
    "labels": WATER.replace("O ", "O1 ").replace("H ", "H12 "),
    "exponents, extra columns": WATER.replace("0.3\n", "3.0E-01 -0.8 note\n"),
    "empty comment, notes": WATER.replace("water", "") + "\nH bonds: none here\n",
    "blank lines": "\n" + WATER.replace("\n", "\r\r\n"),
    "gzip": gzip.compress(WATER.encode()),
}
BASES = {
    "nwchem": NWCHEM,
    "windows, case": "\ufeff" + NWCHEM.lower().replace("\n", "\r\n"),
    "a block for each element": NWCHEM.replace("O S\n", "END\nBASIS SPHERICAL\nO S\n"),
    "fitting set": NWCHEM + 'BASIS "cd basis"\nH S\n1.0 1.0\nEND\n',
    "psi4": "spherical\n\n" + GAUSSIAN.replace(" ", "\t"),
    "unused g shell": GAUSSIAN + "Fe Co 0\nG 1 1.0\n1.0 1.0\n****",
    "unused potential": GAUSSIAN_POTENTIAL.format("I") + GAUSSIAN,
    "unused nwchem potential": NWCHEM + NWCHEM_POTENTIAL.format("I"),
}


@pytest.mark.parametrize("name", MOLECULES)
def test_forms_of_a_molecule_file(tmp_path, clean, name):
    assert answer(*arguments(tmp_path, MOLECULES[name], GAUSSIAN)) == clean


def test_the_first_frame_is_used_and_named(tmp_path, clean):
    done = run("scf", *arguments(tmp_path, WATER + WATER.replace("0.95", "1.5"), GAUSSIAN))
    assert (done.results["n_basis"], done.results["total_energy"]) == clean
    assert "m.xyz:6: another frame starts here; only the first is used" in done.stderr


@pytest.mark.parametrize("seed", range(6))
def test_coinciding_atoms_are_found_wherever_they_lie(tmp_path, seed):
    """A lattice in which every atom has a neighbour just beyond 0.01 angstrom, and one is within.
    With an odd seed that pair straddles a corner of the search's cubes."""
    random = np.random.default_rng(seed)
    sites = np.indices((8, 8, 8)).reshape(3, -1).T + random.uniform(-100, 100, 3)
    sites += -sites[-1] * (seed % 2)
    steps = random.normal(size=sites.shape)
    steps *= 0.00505 / np.linalg.norm(steps, axis=1, keepdims=True)
    steps[-1] *= 0.98
    path = xyz(tmp_path, join_atoms(["H"] * 1024, np.vstack([sites + steps, sites - steps])))
    message = refused("scf", "--molecule", path, "--basis", "STO-3G", ranks=1)
    assert ":1026: atom 1024 coincides with atom 512 on line 514" in message


@pytest.mark.parametrize("name", BASES)
def test_forms_of_a_basis_file(tmp_path, clean, name):
    assert answer(*arguments(tmp_path, basis=BASES[name]), build="sanitized") == clean


@pytest.mark.parametrize(
    ("basis", "flags", "n_basis"),
    [
        (GAUSSIAN, [], 13),
        ("cartesian\n" + GAUSSIAN, [], 14),
        (NWCHEM.replace("SPHERICAL", ""), [], 14),
        (NWCHEM, ["--functions", "cartesian"], 14),
        (None, ["--basis", "6-31g(D)"], 19),
        (None, ["--basis", "CC-PVDZ"], 24),
    ],
    ids=range(6),
)
def test_the_kind_of_functions_follows_the_basis(tmp_path, basis, flags, n_basis):
    assert answer(*arguments(tmp_path, basis=basis), *flags)[0] == n_basis


def test_a_basis_path_is_relative_to_the_case_or_the_command(tmp_path, clean):
    (tmp_path / "case").mkdir()
    arguments(tmp_path / "case", basis=GAUSSIAN)
    (tmp_path / "case/c.ini").write_text("molecule = m.xyz\nbasis = b.txt\n")
    assert answer("case/c.ini", cwd=tmp_path) == clean
    assert answer("case/c.ini", "--basis", "case/b.txt", cwd=tmp_path) == clean


BAD_MOLECULES = {
    "m.xyz: the molecule file is empty": "",
    "m.xyz:1: an XYZ file starts with the number of atoms": WATER[8:],
    "m.xyz:1: the number of atoms must be": "0\n\n",
    "ends after 3 of its 4 atoms": "4" + WATER[1:],
    "m.xyz:5: there are more atoms than the 2": "2" + WATER[1:],
    "m.xyz:5: atom 3 of 3 needs": WATER[:-6],
    "m.xyz:3: 'Xx' is not an element": WATER.replace("O", "Xx"),
    "m.xyz:4: ": WATER.replace("0.95", "nan"),
    "m.xyz:4: the coordinate 1e30 is beyond": WATER.replace("0.95", "1e30"),
    "m.xyz:4: atom 2 coincides with atom 1": WATER.replace("0.95 0.55 0.05", "0.1 0.2 0.3"),
    "is corrupt": gzip.compress(WATER.encode() * 5000)[:-8] + bytes(8),
    "m.xyz": gzip.compress(WATER.encode())[:30],
}
BAD_BASES = {
    "b.txt:6: expected an exponent and 1 coefficient,": GAUSSIAN.replace("0.8\n", "0.8 0.1\n"),
    "b.txt:7: expected an exponent": GAUSSIAN.replace("S 2 2.00", "S 3 2.00"),
    "b.txt:5: an exponent must be": GAUSSIAN.replace("1.0 0.3", "-1.0 0.3"),
    "b.txt:19: expected a shell type": GAUSSIAN.replace("D 1", "Q 1"),
    "where a shell or **** should follow": GAUSSIAN[:-5],
    "where a shell's next primitive should follow": GAUSSIAN[: GAUSSIAN.index("24.0")],
    "H is given a second time": GAUSSIAN + GAUSSIAN,
    "b.txt:17: H is given a second time": NWCHEM + "BASIS fitting\nH S\n1.0 1.0\nEND\n",
    "b.txt:1: expected a line such as 'C 0'": WATER,
    "where END should follow": NWCHEM[:-4],
    "b.txt:8: expected an exponent and 2 coefficients": NWCHEM.replace(" -0.1", ""),
    "at most 64 primitives": NWCHEM.replace("4.0 0.3\n", "4.0 0.3\n" * 64),
    "shell 5 of O": NWCHEM.replace("8.0E-01 1.0", "0.8 0.0"),
    "has no shells for H": GAUSSIAN.replace("H 0", "He 0"),
    "has g shells for O": GAUSSIAN.replace("D 1", "G 1"),
    "has a core potential for O": GAUSSIAN + GAUSSIAN_POTENTIAL.format("O"),
    "has a core potential for H": NWCHEM + NWCHEM_POTENTIAL.format("H"),
}
BAD_FLAGS = {
    "nothing.xyz": ["--molecule", "nothing.xyz"],
    "neither a file nor one of the bundled sets": ["--basis", "6-311G"],
    "9 electrons and cannot have multiplicity 1": ["--charge", 1],
    "10 electrons and cannot have multiplicity 2": ["--multiplicity", 2],
    "10 electrons and cannot have multiplicity 13": ["--multiplicity", 13],
    "10 electrons do not fit in the 7": ["--multiplicity", 7],
    "exceeds the 10 of the nuclei": ["--charge", 12],
    "16 electrons do not fit in the 7": ["--charge", -6],
    "need a whole SCF": ["--gradient", "--first-build"],
    "only --backend cpu has a profile": ["--profile", "--backend", "reference"],
    "nothing.h5": ["--guess", "nothing.h5"],
}


@pytest.mark.parametrize("message", BAD_MOLECULES)
def test_bad_molecule(tmp_path, message):
    assert message in refused("scf", *arguments(tmp_path, BAD_MOLECULES[message]))


@pytest.mark.parametrize("message", BAD_BASES)
def test_bad_basis(tmp_path, message):
    assert message in refused(
        "scf", *arguments(tmp_path, basis=BAD_BASES[message]), build="sanitized"
    )


@pytest.mark.parametrize("message", BAD_FLAGS)
def test_bad_flags(tmp_path, message):
    assert message in refused("scf", *arguments(tmp_path), *BAD_FLAGS[message], ranks=3)


def test_missing_settings_and_elements_beyond_krypton(tmp_path):
    assert "give a molecule" in refused("scf", "--basis", "STO-3G")
    assert "give a basis set" in refused("scf", "--molecule", CONFIGS / "scf/ethanol.xyz")
    flags = arguments(tmp_path, "1\n\nXe 0 0 0\n")
    assert "no shells for Xe" in refused("scf", *flags, "--basis", "def2-SVP")
    flags = arguments(tmp_path, "1\n\nZn 0 0 0\n")
    assert "cc-pVTZ has g shells for Zn" in refused("scf", *flags, "--basis", "cc-pvtz")
