"""Compute the expected values of the cases and the tests with OpenMM, in NAMD's forms.

    PYTHONPATH=validate python -m md.openmm_values build/bin/tercet-md

It needs OpenMM, NumPy and h5py, and rewrites configs/md/{S,W}.json and openmm.json beside it.
tercet-md supplies only the positions of its water box.
"""

from __future__ import annotations

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import openmm
import openmm.app

from md import solution
from md.all_pairs import COULOMB, EXCLUDED, ONE_FOUR, lj_table, pair_kinds
from md.systems import FORMS, SETTINGS, TYPES, Array, System, mixture

HERE = Path(__file__).resolve().parent
ORIGIN = (
    f"OpenMM {openmm.__version__}, Reference platform, custom forces in NAMD's forms, "
    "through validate/md/openmm_values.py"
)
PLAIN = "(A/r^12 - B/r^6)"
VDW = {
    "truncated": PLAIN,
    "switched": f"{PLAIN} * select(step(r-s), (c^2-r^2)^2 * (c^2+2*r^2-3*s^2) / (c^2-s^2)^3, 1)",
    "force_switched": "select(step(r-s), A*c^6/(c^6-s^6)*(1/r^6-1/c^6)^2"
    f" - B*c^3/(c^3-s^3)*(1/r^3-1/c^3)^2, {PLAIN} - A/(s*c)^6 + B/(s*c)^3)",
}


def formulas(form: str, settings: dict[str, Any]) -> list[str]:
    """OpenMM has no units of its own here: lengths stay in angstrom and energies in kcal/mol."""
    constants = f"; c={settings['cutoff']}; s={settings['switchdist']}"
    shift = "" if form == "truncated" else " * (1-r^2/c^2)^2"
    elec = f"{COULOMB / settings['dielectric']} * qq/r{shift}"
    return [f"step(c-r) * {term}{constants}" for term in (VDW[form], elec)]


def evaluate(
    system: System, form: str, settings: dict[str, Any], special: list[tuple[int, int, int]]
) -> tuple[list[float], Array]:
    """The two energies and the forces. The pairs in `special` bypass OpenMM's neighbour list."""
    periodic, table = bool(system.cell.any()), lj_table()
    types = [list(TYPES).index(kind) for kind in system.types]
    model = openmm.System()
    if periodic:
        model.setDefaultPeriodicBoxVectors(*system.cell.tolist())
    for _ in types:
        model.addParticle(1)
    for group, formula in enumerate(formulas(form, settings)):
        pairs = openmm.CustomNonbondedForce(f"{formula}; A=a(t1,t2); B=b(t1,t2); qq=q1*q2")
        for name, values in (("a", table[0, ..., 0]), ("b", table[0, ..., 1])):
            function = openmm.Discrete2DFunction(*values.shape, values.ravel().tolist())
            pairs.addTabulatedFunction(name, function)
        pairs.addPerParticleParameter("t")
        pairs.addPerParticleParameter("q")
        for atom in zip(types, system.charges, strict=True):
            pairs.addParticle(atom)
        pairs.setNonbondedMethod(pairs.CutoffPeriodic if periodic else pairs.NoCutoff)
        pairs.setCutoffDistance(settings["cutoff"])

        listed = openmm.CustomBondForce(formula)
        listed.setUsesPeriodicBoundaryConditions(periodic)
        for name in ("A", "B", "qq"):
            listed.addPerBondParameter(name)
        for i, j, kind in special:
            pairs.addExclusion(i, j)
            if kind != EXCLUDED:
                scale = settings["1-4scaling"] if kind == ONE_FOUR else 1
                qq = scale * system.charges[i] * system.charges[j]
                listed.addBond(i, j, [*table[kind, types[i], types[j]], qq])
        for force in (pairs, listed):
            force.setForceGroup(group)
            model.addForce(force)

    platform = openmm.Platform.getPlatformByName("Reference")
    context = openmm.Context(model, openmm.VerletIntegrator(1), platform)
    context.setPositions(system.positions)
    states = [context.getState(energy=True, forces=True, groups={group}) for group in range(2)]
    forces = sum(state.getForces(asNumpy=True)._value for state in states)
    return [state.getPotentialEnergy()._value for state in states], forces


