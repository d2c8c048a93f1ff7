"""What the tests share: running Tercet's programs and C tests under MPI."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CONFIGS = ROOT / "configs"
BUILD = ROOT / os.environ.get("TERCET_BUILD", "build")
# "emulated" runs the CUDA sources on the shim; "sanitized" does too, under ASan and UBSan.
BUILDS = {"native": BUILD, "emulated": BUILD / "emulated", "sanitized": BUILD / "sanitized"}
MPIEXEC = shlex.split(os.environ.get("TERCET_MPIEXEC", "mpiexec.mpich"))
WITH_OPEN_MPI = "(Open" in subprocess.getoutput(shlex.join([MPIEXEC[0], "--version"]))
ENVIRONMENT = {
    "UCX_TLS": "self,sm",  # no TCP ports
    "HWLOC_PLUGINS_PATH": "/nonexistent",  # no probing of X11 displays
    "HWLOC_COMPONENTS": "-linux:pci,-linux:io",  # a fifth of the time that MPI takes to start
    "OPENBLAS_NUM_THREADS": "1",
    "TERCET_VARIANT": "0",  # no tuning, so that a test always runs the same kernels
    "LSAN_OPTIONS": f"detect_leaks={not WITH_OPEN_MPI:d}",  # Open MPI has leaks of its own
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # Open MPI, made to behave as MPICH does: any user, any number of ranks, no binding, no TCP.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_ess_singleton_isolated": "1",
}
# A launcher may kill the other ranks at the first failure, so a rank that fails gives them time.
RECORD_STATUS = """
"$@"; status=$?; echo $status >>"$0"
[ $status = 0 ] || for _ in $(seq 100); do [ $(wc -l <"$0") -ge {ranks} ] && break; sleep 0.02; done
exit $status"""
TIMEOUT_SECONDS = 300


@dataclass
class Run:
    """A finished job: each rank's exit status, what was printed, and the JSON report if any."""

    statuses: list[int]
    stdout: str
    stderr: str
    report: dict[str, Any]

    @property
    def results(self) -> Any:
        return self.report["results"]


def launch(
    command: Sequence[object],
    ranks: int = 1,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Run:
    """Run any command on `ranks` ranks, by default in an empty folder."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "statuses")
        log.touch()
        record = ["sh", "-c", RECORD_STATUS.format(ranks=ranks), str(log)]
        launcher = [*MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
        done = subprocess.run(
            [*launcher, *record, *map(str, command)],
            cwd=cwd or scratch,
            env={**os.environ, **ENVIRONMENT, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        statuses = [int(word) for word in log.read_text().split()]
        return Run(statuses, done.stdout, done.stderr, {})


def run(
    app: str,
    *arguments: object,
    ranks: int = 1,
    build: str = "native",
    status: int = 0,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Run:
    """Run tercet-APP; assert that every rank ends with `status`, and the report's rank count."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        program = BUILDS[build] / "bin" / f"tercet-{app}"
        done = launch([program, "--json", report, *arguments], ranks, env, cwd)
        assert done.statuses == [status] * ranks, f"{done.statuses}\n{done.stdout}{done.stderr}"
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
        if status == 0 or report.exists():
            done.report = json.loads(report.read_text())
            assert done.report["machine"]["ranks"] == ranks
        return done


def cuda_counts(
    app: str, *arguments: object, ranks: int = 1, env: Mapping[str, str] | None = None
) -> tuple[Run, list[dict[str, int]]]:
    """Run the cuda back end on the shim. Also return what each rank asked of CUDA in the whole run;
    the difference between two runs gives the counts of the steps that one has more."""
    with tempfile.NamedTemporaryFile("r") as log:
        env = {"TERCET_SHIM_COUNTS": log.name, **(env or {})}
        done = run(app, "--backend", "cuda", *arguments, ranks=ranks, build="emulated", env=env)
        return done, sorted(map(json.loads, log), key=lambda counts: counts["rank"])


def refused(
    app: str, *arguments: object, ranks: int = 2, build: str = "native", cwd: Path | None = None
) -> str:
    """Assert that the input gets one message and status 2 on every rank; return the message."""
    done = run(app, *arguments, ranks=ranks, build=build, status=2, cwd=cwd)
    assert done.stderr.count(f"tercet-{app}: error: ") == 1, done.stderr
    return done.stderr


def run_c_test(
    name: str, ranks: int = 1, build: str = "emulated", env: Mapping[str, str] | None = None
) -> None:
    """Run the cmocka program of validate/PART/test_NAME.c, named PART_NAME, and assert success."""
    program = BUILDS[build] / "tests" / name
    done = launch([program], ranks, {"TERCET_TEST_RANKS": str(ranks), **(env or {})})
    assert done.statuses == [0] * ranks, f"{done.statuses}\n{done.stdout}{done.stderr}"
    assert "[  PASSED  ]" in done.stderr + done.stdout
