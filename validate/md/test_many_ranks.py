"""What makes a step scale: the plan's counts against runs and against limits, what the host asks of
a GPU, and what a rank reads and receives."""

import gzip
import json
import os
import re
import subprocess
import zlib

import h5py
import numpy as np
import pytest

from harness import BUILD, CONFIGS, cuda_counts, launch, run, run_c_test
from md.running import assert_same, energy_table, evaluate, evaluate_run, read_vectors, run_md
from md.solution import solution, write_solution
from md.systems import System, charmm_text, coor_bytes, pdb_text, write_case

WATER = ["--cutoff", 4, "--switchdist", 3, "--PME", "on", "--PMEGridSpacing", 1.4, "--seed", 1]
WATER += ["--rigidBonds", "all", "--temperature", 300, "--outputEnergies", 100, "--threads", 1]


def plan_of(*arguments, ranks, **how):
    return run("md", *arguments, "--plan-ranks", ranks, **how).results["plan"]


LAYOUTS = [
    (2, "cuda", []),
    (3, "cpu", ["--PMERanks", "2,1"]),
    (4, "cpu", ["--grid", "1,4,1", "--PMERanks", "2,2"]),
    (4, "cpu", ["--grid", "2,1,2", "--PME", "off"]),
]


@pytest.mark.parametrize(("ranks", "backend", "flags"), LAYOUTS[:2])
def test_the_plan_has_every_kind_of_step(warm, ranks, backend, flags):
    """Without a skin the lists are renewed in each step, which also shifts the domains a little."""
    config = warm({"pairlistdist": 7, "timestep": 1e-6, "DCDfreq": 1}, "run 1")
    planned = run_md(config, "--plan-ranks", ranks, *flags, backend=backend).results["plan"]
    counted = run_md(config, *flags, backend=backend, ranks=ranks).report["counts"]["steps"]
    assert {"update", "sample", "energy_line", "frame", "renewal"} < set(counted)
    for kind, counts in counted.items():
        for name, error in {"sums": 0, "sum_bytes": 0, "bytes": 0.35, "work": 0.35}.items():
            want = planned["steps"][kind].get(name, {"total": 0})["total"] * counts["calls"]
            assert counts[name]["total"] == pytest.approx(want, rel=error), (kind, name)


@pytest.mark.parametrize(("ranks", "backend", "flags"), LAYOUTS)
def test_the_plan_is_what_a_run_counts(warm, ranks, backend, flags):
    """The solution has bonded terms across domains; the narrow ones borrow from afar."""
    config = warm({}, "run 0")
    planned = run_md(config, "--plan-ranks", ranks, *flags, backend=backend).results["plan"]
    counted = run_md(config, *flags, backend=backend, ranks=ranks).report["counts"]["steps"]
    ((kind, counts),) = counted.items()
    for name in ("exchanges", "messages", "bytes", "work"):
        assert counts[name] == planned["steps"][kind][name], name


def test_two_ranks_keep_most_of_their_bricks():
    """The two transposes send half of the grid. Whole bricks would add more than all of it."""
    plan = plan_of("--waterBox", 48, "--PME", "on", "--cutoff", 4, "--switchdist", 3, ranks=2)
    sent = [plan["steps"][kind]["bytes"]["most"] for kind in ("forces_with_mesh", "forces")]
    assert sent[0] - sent[1] < 4 * 48**3 * 1.2


def test_the_large_cases_keep_their_limits():
    """With the wide skin of several GPUs."""
    case = [CONFIGS / "md" / "B.namd", "--pairlistdist", 16]
    few, many = (plan_of(*case, ranks=n) for n in (64, 1024))
    assert few["steps"]["forces_with_mesh"]["bytes"]["most"] <= 10e6
    assert many["steps"]["forces_with_mesh"]["messages"]["most"] <= 200
    assert min(many["mesh_ranks"]) > 1 and np.prod(many["mesh_ranks"]) < 1024
    assert max(many["memory"].values()) * (720 / 400) ** 3 <= 1e9  # a bound for case C


def test_their_mesh_is_as_accurate_as_the_default(tmp_path):
    """A spacing of 1.67 at order 6 beside one of 1 at order 4, against a converged grid."""
    flags = ["--waterBox", 25, "--PME", "on", "--rigidBonds", "all", "--run", 0, "--threads", 1]
    config = tmp_path / "empty.namd"
    config.touch()

    def forces(order, size):
        sizes = [word for axis in "XYZ" for word in (f"--PMEGridSize{axis}", size)]
        return evaluate(
            config, *flags, "--PMEGridSpacing", 1.67, "--PMEInterpOrder", order, *sizes
        ).forces

    exact = forces(8, 64)
    assert np.linalg.norm(forces(6, 15) - exact) < np.linalg.norm(forces(4, 25) - exact)


