"""The runs of a study. Each leaves its report in the study's folder, and none is made twice."""

from __future__ import annotations

import gzip
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tercet import launch
from tercet.launch import Report
from tercet.studies import Failure, read_json, run_tercet, write_whole
from tercet.studies.apps import APPS


@dataclass
class Study:
    app: str
    case: Path
    flags: list[str]
    ranks: list[int]
    repeats: int
    threads: int
    gpu: bool
    weak: bool
    planned_ranks: list[int]
    folder: Path
    probe_ranks: int
    given_probe: Report | None

    def open(self) -> None:
        """Refuse a folder whose reports came from anything else than what would run now."""
        identity = {
            "case": hashlib.sha256(self.case.read_bytes()).hexdigest(),
            "program": hashlib.sha256(launch.program(self.app).read_bytes()).hexdigest(),
            "flags": self.flags,
            "--threads": self.threads,
            "--gpu": self.gpu,
            "--weak and its first rank count": self.weak and self.ranks[0],
        }
        record = self.folder / "study.json"
        earlier = read_json(record) if record.exists() else {}
        changed = [key for key in identity if earlier.get(key) != identity[key]]
        if changed and any(self.folder.glob("runs/ranks-*.json")):
            raise Failure(
                f"{self.folder} holds a study that differs in: {', '.join(changed)}\n"
                "  remove it, or give another --out",
                2,
            )
        if changed:  # such as a first try with a mistyped flag
            (self.folder / "runs").mkdir(parents=True, exist_ok=True)
            for stale in (*self.folder.glob("runs/plan-*"), *self.folder.glob("runs/probe-*")):
                stale.unlink()
            write_whole(record, json.dumps(identity, indent=1))

    def path(self, name: str) -> Path:
        return self.folder / "runs" / f"{name}.json"

    def report(self, name: str, app: str, arguments: Sequence[object], ranks: int) -> Report:
        path = self.path(name)
        if not path.exists():
            print(f"running {name}", flush=True)
            backend = ["--backend", "cuda" if self.gpu else "cpu"]
            shape = launch.Shape(ranks, self.threads, self.gpu)
            write_whole(path, json.dumps(run_tercet(app, [*backend, *arguments], shape).report))
        return read_json(path)

    def arguments(self, ranks: int) -> list[object]:
        """Without a seed, tercet-md would draw other velocities in every run."""
        with (gzip.open if self.case.suffix == ".gz" else open)(self.case, "rb") as case:
            text = case.read().decode(errors="replace")
        words = " ".join([re.sub("#.*", "", text), *self.flags])
        seedless = re.search(r"(?is)^(?!.*\bseed\b).*\b(temperature|langevin|reinitvels)\b", words)
        arguments: list[object] = [self.case, *self.flags, *(["--seed", 1] if seedless else [])]
        if self.weak and ranks > self.ranks[0]:
            settings = self.plan(self.ranks[0])["settings"]
            arguments += APPS[self.app].grow(settings, ranks // self.ranks[0])
        return arguments

    def plan(self, ranks: int) -> Report:
        return self.report(
            f"plan-{ranks}", self.app, [*self.arguments(ranks), "--plan-ranks", ranks], 1
        )

    def run_name(self, ranks: int, repeat: int) -> str:
        return f"ranks-{ranks}.repeat-{repeat + 1}"

    def run(self, ranks: int, repeat: int) -> Report:
        report = self.report(self.run_name(ranks, repeat), self.app, self.arguments(ranks), ranks)
        if "seconds" not in report["counts"]["timed_part"]:
            raise Failure(
                f"this case has nothing to time; a study times {APPS[self.app].timed_part}", 2
            )
        return report

    def probe(self) -> Report:
        return self.given_probe or self.report(
            f"probe-{self.probe_ranks}", "probe", [], self.probe_ranks
        )

    def lacking(self) -> list[int]:
        """The job sizes that still have work. The smallest job makes the plans."""
        wanted = [(n, self.run_name(n, i)) for n in self.ranks for i in range(self.repeats)]
        wanted += [(self.ranks[0], f"plan-{n}") for n in self.planned_ranks]
        if not self.given_probe:
            wanted.append((self.probe_ranks, f"probe-{self.probe_ranks}"))
        return sorted({ranks for ranks, name in wanted if not self.path(name).exists()})

    def measure(self, sizes: Sequence[int]) -> None:
        """The sizes take turns, so that a slow spell of the machine does not fall on one."""
        if self.ranks[0] in sizes:
            for ranks in self.planned_ranks:
                self.plan(ranks)
            self.arguments(self.ranks[-1])  # a case that cannot grow fails before any run
        for repeat in range(self.repeats):
            for ranks in sorted(set(self.ranks) & set(sizes)):
                self.run(ranks, repeat)
        if self.probe_ranks in sizes:
            self.probe()
