"""The integrator, constraints, thermostat and minimizer, and atoms on the move between ranks."""

from dataclasses import replace

import numpy as np
import pytest

from harness import refused, run
from md.running import BOLTZMANN, TIME_UNIT_FS, energy_table, read_vectors, run_md
from md.solution import solution, write_solution
from md.systems import System, coor_bytes

SYSTEM = solution()
MASSES = np.array(SYSTEM.masses)
LANGEVIN = {"langevin": "on", "langevinTemp": 300, "langevinDamping": 20}
VACUUM = {"PME": None, "rigidBonds": None}


def follow(config, *arguments, **how):
    """The log's table, the final positions and the report's results."""
    done = run_md(config, *arguments, **how)
    return energy_table(done.stdout), read_vectors(config.parent / "out.coor"), done.results


def assert_same_run(got, want, tolerance=1e-7):
    for column, values in want[0].items():
        scale = 1000 if "PRESS" in column else 1
        np.testing.assert_allclose(got[0][column], values, 0, scale * tolerance, err_msg=column)
    np.testing.assert_allclose(got[1], want[1], 0, tolerance)


def test_a_spring_follows_verlets_exact_solution(tmp_path):
    """x_n = x_0 cos(n theta), with cos(theta) = 1 - (omega dt)^2 / 2."""
    positions = np.array([[0, 0, 0], [1.63, 0, 0]])
    pair = System(["CB", "CB"], [0, 0], positions, np.zeros((3, 3)), [(0, 1)], masses=[12, 4])
    table, _, _ = follow(write_solution(tmp_path, pair, VACUUM, 0 * positions, "run 50"))
    theta = np.arccos(1 - 2 * 222 / 3 * (2 / TIME_UNIT_FS) ** 2 / 2)
    np.testing.assert_allclose(table["BOND"], 2.22 * np.cos(np.arange(51) * theta) ** 2, atol=1e-9)


@pytest.mark.parametrize(("rigid", "interval"), [("none", 1), ("water", 1), ("all", 3)])
def test_the_energy_error_is_of_second_order(warm, rigid, interval):
    def spread(timestep):
        settings = {"rigidBonds": rigid, "fullElectFrequency": interval, "timestep": timestep}
        config = warm({**settings, "outputEnergies": interval}, f"run {round(48 / timestep)}")
        return np.std(follow(config, "--threads", 1)[0]["TOTAL"])

    assert spread(0.8) / spread(0.4) == pytest.approx(4, rel=0.15)


def test_pme_is_computed_only_when_it_is_due(warm):
    def flops(interval, steps):
        config = warm({"fullElectFrequency": interval, "outputEnergies": 12}, f"run {steps}")
        return run_md(config).report["timings"]["pme"]["flops"]

    assert flops(1, 12) - flops(1, 0) == pytest.approx(4 * (flops(4, 12) - flops(4, 0)), rel=1e-3)


def test_time_runs_backwards(warm, warm_state):
    settings = {"fullElectFrequency": 2, "rigidTolerance": 1e-12, "outputEnergies": 10}
    _, there, _ = follow(warm(settings, "run 30"))
    _, back, _ = follow(warm(settings, "run 30\nrescalevels -1\nrun 30"))
    assert np.abs(there - warm_state[0]).max() > 0.5
    np.testing.assert_allclose(back, warm_state[0], atol=1e-7)


