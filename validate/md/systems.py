"""Small made-up systems, and writers of their files in NAMD's formats."""

from __future__ import annotations

import itertools
import random
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

Array = Any

# epsilon, Rmin/2, and the same for 1-4 pairs. ZRO has no Lennard-Jones term.
TYPES = {
    "CX": (0.055, 2.175, 0.01, 1.9),
    "NX": (0.2, 1.85, 0.2, 1.55),
    "OW": (0.1521, 1.7682, 0.1521, 1.7682),
    "HW": (0.046, 0.2245, 0.046, 0.2245),
    "ZRO": (0.0, 0.0, 0.0, 0.0),
    "ION": (0.0469, 1.41075, 0.0469, 1.41075),
}
# epsilon, Rmin, and the same for 1-4 pairs.
NBFIXES = {("ION", "OW"): (0.11, 3.0, 0.11, 3.0), ("NX", "CX"): (0.15, 3.7, 0.03, 3.1)}

CELLS = {
    "vacuum": [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
    "box": [[19, 0, 0], [0, 21, 0], [0, 0, 26]],
    "skewed": [[23, 0, 0], [-11, 21, 0], [9, 10, 20]],
    "slab": [[22, 0, 3], [8, 21, 0], [0, 0, 0]],
    "wire": [[0, 0, 0], [5, 20, 4], [0, 0, 0]],
}
FORMS = {
    "switched": {"switching": "on"},
    "force_switched": {"switching": "on", "vdwForceSwitching": "on"},
    "truncated": {"switching": "off"},
}
SETTINGS = {
    "cutoff": 8.0,
    "switchdist": 6.0,
    "exclude": "scaled1-4",
    "1-4scaling": 0.4,
    "dielectric": 1.5,
}


@dataclass
class System:
    """Atoms count from 0. A cell vector of zeros is an open axis."""

    types: list[str]
    charges: list[float]
    positions: Array
    cell: Array
    bonds: list[tuple[int, int]] = field(default_factory=list)
    explicit_exclusions: list[tuple[int, int]] = field(default_factory=list)
    masses: list[float] = field(default_factory=list)  # 12 each if there are none
    terms: dict[str, list[tuple[int, ...]]] = field(default_factory=dict)  # by PSF section


def mixture(cell_name: str) -> System:
    """Chains with a six-ring and a four-ring, water-like molecules and ions: 398 atoms.

    They lie on a jittered 6 x 6 x 6 lattice, and in a periodic cell up to two cells away from it.
    """
    draw = random.Random(7).random  # Python promises this sequence for all its versions
    cell = np.array(CELLS[cell_name], dtype=float)
    frame = np.array([v if any(v) else 21 * np.eye(3)[k] for k, v in enumerate(cell)])
    system = System([], [], [], cell)

    def add(kind: str, charge: float, position: Array) -> int:
        system.types.append(kind)
        system.charges.append(round(charge, 4))
        system.positions.append(position + [0.6 * draw() - 0.3 for _ in range(3)])
        return len(system.types) - 1

    for row, (i, j) in enumerate(itertools.product(range(6), repeat=2)):
        sites = [np.array([i, j, k]) / 6 @ frame for k in range(6)]
        if row % 2 == 0:
            chain = [add(["CX", "NX", "CX"][k % 3], draw() - 0.5, x) for k, x in enumerate(sites)]
            system.bonds += [*itertools.pairwise(chain), (chain[0], chain[5 if row % 4 else 3])]
            continue
        for k, site in enumerate(sites):
            if k == 5 and row < 35:
                add("ION", (-1) ** (row // 2), site)
                continue
            oxygen = add("OW", -0.834, site)
            for kind, arm in (("HW", [0.8, 0.5, 0]), ("ZRO", [-0.8, 0.5, 0])):
                system.bonds.append((oxygen, add(kind, 0.417, site + arm)))
    system.explicit_exclusions = [(1, 4), (2, 9), (40, 7)]
    images = [[int(5 * draw()) - 2 for _ in range(3)] for _ in system.types]
    system.positions = np.round(np.array(system.positions) + np.array(images) @ cell, 3)
    return system


def rows(numbers: list[int], per_line: int, width: int) -> list[str]:
    return [
        "".join(f"{n:{width}d}" for n in numbers[start : start + per_line])
        for start in range(0, len(numbers), per_line)
    ]


def psf_text(
    system: System, segment: str = "MIX", numeric: bool = False, wide: bool = False
) -> str:
    width, count = 10 if wide else 8, len(system.types)
    lines = ["PSF EXT CHEQ" if wide else "PSF", "", "       1 !NTITLE", " REMARKS made up", ""]
    lines.append(f"{count:{width}d} !NATOM")
    for i, (kind, charge) in enumerate(zip(system.types, system.charges, strict=True)):
        name = list(TYPES).index(kind) + 11 if numeric else kind
        atom = f"{i + 1:{width}d} {segment:4} {i // 3}A RES  A{i % 100:<3} {name:<4}"
        mass = system.masses[i] if system.masses else 12
        lines.append(f"{atom} {charge:10.6f} {mass:7.4f} 0" + " 0.00000 -0.301140E-02" * wide)
    lines += ["", f"{len(system.bonds):{width}d} !NBOND: bonds"]
    lines += rows([atom + 1 for bond in system.bonds for atom in bond], 8, width)

    def section(name: str) -> list[str]:
        terms = system.terms.get(name, [])
        atoms = rows([atom + 1 for term in terms for atom in term], 8, width)
        return ["", f"{len(terms):{width}d} !{name}", *(atoms or [""])]

    for heading in ("NTHETA", "NPHI", "NIMPHI", "NDON", "NACC"):
        lines += section(heading)
    pairs = sorted(system.explicit_exclusions)
    lines += ["", f"{len(pairs):{width}d} !NNB"]
    lines += rows([j + 1 for _, j in pairs], 8, width) or [""]
    lines += rows([sum(i <= atom for i, _ in pairs) for atom in range(count)], 8, width)
    lines += ["", "       1       0 !NGRP", "       0       0       0"]
    return "\n".join([*lines, *section("NCRTERM") * ("NCRTERM" in system.terms), ""])


def pdb_text(system: System) -> str:
    atoms = [
        f"{'HETATM' if kind == 'ION' else 'ATOM  '}{i + 1 if i < 99999 else '*****':>5} "
        f"{kind:4} RES     1    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00"
        for i, (kind, (x, y, z)) in enumerate(zip(system.types, system.positions, strict=True))
    ]
    return "\n".join(["REMARK made up", *atoms, "END", ""])


def crd_text(system: System, wide: bool = False) -> str:
    lines = [
        "* made up",
        "*",
        f"{len(system.types):10d}  EXT" if wide else f"{len(system.types):5d}",
    ]
    for i, (x, y, z) in enumerate(system.positions, 1):
        if wide:
            lines.append(f"{i:10d}{1:10d}  RES       A       {x:20.10f}{y:20.10f}{z:20.10f}  MIX")
        else:
            lines.append(f"{i:5d}{1:5d} RES  A   {x:10.5f}{y:10.5f}{z:10.5f} MIX")
    return "\n".join([*lines, ""])


def coor_bytes(positions: Array, order: str = "<") -> bytes:
    return struct.pack(f"{order}i{3 * len(positions)}d", len(positions), *np.ravel(positions))


def charmm_text() -> str:
    lines = ["* made up", "*", "ATOMS"]
    lines += [f"MASS {number} {kind} 12.0" for number, kind in enumerate(TYPES, 11)]
    lines += ["BONDS", "CX NX 300.0 1.4 ! skipped", "DIHEDRALS", "X CX NX X 0.2 3 0.0"]
    lines += ["NONBONDED nbxmod 5 atom cdiel -", "cutnb 14.0 ctofnb 12.0"]
    for kind, (epsilon, radius, epsilon14, radius14) in TYPES.items():
        special = f" 0.0 {-epsilon14} {radius14}" * ((epsilon, radius) != (epsilon14, radius14))
        lines.append(f"{kind}\t0.0 {-epsilon} {radius}{special} ! a comment")
    lines += ["NBFIX", "ION UNDEFINED -0.1 3.0"]
    for (a, b), (epsilon, rmin, epsilon14, rmin14) in NBFIXES.items():
        special = f" {-epsilon14} {rmin14}" * ((epsilon, rmin) != (epsilon14, rmin14))
        lines.append(f"{a} {b} {-epsilon} {rmin}{special}")
    return "\n".join([*lines, "HBOND CUTHB 0.5", "END", ""])


def xplor_text() -> str:
    lines = [" REMARKS made up {", " SET ECHO=FALSE END", "{ NONBONDED CX 9 9 9 9", "  }"]
    lines += [" DIHEDRAL X CX NX X MULTIPLE= 2 0.2 3 0.0", " ! between", "   0.1 1 180.0"]
    lines += [" NBONDS", "  CUTNB= 13.0 ATOM", " END"]
    to_sigma = 2 / 2 ** (1 / 6)
    for kind, (epsilon, radius, epsilon14, radius14) in TYPES.items():
        lines.append(
            f" NONBONDED {kind} {epsilon} {radius * to_sigma} {epsilon14} {radius14 * to_sigma}"
        )
    for (a, b), (eps, r, eps14, r14) in NBFIXES.items():
        values = (eps * r**12, 2 * eps * r**6, eps14 * r14**12, 2 * eps14 * r14**6)
        lines.append(f" NBFIX {a} {b} {' '.join(map(str, values))} ! A and B")
    return "\n".join([*lines, ""])


def write_case(
    folder: Path, system: System, settings: dict[str, Any] | None = None, parameters: str = ""
) -> Path:
    """Write case.namd with its mix.psf, mix.coor and mix.prm. A setting of None is left out."""
    folder.mkdir(exist_ok=True)
    (folder / "mix.psf").write_text(psf_text(system))
    (folder / "mix.coor").write_bytes(coor_bytes(system.positions))
    (folder / "mix.prm").write_text(parameters or charmm_text())
    keywords = {
        "structure": "mix.psf",
        "binCoordinates": "mix.coor",
        "paraTypeCharmm": "on",
        "parameters": "mix.prm",
        "terms": "nonbonded",
        **{
            f"cellBasisVector{k}": " ".join(map(str, vector))
            for k, vector in enumerate(system.cell, 1)
            if any(vector)
        },
        **SETTINGS,
        **(settings or {}),
    }
    config = folder / "case.namd"
    config.write_text("".join(f"{k} {v}\n" for k, v in keywords.items() if v is not None))
    return config
