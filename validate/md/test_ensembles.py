"""The barostat and the thermostats: their ensembles, their files, and what they refuse."""

import itertools
import re

import h5py
import numpy as np
import pytest

from harness import cuda_counts, refused, run
from md.running import BOLTZMANN, energy_table, read_vectors, run_md
from md.systems import System, write_case
from md.test_checkpoints import STOP

PISTON = {"langevinPiston": "on", "langevinPistonTarget": 1000, "langevinPistonTemp": 300}
PISTON |= {"langevinPistonPeriod": 100, "langevinPistonDecay": 50}
LANGEVIN = {"langevin": "on", "langevinTemp": 300, "langevinDamping": 5}


def fluid(folder, settings, commands):
    """64 Lennard-Jones atoms, well above their critical temperature."""
    sites = 3.6 * np.array([*itertools.product(range(4), repeat=3)])
    system = System(["NX"] * 64, [0] * 64, sites, 14.4 * np.eye(3), masses=[40] * 64)
    common = {"cutoff": 5.5, "switchdist": 4.5, "timestep": 10, "temperature": 300, "seed": 1}
    config = write_case(folder, system, {**common, **settings})
    config.write_text(f"{config.read_text()}{commands}\n")
    return config


def dcd_cells(path):
    """The first length of each frame's cell."""
    words = np.fromfile(path, "<i4")
    frames = words[49:].reshape(words[2], -1)
    return frames[:, 1:3].copy().view("<f8")[:, 0]


def series(config, *flags):
    return energy_table(run_md(config, "--threads", 1, *flags, precision="mixed").stdout)


def slope_of_log_ratio(first, second):
    """Of the second distribution over the first, by maximum likelihood: Shirts, J. Chem. Theory
    Comput. 9, 909 (2013)."""
    values = np.concatenate([first, second])
    design = np.c_[np.ones(len(values)), values - values.mean()]
    is_second, fit = np.arange(len(values)) >= len(first), np.zeros(2)
    for _ in range(20):
        chance = 1 / (1 + np.exp(-design @ fit))
        curvature = design.T * (chance * (1 - chance)) @ design
        fit += np.linalg.solve(curvature, design.T @ (is_second - chance))
    return fit[1]


def test_two_pressures_give_the_volumes_of_their_ensembles(tmp_path):
    """p(V) goes as exp(-P V / kT). Over 24 seeds the slope was 1.5% low, with a deviation of 3%."""
    fast = {"langevinPistonPeriod": 400, "langevinPistonDecay": 400, "LJcorrection": "on"}
    fast |= {"timestep": 20, "outputEnergies": 10}
    config = fluid(tmp_path, PISTON | LANGEVIN | fast, "run 24000")
    low, high = (
        series(config, "--langevinPistonTarget", bar, "--seed", bar) for bar in (2000, 2700)
    )
    slope = slope_of_log_ratio(low["VOLUME"][50:], high["VOLUME"][50:])
    assert slope == pytest.approx(-700 / 69500 / (BOLTZMANN * 300), rel=0.14)
    assert low["PRESSURE"][50:].mean() == pytest.approx(2000, rel=0.03)


def test_stochastic_rescaling_gives_the_canonical_kinetic_energy(tmp_path):
    """A gamma distribution, whose mean and variance are n kT / 2 and n (kT)^2 / 2."""
    settings = {"stochRescale": "on", "stochRescaleTemp": 400, "stochRescalePeriod": 0.02}
    config = fluid(tmp_path, settings | {"stepspercycle": 2, "outputEnergies": 4}, "run 16000")
    kinetic, n_degrees = series(config)["KINETIC"][50:] / (BOLTZMANN * 400), 3 * 64 - 3
    assert kinetic.mean() == pytest.approx(n_degrees / 2, rel=0.008)
    assert kinetic.var() == pytest.approx(n_degrees / 2, rel=0.1)


def test_reassignment_follows_its_ramp_from_the_first_step(tmp_path):
    ramp = {"reassignFreq": 2, "reassignTemp": 100, "reassignIncr": 300, "reassignHold": 800}
    config = fluid(tmp_path, ramp | {"temperature": 0, "COMmotion": "on"}, "run 10")
    wanted, got = np.array([100, 400, 700, 800, 800, 800]), series(config)["TEMP"][::2]
    steady = series(config, "--reassignIncr", 0, "--reassignHold", 0)["TEMP"][::2]
    np.testing.assert_allclose(got / steady, wanted / 100, 1e-5)
    assert steady.mean() == pytest.approx(100, rel=0.15)


