"""For gpu-check: run the programs before a deadline, and keep what they report."""

from __future__ import annotations

import json
import math
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
LONGEST_LIST = 32  # longer ones, such as orbital energies, are left out of the reports
TIMED_OUT = (124, 137, -9)  # the statuses of timeout(1)


@dataclass(frozen=True)
class Job:
    app: str
    arguments: Sequence[object]
    ranks: int = 1
    threads: int | None = None
    backend: str = "cuda"
    environment: Mapping[str, str] = field(default_factory=dict)
    tool: Sequence[str] = ()  # a command that takes the program's


@dataclass
class Runner:
    programs: Path
    mpiexec: Sequence[str]
    scratch: Path
    deadline: float

    def run(self, job: Job, until: float = math.inf) -> Json:
        """The job's command, status and report. It never raises, and ends by the earlier time."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        command = [*self.mpiexec, "-n", str(job.ranks)] if job.ranks > 1 else []
        command += [*job.tool, str(self.programs / f"tercet-{job.app}"), *map(str, job.arguments)]
        command += ["--backend", job.backend]
        command += ["--threads", str(job.threads)] if job.threads else []
        settings = [f"{name}={value}" for name, value in job.environment.items()]
        outcome: Json = {"command": " ".join(settings + command), "status": "out of time"}

        started = time.monotonic()
        seconds = min(until, self.deadline) - started
        if seconds < 1:
            return outcome
        with open(folder / "log", "w") as log:
            status = subprocess.call(
                ["timeout", "-k", "2", f"{seconds:.1f}", *command, "--json", "report.json"],
                cwd=folder,
                env={**os.environ, "XDG_CACHE_HOME": str(self.scratch), **job.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        outcome["seconds"] = round(time.monotonic() - started, 2)
        try:
            outcome["report"] = json.loads((folder / "report.json").read_text())
            ranks = outcome["report"]["machine"]["ranks"]
            fault = "" if ranks == job.ranks else f"the launcher gave {ranks} rank, not {job.ranks}"
        except (OSError, ValueError):
            fault = "no report was written"
        if status == 0 and not fault:
            outcome["status"] = "passed"
            return outcome
        if status not in TIMED_OUT or time.monotonic() < started + seconds - 0.1:
            outcome["status"] = "failed"
            outcome["reason"] = f"exit status {status}" if status else fault
        lines = (folder / "log").read_text(errors="replace").splitlines()
        outcome["log"] = "\n".join(
            lines if len(lines) <= 80 else [*lines[:40], "...", *lines[-40:]]
        )
        return outcome


def publishable(value: Any, folders: Sequence[Path]) -> Any:
    """Without this machine's folders and name, and without long lists of numbers."""
    if isinstance(value, dict):
        return {
            key: publishable(item, folders)
            for key, item in value.items()
            if key != "host" and not is_long_list(item)
        }
    if isinstance(value, list):
        return [publishable(item, folders) for item in value]
    if isinstance(value, str):
        for folder in sorted(map(str, folders), key=len, reverse=True):
            value = value.replace(folder + "/", "/folder/")
        value = value.replace(f" on {os.uname().nodename} ", " ")
        return re.sub(r"(?<![\w.)])/(?:[^\s/]+/)+", "", value)
    return value


def is_long_list(value: Any) -> bool:
    if not isinstance(value, list) or not value or isinstance(value[0], dict):
        return False
    return len(value) > LONGEST_LIST or is_long_list(value[0])
