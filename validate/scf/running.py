"""The cases of pyscf.json, and how to run tercet-scf on them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from harness import Run, run

VALUES = Path(__file__).with_name("pyscf.json")
CASES = json.loads(VALUES.read_text())["cases"]
TOLERANCES = {
    "total_energy": 1e-9,
    "nuclear_repulsion": 1e-9,
    "n_basis": 0,
    "homo": 1e-6,
    "lumo": 1e-6,
    "dipole": 1e-5,
    "mulliken_charges": 1e-5,
    "gradient": 1e-7,
    "s_squared": 1e-6,
}
TIGHT = ("--tolerance", 1e-8)
TWO_NODES = {"MPIR_CVAR_NUM_CLIQUES": "2"}  # MPICH then treats one machine as two
BOHR = 0.52917721092  # angstrom


def xyz(folder: Path, atoms: str) -> Path:
    """Write atoms such as "H 0 0 0; H 0 0 1" to a file."""
    rows = atoms.split(";")
    path = folder / "molecule.xyz"
    path.write_text(f"{len(rows)}\n\n" + "\n".join(rows) + "\n")
    return path


def split_atoms(atoms: str) -> tuple[list[str], Any]:
    rows = [row.split() for row in atoms.split(";")]
    return [row[0] for row in rows], np.array([row[1:] for row in rows], float)


def join_atoms(symbols: list[str], positions: Any) -> str:
    rows = zip(symbols, positions, strict=True)
    return ";".join(f"{symbol} {x:.14f} {y:.14f} {z:.14f}" for symbol, (x, y, z) in rows)


def case_arguments(folder: Path, name: str, atoms: str | None = None) -> list[object]:
    case = CASES[name]
    arguments: list[object] = ["--molecule", xyz(folder, atoms or case["atoms"])]
    for key in ("basis", "functions", "charge", "multiplicity"):
        arguments += [f"--{key}", case[key]]
    return arguments + (["--units", case["units"]] if "units" in case else [])


def check_case(folder: Path, name: str, *more: object, **how: Any) -> Run:
    """Run a case and compare it with PySCF; the gradient only if `more` asks for it."""
    done = run("scf", *case_arguments(folder, name), *TIGHT, *more, **how)
    for key, want in CASES[name]["results"].items():
        if want is None:
            assert done.results[key] is None, key
        elif key != "gradient" or "--gradient" in more:
            got = done.results[key]
            np.testing.assert_allclose(got, want, rtol=0, atol=TOLERANCES[key], err_msg=key)
    return done
