"""XYZ files that could be misread: each gives the right molecule, or a refusal with its remedy."""

import h5py
import numpy as np
import pytest

from harness import refused, run
from scf.running import BOHR

WATER = np.array([[0.1, 0.2, 0.3], [0.95, 0.55, 0.05], [-0.45, 0.98, 0.37]])
METHANOL = (
    "{} 0 0 0; {} 1.42 0 0; {} 1.75 0.9 0; H -0.36 -1.03 0; H -0.36 0.51 0.89; H -0.36 0.51 -0.89"
)
CELL = 'Lattice="9 0 0 0 9 0 0 0 9"'


def water(comment="", scale=1, labels="OHH", before=("",) * 3, after=("",) * 3):
    rows = [
        f"{label} {first} {x:.12f} {y:.12f} {z:.12f} {last}"
        for label, first, (x, y, z), last in zip(labels, before, WATER * scale, after, strict=True)
    ]
    return "\n".join(["3", comment, *rows, ""])


def atoms(rows, comment=""):
    return f"{rows.count(';') + 1}\n{comment}\n" + rows.replace(";", "\n") + "\n"


def arguments(folder, text, *flags):
    (folder / "m.xyz").write_text(text)
    return ["--molecule", folder / "m.xyz", "--basis", "STO-3G", "--first-build", *flags]


SAME_WATER = {
    "isotopes": [water(labels=["O", "D", "t2"])],
    "bohr": [water("water (Bohr)", 1 / BOHR)],
    "units key": [water("energy=-76.0 units=a.u.", 1 / BOHR)],
    "nm": [water("coordinates in nm", 0.1)],
    "option": [water("", 100), "--units", "pm"],
    "option over comment": [water("bohr"), "--units", "angstrom"],
    "units of other things": [water("E = -76.02 a.u., forces in hartree/bohr, absorbs at 166 nm")],
    "two units": [water("converted from bohr to angstrom")],
    "properties": [water("Properties=species:S:1:mass:R:1:pos:R:3", before=(16, 1, 1))],
    "species second": [water('Properties="id:I:1:Z:I:1:pos:R:3"', labels="123", before=(8, 1, 1))],
    "a cell that is not periodic": [water(f'{CELL} pbc="F F F"')],
    "charges follow": [water(after=(-0.8, 0.4, 0.4))],
    "forces follow": [water(after=("0.1 -0.2 0", "-0.3 0.1 0.2", "0.2 0.1 -0.2"))],
    "frame and step": [water("1 500")],
}


@pytest.mark.parametrize("name", SAME_WATER)
def test_the_same_water(tmp_path, name):
    flags = arguments(tmp_path, *SAME_WATER[name], "--output", tmp_path / "out.h5")
    done = run("scf", *flags)
    assert done.results["n_electrons"] == 10 and "warning" not in done.stderr
    with h5py.File(tmp_path / "out.h5") as file:
        assert list(file["molecule/atomic_numbers"]) == [8, 1, 1]
        np.testing.assert_allclose(file["molecule/positions"][:] * BOHR, WATER, atol=1e-10)


ASE = "Properties=species:S:1:pos:R:3:initial_charges:R:1:initial_magmoms:R:1"


@pytest.mark.parametrize(
    ("given", "state"),
    [
        ([water("charge=1 multiplicity=2")], (1, 2)),
        ([water("the dication: Charge +2, spin multiplicity 3.")], (2, 3)),
        ([water("total_charge=-1.0 spin=2")], (-1, 2)),
        ([water("1 2")], (1, 2)),
        ([water(ASE, after=("1.0 3.0", "0 0", "0 0"))], (1, 4)),
        ([water("charge=1 mult=2"), "--charge", 0, "--multiplicity", 3], (0, 3)),
    ],
    ids=range(6),
)
def test_charge_and_multiplicity_come_from_the_file_unless_given(tmp_path, given, state):
    done = run("scf", *arguments(tmp_path, *given))
    settings = done.report["settings"]
    assert (settings["charge"], settings["multiplicity"]) == state
    assert done.results["n_electrons"] == 10 - state[0]


@pytest.mark.parametrize(
    ("text", "electrons"),
    [
        (atoms("CA 0 0 0; O 0 0 1.82"), 28),
        (atoms("NA 0 0 0; CL 0 0 2.36"), 28),
        (atoms("HE 0 0 0; H 0 0 0.6", "charge 1"), 2),
        (atoms("Ar 0 0 0; Ar 0 0 3.8; Ar 0 3.8 0"), 54),
        (atoms("H 0 0 0; H 0 0 0.3", "angstrom"), 2),
        (water("stretched, in angstrom", 1 / BOHR), 10),
    ],
    ids=range(6),
)
def test_sound_molecules_that_resemble_misread_ones_run(tmp_path, text, electrons):
    assert run("scf", *arguments(tmp_path, text)).results["n_electrons"] == electrons


REFUSED = {
    ":3: 'CA' would be read as the element Ca": atoms(METHANOL.format("CA", "O", "H")),
    ":3: 'Ca' would be read as the element Ca": atoms(METHANOL.format("Ca", "O", "H")),
    ":5: 'HE1' would be read as the element He": atoms(METHANOL.format("C", "O", "HE1")),
    ":4: 'NE' would be read as the element Ne": atoms(METHANOL.format("C", "NE", "H")),
    ":3: 'CB' is not an element; write its symbol": atoms(METHANOL.format("CB", "O", "H")),
    "seems to hold nuclear charges; remove it": water(before=(8.0, 1.0, 1.0)),
    "seems to hold masses": water(before=(15.999, 1.008, 2.014)),
    "seems to hold flags": water(before=(0, -1, -1)),
    "such as charges": water(before=(-0.834, 0.417, 0.417)),
    "other:R:2:pos:R:3": water(before=("8 16.0", "1 1.0", "1 1.0")),
    "in bohr they are; give --units bohr": water("", 1 / BOHR),
    "give --units nm": water("", 0.1),
    "give --units pm": water("", 100),
    ":2: the comment names bohr, but": water("in bohr"),
    ":2: the comment speaks of bohr": atoms("H 0 0 0; H 0 0 1.4", "R = 1.4 bohr"),
    ":9: atom 7 is within 0.35 angstrom of atom 1": atoms(
        METHANOL.format("C", "O", "H") + "; C 0.2 0 0"
    ),
    ":2: the file declares a periodic cell": water(CELL),
    'write pbc="F F F"': water('pbc="T T F"'),
    ":6: 'Tv' is a vector of a periodic cell": water() + "Tv 9 0 0\n",
    ":2: Properties must declare": water("Properties=species:S:1:forces:R:3"),
    ":3: Properties declares 5 columns": water("Properties=species:S:1:q:R:1:pos:R:3"),
    ":2: the file's charge, 0.5, is not a whole number": water("charge=0.5"),
    ":2: spin 2 is no multiplicity": water("spin=2"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, message):
    assert message in refused("scf", *arguments(tmp_path, REFUSED[message]), ranks=1)


def test_a_valence_basis_is_refused(tmp_path):
    shells = "S 2 1\n5.0 -0.1\n1.2 0.4\nS 1 1\n0.3 1\nP 1 1\n1.0 1\n"
    (tmp_path / "b.gbs").write_text(f"H 0\nS 1 1\n0.4 1\n****\nO 0\n{shells}****\n")
    message = refused("scf", *arguments(tmp_path, water(), "--basis", tmp_path / "b.gbs"))
    assert "cannot hold the core electrons of O" in message and "core potential" in message