def test_the_planned_memory_is_what_a_rank_takes():
    flags = ["--waterBox", 90, "--PME", "on", "--rigidBonds", "all", "--run", 0, "--threads", 1]
    log = run("md", *flags, ranks=2).stdout
    taken = float(re.search(r"Memory: (\S+) MB", log)[1]) * 2**20
    assert taken == pytest.approx(plan_of(*flags, ranks=2)["memory"]["cpu"], rel=0.35)


def per_step(*flags, steps=(6, 12), ranks=1):
    """The shim's counts for each rank, the renewals, and the bytes of all messages; each per step
    between two lengths of run."""
    (short, before), (long, after) = (
        cuda_counts("md", *WATER, *flags, "--run", n, ranks=ranks) for n in steps
    )
    n = steps[1] - steps[0]
    counts = [{k: (b[k] - a[k]) / n for k in a} for a, b in zip(before, after, strict=True)]
    sent = [done.report["counts"]["run"]["bytes"]["total"] for done in (short, long)]
    renewals = long.results["list_builds"] - short.results["list_builds"]
    return counts, renewals / n, (sent[1] - sent[0]) / n


def test_a_plain_step_on_one_gpu_takes_few_calls():
    (counts,), renewals, _ = per_step("--waterBox", 10, "--timestep", 0.1)
    assert renewals == 0
    assert counts["calls"] <= 12
    assert (counts["waits"], counts["allocations"], counts["bytes_up"]) == (1, 0, 0)


def test_a_renewal_stays_on_the_devices():
    """Beside the messages the host sees a few counts, and none of the 270 atoms."""
    flags = ["--waterBox", "30,10,10", "--timestep", 0.01, "--pairlistdist"]
    plain, renewing = (per_step(*flags, radius, ranks=2, steps=(4, 6)) for radius in (4.5, 4))
    assert (plain[1], renewing[1]) == (0, 1)
    for before, after in zip(plain[0], renewing[0], strict=True):
        assert after["allocations"] == 0
        assert after["waits"] - before["waits"] <= 6
    for counts, _, sent in (plain, renewing):
        for way in ("bytes_up", "bytes_down"):
            assert counts[0][way] + counts[1][way] == pytest.approx(sent, abs=600 + 2 * 376)


def test_two_gpus_copy_little_for_a_system_like_apoa1():
    """Each of the two downloads what it sends and uploads what the other sends."""
    flags = ["--waterBox", "108.9,108.9,77.8", "--PME", "on", "--pairlistdist", 13.5]
    plan = plan_of(*flags, "--backend", "cuda", ranks=2, build="emulated")
    assert plan["mesh_ranks"] == [1, 1]
    assert plan["steps"]["forces_with_mesh"]["bytes"]["total"] <= 6e6


def test_many_atoms_change_ranks(warm_state, tmp_path):
    """The whole solution flies through the cell, by half a domain along each cut axis."""
    system = solution()
    system.positions = warm_state[0]
    velocities = warm_state[1] + [30, -25, 20]
    settings = {"timestep": 2, "pairlistdist": 8, "rigidTolerance": 1e-12, "PMERanks": "2 2"}
    config = write_solution(tmp_path, system, settings, velocities, "run 4")
    want = run_md(config, backend="reference")
    positions = read_vectors(tmp_path / "out.coor")
    for backend, aware, ranks in [("cpu", "off", 4), ("cuda", "off", 4), ("cuda", "on", 2)]:
        flags = ["--gpu-aware-mpi", aware, "--grid", f"2,{ranks // 2},1"]
        got = run_md(config, *flags, backend=backend, ranks=ranks)
        np.testing.assert_allclose(read_vectors(tmp_path / "out.coor"), positions, 0, 1e-9)
        potentials = (energy_table(done.stdout)["POTENTIAL"] for done in (got, want))
        np.testing.assert_allclose(*potentials, 0, 1e-7)
        assert got.results["list_builds"] >= 5


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_bond_may_span_many_domains(tmp_path, backend):
    positions = np.outer(np.arange(8), [9.0, 0, 0])
    chain = System(["CB", "NB"] * 4, [0] * 8, positions, np.zeros((3, 3)), [(0, 7), (1, 2)])
    config = write_solution(tmp_path, chain, {"PME": None, "rigidBonds": None})
    want = evaluate(config, backend="reference")
    got, done = evaluate_run(config, backend=backend, ranks=4)
    assert_same(got, want)
    counted = done.report["counts"]["steps"]["forces"]
    planned = run_md(config, "--plan-ranks", 4, backend=backend).results["plan"]["steps"]["forces"]
    assert counted["bytes"] == planned["bytes"]


