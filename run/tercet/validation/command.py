"""Check that this machine computes correctly: run the validation suite on every back end, in both
precisions and on several rank counts, against the reference path and other programs' values."""

from __future__ import annotations

import argparse
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from tercet import launch, suite
from tercet.launch import LaunchError, Shape
from tercet.suite import BACKENDS, PRECISIONS
from tercet.validation import coverage, nodes
from tercet.validation.each_node import check_each_node
from tercet.validation.groups import check_in_groups
from tercet.validation.results import write_junit


def validate(options: Namespace) -> int:
    working, results = nodes.find(options)
    results += (check_each_node if options.each_node else check_in_groups)(working, options)
    results += list(coverage.idle_gpus(working, results))
    notes = coverage.summary(results, options)
    write_junit(options.junit, results, notes)

    print()
    for heading, line in notes:
        print(f"{heading}: {line}")
    failed = [result for result in results if result.failure]
    for result in failed:
        print(f"{result.group}, {result.name}: {result.failure}")
    n_skipped = sum(bool(result.skipped) for result in results)
    n_passed = len(results) - len(failed) - n_skipped
    print(f"{n_passed} passed, {len(failed)} failed, {n_skipped} skipped; see {options.junit}")
    passed = n_passed > 0 and not failed
    print(f"validation = {'PASSED' if passed else 'FAILED'}")
    return 0 if passed else 1


def validate_in_a_job(options: Namespace) -> int:
    """The job takes whole nodes, and runs this same command."""
    gpu = options.slurm == "gpu"
    ranks = options.nodes * (launch.site().gpus_per_node if gpu else 1)
    shape, log = Shape(ranks, gpu=gpu, nodes=options.nodes), options.junit.with_suffix(".log")
    log.write_text("")
    command = [sys.executable, launch.ROOT / "run/validate", *sys.argv[1:], "--in-job"]
    job, status = launch.submit(command, shape, options.minutes, log, options=options.sbatch)
    output = log.read_text(errors="replace")
    print(output, end="")
    if "\nvalidation = " not in output:
        print(f"job {job} ended early, with status {status}\nvalidation = FAILED")
        return status if status == 2 else 1
    return 0 if "\nvalidation = PASSED" in output else 1


def names_among(known: tuple[str, ...]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        words = list(dict.fromkeys(text.lower().replace(",", " ").split()))
        if not words or not set(words) <= set(known):
            raise argparse.ArgumentTypeError(f"'{text}' is not a list from {','.join(known)}")
        return words

    return names


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def read_options() -> Namespace:
    parser = argparse.ArgumentParser("run/validate", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--apps", type=names_among(launch.APPS), default=launch.APPS, help="lqcd,scf,md")
    add(
        "--backends", type=names_among(BACKENDS), help="cpu,cuda,reference; if named, cuda must run"
    )
    add("--precisions", type=names_among(PRECISIONS), default=PRECISIONS, help="mixed,double")
    add("--ranks", type=lambda text: [*map(count, text.split(","))], default="1,2,4", help="1,2,4")
    add("--case", help="verify only this: a case of the suite, a named case such as S, or a file")
    add("--bin", type=Path, help="the folder of the programs, in place of the site file's")
    add("--junit", type=Path, default="validate.xml", help="the JUnit XML file (validate.xml)")
    add("--timeout", type=count, default=900, help="seconds after which a run has failed (900)")
    add("--each-node", action="store_true", help="check and time every node and GPU by itself")
    add("--speed-case", default="W", help="the case that --each-node times (W)")
    add("--slow-by", type=count, default=20, help="percent over the median that is too slow (20)")
    add("--slurm", choices=("cpu", "gpu"), help="submit a job for this kind of node, and wait")
    add("--nodes", type=count, default=2, help="its nodes (2)")
    add("--minutes", type=count, default=30, help="its time limit (30)")
    add("--sbatch", action="append", default=[], help="an option for it: --sbatch=--nodelist=n7")
    add("--in-job", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.needs_gpu = options.slurm == "gpu" or "cuda" in (options.backends or [])
    options.gpus_per_node = launch.site().gpus_per_node if options.slurm == "gpu" else 0
    options.backends = options.backends or BACKENDS
    options.ranks = list(dict.fromkeys(options.ranks))
    if options.bin:
        launch.site().bin = options.bin.resolve()
    apps = options.apps
    options.cases = suite.cases_named(apps, options.case) if options.case else suite.cases(apps)
    options.apps = [app for app in apps if any(case.app == app for case in options.cases)]
    for app in options.apps:
        launch.program(app)
        if options.each_node:
            launch.case(app, options.speed_case)
    options.junit.write_text("")  # found unwritable now, and never left over from another run
    return options


def main() -> int:
    try:
        options = read_options()
        if options.slurm and not options.in_job:
            return validate_in_a_job(options)
        return validate(options)
    except (LaunchError, OSError) as error:
        print(f"run/validate: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("run/validate: interrupted; a submitted job goes on", file=sys.stderr)
        return 130
