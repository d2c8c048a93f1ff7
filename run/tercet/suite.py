"""The validation suite: its cases, the ways in which they run, and the verdict on a run."""

from __future__ import annotations

import configparser
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tercet import launch

BACKENDS = ("cpu", "cuda", "reference")
PRECISIONS = ("mixed", "double")


@dataclass(frozen=True)
class Case:
    app: str
    name: str  # for the log
    config: Path
    covers: str = ""  # empty unless the case is one of the suite
    variants: int = 0  # how many variants of the tuned CUDA kernels to run it with
    sanitizers: tuple[str, ...] = ()  # the tools of compute-sanitizer that gpu-check runs it under


@dataclass(frozen=True)
class Run:
    case: Case
    backend: str
    precision: str
    ranks: int
    variant: int | None = None  # by default the tuner chooses

    @property
    def arguments(self) -> list[object]:
        """All but the back end."""
        return [self.case.config, "--verify", "--precision", self.precision]

    @property
    def environment(self) -> dict[str, str]:
        return {} if self.variant is None else {"TERCET_VARIANT": str(self.variant)}

    def __str__(self) -> str:
        ranks = f"{self.ranks} rank{'s' * (self.ranks > 1)}"
        variant = "" if self.variant is None else f", variant {self.variant}"
        return f"{self.backend} {self.precision} on {ranks}{variant}"


def cases(apps: Sequence[str] = launch.APPS) -> list[Case]:
    listed = configparser.ConfigParser(interpolation=None)
    listed.read_string((launch.ROOT / "configs/suite.ini").read_text(encoding="utf-8"))
    found = []
    for name in listed.sections():
        app, _, stem = name.partition("/")
        if app in apps:
            config, entry = launch.bundled_case(app, f"suite/{stem}"), listed[name]
            variants, tools = entry.getint("variants", 0), entry.get("sanitizers", "").split()
            found.append(Case(app, name, config, entry["covers"], variants, tuple(tools)))
    return found


def cases_named(apps: Sequence[str], name: str) -> list[Case]:
    """A case of the suite, or else each app's named case, such as S, or a file."""
    of_suite = [case for case in cases(apps) if name in (case.name, case.config.stem)]
    if of_suite and not Path(name).is_file():
        return of_suite
    return [Case(app, app, launch.case(app, name)) for app in apps]


def runs(
    chosen: Sequence[Case], backends: Sequence[str], precisions: Sequence[str], ranks: Sequence[int]
) -> Iterator[Run]:
    """Every combination, but for the slow reference back end: on it the cases of the suite take
    turns at the rank counts."""
    for (turn, case), backend in itertools.product(enumerate(chosen), backends):
        if backend == "reference":
            for count in [ranks[turn % len(ranks)]] if case.covers else ranks:
                yield Run(case, backend, "double", count)
            continue
        for count, precision in itertools.product(ranks, precisions):
            yield Run(case, backend, precision, count)
        variants = range(case.variants if backend == "cuda" else 0)
        for variant, precision in itertools.product(variants, precisions):
            if str(variant) != os.environ.get("TERCET_VARIANT"):
                yield Run(case, backend, precision, ranks[0], variant)


def failure_of(outcome: launch.Outcome) -> str:
    """Why a run with --verify has not passed, or nothing."""
    verification = outcome.report.get("verification", {})
    checks = verification.get("checks", [])
    if wrong := [check["name"] for check in checks if not check["passed"]]:
        return f"wrong {', '.join(wrong)}"
    if outcome.failure:
        return outcome.failure
    if verification["unchecked"]:
        return f"not checked: {'; '.join(verification['unchecked'])}"
    return "" if verification["verdict"] == "PASSED" else "nothing was checked"
