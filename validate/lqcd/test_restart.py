"""A run that is stopped again and again, on changing ranks and back ends, gives the same answer."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import refused, run

FIELD = ("--lattice", "4,4,4,4", "--beta", 1, "--sweeps", 2)
HISQ = ("--action", "hisq", "--masses", "0.05,0.2")
CPU, TWO_RANKS, CUDA = (1, "native", "cpu"), (2, "native", "reference"), (1, "sanitized", "cuda")
STOP = ("--checkpoint", "c.h5", "--time-limit", 1e-6)


def limp(folder, arguments, ways):
    """Stop at the first chance, once in each way, and then finish. Returns the datasets and groups
    that the checkpoints had."""
    seen, restart = set(), []
    for ranks, build, backend in ways:
        options = {"ranks": ranks, "build": build, "cwd": folder, "status": 75}
        run("lqcd", *arguments, "--backend", backend, *STOP, *restart, **options)
        assert not (folder / "got.h5").exists() and not list(folder.glob("*.tmp"))
        restart = ["--restart", "c.h5"]
        with h5py.File(folder / "c.h5") as file:
            seen |= set(file)
    run("lqcd", *arguments, *restart, cwd=folder)
    return seen


def test_generated_field_keeps_its_bits(solve, tmp_path):
    solve(*FIELD, "--save-gauge", "want", cwd=tmp_path)
    arguments = [*FIELD, *HISQ, "--save-gauge", "got"]
    assert limp(tmp_path, arguments, [TWO_RANKS, CPU, CPU]) == {"gauge", "solves", "solutions"}
    assert (tmp_path / "got").read_bytes() == (tmp_path / "want").read_bytes()


@pytest.mark.parametrize(
    ("quarks", "ways", "state"),
    [
        ("hisq --masses 3,0.05,0.2 --naik-epsilon -0.1,0,0", [CUDA, TWO_RANKS, CPU], "solutions"),
        ("hisq --masses 4,5 --generate-u1 --charge 0.7 --splitting", [CPU, CPU, TWO_RANKS], "kept"),
        ("clover --kappa 0.05 --csw 1 --precision double", [CPU, TWO_RANKS, CPU, CPU], "solutions"),
    ],
)
def test_solves_go_on(solve, tmp_path, quarks, ways, state):
    arguments = [*FIELD[:-1], 1, "--action", *quarks.split(), "--propagators", "--verify"]
    solve(*arguments, "--output", "want.h5", cwd=tmp_path)
    assert {state, "propagators"} <= limp(
        tmp_path, [*arguments, "--output", "got.h5"], [CPU, *ways]
    )
    # Each is within the residual of 1e-10 over twice the mass.
    with h5py.File(tmp_path / "want.h5") as want, h5py.File(tmp_path / "got.h5") as got:
        names = [name for name in want if name.startswith("pion")]
        for name in [*names, *(f"propagators/{piece}" for piece in want["propagators"])]:
            assert np.allclose(got[name], want[name], rtol=0, atol=2e-9), name


def test_checkpoints_leave_a_run_as_it_was(solve, tmp_path):
    often = solve(*FIELD, *HISQ, "--checkpoint", tmp_path / "c.h5", "--checkpoint-interval", 0)
    assert often.report["checkpoint"]["written"] > 4
    assert often.results == solve(*FIELD, *HISQ).results


def test_another_field_is_refused_but_not_another_name(solve, tmp_path):
    for seed, name in [(1, "a"), (1, "moved"), (2, "b")]:
        solve(*FIELD, "--seed", seed, "--save-gauge", name, cwd=tmp_path)
    solve("--gauge", "a", *HISQ, *STOP, status=75, cwd=tmp_path)
    again = [*HISQ, "--restart", "c.h5"]
    assert "'gauge' differs" in refused("lqcd", "--gauge", "b", *again, cwd=tmp_path)
    assert "'solver' differs" in refused(
        "lqcd", "--gauge", "a", *again, "--solver", "gcr-dd", cwd=tmp_path
    )
    solve("--gauge", "moved", *again, ranks=2, cwd=tmp_path)


def test_stored_checkpoint_of_format_1_goes_on(solve):
    case = ["--lattice", "2,2,2,4", "--beta", 6, "--sweeps", 1, *HISQ[:3], 0.1]
    resumed = solve(*case, "--restart", Path(__file__).with_name("checkpoint_1.h5"))
    assert "flops" not in resumed.report["timings"]["heatbath"]
    assert np.allclose(resumed.results["pion"], solve(*case).results["pion"], rtol=1e-8, atol=0)


def stop_after_a_source(solve, folder, *arguments):
    restart = []
    while True:
        done = solve(*arguments, *STOP, *restart, status=75, cwd=folder)
        assert done.report["verification"]["verdict"] != "PASSED"
        restart = ["--restart", "c.h5"]
        with h5py.File(folder / "c.h5") as file:
            if "solves" in file and file["solves/sources"][0]:
                return


@pytest.mark.parametrize(("before", "verdict"), [(["--verify"], "PASSED"), ([], "INCOMPLETE")])
def test_only_a_run_that_was_wholly_checked_has_passed(solve, tmp_path, before, verdict):
    case = [*FIELD[:-1], 0, "--action", "clover", "--kappa", 0.05, "--csw", 1]
    case += ["--precision", "double"]
    stop_after_a_source(solve, tmp_path, *case, *before)
    done = solve(*case, "--restart", "c.h5", "--verify", cwd=tmp_path)
    assert done.report["verification"]["verdict"] == verdict


def test_finished_sources_without_errors_are_solved_again(solve, tmp_path):
    """Such are the checkpoints of the first release, whose far slices may be wrong."""
    case = [*FIELD[:-1], 0, "--action", "clover", "--kappa", 0.05, "--csw", 1]
    case += ["--precision", "double"]
    stop_after_a_source(solve, tmp_path, *case)
    with h5py.File(tmp_path / "c.h5", "r+") as file:
        del file["solves/pion_error"]
    done = solve(*case, "--restart", "c.h5", "--verify", cwd=tmp_path)
    assert "solved again" in done.stderr and "verification = PASSED" in done.stdout
    assert np.allclose(done.results["pion"], solve(*case).results["pion"], rtol=1e-8, atol=0)


def test_a_path_may_hold_a_colon(solve, tmp_path):
    (tmp_path / "07:00").mkdir()
    files = ["--save-gauge", "07:00/a:u", "--generate-u1", "--save-u1", "07:00/a:a"]
    made = solve(*FIELD, *files, ranks=2, cwd=tmp_path).results
    read = solve("--gauge", "07:00/a:u", "--u1", "07:00/a:a", ranks=2, cwd=tmp_path).results
    for key in ("plaquette", "u1_plaquette_spatial"):
        assert read[key] == made[key]
