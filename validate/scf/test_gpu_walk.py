"""The cuda back end with many batches of kets and long walks over the bras, against the cpu one."""

import json

import h5py
import numpy as np
import pytest

from harness import CONFIGS, cuda_counts, run

SUITE = CONFIGS / "scf/suite"


@pytest.fixture(scope="module")
def ice(tmp_path_factory):
    """The flags that start from its converged density, and the gradient and Fock matrix there."""
    folder = tmp_path_factory.mktemp("walk")
    flags = ("--waters", 16, "--basis", SUITE / "small.gbs", "--threads", 1)
    exact = ("--backend", "cpu", "--precision", "double", "--screening", 1e-14)
    done = run(
        "scf", *flags, *exact, "--tolerance", 1e-8, "--gradient", "--output", folder / "a.h5"
    )
    with h5py.File(folder / "a.h5") as file:
        fock = file["fock"][:]
    flags += ("--guess", folder / "a.h5", "--backend", "cuda")
    return flags, np.array(done.results["gradient"]), fock


@pytest.mark.parametrize(("variant", "gpus"), [("1", 1), ("3", 2)])
def test_launch_shapes_give_the_same_matrix(tmp_path, ice, variant, gpus):
    env = {"TERCET_VARIANT": variant, "TERCET_SHIM_DEVICES": str(gpus), "TERCET_SHIM_SHUFFLE": "7"}
    flags = (*ice[0], "--first-build", "--output", tmp_path / "b.h5")
    run("scf", *flags, build="emulated", env=env)
    with h5py.File(tmp_path / "b.h5") as file:
        np.testing.assert_allclose(file["fock"][:], ice[2], rtol=0, atol=2e-8)


def test_the_gradient_walks_all_batches(ice):
    done = run("scf", *ice[0], "--gradient", build="emulated")
    np.testing.assert_allclose(done.results["gradient"], ice[1], rtol=0, atol=1e-6)


def test_queues_keep_the_lanes_of_a_warp_at_work(ice):
    _, (counts,) = cuda_counts("scf", *ice[0], "--first-build")
    assert counts["thread_trips"] > 0.5 * 32 * counts["warp_trips"]


def test_an_iteration_on_one_gpu_allocates_and_copies_no_matrix():
    flags = ("--waters", 2, "--basis", SUITE / "small.gbs", "--tolerance")
    (short, (few,)), (long, (many,)) = (cuda_counts("scf", *flags, t) for t in (1e-4, 1e-7))
    more = long.results["iterations"] - short.results["iterations"]
    copied = sum(many[way] - few[way] for way in ("bytes_up", "bytes_down"))
    assert more > 2 and many["allocations"] == few["allocations"] and copied < 2000 * more


def test_trials_of_the_shapes_leave_no_trace_in_the_result(tmp_path):
    env = {"TERCET_VARIANT": "", "XDG_CACHE_HOME": str(tmp_path)}
    flags = ("--waters", 1, "--basis", "STO-3G", "--backend", "cuda", "--first-build", "--verify")
    run("scf", *flags, build="emulated", env=env)
    (cache,) = tmp_path.glob("tercet/*.json")
    assert any("scf_exchange" in key for key in json.loads(cache.read_text()))


def test_too_little_memory_is_found_before_the_first_build(ice):
    done = run("scf", *ice[0], build="emulated", env={"TERCET_SHIM_MEMORY_MIB": "2"}, status=1)
    assert "out of GPU memory" in done.stderr and "ranks with a GPU each would do" in done.stderr


def test_the_memory_check_counts_the_stack_of_all_resident_threads():
    """The shim's 4,096 threads have 1 KiB each from the start. The tables take 2 MiB."""
    env = {"TERCET_SHIM_MEMORY_MIB": "40", "TERCET_SHIM_STACK_BYTES": str(21 << 10)}
    done = run("scf", SUITE / "rhf.ini", "--backend", "cuda", build="emulated", env=env, status=1)
    assert "out of GPU memory: 83 MiB are needed" in done.stderr
