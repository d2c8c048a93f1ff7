"""The non-bonded terms by a loop over all pairs and images, with no lists and no derivatives
written out: forces come from a complex step in the energy."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from md.systems import NBFIXES, TYPES, Array, System

COULOMB = 332.0636
ORDINARY, ONE_FOUR, EXCLUDED = range(3)


@dataclass
class Answer:
    vdw: float
    elec: float
    pairs: int
    forces: Array
    virial: Array


def pair_kinds(system: System, exclude: str) -> Array:
    bonded = np.eye(len(system.types))
    for i, j in system.bonds:
        bonded[i, j] = bonded[j, i] = 1
    kinds = np.full(bonded.shape, ORDINARY)
    if exclude == "scaled1-4":
        kinds[np.linalg.matrix_power(bonded, 3) > 0] = ONE_FOUR
    steps = {"none": 0, "1-2": 1, "1-3": 2, "scaled1-4": 2, "1-4": 3}[exclude]
    kinds[np.linalg.matrix_power(bonded, steps) > 0] = EXCLUDED
    for i, j in system.explicit_exclusions:
        kinds[i, j] = kinds[j, i] = EXCLUDED
    return kinds


def lj_table() -> Array:
    """A and B, by [ordinary or 1-4][type][type]."""
    table = np.zeros((2, len(TYPES), len(TYPES), 2))
    for kind, (i, a), (j, b) in itertools.product(range(2), enumerate(TYPES), enumerate(TYPES)):
        depth, size = 2 * kind, 2 * kind + 1
        epsilon, rmin = (TYPES[a][depth] * TYPES[b][depth]) ** 0.5, TYPES[a][size] + TYPES[b][size]
        if fix := NBFIXES.get((a, b)) or NBFIXES.get((b, a)):
            epsilon, rmin = fix[depth], fix[size]
        table[kind, i, j] = epsilon * rmin**12, 2 * epsilon * rmin**6
    return table


def energies(
    r: Array, a: Array, b: Array, qq: Array, settings: dict[str, Any]
) -> tuple[Array, Array]:
    c, s = settings["cutoff"], settings["switchdist"]
    vdw, elec = a / r**12 - b / r**6, qq / r
    if settings.get("switching") == "off":
        return vdw, elec
    if settings.get("vdwForceSwitching") == "on":
        vdw = vdw - a / (s * c) ** 6 + b / (s * c) ** 3
        outer = a * c**6 / (c**6 - s**6) * (r**-6 - c**-6) ** 2
        outer -= b * c**3 / (c**3 - s**3) * (r**-3 - c**-3) ** 2
    else:
        outer = vdw * (c**2 - r**2) ** 2 * (c**2 + 2 * r**2 - 3 * s**2) / (c**2 - s**2) ** 3
    return np.where(r.real > s, outer, vdw), elec * (1 - r**2 / c**2) ** 2


def near_pairs(system: System, cutoff: float) -> tuple[Array, Array, Array]:
    """Atoms i < j and r_i - r_j, for every image within the cutoff."""
    i, j = np.triu_indices(len(system.types), 1)
    apart = system.positions[i] - system.positions[j]
    apart -= np.round(apart @ np.linalg.pinv(system.cell)) @ system.cell
    found = []
    for steps in itertools.product(*[(-1, 0, 1) if any(v) else (0,) for v in system.cell]):
        image = apart + np.array(steps) @ system.cell
        near = np.linalg.norm(image, axis=1) < cutoff
        found.append((i[near], j[near], image[near]))
    first, second, images = map(np.concatenate, zip(*found, strict=True))
    return first, second, images


def all_pairs(system: System, settings: dict[str, Any]) -> Answer:
    i, j, apart = near_pairs(system, settings["cutoff"])
    count, kinds = len(i), pair_kinds(system, settings["exclude"])[i, j]
    i, j, apart, kinds = (x[kinds != EXCLUDED] for x in (i, j, apart, kinds))
    types = np.array([list(TYPES).index(kind) for kind in system.types])
    a, b = lj_table()[kinds, types[i], types[j]].T
    charges = np.array(system.charges)
    qq = COULOMB / settings["dielectric"] * charges[i] * charges[j]
    qq *= np.where(kinds == ONE_FOUR, settings["1-4scaling"], 1)

    r, step = np.linalg.norm(apart, axis=1), 1e-30
    vdw, elec = energies(r + 1j * step, a, b, qq, settings)
    on_i = -((vdw + elec).imag / step / r)[:, None] * apart
    forces = np.zeros_like(system.positions)
    np.add.at(forces, i, on_i)
    np.add.at(forces, j, -on_i)
    return Answer(vdw.real.sum(), elec.real.sum(), count, forces, apart.T @ on_i)
