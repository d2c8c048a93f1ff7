"""Plant faults in a test build, and see that run/validate and --verify catch each."""

from __future__ import annotations

import argparse
import functools
import importlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from faults import build
from faults.fault import Trial
from harness import ENVIRONMENT, ROOT
from tercet import launch, suite

TIMEOUT_SECONDS = 600


def trials_of(app: str) -> list[Trial]:
    trials: list[Trial] = importlib.import_module(f"faults.{app}").TRIALS
    return trials


def is_caught(failure: str) -> bool:
    """By a check of --verify itself, or by the program's own finding that it has missed its goal.
    Another program's values do not count, since users' runs have none; nor does a crash."""
    if failure.startswith("wrong "):
        return any(not name.startswith("expected.") for name in failure[6:].split(", "))
    return failure.startswith("exit status 1: ") and "CUDA shim" not in failure


@functools.cache
def small_failure(app: str, case: str, way: tuple[str, str, int], fault: int) -> str:
    """Why run/validate fails, or nothing."""
    backend, precision, ranks = way
    command = [ROOT / "run/validate", "--bin", build.PROGRAMS, "--apps", app, "--case", case]
    command += ["--backends", backend, "--precisions", precision, "--ranks", str(ranks)]
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {build.VARIABLE: str(fault)}
        done = subprocess.run(
            list(map(str, command)),
            cwd=scratch,
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode in (0, 1), done.stderr
        failures = ElementTree.parse(Path(scratch, "validate.xml")).findall("*/*/failure")
    return failures[0].attrib["message"] if done.returncode else ""


@functools.cache
def large_failure(
    app: str, arguments: tuple[object, ...], way: tuple[str, str, int], fault: int
) -> str:
    """Why --verify fails, or nothing."""
    backend, precision, ranks = way
    words = [*arguments, "--verify", "--backend", backend, "--precision", precision]
    env, folder = {build.VARIABLE: str(fault)}, ROOT / "configs" / app / "suite"
    outcome = launch.run_app(app, words, launch.Shape(ranks), env, TIMEOUT_SECONDS, cwd=folder)
    return suite.failure_of(outcome)


def attempts(app: str, trial: Trial, quick: bool) -> Iterator[tuple[str, str, str]]:
    """Where the fault is tried; how that run fails without it; and how with it."""
    for backend in trial.backends:
        way = (backend, trial.precision, trial.ranks)
        runs = {trial.case: functools.partial(small_failure, app, trial.case, way)}
        if trial.large and not quick and backend in (trial.large_backends or trial.backends):
            runs["large"] = functools.partial(large_failure, app, tuple(trial.large), way)
        for name, run in runs.items():
            yield f"{backend}, {name}", run(0), run(trial.fault.number)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("validate/planted-faults", description=__doc__)
    add = parser.add_argument
    add("--apps", type=lambda text: text.split(","), default=launch.APPS, help="lqcd,scf,md")
    add("--only", default="", metavar="REGEX", help="the faults whose names match")
    add("--quick", action="store_true", help="the few that CI tries")
    return parser.parse_args()


def main() -> int:
    options = read_options()
    os.environ.update(ENVIRONMENT)
    trials = [(app, trial) for app in options.apps for trial in trials_of(app)]
    trials = [(app, trial) for app, trial in trials if trial.quick or not options.quick]
    launch.site().bin = build.build({trial.fault for _, trial in trials}, options.apps)

    tried, missed, n_runs = set(), set(), 0
    for app, trial in trials:
        if not re.search(options.only, trial.fault.name):
            continue
        tried.add(trial.fault)
        for where, control, failure in attempts(app, trial, options.quick):
            n_runs += 1
            verdict = f"caught: {failure}"
            if control or not is_caught(failure):
                missed.add(trial.fault)
                verdict = (
                    f"FAILS WITHOUT IT: {control}" if control else f"MISSED: {failure or 'passed'}"
                )
            print(f"{app}, {trial.fault.name} ({where}): {verdict}", flush=True)
    print(f"{len(tried - missed)} of {len(tried)} faults were caught, in {n_runs} runs")
    return int(bool(missed) or not tried)


if __name__ == "__main__":
    sys.exit(main())
