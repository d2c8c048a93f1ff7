"""run/scaling and run/compare, started as a user would, in the test's folder."""

import os
import shlex
import subprocess

import pytest

from cluster.conftest import slurm  # noqa: F401
from harness import BUILD, ENVIRONMENT, ROOT, TIMEOUT_SECONDS, launch

QUICK_PROBE = ["--memory", 1, "--rounds", 1, "--patterns", 24]


@pytest.fixture(scope="session")
def probe_file(tmp_path_factory):
    """With emulated GPUs, so that it has every part."""
    path = tmp_path_factory.mktemp("probe") / "probe.json"
    done = launch([BUILD / "sanitized/bin/tercet-probe", *QUICK_PROBE, "--json", path], 2)
    assert done.statuses == [0, 0], done.stderr
    return path


@pytest.fixture
def environment(tmp_path):
    site = tmp_path / "site.sh"
    site.write_text(f"BIN={shlex.quote(str(BUILD / 'bin'))}\n")
    return {**os.environ, **ENVIRONMENT, "TERCET_SITE": str(site)}


@pytest.fixture
def script(tmp_path, environment):
    def run(name, *words, status=0):
        done = subprocess.run(
            [ROOT / "run" / name, *map(str, words)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run
