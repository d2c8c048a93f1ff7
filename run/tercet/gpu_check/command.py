"""Check the CUDA back ends on this machine's GPU, then time them; see docs/gpu.md.

It goes on after a failure and writes one JSON report for each part. The exit status is 1 if any
part failed or ran out of time."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tercet import launch
from tercet.gpu_check.jobs import Runner
from tercet.gpu_check.parts import CORES, Parts, Skipped
from tercet.gpu_check.publishing import publishable
from tercet.launch import ROOT, Report

PARTS: dict[str, Callable[[Parts], Report]] = {
    "kernels": Parts.kernels,
    "sanitizer": Parts.sanitizer,
    "limits": Parts.limits,
    "apoa1": Parts.apoa1,
    "valinomycin": Parts.valinomycin,
    "stencils": Parts.stencils,
    "nine-masses": Parts.nine_masses,
    "protein": Parts.protein,
}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    try:
        site = launch.site()
    except launch.LaunchError as error:
        parser.error(str(error))
    add = parser.add_argument
    add("--output", type=Path, default="gpu-reports", help="folder for the reports (%(default)s)")
    add("--data", type=Path, help="folder above valinomycin.xyz, bpti_water.xyz and apoa1.namd")
    add("--parts", default=",".join(PARTS), help="in the order to run them (%(default)s)")
    add("--seconds", type=float, default=470, help="stop after so long (%(default)s)")
    add("--repeats", type=int, default=3, help="runs of a benchmark, for a median (%(default)s)")
    add("--small", action="store_true", help="few and tiny cases, for the emulated build")
    add("--bin", type=Path, default=site.bin, help="the folder of the programs")
    add("--mpiexec", type=shlex.split, default=site.mpiexec, help="launcher, before -n RANKS")
    options = parser.parse_args()

    options.parts = [name.strip() for name in options.parts.split(",")]
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part '{unknown[0]}'; the parts are {', '.join(PARTS)}")
    if not options.seconds > 0 or options.repeats < 1:
        parser.error("--seconds and --repeats must be positive")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    if not any(options.bin.glob("tercet-*")):
        parser.error(f"{options.bin} holds no programs; run make, or give --bin")
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=options.output).close()
    except OSError as error:
        parser.error(f"cannot write to {options.output}: {error.strerror}")
    site.bin, site.mpiexec = options.bin.resolve(), options.mpiexec
    return options


def output_of(*command: str) -> str | None:
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None


def describe_host() -> Report:
    cards = output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    gpu, _, driver = (cards or "none, none").partition("\n")[0].rpartition(", ")
    commit = output_of(str(ROOT / "run/packaging/commit"))
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "gpu": gpu,
        "driver": driver,
        "cpu": cpu and cpu[1],
        "cores": CORES,
        "commit": (commit or "unknown").strip(),
        "date": time.strftime("%Y-%m-%d"),
    }


def run_part(name: str, parts: Parts) -> Report:
    try:
        outcome = PARTS[name](parts)
    except Skipped as reason:
        return {"status": "skipped", "reason": str(reason)}
    except Exception as error:  # the other parts still have their turn
        return {"status": "failed", "reason": repr(error)}
    statuses = {run["status"] for run in outcome["runs"]}
    return {
        "status": next(s for s in ("failed", "out of time", "passed") if s in statuses)
    } | outcome


def show(report: Report) -> None:
    lines = [f"{report['part']}: {report['status']}, {report['seconds']} s"]
    lines += [report["reason"]] if "reason" in report else []
    figures = report.get("figures", {})
    lines += [f"{key} = {value:.10g}" for key, value in figures.items() if value is not None]
    for run in report.get("runs", []):
        if run["status"] != "passed":
            lines.append(f"{run['command']}: {run.get('reason', run['status'])}")
    lines += [f"not exercised: {what}" for what in report.get("not_exercised", [])]
    print("\n    ".join(lines), flush=True)


def main() -> int:
    options = read_options()
    deadline = time.monotonic() + options.seconds
    host, statuses = describe_host(), set()
    data = options.data and options.data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch), deadline)
        parts = Parts(runner, data, options.small, options.repeats)
        folders = [ROOT, launch.site().bin.parent, runner.scratch, *([data] if data else [])]
        for name in options.parts:
            started = time.monotonic()
            outcome = run_part(name, parts)
            seconds = round(time.monotonic() - started, 1)
            report = publishable({"part": name, **host, "seconds": seconds, **outcome}, folders)
            (options.output / f"{name}.json").write_text(json.dumps(report, indent=1) + "\n")
            show(report)
            statuses.add(report["status"])
    return not statuses <= {"passed", "skipped"}