def test_a_reset_counter_does_not_repeat_the_noise(tmp_path):
    settings = LANGEVIN | {"langevinDamping": 1e5, "timestep": 1, "H5MDfreq": 1, "outputName": "o"}
    got = series(fluid(tmp_path, settings, "run 2\nfirsttimestep 0\nrun 2"))
    assert got["TS"].tolist() == [0, 1, 2] * 2
    assert abs(got["TEMP"][1] - got["TEMP"][4]) > 1
    with h5py.File(tmp_path / "o.h5md") as file:
        np.testing.assert_allclose(file["particles/all/position/time"], [1e-3, 2e-3, 3e-3, 4e-3])


def test_zero_momentum_stops_a_drift(warm):
    config = warm({"zeroMomentum": "on", "fullElectFrequency": 2}, "run 2")
    drifting = read_vectors(config.parent / "mix.vel") + 0.1
    with (config.parent / "mix.vel").open("r+b") as file:
        file.seek(4)
        drifting.tofile(file)
    run_md(config)
    assert np.abs(read_vectors(config.parent / "out.vel").mean(0)).max() < 0.03


def test_impulses_of_the_pairs_keep_the_energy_and_set_those_of_pme(warm):
    config = warm({"nonbondedFreq": 2, "timestep": 0.5, "outputEnergies": 20}, "run 40")
    every, second = (run_md(config, "--nonbondedFreq", n).report for n in (1, 2))
    assert second["settings"]["fullElectFrequency"] == 2
    assert every["results"]["energy_error"] < second["results"]["energy_error"] < 2e-3
    assert second["counts"]["steps"]["forces"]["calls"] == 16  # half of the timed steps
    often = run_md(config, "--outputEnergies", 1).results
    assert often["energies"] == pytest.approx(second["results"]["energies"], 1e-9)


@pytest.mark.parametrize(
    ("shape", "tied"),
    [
        ({}, "xxx"),
        ({"useFlexibleCell": "on"}, "xyz"),
        ({"useFlexibleCell": "on", "useConstantRatio": "on"}, "xxz"),
        ({"useFlexibleCell": "on", "useConstantArea": "on"}, "--z"),
        ({"useFlexibleCell": "on", "fixCellDims": "on", "fixCellDimY": "on"}, "x-z"),
    ],
)
def test_the_cell_changes_as_its_keywords_allow(tmp_path, shape, tied):
    done = run_md(fluid(tmp_path, PISTON | shape | {"timestep": 2}, "run 5"), "--verify")
    scale = np.diag(done.results["cell"]) / 14.4
    assert [s == 1 for s in scale] == [axis == "-" for axis in tied]
    assert (scale[:, None] == scale).tolist() == [[a == b for a in tied] for b in tied]


def test_every_file_has_the_cell_and_a_job_goes_on_from_the_xsc(warm):
    files = {"DCDfreq": 2, "XSTfreq": 2, "H5MDfreq": 2, "useFlexibleCell": "on"}
    config = warm(PISTON | files | {"PMEGridSpacing": 0.9, "rigidTolerance": 1e-12}, "run 4")
    folder, whole = config.parent, run_md(config)
    table = np.loadtxt(folder / "out.xst")
    cells, rates = table[:, 1:10].reshape(3, 3, 3), table[:, 13:16]
    assert table[:, 0].tolist() == [0, 2, 4] and not rates[0].any() and rates[1:].all()
    np.testing.assert_allclose(np.linalg.det(cells), energy_table(whole.stdout)["VOLUME"][::2])
    np.testing.assert_array_equal(np.loadtxt(folder / "out.xsc"), table[-1])
    np.testing.assert_allclose(dcd_cells(folder / "out.dcd"), cells[1:, 0, 0])
    with h5py.File(folder / "out.h5md") as file:
        np.testing.assert_array_equal(file["particles/all/box/edges/value"], cells[1:])
        np.testing.assert_array_equal(file["observables/strain_rate/value"][:, 0], rates[1:])

    run_md(config, "--run", 2, "--outputName", folder / "half")
    start = zip(
        ("binCoordinates", "binVelocities", "extendedSystem"), ("coor", "vel", "xsc"), strict=True
    )
    flags = [f"--{name}={folder}/half.{ending}" for name, ending in start]
    rest = run_md(config, "--run", 2, "--firsttimestep", 2, *flags).results
    assert rest["volume"] == pytest.approx(whole.results["volume"], 1e-11)


