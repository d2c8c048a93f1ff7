"""The validation suite passes on the shim, and launches every kernel that the programs hold."""

from concurrent.futures import ThreadPoolExecutor

import kernel_coverage
from harness import BUILDS


def test_no_kernel_is_left_out():
    programs = ["lqcd", "scf", "md", "probe"]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(kernel_coverage.unlaunched_kernels, programs)) == [[]] * len(programs)


def test_kernels_that_are_left_out_are_named(monkeypatch, tmp_path):
    one_case = [BUILDS["emulated"] / "bin/tercet-md", "S", "--waterBox", 16, "--cutoff", 5]
    one_case += ["--switchdist", 4, "--backend", "cuda"]
    monkeypatch.setattr(kernel_coverage, "commands_for", lambda app: [one_case])
    monkeypatch.setattr(kernel_coverage, "KEPT", tmp_path)
    missed = kernel_coverage.unlaunched_kernels("md")
    assert {"pme_real.cu.32 spread<4>", "pme_real.cu.64 spread<4>"} <= set(missed)
    pair_kernels = [title.split()[0][-2:] for title in missed if "run_jobs" in title]
    assert 0 < pair_kernels.count("32") < pair_kernels.count("64")  # the run was in mixed precision