def test_each_text_file_is_read_once(tmp_path):
    """A named pipe can be read only once, and by one rank."""
    config = write_solution(
        tmp_path, solution(), {"binCoordinates": None, "coordinates": "mix.pdb"}
    )
    (tmp_path / "mix.pdb").write_text(pdb_text(solution()))
    want = run_md(config).results["energies"]
    writers = []
    for path in [config, *(tmp_path / f"mix.{ending}" for ending in ("psf", "pdb", "prm"))]:
        kept = path.rename(f"{path}.kept")
        os.mkfifo(path)
        writers.append(subprocess.Popen(["cp", kept, path]))
    try:
        assert run_md(config, ranks=2).results["energies"] == pytest.approx(want)
    finally:
        for writer in writers:
            writer.kill()
            writer.wait()


def test_each_input_is_read_once(tmp_path):
    """The kernel counts the bytes that both ranks read, for 8 ions and for 12,167. `coordinates`
    also gives the restraints and the fixed atoms. The checksums are still those of whole files.
    Neither counted run writes a checkpoint, of which MPI reads some back."""

    def excess_bytes(edge):
        folder, sites = tmp_path / str(edge), np.indices([edge] * 3).reshape(3, -1).T
        folder.mkdir()
        ions = System(["ION"] * edge**3, [0] * edge**3, 5.0 * sites, np.zeros((3, 3)))
        settings = {"coordinates": "mix.pdb", "constraints": "on", "fixedAtoms": "on"}
        settings |= {"fixedAtomsCol": "B", "binVelocities": "mix.vel", "cutoff": 3}
        settings |= {"switchdist": 2, "threads": 1}
        config = write_case(folder, ions, settings, charmm_text() + "! a comment\n" * edge**3)
        (folder / "mix.pdb").write_bytes(gzip.compress(pdb_text(ions).encode(), 0))
        (folder / "mix.vel").write_bytes(coor_bytes(0 * ions.positions))
        inputs = {path.read_bytes() for path in folder.glob("mix.*")}
        state, counts = folder / "state.h5", []
        run_md(config, "--run", 1, "--checkpoint", state, ranks=2)
        for flags in (
            ["--run", 0, "--checkpoint", folder / "none.h5"],
            ["--run", 1, "--restart", state],
        ):
            command = [BUILD / "bin" / "tercet-md", config, *flags]
            done = launch(["sh", "-c", '"$@" && grep rchar /proc/$$/io', "sh", *command], 2)
            assert done.statuses == [0, 0], done.stderr
            counts.append(sum(map(int, re.findall(r"rchar: (\d+)", done.stdout))))
        with h5py.File(state) as file:
            stored = json.loads(file.attrs["checkpoint_inputs"]).values()
        assert {
            (one["bytes"], one["crc32"])
            for value in stored
            if isinstance(value, dict)
            for one in value.get("files", [])
        } == {(len(data), zlib.crc32(data)) for data in inputs}
        return np.array(counts) - sum(map(len, inputs)) - [0, 48 * edge**3]

    assert np.abs(excess_bytes(23) - excess_bytes(2)).max() < 24 * 23**3 / 3


def test_no_rank_holds_a_whole_topology():
    run_c_test("md_templates")


def test_a_frame_goes_only_to_its_writer(tmp_path):
    """139,968 atoms are gathered in two ranges. All that is sent is the other ranks' own atoms."""
    flags = ["--waterBox", 112, "--cutoff", 2, "--switchdist", 1, "--temperature", 0, "--run", 1]
    flags += ["--timestep", 1e-6, "--DCDfreq", 1, "--wrapAll", "on", "--threads", 1]
    one, three = (run("md", *flags, "--outputName", tmp_path / str(n), ranks=n) for n in (1, 3))
    np.testing.assert_allclose(*(read_vectors(tmp_path / f"{n}.coor") for n in (1, 3)), 0, 1e-12)
    frame = three.report["counts"]["steps"]["frame"]
    assert frame["calls"] == 1
    assert frame["bytes"]["total"] == pytest.approx(32 * one.results["atoms"] * 2 / 3, rel=0.01)
    assert frame["sum_bytes"]["most"] == 8


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_cell_may_change_in_every_step(ranks):
    run_c_test("md_cell", ranks)
