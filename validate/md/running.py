"""Run tercet-md on a made-up system, and compare its answer with another."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

from harness import run
from md.all_pairs import Answer

# The relative error of a sum or of all forces. Double precision is exact but for rounding.
TOLERANCES = {"mixed": 1e-5, "double": 1e-11}


def evaluate(
    config: Path,
    *arguments: object,
    backend: str = "cpu",
    precision: str = "double",
    ranks: int = 1,
    build: str | None = None,
    env: dict[str, str] | None = None,
) -> Answer:
    build = build or ("emulated" if backend == "cuda" else "native")
    with tempfile.NamedTemporaryFile() as forces:
        options = ["--backend", backend, "--precision", precision, "--forces", forces.name]
        results = run("md", config, *options, *arguments, ranks=ranks, build=build, env=env).results
        table = np.loadtxt(forces.name, ndmin=2)
    assert table[:, 0].tolist() == list(range(1, results["atoms"] + 1))
    energies, pairs = results["energies"], results["pairs_within_cutoff"]
    return Answer(
        energies["vdw"], energies["elec"], pairs, table[:, 1:], np.array(results["virial"])
    )


def assert_same(got: Answer, want: Answer, precision: str = "double") -> None:
    tolerance, small = TOLERANCES[precision], 0.1 * len(want.forces)
    assert got.pairs == want.pairs
    assert abs(got.vdw - want.vdw) <= tolerance * (abs(want.vdw) + small)
    assert abs(got.elec - want.elec) <= tolerance * (abs(want.elec) + small)
    assert np.linalg.norm(got.forces - want.forces) <= tolerance * np.linalg.norm(want.forces)
    assert np.abs(got.virial - want.virial).max() <= tolerance * (np.abs(want.virial).max() + small)
