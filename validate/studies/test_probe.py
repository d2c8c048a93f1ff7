"""tercet-probe, and the C tests of this folder. No test depends on how long anything took."""

import json
import statistics

import pytest

from harness import refused, run, run_c_test


def test_model():
    run_c_test("studies_model", build="sanitized")


def test_gpu_aware_mpi():
    run_c_test("studies_gpu_mpi", 2, "sanitized")


def test_every_part_is_measured(probe_file):
    report = json.loads(probe_file.read_text())
    results = report["results"]
    for part, count in {"memory": 4, "peak": 2, "gpu": 8, "exchange": 3}.items():
        assert sum(value > 0 for value in results[part].values()) == count, part
    for part in ("messages", "gpu_messages", "allreduce"):
        sizes, times = results[part]["bytes"], results[part]["us"]
        assert results[part]["latency_us"] == times[0] > 0
        assert results[part]["gbyte_per_second"] == pytest.approx(sizes[-1] / times[-1] / 1000)
    assert [check["passed"] for check in report["verification"]["checks"]] == [True] * 3
    assert report["machine"]["gpu_aware_mpi"] == "off (the MPI library does not offer it)"


def test_the_score_is_that_of_the_patterns_left_out(probe_file):
    model = json.loads(probe_file.read_text())["results"]["model"]
    measured = model["left_out_measured_us"]
    pairs = list(zip(measured, model["left_out_predicted_us"], strict=True))
    assert (model["patterns_fitted"], len(pairs)) == (16, 8)
    unexplained = statistics.fmean((a - b) ** 2 for a, b in pairs) / statistics.pvariance(measured)
    assert model["r_squared"] == pytest.approx(1 - unexplained)
    errors = [abs(b / a - 1) for a, b in pairs]
    assert model["median_relative_error"] == pytest.approx(statistics.median(errors))


def test_irregular_patterns_arrive_among_several_ranks():
    flags = ("--backend", "cpu", "--parts", "network", "--rounds", 1, "--patterns", 24)
    assert run("probe", *flags, ranks=3).report["verification"]["verdict"] == "PASSED"


def test_parts_that_cannot_be_measured():
    assert "at least 2 ranks" in refused("probe", "--parts", "network", ranks=1)
    assert "cuda" in refused("probe", "--parts", "gpu", "--backend", "cpu")
