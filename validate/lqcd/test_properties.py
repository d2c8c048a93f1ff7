"""Properties that hold for any lattice and rank grid, tried on some that are drawn from a seed."""

import itertools
import math
import random

import numpy as np
import pytest

MOST_SITES, MOST_RANKS = 1000, 4
QUARKS = [
    ["--action", "hisq", "--masses", "0.5,1", "--source", "z2"],
    ["--action", "clover", "--kappa", 0.08, "--csw", 1.2],
    ["--action", "asqtad", "--masses", 0.5, "--u0", 0.9, "--solver", "gcr-dd"],
]


def commas(numbers):
    return ",".join(map(str, numbers))


def draw_extents(rng):
    while True:
        extents = rng.choices([2, 4, 6, 8, 10], k=4)
        if max(extents) > 4 and math.prod(extents) <= MOST_SITES:
            return extents


def draw_grid(rng, extents):
    """Several ranks, each with at least two layers; their boxes may differ."""
    grids = itertools.product(*(range(1, extent // 2 + 1) for extent in extents))
    return rng.choice([grid for grid in grids if 1 < math.prod(grid) <= MOST_RANKS])


def solve_on(solve, grid, *arguments, **options):
    return solve(*arguments, "--grid", commas(grid), ranks=math.prod(grid), **options).results


def rough_field(extents, seed):
    return ["--lattice", commas(extents), "--beta", 5.5, "--sweeps", 1, "--seed", seed]


@pytest.mark.parametrize("seed", range(3))
def test_fields_written_on_one_grid_read_back_on_another(solve, seed, tmp_path):
    rng = random.Random(seed)
    extents = draw_extents(rng)
    making = [*rough_field(extents, seed), "--generate-u1", "--save-gauge", "u", "--save-u1", "a"]
    copying = ["--gauge", "u", "--u1", "a", "--save-gauge", "u2", "--save-u1", "a2"]
    made = solve_on(solve, draw_grid(rng, extents), *making, cwd=tmp_path)
    read = solve_on(solve, draw_grid(rng, extents), *copying, cwd=tmp_path)
    assert read["lattice"] == extents
    for key in ("plaquette_spatial", "plaquette_temporal", "link_trace", "u1_plaquette_temporal"):
        assert read[key] == pytest.approx(made[key], rel=0, abs=1e-14)
    for name in "ua":
        assert (tmp_path / f"{name}2").read_bytes() == (tmp_path / name).read_bytes()


@pytest.mark.parametrize("seed", range(100, 106))
def test_any_decomposition_gives_the_answer_of_one_rank(solve, seed):
    rng = random.Random(seed)
    extents = draw_extents(rng)
    origin = ["--origin", commas(map(rng.randrange, extents))]
    case = [*rough_field(extents, seed), *QUARKS[seed % len(QUARKS)], *origin, "--tolerance", 1e-13]
    want = solve(*case, "--threads", 1).results
    got = solve_on(solve, draw_grid(rng, extents), *case, "--threads", rng.randint(1, 3))
    np.testing.assert_allclose(got["pion"], want["pion"], rtol=1e-9)
