"""A made-up solution with every kind of bonded term: two chains and water, in a skewed cell."""

from __future__ import annotations

import itertools
import math
import random
from pathlib import Path
from typing import Any

import numpy as np

from md.systems import Array, System, coor_bytes, write_case

# mass, epsilon, Rmin/2
ATOMS = {
    "NB": (14.007, 0.2, 1.85),
    "CB": (12.011, 0.055, 2.1),
    "HB": (1.008, 0.022, 1.2),
    "OW": (15.9994, 0.1521, 1.7682),
    "HW": (1.008, 0.046, 0.2245),
}
BONDS = ["NB CB 320 1.43", "CB CB 222 1.53", "HB CB 309 1.11", "NB HB 440 1.0", "OW HW 450 0.9572"]
ANGLES = {
    "NB CB CB 70 113.5": "",
    "CB NB CB 50 120": "",
    "HB NB CB 35 119": "",
    "NB CB HB 48 108": "",
    "CB CB HB 26.5 110.1": "22.53 2.179",
    "HB CB HB 35.5 109": "5.4 1.802",
    "HW OW HW 55 104.52": "",
}
# Wildcards stand both before and after the exact entries that must beat them.
DIHEDRALS = {
    "X CB CB X": ["0.195 3 0"],
    "NB CB CB NB": ["0.6 1 0", "0.3 2 180", "0.1 3 37"],
    "CB CB NB CB": ["1.8 1 0"],
    "X NB CB X": ["0.25 2 180"],
}
IMPROPER = "NB X X HB 20 0 0"
CMAP_TYPES = "CB NB CB CB NB CB CB NB"
SETTINGS = {
    "terms": None,
    "cutoff": 7,
    "switchdist": 5.5,
    "dielectric": None,
    "PME": "on",
    "rigidBonds": "all",
    "timestep": 2,
    "seed": 1,
    "outputName": "out",
    "outputEnergiesPrecision": 10,
}
SPACING, SITES = 3.12, 5


def add_terms(system: System) -> None:
    """All angles and dihedrals along the bonds."""
    bonded: list[list[int]] = [[] for _ in system.types]
    for i, j in system.bonds:
        bonded[i].append(j)
        bonded[j].append(i)
    system.terms["NTHETA"] = [
        (i, j, k) for j, others in enumerate(bonded) for i, k in itertools.combinations(others, 2)
    ]
    system.terms["NPHI"] = [
        (i, j, k, m)
        for j, k in system.bonds
        for i in bonded[j]
        for m in bonded[k]
        if i != k and m != j
    ]


def solution() -> System:
    """397 atoms, roughly placed. A chain's hydrogens come after all its heavy atoms."""
    draw = random.Random(11).random
    cell = SPACING * np.array([[SITES, 0, 0], [1, SITES, 0], [-1, 1, SITES]], dtype=float)
    system = System([], [], [], cell, terms={"NIMPHI": [], "NCRTERM": []})

    def add(kind: str, charge: float, position: Array, parent: int | None = None) -> int:
        system.types.append(kind)
        system.charges.append(charge)
        system.masses.append(ATOMS[kind][0])
        system.positions.append(position + [0.2 * draw() - 0.1 for _ in range(3)])
        if parent is not None:
            system.bonds.append((parent, len(system.types) - 1))
        return len(system.types) - 1

    def add_chain(start: Array) -> None:
        heavy: list[int] = []
        for n, kind in enumerate(["CB", "NB", "CB"] * 3):
            place = start + np.array([1.25 * n, 0.4 * (-1) ** n, 0])
            heavy.append(
                add(kind, -0.3 if kind == "NB" else -0.18, place, heavy[-1] if n else None)
            )
        for n, atom in enumerate(heavy):
            place, side = system.positions[atom], (-1) ** n
            if system.types[atom] == "NB":
                hydrogen = add("HB", 0.3, place + np.array([0, side, 0]), atom)
                system.terms["NIMPHI"].append((atom, heavy[n - 1], heavy[n + 1], hydrogen))
                continue
            arms = [[0, 0.6 * side, 0.9], [0, 0.6 * side, -0.9], [n / 4 - 1, -0.5 * side, 0]]
            for arm in arms[: 2 + (n in (0, 8))]:
                add("HB", 0.06 if n in (0, 8) else 0.09, place + np.array(arm), atom)
        system.terms["NCRTERM"] += [(*heavy[n : n + 4], *heavy[n + 1 : n + 5]) for n in (0, 3)]

    for j, k in itertools.product(range(SITES), repeat=2):
        if (j, k) in ((0, 0), (2, 3)):
            add_chain(SPACING * np.array([0.5, j, k]))
            continue
        for i in range(SITES):
            site, up = SPACING * np.array([i, j, k]), (-1) ** (i + j + k)
            oxygen = add("OW", -0.834, site)
            for arm in ([0.76, 0.59 * up, 0], [-0.76, 0.59 * up, 0]):
                add("HW", 0.417, site + np.roll(arm, i + j), oxygen)
    system.positions = np.round(system.positions, 3)
    add_terms(system)
    return system


def charmm_text() -> str:
    lines = ["* made up", "*", "ATOMS"]
    lines += [f"MASS {n} {kind} {values[0]}" for n, (kind, values) in enumerate(ATOMS.items(), 1)]
    lines += ["BONDS", *BONDS, "ANGLES", *(f"{angle} {more}" for angle, more in ANGLES.items())]
    lines += ["DIHEDRALS", *(f"{key} {term}" for key, terms in DIHEDRALS.items() for term in terms)]
    lines += ["IMPROPER", IMPROPER, "CMAP", f"{CMAP_TYPES} 24"]
    angles = [math.radians(15 * n - 180) for n in range(24)]
    for phi in angles:
        row = [math.cos(phi + 0.3) * math.sin(2 * psi) + math.sin(phi - psi) for psi in angles]
        lines.append(" ".join(f"{value:.5f}" for value in row))
    lines += ["NONBONDED", *(f"{kind} 0 {-eps} {size}" for kind, (_, eps, size) in ATOMS.items())]
    return "\n".join([*lines, "END", ""])


def xplor_text() -> str:
    """The same without the CMAP, which this format lacks."""
    lines = [f"BOND {bond}" for bond in BONDS]
    lines += [f"ANGLE {angle} {'UB' * bool(more)} {more}" for angle, more in ANGLES.items()]
    for key, terms in DIHEDRALS.items():
        multiple = f"MULTIPLE= {len(terms)}" * (len(terms) > 1)
        lines += [f"DIHEDRAL {key} {multiple} {terms[0]}", "! a comment", *terms[1:]]
    lines.append(f"IMPROPER {IMPROPER}")
    for kind, (_, epsilon, size) in ATOMS.items():
        lines.append(f"NONBONDED {kind}" + f" {epsilon} {2 * size / 2 ** (1 / 6)}" * 2)
    return "\n".join([*lines, ""])


def write_solution(
    folder: Path,
    system: System,
    settings: dict[str, Any] | None = None,
    velocities: Array = None,
    commands: str = "",
) -> Path:
    """As write_case(), for any system of these types. Velocities are taken as they are."""
    given = {} if velocities is None else {"binVelocities": "mix.vel", "COMmotion": "on"}
    config = write_case(folder, system, {**SETTINGS, **given, **(settings or {})}, charmm_text())
    if velocities is not None:
        (folder / "mix.vel").write_bytes(coor_bytes(velocities))
    config.write_text(f"{config.read_text()}{commands}\n")
    return config
