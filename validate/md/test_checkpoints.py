"""A run that is stopped and resumed leaves the same log and files as one that is not."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import refused, run
from md.running import energy_table, read_vectors, run_md
from md.test_outputs import read_dcd

SERIES = {"DCDfreq": 2, "velDCDfreq": 3, "H5MDfreq": 1, "XSTfreq": 2, "wrapAll": "on"}
LANGEVIN = {"langevin": "on", "langevinTemp": 300, "langevinDamping": 20}
SETTINGS = {**SERIES, **LANGEVIN, "fullElectFrequency": 2, "outputEnergies": 3}
SCRIPT = "minimize 2\nreinitvels 200\ntimestep 1\nrun 4\nrescalevels 2\nlangevin off\nrun 2"
STOP = ["--checkpoint", "state.h5", "--time-limit", 1e-6]


def take_files(folder):
    """Everything that a run has written, as arrays; the files are removed."""
    found = {"coor": read_vectors(folder / "out.coor"), "vel": read_vectors(folder / "out.vel")}
    for name in ("dcd", "veldcd"):
        words = (folder / f"out.{name}").read_bytes()
        found[f"{name} header"] = np.frombuffer(words[:276], "<i4")
        found[name] = np.frombuffer(words[276:], "<f4")
        read_dcd(folder / f"out.{name}")
    found["xst"] = np.loadtxt(folder / "out.xst")
    with h5py.File(folder / "out.h5md") as file:
        for name in ("position/value", "velocity/value", "box/edges/value", "position/time"):
            found[name] = file["particles/all"][name][:]
    assert not list(folder.glob("*.BAK"))
    for path in folder.glob("out.*"):
        path.unlink()
    return found


def assert_same_files(got, want):
    for name, values in want.items():
        np.testing.assert_allclose(got[name], values, 2e-7 * ("dcd" in name), 1e-8, err_msg=name)


def test_stopped_at_every_step_on_other_ranks_and_back_ends(warm):
    """The seed comes from the clock, so the resumed runs must find it in the checkpoint."""
    config, log = warm({**SETTINGS, "seed": None, "rigidTolerance": 1e-12}, SCRIPT), ""
    ways = [
        ("cpu", 1),
        ("cpu", 2),
        ("reference", 1),
        ("cuda", 1),
        ("cpu", 1),
        ("cuda", 2),
        ("cpu", 1),
    ]
    for step in range(9):
        backend, ranks = ways[step % len(ways)]
        flags = STOP + ["--restart", "state.h5"] * (step > 0)
        status = 75 if step < 8 else 0
        done = run_md(
            config, *flags, backend=backend, ranks=ranks, status=status, cwd=config.parent
        )
        log += done.stdout
    got = take_files(config.parent)
    whole = run_md(config, "--seed", done.results["seed"])
    assert_same_files(got, take_files(config.parent))
    assert done.results["energy_error"] == pytest.approx(whole.results["energy_error"], rel=1e-5)
    for column, values in energy_table(whole.stdout).items():
        np.testing.assert_allclose(energy_table(log)[column], values, 1e-8, 1e-7, err_msg=column)


def test_what_a_killed_run_left_in_the_trajectories_is_undone(warm):
    """Later frames, half of one, and HDF5's own records in any state."""
    config = warm({**SETTINGS, "DCDfreq": 1, "velDCDfreq": 1, "XSTfreq": 1}, "run 70")
    folder = config.parent
    run_md(config, *STOP, status=75, cwd=folder)
    run_md(config, *STOP, "--restart", "state.h5", status=75, cwd=folder)
    run_md(config, "--restart", "state.h5", cwd=folder)
    for path in [folder / f"out.{ending}" for ending in ("dcd", "veldcd", "xst", "h5md")]:
        spoilt = {"out.h5md": 4000, "out.xst": 0}.get(path.name, 20)
        path.write_bytes(bytes(spoilt) + path.read_bytes()[spoilt:-7])
    for path in [folder / f"out.{ending}" for ending in ("coor", "vel", "xsc")]:
        path.unlink()
    draft = folder / "out.vel.new.4194303.tmp"
    draft.touch()
    assert "warning" not in run_md(config, "--restart", "state.h5", cwd=folder).stderr
    assert not draft.exists()
    got = take_files(folder)
    run_md(config)
    assert_same_files(got, take_files(folder))


def test_another_trajectory_is_set_aside_whole(warm):
    config = warm({"DCDfreq": 1}, "run 3")
    folder = config.parent
    run_md(config, *STOP, status=75, cwd=folder)
    other = (folder / "out.dcd").read_bytes()[::-1]
    (folder / "out.dcd").write_bytes(other)
    assert "begins anew" in run_md(config, "--restart", "state.h5", cwd=folder).stderr
    assert (folder / "out.dcd.BAK").read_bytes() == other
    assert np.fromfile(folder / "out.dcd", "<i4", 2, offset=8).tolist() == [2, 2]


def test_a_trajectory_may_be_thrown_away(warm, tmp_path):
    (tmp_path / "out.dcd").symlink_to("/dev/null")
    config = warm({"DCDfreq": 1}, "run 2")
    run_md(config, *STOP, status=75, cwd=tmp_path)
    assert run_md(config, "--restart", "state.h5", cwd=tmp_path).results["step"] == 2


