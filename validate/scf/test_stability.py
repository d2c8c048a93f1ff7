"""Internal stability: tercet-scf ends on a minimum, or says why it has not looked."""

import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, CONFIGS, launch, run
from scf.running import CASES, case_arguments, join_atoms, split_atoms, xyz

SADDLE = CONFIGS / "scf/suite/saddle.ini"
OF_SADDLE = {
    check["result"]: check["value"]
    for check in json.loads(SADDLE.with_suffix(".json").read_text())["checks"]
}

# Atoms, multiplicity, and the energy in 6-31G that PySCF 2.15.1 reaches by following every internal
# instability. The closed shells show different signs of risk.
HARD = {
    "square": ("H 0 0 0; H 1.2 0 0; H 1.2 1.2 0; H 0 1.2 0", 1, -1.9338410762),
    "dicarbon": ("C 0 0 0; C 0 0 1.25", 1, -75.3681461166),
    "dinitrogen": ("N 0 0 0; N 0 0 1.5", 1, -108.6267563776),
    "methylidyne": ("C 0 0 0; H 0 0 1.12", 2, -38.2542601868),
    "dioxygen": ("O 0 0 0; O 0 0 1.7", 3, -149.5047183301),
}


def close_to(energy):
    return pytest.approx(energy, rel=0, abs=1e-8)


@pytest.mark.parametrize("name", HARD)
def test_the_minimum_depends_on_neither_precision_nor_rotation(tmp_path, name):
    atoms, multiplicity, energy = HARD[name]
    symbols, positions = split_atoms(atoms)
    turned = positions @ np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0]
    for precision, ranks, placed in (("mixed", 1, positions), ("double", 2, turned)):
        flags = ("--molecule", xyz(tmp_path, join_atoms(symbols, placed)), "--basis", "6-31G")
        flags += ("--multiplicity", multiplicity, "--precision", precision, "--verify")
        done = run("scf", *flags, ranks=ranks)
        assert done.results["stability"] == "stable"
        assert done.results["total_energy"] == close_to(energy)
        assert done.report["timings"]["diagonalise"]["calls"] == 3


def test_off_stops_at_the_first_stationary_point_and_a_guess_goes_on_from_it(tmp_path):
    flags = ("--molecule", SADDLE.with_name("dinitrogen.xyz"), "--basis", "STO-3G")
    results = run("scf", *flags, "--stability", "off", "--output", tmp_path / "a.h5").results
    assert results["stability"] == "not tested: --stability off"
    assert results["total_energy"] == close_to(OF_SADDLE["first_stationary_energy"])
    results = run("scf", *flags, "--guess", tmp_path / "a.h5").results
    assert results["instabilities_followed"] > 0
    assert results["total_energy"] == close_to(OF_SADDLE["total_energy"])


def test_a_shallow_saddle_is_left_once_also_from_a_restricted_guess(tmp_path):
    """The first step overshoots. The energy is PySCF 2.15.1's, after following the instability."""
    flags = ("--molecule", xyz(tmp_path, "N 0 0 0; N 0 0 1.14"), "--basis", "6-31G")
    run("scf", *flags, "--tolerance", 1e-8, "--output", tmp_path / "a.h5")
    done = run("scf", *flags, "--method", "uhf", "--guess", tmp_path / "a.h5")
    assert done.results["instabilities_followed"] == 1
    assert done.results["total_energy"] == close_to(-108.8607558501)
    assert done.report["timings"]["diagonalise"]["calls"] == 3


# The way leads over a saddle with the eigenvalues 0 and -6e-5, or 0 and -4e-6 at the longer
# distance. The minima are PySCF 2.15.1's.
@pytest.mark.parametrize(
    ("oxygen", "energy"),
    [(place, -112.25287387) for place in ("3 0 0", "0 0 3", "1 2 2")]
    + [(place, -112.251297843) for place in ("3.1 0 0", "0 0 3.1", "1.86 2.48 0")],
)
def test_a_zero_eigenvalue_does_not_hide_a_slightly_negative_one(tmp_path, oxygen, energy):
    done = run("scf", "--molecule", xyz(tmp_path, f"C 0 0 0; O {oxygen}"), "--basis", "6-31G")
    assert done.results["total_energy"] == close_to(energy)


@pytest.mark.parametrize(("atoms", "multiplicity"), [("O 0 0 0; H 0 0 0.97", 2), ("O 0 0 0", 3)])
def test_the_zero_modes_of_a_symmetry_are_no_instability(tmp_path, atoms, multiplicity):
    flags = ("--molecule", xyz(tmp_path, atoms), "--basis", "6-31G", "--multiplicity", multiplicity)
    done = run("scf", *flags)
    assert done.stdout.count("flat") == 1 and done.results["instabilities_followed"] == 0
    assert done.results["stability"] == "stable"
    assert done.results["iterations"] + done.results["hessian_products"] < 45


def test_a_well_behaved_closed_shell_pays_nothing():
    done = run("scf", CONFIGS / "scf/S.ini")
    assert done.results["stability"] == "not tested: a closed shell with no sign of risk"
    assert done.report["timings"]["fock"]["calls"] == done.results["iterations"] + 1


# The lowest eigenvalues of the whole matrix A + B, from PySCF 2.15.1's tdscf.get_ab.
@pytest.mark.parametrize(("case", "eigenvalue"), [("rhf", 0.365259), ("uhf", 0.078868)])
def test_the_lowest_eigenvalue(case, eigenvalue):
    results = run("scf", SADDLE.with_stem(case), "--stability", "on").results
    assert results["lowest_hessian_eigenvalue"] == pytest.approx(eigenvalue, rel=3e-3)


def test_a_run_that_stops_at_every_chance_reaches_the_same_minimum(tmp_path):
    path, report = tmp_path / "c.h5", tmp_path / "report.json"
    command = [BUILD / "bin/tercet-scf", SADDLE, "--json", report, "--threads", 1]
    command += ["--checkpoint", path, "--time-limit", 1e-6]
    for jobs in count(1):
        ranks = 2 if jobs % 9 == 0 else 1
        done = launch([*command, *(["--restart", path] if jobs > 1 else [])], ranks)
        if done.statuses != [75] * ranks or jobs == 100:
            break
    assert done.statuses == [0] * ranks, done.stderr
    results = json.loads(report.read_text())["results"]
    assert results["stability"] == "stable"
    assert jobs == results["iterations"] + results["hessian_products"] + 1
    for key in ("total_energy", "first_stationary_energy"):
        assert results[key] == close_to(OF_SADDLE[key])


def test_a_stored_checkpoint_with_a_short_lbfgs_history_resumes(tmp_path):
    stored = shutil.copy(Path(__file__).with_name("checkpoint_1_descent.h5"), tmp_path)
    results = run("scf", *case_arguments(tmp_path, "h2_torn_sto3g"), "--restart", stored).results
    assert results["stability"] == "stable" and results["resumed_after"] > results["fallback_after"]
    assert results["total_energy"] == close_to(CASES["h2_torn_sto3g"]["results"]["total_energy"])