@pytest.mark.parametrize("rigid", ["water", "all"])
def test_rigid_bonds_keep_their_lengths(warm, rigid):
    config = warm({"rigidBonds": rigid, "timestep": 1, **LANGEVIN}, "run 20")
    _, positions, results = follow(config, precision="mixed")
    velocities = read_vectors(config.parent / "out.vel")
    lengths = {("OW", "HW"): 0.9572, ("HW", "HW"): 2 * 0.9572 * np.sin(np.radians(104.52 / 2))}
    lengths |= {("CB", "HB"): 1.11, ("NB", "HB"): 1.0} if rigid == "all" else {}
    n_fixed = 0
    for i, j in SYSTEM.bonds + [(i, k) for i, _, k in SYSTEM.terms["NTHETA"] if MASSES[i] < 2]:
        if length := lengths.get((SYSTEM.types[i], SYSTEM.types[j])):
            assert np.linalg.norm(positions[i] - positions[j]) == pytest.approx(length, abs=1e-8)
            assert abs((positions[i] - positions[j]) @ (velocities[i] - velocities[j])) < 1e-12
            n_fixed += 1
    assert results["constraints"] == n_fixed
    assert results["degrees_of_freedom"] == 3 * len(MASSES) - n_fixed
    assert results["kinetic_energy"] == pytest.approx(MASSES @ np.sum(velocities**2, axis=1) / 2)


def test_shake_agrees_with_settle(warm):
    config = warm({"rigidTolerance": 1e-12}, "run 10")
    assert_same_run(follow(config, "--useSettle", "off"), follow(config))


def test_every_path_follows_the_reference(warm):
    """The reference has no lists or halo. Here the lists are rebuilt, atoms change ranks, and the
    thermostat's random numbers must follow them."""
    settings = {**LANGEVIN, "fullElectFrequency": 2, "outputEnergies": 3, "pairlistdist": 7.6}
    config = warm({**settings, "rigidTolerance": 1e-12}, "run 6")
    want = follow(config, backend="reference")
    for backend, ranks, threads, build in [
        ("cpu", 1, 2, None),
        ("cpu", 3, 2, "sanitized"),
        ("cuda", 1, 1, None),
        ("cuda", 2, 1, "sanitized"),
    ]:
        got = follow(config, "--threads", threads, backend=backend, ranks=ranks, build=build)
        assert_same_run(got, want)
        assert 1 < got[2]["list_builds"] < 5


def test_no_pair_is_missed_in_a_fast_gas(tmp_path):
    """Heavy ions in rows fly past one another, across a strongly skewed cell and through empty
    domains. The potential jumps at the cutoff, so a pair that is one step late shows."""
    random = np.random.default_rng(5)
    cell = np.array([[40.0, 0, 0], [-26, 16, 0], [15, 0, 16]])
    rows = 4.0 * np.indices((1, 4, 4)).reshape(3, -1).T
    positions = np.concatenate([rows + np.array([x, 0, 0]) for x in (0, 4, 8)])
    speeds = np.tile(random.choice([-1, 1], 16) * random.uniform(2, 4, 16), 3)
    gas = System(["HW"] * 48, [0.2] * 48, positions, cell, masses=[1e4] * 48)
    settings = {**VACUUM, "switching": "off", "cutoff": 6.5, "pairlistdist": 10, "pruneBuffer": 1}
    config = write_solution(tmp_path, gas, settings, np.outer(speeds, [1, 0, 0]), "run 25")
    want = follow(config, backend="reference")
    for backend, ranks in [("cpu", 1), ("cpu", 3), ("cuda", 1), ("cuda", 2)]:
        got = follow(config, backend=backend, ranks=ranks)
        assert_same_run(got, want, 1e-6)
        assert 1 < got[2]["list_builds"] < 7


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_ranks_without_atoms(tmp_path, backend):
    water = np.array([[0, 0, 0], [0.76, 0.59, 0], [-0.76, 0.59, 0]])
    system = System(
        ["OW", "HW", "HW"], [-0.834, 0.417, 0.417], water, SYSTEM.cell, [(0, 1), (0, 2)]
    )
    system.masses, system.terms = [16, 1, 1], {"NTHETA": [(1, 0, 2)]}
    config = write_solution(tmp_path, system, {"DCDfreq": 2}, 0 * water + 20, "run 4")
    assert_same_run(follow(config, backend=backend, ranks=2), follow(config, backend="reference"))


