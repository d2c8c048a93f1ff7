"""The toy program of test_toy.c, as a fixture."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import BUILDS, Run, launch


@pytest.fixture
def toy(tmp_path: Path) -> Callable[..., Run]:
    """Run it under the sanitizers in the test's folder; assert each rank's status and one error."""

    def run(*arguments: object, ranks: int = 1, status: int = 0, gpus: int = 0) -> Run:
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        command = [BUILDS["sanitized"] / "tests" / "common_toy", "--json", report, *arguments]
        done = launch(command, ranks, {"TERCET_SHIM_DEVICES": str(gpus)}, tmp_path)
        assert done.statuses == [status] * ranks, done.stderr
        assert done.stderr.count(": error: ") == (status in (1, 2)), done.stderr
        if report.exists():
            done.report = json.loads(report.read_text())
            assert done.report["machine"]["ranks"] == ranks
        return done

    return run
