"""--verify raises no false alarm and checks what a run has. validate/faults/md.py has the rest."""

import numpy as np
import pytest

from harness import CONFIGS, run
from md.running import run_md
from md.systems import System, write_case


def checks_of(done):
    assert done.report["verification"]["verdict"] == "PASSED"
    return {check["name"] for check in done.report["verification"]["checks"]}


@pytest.mark.parametrize(
    ("backend", "edge", "cutoff", "tolerance"),
    [("cpu", 25, 9, 1e-6), ("cpu", 16, 5, 1e-6), ("cuda", 19, 9, 1e-6), ("cpu", 16, 5, 1e-10)],
)
def test_fresh_water_with_pme(backend, edge, cutoff, tolerance):
    """Its electrostatic energy is 1% of the self energy, or less."""
    flags = ["--waterBox", edge, "--cutoff", cutoff, "--switchdist", cutoff - 1, "--PME", "on"]
    flags += ["--PMETolerance", tolerance, "--backend", backend, "--verify"]
    done = run("md", *flags, build="emulated")
    assert "elec" in checks_of(done)
    assert "warning" not in done.stderr


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_crystal_whose_forces_cancel(tmp_path, backend):
    sites = np.indices((6, 6, 6)).reshape(3, -1).T
    salt = System(["ION"] * 216, (-1.0) ** sites.sum(axis=1), 2.7 * sites, 16.2 * np.eye(3))
    config = write_case(tmp_path, salt, {"PME": "on", "dielectric": 1})
    assert "forces_rms" in checks_of(run_md(config, "--verify", backend=backend, precision="mixed"))


def test_a_term_that_is_lacking_gets_no_check():
    flags = ["--waterBox", 13, "--cutoff", 6, "--switchdist", 5, "--verify"]
    at_rest = checks_of(run("md", *flags))
    assert {"bond", "angle"} <= at_rest
    assert not at_rest & {"urey_bradley", "dihedral", "improper", "cmap", "kinetic", "steps_rms"}
    moving = checks_of(run("md", *flags, "--rigidBonds", "all", "--temperature", 300, "--run", 1))
    assert moving ^ at_rest == {"bond", "angle", "kinetic", "steps_rms", "steps_worst_group"}


def test_a_large_run_is_sampled_and_left_as_it_is():
    flags = ["--waterBox", 46, "--cutoff", 5, "--switchdist", 4, "--run", 3, "--threads", 1]
    flags += ["--PMEGridSpacing", 1.4, "--energyTolerance", 0.1]
    plain, verified = (
        run("md", CONFIGS / "md" / "A.namd", *flags, *more, ranks=2) for more in ([], ["--verify"])
    )
    assert "steps_rms" in checks_of(verified)
    assert verified.results["verified"]["steps"] >= 6
    assert verified.results["verified"]["groups_per_step"] == pytest.approx(2 * 1024, rel=0.05)
    assert verified.results["energies"] == plain.results["energies"]


def test_a_resumed_job_without_steps_is_incomplete(warm, tmp_path):
    config = warm({}, "run 1")
    run_md(config, "--checkpoint", tmp_path / "state.h5")
    done = run_md(config, "--restart", tmp_path / "state.h5", "--verify")
    assert done.report["verification"]["verdict"] == "INCOMPLETE"