def test_boundaries_move_to_balance_an_uneven_system(tmp_path):
    """A dense block and a thin gas, in vacuum: equal numbers of atoms are unequal work."""
    block = np.indices((12, 12, 12)).reshape(3, -1).T
    positions = np.concatenate([2.0 * block, 7.0 * block + [30, 0, 0]])
    count = len(positions)
    system = System(["HW"] * count, [0] * count, positions, np.zeros((3, 3)), masses=[100] * count)
    along_the_cuts = 0 * positions + [0, 15, 15]  # so that the lists expire
    config = write_solution(tmp_path, system, {**VACUUM, "grid": "3,1,1"}, along_the_cuts)
    before, after = (run_md(config, "--run", n, ranks=3).results["load_imbalance"] for n in (0, 24))
    assert before > 1.4
    assert after < 1.1


@pytest.mark.parametrize("radii", [(7.5, 1), (12, 0.5)])
def test_a_gpu_that_ran_ahead_too_far_starts_again(tmp_path, radii):
    """Two ions rest, and are then so fast that one step takes them from outside the pruned list, or
    even the outer one, into the cutoff. They meet across the cell's face, or they would share a
    cluster."""
    positions = np.array([[16.2, 0, 0], [-16.2, 0, 0]])
    ions = System(["HW"] * 2, [0.2] * 2, positions, 40 * np.eye(3), masses=[1e4] * 2)
    settings = {**VACUUM, "pairlistdist": radii[0], "pruneBuffer": radii[1]}
    velocities = np.array([[0.01, 0, 0], [-0.01, 0, 0]])
    config = write_solution(tmp_path, ions, settings, velocities, "run 2\nrescalevels 1000\nrun 1")
    got = follow(config, backend="cuda")
    assert got[0]["ELECT"][0] == 0
    assert got[0]["ELECT"][-1] > 1e-3
    assert_same_run(got, follow(config, backend="reference"))


def test_one_gpu_keeps_the_atoms_even_to_rebuild_its_lists(warm):
    """The shim spoils every copy to the host that is larger than the sums."""
    config = warm({**LANGEVIN, "pairlistdist": 7.3}, "run 3")
    flip = {"TERCET_SHIM_FLIP_BIT": "40", "TERCET_VARIANT": "1", "TERCET_SHIM_SHUFFLE": "1"}
    got = follow(config, backend="cuda", env={**flip, "TERCET_SHIM_FLIP_BYTES": "377"})
    want = follow(config)
    assert_same_run((got[0], want[1]), want)
    assert np.abs(got[1] - want[1]).max() > 1e-4
    assert got[2]["list_builds"] > 1


def test_runs_and_restarts_join_up(warm):
    """With the thermostat, whose random numbers depend on the step and not on the run."""
    settings = {**LANGEVIN, "fullElectFrequency": 2, "outputEnergies": 12, "rigidTolerance": 1e-12}
    whole = follow(warm(settings, "run 12"))
    config = warm({**settings, "restartfreq": 7}, "run 5\nforeach n {3 4} {run $n}")
    np.testing.assert_allclose(follow(config)[1], whole[1], atol=1e-10)
    files = {"binCoordinates": "out.restart.coor", "binVelocities": "out.restart.vel"}
    restart = {**files, "extendedSystem": "out.restart.xsc", "firsttimestep": 7, "numsteps": 12}
    table, positions, _ = follow(warm({**settings, **restart}), ranks=2)
    np.testing.assert_allclose(positions, whole[1], atol=1e-9)
    assert table["TS"].tolist() == [7, 12]


def test_langevin_gives_the_canonical_kinetic_energy(warm):
    """For n degrees of freedom the mean is n kT / 2 and the variance n (kT)^2 / 2. The 20 ps hold
    about 800 independent samples, so the tolerances are four standard errors."""
    settings = {**LANGEVIN, "langevinDamping": 50, "outputEnergies": 5, "threads": 1, "PME": None}
    table, _, results = follow(warm(settings, "run 10500"), precision="mixed")
    kinetic, n, thermal = table["KINETIC"][100:], results["degrees_of_freedom"], 300 * BOLTZMANN
    assert kinetic.mean() == pytest.approx(n * thermal / 2, rel=0.007)
    assert kinetic.var() == pytest.approx(n * thermal**2 / 2, rel=0.2)
    assert table["TEMPAVG"][100:].mean() == pytest.approx(300, rel=0.007)
    # In equilibrium the two ways to split the virial agree, if the constraints' part is right.
    assert np.mean(table["PRESSURE"][100:] - table["GPRESSURE"][100:]) == pytest.approx(0, abs=15)


