"""The kernels' variants that only some lattices or another launch shape bring into use."""

import pytest

FIELD = ["--beta", 6, "--sweeps", 1, "--overrelaxations", 0]
STAGGERED = ["--action", "asqtad", "--masses", 2]
CLOVER = ["--action", "clover", "--kappa", 0.02, "--csw", 1]


def test_slabs_and_streaming_stores(solve):
    done = solve("--lattice", "24,24,8,4", *FIELD, *CLOVER, "--tolerance", 1e-6, "--verify")
    assert "verification = PASSED" in done.stdout


@pytest.mark.parametrize(
    ("quarks", "grid", "ranks"), [(STAGGERED, "1,1,2,2", 4), (CLOVER, "1,1,1,2", 2)]
)
def test_quarter_turns_stand_in_for_cut_axes(solve, quarks, grid, ranks):
    case = ["--lattice", "8,8,8,8", *FIELD, *quarks, "--tolerance", 1e-6, "--grid", grid]
    assert "verification = PASSED" in solve(*case, "--verify", ranks=ranks).stdout


@pytest.mark.parametrize("quarks", [[*STAGGERED, "--source-times", "0,2", "--batch", 2], CLOVER])
def test_lanes_an_odd_distance_apart_along_x(solve, quarks):
    """A slot's even and odd site are then no neighbours, as they are on the reference path."""
    case = ["--lattice", "10,2,6,4", *FIELD, *quarks, "--tolerance", 1e-6, "--verify"]
    assert "verification = PASSED" in solve(*case).stdout


@pytest.mark.parametrize("quarks", [STAGGERED, CLOVER])
def test_the_tuned_launch_shape_changes_no_bit(solve, quarks):
    case = ["--lattice", "4,4,4,6", *FIELD, *quarks, "--tolerance", 1e-6]
    runs = [solve(*case, backend="cuda", env={"TERCET_VARIANT": v}).results for v in "012"]
    assert runs[0]["pion"] == runs[1]["pion"] == runs[2]["pion"]


def test_too_little_gpu_memory_says_how_many_ranks_would_do(solve):
    case = ["--lattice", "16,16,16,16", *FIELD, *STAGGERED]
    done = solve(*case, backend="cuda", env={"TERCET_SHIM_MEMORY_MIB": "100"}, status=1)
    assert "MiB" in done.stderr and "5 ranks" in done.stderr
