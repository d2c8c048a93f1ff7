"""The parts of gpu-check. Each returns the runs that it made and the figures that they give."""

from __future__ import annotations

import functools
import gzip
import os
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from tercet import gpus, launch, suite
from tercet.gpu_check.jobs import Job, Runner
from tercet.launch import Report

NINE_MASSES = ["--action", "hisq", "--masses", "0.02,0.03,0.05,0.07,0.1,0.15,0.2,0.3,0.5"]
CLOVER = ["--action", "clover", "--kappa", "0.12", "--csw", "1.769"]
CORES = len(os.sched_getaffinity(0))
# Shares of the time that is left, so that a hang does not cost the benchmarks.
SHARE_FOR_KERNELS, SHARE_FOR_SANITIZER = 0.4, 0.25


class Skipped(Exception):
    """The part needs something that is not at hand."""


@dataclass
class Parts:
    runner: Runner
    data: Path | None
    small: bool
    repeats: int
    copy_bandwidth: float | None = None

    # ---- Correctness

    @functools.cached_property
    def exclusive_gpus(self) -> int:
        """How many GPUs there are, if each takes only one process; otherwise 0."""
        shape, seconds = launch.Shape(local=True), self.runner.seconds_left() / 4
        outcome = gpus.start_up("cuda", shape, seconds)
        count = 0 if outcome.failure else len(outcome.report["machine"]["visible_gpus"])
        return count if count and gpus.are_exclusive(count, shape, seconds) else 0

    def cases(self) -> list[suite.Case]:
        return [suite.cases([app])[0] for app in launch.APPS] if self.small else suite.cases()

    def side_by_side(self, jobs: Iterable[Job], share: float) -> list[Report]:
        until = time.monotonic() + share * self.runner.seconds_left()
        with ThreadPoolExecutor(1 if self.exclusive_gpus else min(max(CORES // 2, 1), 6)) as pool:
            runs = list(pool.map(lambda job: self.runner.run(job, until), jobs))
        for run in runs:
            run["verification"] = run.pop("report", {}).get("verification")
        return runs

    def kernels(self) -> Report:
        """The validation suite: both precisions, one and two ranks, and the tuned variants."""
        jobs, ranks = [], [1] if self.exclusive_gpus == 1 else [1, 2]
        if self.find("apoa1.namd") and not self.small:  # large enough to fill a GPU
            jobs.append(Job("md", [*self.apoa1_arguments(), "--run", 0, "--verify"], threads=2))
        for run in suite.runs(self.cases(), ["cuda"], suite.PRECISIONS, ranks):
            if not self.small or (
                run.variant is None and (run.ranks == 1) == (run.precision == "mixed")
            ):
                jobs.append(
                    Job(run.case.app, run.arguments, run.ranks, 1, environment=run.environment)
                )
        left_out = "two ranks, since the one GPU is in exclusive-process mode"
        runs = self.side_by_side(jobs, SHARE_FOR_KERNELS)
        return {"runs": runs, "not_exercised": [] if 2 in ranks else [left_out]}

    def sanitizer(self) -> Report:
        cuda = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        tool = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=cuda)
        if not tool:
            raise Skipped("compute-sanitizer was not found")
        options = ["--error-exitcode", "9", "--target-processes", "all"]
        options += ["--report-api-errors", "no"]
        jobs = [
            Job(
                case.app,
                [case.config],
                threads=1,
                environment={"TERCET_VARIANT": "0"},
                tool=[tool, "--tool", kind, *options],
            )
            for case in self.cases()
            for kind in case.sanitizers
        ]
        return {"runs": self.side_by_side(jobs, SHARE_FOR_SANITIZER)}

    # ---- Speed

    def median_run(self, job: Job, cost: Callable[[Report], float], repeats: int = 0) -> Report:
        """The run of median cost (of two, the lower), with the costs of all; or one that failed."""
        runs = []
        for _ in range(repeats or self.repeats):
            runs.append(self.runner.run(job))
            if runs[-1]["status"] != "passed":
                return runs[-1]
        costs = [cost(run["report"]) for run in runs]
        median = sorted(costs)[(len(costs) - 1) // 2]
        return runs[costs.index(median)] | {"median": median, "of_runs": costs}

    def limits(self) -> Report:
        """The GPU's copy bandwidth and peak FLOP/s."""
        brief = ["--memory", 1, "--rounds", 1] if self.small else []
        run = self.runner.run(Job("probe", ["--parts", "gpu", *brief], threads=1))
        figures = run["report"]["results"]["gpu"] if run["status"] == "passed" else {}
        self.copy_bandwidth = figures.get("copy_gbyte_per_second")
        return {"figures": figures, "runs": [run]}

    def gauge_field(self) -> tuple[list[object], list[Report]]:
        """The arguments that read the benchmarks' field, and any run that had to make it."""
        path = self.runner.scratch / "gauge.milc"
        lattice = "4,4,4,4" if self.small else "32,32,32,32"
        arguments = ["--lattice", lattice, "--beta", 6, "--seed", 77, "--sweeps", 12]
        making = Job("lqcd", [*arguments, "--save-gauge", path], backend="cpu")
        return ["--gauge", path], [] if path.exists() else [self.runner.run(making)]

    def stencils(self) -> Report:
        field, runs = self.gauge_field()
        figures: Report = {}
        for name, action in (("hisq", NINE_MASSES), ("clover", CLOVER)):
            runs.append(
                self.runner.run(Job("lqcd", [*field, *action, "--benchmark", self.repeats]))
            )
            if runs[-1]["status"] != "passed":
                continue
            for form, hop in runs[-1]["report"]["results"]["benchmark"].items():
                if isinstance(hop, dict):
                    rate = figures[f"{name}_{form}_gbyte_per_second"] = hop["gbyte_per_second"]
                    if self.copy_bandwidth:
                        figures[f"{name}_{form}_share_of_copy"] = rate / self.copy_bandwidth
        return {"figures": figures, "runs": runs}

    def nine_masses(self) -> Report:
        """The same solve on the GPU and on 8 cores, which must give the same correlators."""
        field, runs = self.gauge_field()
        job = Job("lqcd", [*field, *NINE_MASSES], threads=min(CORES, 8))
        gpu = self.median_run(job, solve_seconds)
        cpu = self.median_run(replace(job, backend="cpu"), solve_seconds, repeats=1)
        figures = {"gpu_seconds": gpu.get("median"), "cpu_seconds": cpu.get("median")}
        if gpu["status"] == cpu["status"] == "passed":
            rows = zip(*(run["report"]["results"]["pion"] for run in (gpu, cpu)), strict=True)
            error = max(
                abs(a - b) / max(want) for got, want in rows for a, b in zip(got, want, strict=True)
            )
            figures |= {"speedup": cpu["median"] / gpu["median"], "correlator_difference": error}
            if error > 1e-7:
                gpu.update(status="failed", reason="the correlators differ from the CPU's")
        return {"figures": figures, "runs": [*runs, gpu, cpu]}

    def find(self, name: str) -> Path | None:
        return min(self.data.rglob(name), default=None) if self.data else None

    def input_file(self, name: str) -> Path:
        path = self.find(name)
        if not path:
            raise Skipped(f"{name} is not in the folder of --data")
        return path

    def hartree_fock(self, name: str, arguments: list[object], repeats: int) -> Report:
        job = Job("scf", ["--molecule", self.input_file(name), *arguments])
        run = self.median_run(job, seconds_per_cycle, repeats)
        if run["status"] != "passed":
            return {"runs": [run]}
        figures = {key: run["report"]["results"][key] for key in ("iterations", "total_energy")}
        return {"figures": {"seconds_per_cycle": run["median"], **figures}, "runs": [run]}

    def valinomycin(self) -> Report:
        return self.hartree_fock("valinomycin.xyz", ["--basis", "6-31G"], self.repeats)

    def protein(self) -> Report:
        return self.hartree_fock("bpti_water.xyz", ["--basis", "STO-3G", "--charge", 6], 1)

    def apoa1_arguments(self) -> list[object]:
        """For a copy of the benchmark's folder, with any gzipped files unpacked."""
        config, copy = self.input_file("apoa1.namd"), self.runner.scratch / "apoa1"
        copy.mkdir(exist_ok=True)
        for path in filter(Path.is_file, config.parent.iterdir()):
            if path.suffix == ".gz":
                (copy / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
            else:
                shutil.copyfile(path, copy / path.name)
        return [copy / config.name, "--outputName", "out"]

    def apoa1(self) -> Report:
        job = Job("md", self.apoa1_arguments())
        run = self.median_run(job, lambda report: float(report["results"]["ms_per_step"]))
        return {"figures": {"ms_per_step": run.get("median")}, "runs": [run]}


def solve_seconds(report: Report) -> float:
    return float(report["timings"]["solve"]["seconds"])


def seconds_per_cycle(report: Report) -> float:
    return float(report["results"]["seconds_per_iteration"])