def test_friction_alone_spares_hydrogens_if_asked(tmp_path):
    positions = np.array([[0.0, 0, 0], [50, 0, 0]])
    atoms = System(["OW", "HW"], [0, 0], positions, np.zeros((3, 3)), masses=[16, 1])
    settings = {**VACUUM, **LANGEVIN, "langevinTemp": 0, "langevinHydrogen": "off"}
    run_md(write_solution(tmp_path, atoms, settings, np.ones((2, 3)), "run 25"))
    np.testing.assert_allclose(read_vectors(tmp_path / "out.vel")[:, 0], [np.exp(-1), 1])


def test_the_energy_keeps_in_mixed_precision(warm):
    """8 ps can only show a gross drift; configs/md/drift.namd measures it."""
    config = warm({"outputEnergies": 10, "PMEInterpOrder": 6, "threads": 1}, "run 4000")
    table, _, results = follow(config, precision="mixed")
    per_ns = np.polyfit(2e-6 * table["TS"], table["TOTAL"], 1)[0]
    assert abs(per_ns) < 0.1 * 300 * BOLTZMANN * results["degrees_of_freedom"]


def test_pressure_of_an_ideal_gas(tmp_path):
    positions = 7.5 * np.indices((2, 2, 2)).reshape(3, -1).T
    gas = System(["OW"] * 8, [0] * 8, positions, 15 * np.eye(3), masses=[16] * 8)
    results = run_md(write_solution(tmp_path, gas, {**VACUUM, "temperature": 300})).results
    want = 69500 * 2 * results["kinetic_energy"] / (3 * 15**3)
    assert results["pressure"] == results["group_pressure"] == pytest.approx(want)
    assert np.abs(read_vectors(tmp_path / "out.vel").sum(axis=0)).max() < 1e-12


def test_both_pressures_agree_for_flexible_molecules(warm):
    """The virial theorem of Verlet's method. With on-step velocities they are 115 bar apart. Over
    eight seeds the difference was -5 bar, with a deviation of 2.4."""
    settings = {**LANGEVIN, "rigidBonds": None, "timestep": 1, "PME": None, "threads": 1}
    settings |= {"langevinDamping": 1}
    config = warm({**settings, "outputEnergies": 500, "computeEnergies": 1}, "run 3000")
    table = follow(config, precision="mixed")[0]
    assert np.mean(table["PRESSAVG"][2:] - table["GPRESSAVG"][2:]) == pytest.approx(0, abs=20)


def test_both_pressures_of_rigid_water_are_equal():
    """A rigid body has no inner pressure, at half steps too."""
    flags = ["--waterBox", 13, "--cutoff", 6, "--switchdist", 5, "--rigidBonds", "all"]
    results = run("md", *flags, "--temperature", 300, "--timestep", 2, "--run", 2).results
    assert results["pressure"] == pytest.approx(results["group_pressure"], abs=1e-3)


@pytest.mark.parametrize(("motion", "left"), [("off", 0), ("on", 1)])
def test_velocities_from_a_file_lose_their_net_momentum(warm, tmp_path, warm_state, motion, left):
    config = warm({"COMmotion": motion})
    (tmp_path / "mix.vel").write_bytes(coor_bytes(warm_state[1] + 0.5))
    results = run_md(config, ranks=2).results
    momentum = MASSES @ read_vectors(tmp_path / "out.vel")
    np.testing.assert_allclose(momentum, left * MASSES @ (warm_state[1] + 0.5), atol=1e-9)
    assert results["degrees_of_freedom"] == 3 * (len(MASSES) - 1 + left) - results["constraints"]


