"""Run the programs on this machine before a deadline, and keep what they report."""

from __future__ import annotations

import math
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tercet import launch, suite
from tercet.launch import Report

LOG_LINES = 40  # of a failed run, at each end


@dataclass(frozen=True)
class Job:
    app: str
    arguments: Sequence[object]
    ranks: int = 1
    threads: int | None = None
    backend: str = "cuda"
    environment: Mapping[str, str] = field(default_factory=dict)
    tool: Sequence[str] = ()  # a command that takes the program's

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        words = [*settings, *self.tool, f"tercet-{self.app}", *map(str, self.arguments)]
        return " ".join([*words, "--backend", self.backend])


@dataclass
class Runner:
    scratch: Path
    deadline: float

    def seconds_left(self, until: float = math.inf) -> float:
        return min(until, self.deadline) - time.monotonic()

    def run(self, job: Job, until: float = math.inf) -> Report:
        """The job's command, status and report. It ends by the earlier of the two times."""
        run: Report = {"command": str(job), "ranks": job.ranks, "status": "out of time"}
        started, seconds = time.monotonic(), self.seconds_left(until)
        if seconds < 1:
            return run
        arguments = [*job.arguments, "--backend", job.backend]
        shape = launch.Shape(job.ranks, job.threads, local=True)
        env = {"XDG_CACHE_HOME": str(self.scratch), **job.environment}
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        outcome = launch.run_app(job.app, arguments, shape, env, seconds, job.tool, folder)
        run |= {"seconds": round(time.monotonic() - started, 2), "report": outcome.report}

        failure = suite.failure_of(outcome) if "--verify" in arguments else outcome.failure
        if not failure:
            return run | {"status": "passed"}
        if outcome.status != launch.TIMED_OUT:
            run |= {"status": "failed", "reason": failure}
        lines = outcome.output.splitlines()
        if len(lines) > 2 * LOG_LINES:
            lines[LOG_LINES:-LOG_LINES] = ["..."]
        return run | {"log": "\n".join(lines)}
