"""Checkpoints of tercet-scf. validate/cluster kills it, signals it and fills its disk."""

import shutil
from itertools import cycle
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import CONFIGS, refused, run
from scf.running import CASES, TIGHT, case_arguments, check_case, xyz

STORED = Path(__file__).with_name("checkpoint_1.h5")
STOP = ("--time-limit", 1e-6)  # at the first chance
WAYS = [("cpu", 1), ("cuda", 1), ("reference", 1), ("cpu", 2)]


def step_to_the_end(folder, *flags):
    """One iteration a job, on changing back ends and ranks; returns the last job and the stages."""
    path, stages = folder / "c.h5", []
    flags = (*flags, "--stability", "off", "--checkpoint", path, *STOP, "--threads", 1)
    run("scf", *flags, status=75)
    whole = run("scf", *flags[:-6]).results
    for done, (backend, ranks) in zip(range(whole["iterations"] + 1), cycle(WAYS)):
        with h5py.File(path) as file:
            assert file["iterations"][0] == done
            stages.append(file["steering/stage"][0])
        last = done == whole["iterations"] - ("--gradient" not in flags)
        more = ("--restart", path, "--backend", backend)
        job = run("scf", *flags, *more, ranks=ranks, build="emulated", status=0 if last else 75)
        assert job.results["resumed_after"] == done
        if last:
            break
    assert job.results["iterations"] == whole["iterations"]
    assert job.results["total_energy"] == pytest.approx(whole["total_energy"], rel=0, abs=1e-9)
    return job, stages


def test_a_run_that_stops_after_every_iteration_takes_the_same_steps(tmp_path):
    flags = case_arguments(tmp_path, "water_cation_sto3g")
    flags += ["--tolerance", 4e-7]  # no commutator is near it; the back ends' rough builds differ
    job, _ = step_to_the_end(tmp_path, *flags, "--gradient", "--verify")
    assert "fock" not in job.report["timings"]  # the last checkpoint held the converged state
    want = CASES["water_cation_sto3g"]["results"]
    assert job.results["total_energy"] == pytest.approx(want["total_energy"], rel=0, abs=1e-9)
    np.testing.assert_allclose(job.results["gradient"], want["gradient"], rtol=0, atol=1e-6)


def test_so_does_one_in_the_fallback(tmp_path):
    _, stages = step_to_the_end(tmp_path, *case_arguments(tmp_path, "h2_torn_sto3g"))
    assert max(stages) > 0


def test_a_stored_checkpoint_still_resumes(tmp_path):
    done = check_case(tmp_path, "water_sto3g", "--restart", STORED)
    assert done.results["resumed_after"] == 2


def test_other_inputs_and_impossible_states_are_refused(tmp_path):
    flags = (*case_arguments(tmp_path, "water_sto3g"), *TIGHT, "--restart")
    assert "basis" in refused("scf", *flags, STORED, "--basis", "3-21G")
    assert "charge" in refused("scf", *flags, STORED, "--charge", 2, ranks=1)
    run("scf", *flags, STORED, "--basis", CONFIGS / "basis/sto-3g.gbs", "--functions", "cartesian")
    changed = shutil.copy(STORED, tmp_path)
    with h5py.File(changed, "r+") as file:
        file["diis/added"][0] = 5
    assert "lacks a matrix of 'diis/sums'" in refused("scf", *flags, changed)
    xyz(tmp_path, "O 0 0 0; H 0 0 1; H 0 1 0")
    assert "molecule" in refused("scf", *flags, STORED, ranks=1)
