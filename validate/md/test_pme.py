"""Particle mesh Ewald: against the plain Ewald sum, Madelung's constant, and identities."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from harness import refused, run
from md.all_pairs import COULOMB, EXCLUDED, ONE_FOUR, near_pairs, pair_kinds
from md.running import assert_same, evaluate, run_md
from md.solution import solution, write_solution
from md.systems import SETTINGS, System, mixture, write_case


def pme(sizes, order=4, **more):
    axes = {f"PMEGridSize{axis}": size for axis, size in zip("XYZ", sizes, strict=True)}
    return {"PME": "on", "PMEInterpOrder": order, **axes, **more}


def ewald_sum(system, beta):
    """The energy and forces with exact waves, and as in NAMD without a background."""
    charges, positions = np.array(system.charges), system.positions
    i, j, apart = near_pairs(system, SETTINGS["cutoff"])
    kinds, r = pair_kinds(system, "scaled1-4")[i, j], np.linalg.norm(apart, axis=1)
    weight = np.select([kinds == EXCLUDED, kinds == ONE_FOUR], [0, SETTINGS["1-4scaling"]], 1)
    direct = charges[i] * charges[j] * (weight - np.vectorize(math.erf)(beta * r)) / r
    gaussian = charges[i] * charges[j] * 2 * beta / math.sqrt(math.pi) * np.exp(-((beta * r) ** 2))
    forces = np.zeros_like(positions)
    np.add.at(forces, i, ((direct + gaussian) / r**2)[:, None] * apart)
    np.add.at(forces, j, -((direct + gaussian) / r**2)[:, None] * apart)

    steps = np.array([n for n in itertools.product(range(-16, 17), repeat=3) if n > (0, 0, 0)])
    waves = 2 * np.pi * steps @ np.linalg.inv(system.cell).T
    waves = waves[np.linalg.norm(waves, axis=1) < 9.5 * beta]
    k2 = np.sum(waves**2, axis=1)
    factor = 4 * np.pi / np.linalg.det(system.cell) * np.exp(-k2 / (4 * beta**2)) / k2
    phases = charges * np.exp(1j * waves @ positions.T)
    structure = phases.sum(axis=1)
    forces += 2 * (phases * (factor * structure.conj())[:, None]).imag.T @ waves
    energy = direct.sum() + factor @ np.abs(structure) ** 2
    energy -= beta / math.sqrt(math.pi) * charges @ charges
    scale = COULOMB / SETTINGS["dielectric"]
    return scale * energy, scale * forces


def test_the_error_falls_with_the_order(tmp_path):
    """The system is charged, and has excluded and scaled pairs."""
    system = mixture("skewed")
    beta = run_md(write_case(tmp_path, system, {"PME": "on"})).results["ewald_coefficient"]
    assert math.erfc(8 * beta) / 8 == pytest.approx(1e-6)
    energy, forces = ewald_sum(system, beta)
    lennard_jones = evaluate(
        write_case(tmp_path, replace(system, charges=[0] * len(forces)))
    ).forces
    errors = []
    for order in range(4, 9):
        got = evaluate(write_case(tmp_path, system, pme((40, 42, 45), order)))
        errors.append(np.linalg.norm(got.forces - lennard_jones - forces) / np.linalg.norm(forces))
    assert all(finer < coarser / 3 for coarser, finer in itertools.pairwise(errors))
    assert errors[0] < 1e-3 and errors[-1] < 1e-6
    assert got.elec == pytest.approx(energy, rel=1e-6)


@pytest.mark.parametrize("precision", ["mixed", "double"])
def test_madelung_constant_of_rock_salt(tmp_path, precision):
    """1.747564594633: Sakamoto, J. Chem. Phys. 28, 164 (1958). Ions lie on grid points."""
    sites = np.indices((6, 6, 6)).reshape(3, -1).T
    salt = System(["ZRO"] * 216, (-1.0) ** sites.sum(axis=1), 3.0 * sites, 18 * np.eye(3))
    settings = pme((72, 72, 72), 8, PMETolerance=1e-11, dielectric=1)
    got = evaluate(write_case(tmp_path, salt, settings), precision=precision)
    tolerance = 1e-8 if precision == "double" else 1e-5
    assert got.elec == pytest.approx(-108 * COULOMB * 1.747564594633 / 3, rel=tolerance)


@pytest.mark.parametrize(
    ("grid", "sizes", "order", "tolerance", "backends"),
    [
        ("1,1,1", (24, 20, 18), 4, 1e-6, "cpu cuda"),
        ("1,1,1", (24, 20, 18), 8, 1e-12, "cpu cuda"),  # too tight for the short forms
        ("2,1,1", (15, 21, 25), 5, 1e-4, "cpu"),
        ("1,3,1", (16, 14, 11), 7, 1e-8, "cuda"),
        ("1,1,1", (16, 14, 11), 7, 1e-8, "cpu"),
        ("2,1,2", (18, 16, 12), 6, 1.5e-7, "cpu"),  # the end of the rational function's range
    ],
)
def test_tuned_paths_match_the_reference(tmp_path, grid, sizes, order, tolerance, backends):
    """--verify checks every term with both kernels, the virial and the pair count."""
    ranks = math.prod(map(int, grid.split(",")))
    settings = pme(sizes, order, PMETolerance=tolerance, rigidBonds=None, cellOrigin="1.3 -7 40")
    config = write_solution(
        tmp_path, solution(), {**settings, "grid": grid, "threads": 1 + ranks % 3}
    )
    precisions = ["mixed", "double"] if order in (4, 8) else ["double" if order == 7 else "mixed"]
    for backend, precision in itertools.product(backends.split(), precisions):
        done = run_md(config, "--verify", backend=backend, precision=precision, ranks=ranks)
        assert done.report["verification"]["verdict"] == "PASSED"


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_more_ranks_than_planes(backend):
    flags = ["--waterBox", "6,6,9", "--cutoff", 3, "--switchdist", 2, "--PME", "on", "--verify"]
    flags += ["--PMEGridSpacing", 1.5, "--backend", backend, "--grid", "1,1,5"]
    done = run("md", *flags, ranks=5, build="emulated")
    assert done.results["mesh"] == [4, 4, 6]
    assert done.report["verification"]["verdict"] == "PASSED"


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_excluded_atoms_may_coincide(tmp_path, backend):
    system = mixture("box")
    system.positions[7] = system.positions[6]
    config = write_case(tmp_path, system, {"PME": "on"})
    want = evaluate(config, backend="reference")
    assert_same(evaluate(config, backend=backend, precision="mixed"), want, "mixed")


def test_forces_and_virial_are_derivatives_of_the_energy(tmp_path):
    """With PME and all bonded terms, along a random move and a random strain."""
    system, random, step = solution(), np.random.default_rng(1), 1e-7
    settings = pme((18, 16, 20), 6, PMETolerance=1e-10, rigidBonds=None)

    def slope(change):
        configs = (write_solution(tmp_path, change(t), settings) for t in (step, -step))
        plus, minus = (run_md(config).results["potential_energy"] for config in configs)
        return (plus - minus) / (2 * step)

    def strained(t):
        matrix = np.eye(3) + t * strain
        return replace(system, positions=system.positions @ matrix, cell=system.cell @ matrix)

    move, strain = random.normal(size=system.positions.shape), random.normal(size=(3, 3))
    centre = evaluate(write_solution(tmp_path, system, settings))
    moved = slope(lambda t: replace(system, positions=system.positions + t * move))
    assert moved == pytest.approx(-np.sum(centre.forces * move), rel=1e-6)
    assert slope(strained) == pytest.approx(-np.sum(centre.virial * strain), rel=1e-6)


def test_the_spacing_gives_sizes_of_small_primes(tmp_path):
    config = write_case(tmp_path, mixture("box"), {"PME": "on", "PMEGridSizeY": 17})
    assert run_md(config).results["mesh"] == [20, 17, 28]
    coarser = {"PME": "on", "PMEGridSpacing": 1.8, "PMEInterpOrder": 8}
    assert run_md(write_case(tmp_path, mixture("box"), coarser)).results["mesh"] == [12, 12, 16]


@pytest.mark.parametrize(
    ("cell", "settings", "message"),
    [
        ("slab", {}, "PME needs a cell of three vectors"),
        ("box", {"PMEInterpOrder": 9}, "PMEInterpOrder"),
        ("box", {"PMEGridSizeZ": 3}, "PMEGridSizeZ"),
        ("box", {"PMEGridSizeZ": 16}, "too coarse: 16 points along vector 3"),
        ("box", {"PMEGridSpacing": 4}, "too coarse"),
    ],
)
def test_bad_grids(tmp_path, cell, settings, message):
    assert message in refused("md", write_case(tmp_path, mixture(cell), {"PME": "on", **settings}))