def test_a_rerun_spares_the_trajectory_of_an_unfinished_run(warm):
    config = warm({"DCDfreq": 1}, "run 3")
    folder = config.parent
    run_md(config, *STOP, status=75, cwd=folder)
    message = refused("md", config)
    assert f"unfinished run; continue it with --restart {folder}/state.h5" in message
    run_md(config, "--restart", "state.h5", cwd=folder)
    assert len(read_dcd(folder / "out.dcd")[1]) == 3
    run_md(config)
    assert sorted(path.name for path in folder.glob("out.dcd*")) == ["out.dcd", "out.dcd.BAK"]


@pytest.mark.parametrize(
    ("first", "then", "flags"),
    [
        ("run 4", "run 6", []),
        ("run 4", "run 4\nrun 2", []),
        ("run 4", "run 4", ["--run", 6]),
        ("run 2\nrun 2", "run 2\nrun 2", ["--numsteps", 6]),
        ("numsteps 4", "numsteps 6", []),
    ],
)
def test_a_finished_run_can_be_extended(warm, tmp_path, first, then, flags):
    settings, keep = {**SETTINGS, "rigidTolerance": 1e-12}, ["--checkpoint", tmp_path / "state.h5"]
    run_md(warm(settings, first), *keep)
    for path in [tmp_path / f"out.{ending}" for ending in ("coor", "vel", "xsc")]:
        path.unlink()
    done = run_md(warm(settings, then), *keep, "--restart", keep[1], *flags)
    assert "RESUMING AT STEP 4" in done.stdout
    got = take_files(tmp_path)
    run_md(warm(settings, "run 6"))
    assert_same_files(got, take_files(tmp_path))


REQUEUED = """
if {[file exists out.restart.coor]} {
    binCoordinates out.restart.coor; binVelocities out.restart.vel; extendedSystem out.restart.xsc
    set first [lindex [exec tail -1 out.restart.xsc] 0]
} else {
    binCoordinates mix.coor; temperature 300
    set first 0
}
firsttimestep $first
"""


@pytest.mark.parametrize("steps", ["run 3", "run [expr 3 - $first]"])
def test_a_config_that_reads_its_own_restart_files_can_be_requeued(warm, tmp_path, steps):
    settings = {**LANGEVIN, "restartfreq": 1, "binCoordinates": None, "binVelocities": None}
    config = warm({**settings, "rigidTolerance": 1e-12}, REQUEUED + steps)
    for job, status in enumerate([75, 75, 75, 0]):
        flags = STOP + ["--restart", "state.h5"] * (job > 0)
        done = run_md(config, "--trust-config", *flags, status=status, cwd=tmp_path)
    got = read_vectors(tmp_path / "out.coor")
    (tmp_path / "out.restart.coor").unlink()
    assert done.results["step"] == run_md(config, "--trust-config").results["step"] == 3
    np.testing.assert_allclose(got, read_vectors(tmp_path / "out.coor"), atol=1e-10)


def test_a_checkpoint_of_other_inputs_is_refused(warm):
    """Looking at a file makes the commands before it run, so those after it are not known yet."""
    config = warm({}, "run 0\nfile exists x\ntimestep 1\nrun 2")
    run_md(config, *STOP, status=75, cwd=config.parent)
    for settings, commands, cause in [
        ({"cutoff": 6.9}, "run 0\nfile exists x\ntimestep 1\nrun 2", "'cutoff'"),
        ({"binCoordinates": "mix.vel"}, "run 0\nfile exists x\ntimestep 1\nrun 2", "'binCoord"),
        ({}, "run 2", "'commands'"),
        ({}, "run 0\nfile exists x\ntimestep 2\nrun 2", "'commands'"),
        ({}, "run 0\nfile exists x", "ends before"),
    ]:
        flags = ["--restart", config.parent / "state.h5"]
        message = refused("md", warm(settings, commands), *flags, ranks=2 if settings else 1)
        assert "other inputs" in message and cause in message
    assert "not support" in refused("md", warm({}, "checkpoint\nrun 1"))


def test_a_stored_checkpoint_still_resumes(tmp_path):
    """It was written at the first step of this run, with --checkpoint and --time-limit 1e-6. Its
    writer had none of the config's keywords, so they must not change the physics."""
    flags = ["--waterBox", 7, "--cutoff", 3.4, "--switchdist", 3, "--temperature", 300]
    flags += ["--seed", 1, "--run", 3, "--precision", "double"]
    stored = shutil.copy(Path(__file__).with_name("checkpoint-1.h5"), tmp_path)
    config = tmp_path / "case.namd"
    for newer in ("LJcorrection on", "nonbondedFreq 2", "zeroMomentum on"):
        config.write_text(newer)
        assert "other inputs" in refused("md", config, *flags, "--restart", stored, ranks=1)
    config.write_text("stepspercycle 10\nlangevinPiston off\nlangevinPistonTarget 1\n")
    got, want = run("md", config, *flags, "--restart", stored), run("md", *flags)
    assert "RESUMING AT STEP 1" in got.stdout
    assert got.results["kinetic_energy"] == pytest.approx(want.results["kinetic_energy"], 1e-10)