def water_case(program: str, name: str, form: str) -> None:
    config = HERE.parent.parent / "configs" / "md" / f"{name}.namd"
    with tempfile.NamedTemporaryFile(suffix=".h5") as scratch:
        subprocess.run([program, config, "--repeat", "1", "--output", scratch.name], check=True)
        with h5py.File(scratch.name) as file:
            positions, cell = file["positions"][:], file["cell/vectors"][:]
    count = len(positions) // 3
    water = System(["OW", "HW", "HW"] * count, [-0.834, 0.417, 0.417] * count, positions, cell)
    excluded = [
        (3 * m + i, 3 * m + j, EXCLUDED) for m in range(count) for i, j in ((0, 1), (0, 2), (1, 2))
    ]
    values, _ = evaluate(water, form, {"cutoff": 12, "switchdist": 10, "dielectric": 1}, excluded)
    checks = []
    for term, value in zip(("vdw", "elec"), values, strict=True):
        # Randomly turned molecules nearly cancel, so 0.1 kcal/mol per atom joins the scale.
        scale = abs(value) + 0.1 * len(positions)
        tolerance = {"mixed": float(f"{1e-5 * scale:.1e}"), "double": float(f"{1e-9 * scale:.1e}")}
        checks.append({"result": f"energies.{term}", "value": value, "tolerance": tolerance})
    document = {"origin": ORIGIN, "checks": checks}
    config.with_suffix(".json").write_text(json.dumps(document, indent=2) + "\n")


def bonded_case() -> dict[str, Any]:
    """The solution's bonded terms, through OpenMM's own readers of CHARMM's files."""
    system = solution.solution()
    with tempfile.TemporaryDirectory() as scratch:
        solution.write_solution(Path(scratch), system)
        psf = openmm.app.CharmmPsfFile(f"{scratch}/mix.psf")
        parameters = openmm.app.CharmmParameterSet(f"{scratch}/mix.prm")
    model = psf.createSystem(parameters, rigidWater=False)
    platform = openmm.Platform.getPlatformByName("Reference")
    context = openmm.Context(model, openmm.VerletIntegrator(1), platform)
    context.setPositions(system.positions / 10)
    names = ["bond", "angle", "urey_bradley", "dihedral", "improper", "cmap"]
    groups = [getattr(psf, f"{name.upper()}_FORCE_GROUP") for name in names]
    states = [context.getState(energy=True, forces=True, groups={group}) for group in groups]
    energies = [state.getPotentialEnergy()._value / 4.184 for state in states]
    forces: Array = sum(state.getForces(asNumpy=True)._value for state in states) / 41.84
    return {
        "energies": dict(zip(names, energies, strict=True)),
        "first_forces": forces[:27].tolist(),
    }


def mixture_cases() -> None:
    lines = [f' "origin": {json.dumps(ORIGIN)}']
    for cell in ("vacuum", "box", "skewed"):
        system = mixture(cell)
        kinds = pair_kinds(system, "scaled1-4")
        # Name every pair, since OpenMM's neighbour list misses some in a skewed cell.
        everything = itertools.combinations(range(len(kinds)), 2)
        special = [(i, j, int(kinds[i, j])) for i, j in everything]
        for form in FORMS:
            (vdw, elec), forces = evaluate(system, form, SETTINGS, special)
            values = {"vdw": vdw, "elec": elec, "every_50th_force": forces[::50].tolist()}
            lines.append(f' "{cell}.{form}": {json.dumps(values)}')
    lines.append(f' "solution.bonded": {json.dumps(bonded_case())}')
    (HERE / "openmm.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    mixture_cases()
    water_case(sys.argv[1], "S", "switched")
    water_case(sys.argv[1], "W", "force_switched")