def test_minimize_finds_the_bottom(tmp_path):
    """From a near overlap, to the Lennard-Jones triangle of depth 3 epsilon."""
    positions = np.array([[0, 0, 0], [0.3, 0, 0], [1, 4, 0]])
    atoms = System(["OW"] * 3, [0] * 3, positions, np.zeros((3, 3)), masses=[16] * 3)
    _, _, results = follow(write_solution(tmp_path, atoms, VACUUM, commands="minimize 2000"))
    assert results["potential_energy"] == pytest.approx(-3 * 0.1521, rel=1e-6)


def test_minimize_then_heat_on_every_path(tmp_path):
    config = write_solution(tmp_path, SYSTEM, commands="minimize 6\nreinitvels 300\nrun 2")
    want = follow(config, backend="reference")
    assert np.all(np.diff(want[0]["POTENTIAL"][:7]) < 0)
    assert want[0]["TEMP"][6:8].tolist() == [0, pytest.approx(300, rel=0.2)]
    assert_same_run(follow(config, ranks=2), want)
    assert_same_run(follow(config, backend="cuda"), want)


@pytest.mark.parametrize(
    ("backend", "ranks", "rescales"),
    [("cpu", 2, 0), ("cuda", 1, 0), ("reference", 1, 0), ("cuda", 2, 100)],
)
def test_a_blow_up_is_named_and_spares_the_files(tmp_path, backend, ranks, rescales):
    """Two atoms fly from beyond the cutoff to the very same point, in the third step. With a
    thermostat that needs sums, the ranks hear of it with those."""
    positions = np.array([[0.0, 50, 0], [-12, 0, 0], [12, 0, 0]])
    atoms = System(["OW"] * 3, [0] * 3, positions, np.zeros((3, 3)), masses=[16] * 3)
    settings = {**VACUUM, "timestep": TIME_UNIT_FS, "restartfreq": 1, "DCDfreq": 1}
    settings |= {"rescaleFreq": rescales, "rescaleTemp": 300}
    config = write_solution(tmp_path, atoms, settings, -positions / 3 * [1, 0, 0], "run 9")
    message = run_md(config, backend=backend, ranks=ranks, status=1).stderr
    assert message.count("blew up at step 3: atoms 2, 3 are") == 1
    assert read_vectors(tmp_path / "out.restart.coor")[:, 0].tolist() == [0, -4, 4]
    assert np.isfinite(read_vectors(tmp_path / "out.restart.vel")).all()
    assert not (tmp_path / "out.coor").exists()


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_too_long_a_timestep_stops_the_run(warm, backend):
    config = warm({"timestep": 20, "outputEnergies": 100}, "run 100")
    assert "blew up at step" in run_md(config, backend=backend, status=1, build="sanitized").stderr


@pytest.mark.parametrize(
    ("change", "settings", "commands", "message"),
    [
        ({}, {}, "run 1", "a run needs velocities"),
        ({}, {"temperature": 0}, "run 1.5", "run needs a number of steps"),
        ({}, {"temperature": 0, "langevin": "on"}, "run 1", "needs langevinTemp"),
        ({}, {"temperature": 0}, "run 1\ncutoff 6\nrun 1", "cutoff cannot be set after `run`"),
        ({}, {"temperature": 0, "outputName": "absent/out"}, "run 1", "absent/out"),
        ({"masses": [0, *MASSES[1:]]}, {**VACUUM, "temperature": 0}, "run 1", "atom 1 cannot move"),
        ({"terms": {}}, {}, "", "needs the angle of the water at atom"),
    ],
)
def test_bad_runs(tmp_path, change, settings, commands, message):
    config = write_solution(tmp_path, replace(SYSTEM, **change), settings, commands=commands)
    assert message in refused("md", config, ranks=1 + bool(change))