def test_a_checkpoint_keeps_the_piston_the_thermostats_and_the_grid(warm):
    """The cell shrinks past the size at which PMEGridSpacing would choose fewer points."""
    settings = PISTON | {"langevinPistonTarget": 3e4, "PMEGridSpacing": 0.9749, "XSTfreq": 1}
    settings |= {"rescaleFreq": 3, "rescaleTemp": 400, "zeroMomentum": "on", "timestep": 1}
    settings |= {"nonbondedFreq": 2, "rigidTolerance": 1e-12}
    config = warm(settings, "run 3\nfirsttimestep 0\nlangevinPistonTarget 2e4\nrun 2")
    whole, cells = run_md(config).results, np.loadtxt(config.parent / "out.xst")
    assert whole["mesh"][0] > 16 > whole["cell"][0][0] / 0.9749
    for step, (backend, ranks) in enumerate([("cpu", 1), ("cuda", 2), ("reference", 1)] * 2):
        flags = STOP + ["--restart", "state.h5"] * (step > 0)
        done = run_md(
            config, *flags, backend=backend, ranks=ranks, cwd=config.parent, status=75 * (step < 5)
        )
    assert done.results["energies"] == pytest.approx(whole["energies"], 1e-8)
    np.testing.assert_allclose(np.loadtxt(config.parent / "out.xst"), cells, 1e-8)


def test_a_cell_that_gets_too_small_ends_the_run_and_keeps_its_state(tmp_path):
    """One GPU finds that itself, while the log is a step behind."""
    settings = PISTON | {"langevinPistonTarget": 3e4, "timestep": 1, "cutoff": 7, "outputName": "o"}
    config = fluid(tmp_path, settings | {"outputEnergiesPrecision": 8}, "run 500")
    outcomes = []
    for backend, ranks in (("cpu", 2), ("cuda", 1)):
        state = tmp_path / f"{backend}.h5"
        done = run_md(config, "--checkpoint", state, backend=backend, ranks=ranks, status=1)
        (step,) = re.findall(r"at step (\d+) the cell would become too small", done.stderr)
        last, table = np.loadtxt(tmp_path / "o.xsc"), energy_table(done.stdout)
        assert last[0] == int(step) - 1 == table["TS"][-1] and 14 <= last[1] < 14.2
        with h5py.File(state) as file:
            np.testing.assert_array_equal(file["positions"], read_vectors(tmp_path / "o.coor"))
            outcomes.append([last, [*table.values()], file["positions"][:], file["velocities"][:]])
    for on_cpu, on_gpu in zip(*outcomes, strict=True):
        np.testing.assert_allclose(on_gpu, on_cpu, 1e-7, 1e-12)


def test_a_step_with_the_piston_stays_on_the_gpu(tmp_path):
    """As in a plain step the host waits once, even with an ENERGY line, and sends nothing but the
    kernels' arguments."""
    config = fluid(tmp_path, PISTON | LANGEVIN | {"timestep": 0.01, "outputEnergies": 5}, "run 5")
    (few,), (more,) = (cuda_counts("md", config, "--run", n)[1] for n in (20, 30))
    each = {name: (more[name] - few[name]) / 10 for name in few}
    assert each["waits"] == 1 and each["calls"] <= 12 and each["bytes_down"] < 500
    assert each["bytes_up"] == each["allocations"] == 0


@pytest.mark.parametrize("interval", [1, 2])
def test_several_gpus_wait_no_more_often_with_the_piston(warm, interval):
    """Not in 4 steps that scale the cell, nor in their ENERGY lines. One wait begins the run."""
    settings = PISTON | {"timestep": 0.01, "fullElectFrequency": interval, "outputEnergies": 3}
    config = warm(settings, f"run {4 * interval}")
    steered, plain = (
        cuda_counts("md", config, "--langevinPiston", on, ranks=2)[1] for on in ("on", "off")
    )
    assert [a["waits"] - b["waits"] for a, b in zip(steered, plain, strict=True)] == [1, 1]


@pytest.mark.parametrize("skin", [{"pairlistdist": 5.08}, {"pruneBuffer": 0.03}])
def test_a_kick_from_an_expired_list_is_undone(tmp_path, skin):
    """The atoms start at rest, so a GPU does not expect the step that follows their heating.
    It brings in second neighbours, from 5.09 angstrom."""
    settings = PISTON | skin | {"langevinPistonPeriod": 1e5, "cutoff": 5.05, "switching": "off"}
    settings |= {"temperature": 0, "reassignFreq": 2, "reassignTemp": 0}
    config = fluid(tmp_path, settings | {"reassignIncr": 900, "outputName": "o"}, "run 5")
    run_md(config, backend="reference")
    want = read_vectors(tmp_path / "o.vel")
    run_md(config, backend="cuda", ranks=2)
    np.testing.assert_allclose(read_vectors(tmp_path / "o.vel"), want, 0, 1e-6)


def test_names_and_intervals_change_between_runs(tmp_path):
    script = "run 2\nDCDfile b.dcd\nDCDfreq 1\nrestartname r\noutputName last\nrun 2"
    run_md(fluid(tmp_path, {"DCDfreq": 2, "restartfreq": 2, "outputName": "a"}, script), ranks=2)
    assert [len(dcd_cells(tmp_path / name)) for name in ("a.dcd", "b.dcd")] == [1, 2]
    steps = [np.loadtxt(tmp_path / f"{name}.xsc")[0] for name in ("a.restart", "r", "last")]
    assert steps == [2, 4, 4]


def test_the_lines_that_harnesses_read(tmp_path):
    settings = {"outputTiming": 10, "outputEnergies": 100, "nsPerDay": "on", "outputName": "o"}
    config = fluid(tmp_path, settings, "run 30\nrun 5")
    log = run_md(config).stdout
    times = np.array(re.findall(r"Wall: \S+ (\S+)/step", log), float)
    pattern = (
        r"PERFORMANCE: 30  averaging (\S+) ns/day, (\S+) sec/step with standard deviation (\S+)"
    )
    wanted = [0.864 / times.mean(), times.mean(), times.std(ddof=1)]
    np.testing.assert_allclose(np.array(re.findall(pattern, log)[0], float), wanted, 1e-4, 1e-9)
    seconds, speed = map(float, re.findall(r"CPUs (\S+) s/step (\S+) ns/day", log)[0])
    assert speed == pytest.approx(0.864 / seconds, 1e-4)
    assert re.search(r"^WallClock: .*\nEnd of program$", log, re.MULTILINE)

    flags = ["--benchmarkTime", 1e-6, "--outputPerformance", "off", "--verify"]
    short = run_md(config, *flags, backend="cuda", ranks=2)
    assert short.results["step"] == np.loadtxt(tmp_path / "o.xsc")[0] == 10
    assert "Exceeded benchmark time" in short.stdout and "PERFORMANCE" not in short.stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (PISTON | {"langevinPistonDecay": None}, "langevinPiston: needs langevinPistonDecay"),
        (PISTON | {"useConstantArea": "on"}, "useConstantArea: needs `useFlexibleCell on`"),
        (PISTON | {"cellBasisVector3": None}, "needs a cell of three vectors"),
        ({"nonbondedFreq": 2, "fullElectFrequency": 3, "PME": "on"}, "multiple of nonbondedFreq"),
        ({"rescaleFreq": 5}, "rescaleFreq: needs rescaleTemp"),
        ({"MTSAlgorithm": "naive", "maximumMove": 1}, "maximumMove 1 ("),
    ],
)
def test_what_is_incomplete_or_contradictory(tmp_path, settings, message):
    assert message in refused("md", fluid(tmp_path, settings, "run 1"), ranks=1)


def test_a_grid_that_the_cell_outgrows_ends_the_run(warm):
    config = warm(PISTON | {"langevinPistonTarget": -3e4, "PMEGridSpacing": 1.4}, "run 500")
    assert "would outgrow the PME grid" in run("md", config, status=1).stderr
