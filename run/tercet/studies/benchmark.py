"""Rate a machine: run the probe and one class of all three programs, verify them, and write one
JSON result and one page."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

from tercet import gpus, launch
from tercet.launch import Report
from tercet.studies import Failure, arguments, rating, rating_page, run_command, write_whole
from tercet.studies.study import Study

CLASSES = ("S", "W", "A", "B", "C")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add, count = parser.add_argument, arguments.count
    add("size", type=str.upper, choices=CLASSES, metavar="CLASS", help=", ".join(CLASSES))
    add("--ranks", type=count, metavar="N", help="(default: one, or one a GPU, or as the site's)")
    add("--threads", type=count, metavar="N", help="per rank (default: its share of the cores)")
    add("--precision", choices=("mixed", "double"), default="mixed", help="(default mixed)")
    add("--slurm", action="store_true", help="submit a job on whole nodes, and wait")
    add("--nodes", type=count, metavar="N", help="of that job (default 1)")
    arguments.add_job_options(parser, "program")
    add("--out", type=Path, metavar="NAME", help="writes NAME.json and NAME.html")
    add("--bin", type=Path, metavar="FOLDER", help="of the programs, in place of the site file's")
    add("--configs", type=Path, metavar="FOLDER", help="of the cases, in place of configs/")
    add("--in-job", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.nodes and (given.ranks or not given.slurm):
        parser.error("--nodes goes with --slurm, in place of --ranks")
    stem = given.out or Path(f"benchmark-{given.size}{'-gpu' * given.gpu}")
    stem = stem.with_suffix("") if stem.suffix in (".json", ".html") else stem
    given.json, given.html, given.log = (Path(f"{stem}.{end}") for end in ("json", "html", "log"))
    if not given.json.parent.is_dir():
        parser.error(f"there is no folder {given.json.parent}")
    return given


def shape_of(given: argparse.Namespace) -> launch.Shape:
    site, ranks, threads = launch.site(), given.ranks, given.threads
    if given.slurm or launch.in_job():
        nodes = (given.nodes or 1) if given.slurm else len(launch.job_nodes())
        ranks = ranks or nodes * (site.gpus_per_node if given.gpu else site.ranks_per_cpu_node)
        if not (given.gpu or given.ranks):
            threads = threads or max(site.cores_per_node // site.ranks_per_cpu_node, 1)
    elif given.gpu and not ranks:
        started = gpus.start_up("cuda", launch.Shape(local=True), given.timeout)
        if started.failure:
            raise Failure(started.error, 2)
        ranks = len(started.report["machine"]["visible_gpus"])
    return launch.Shape(ranks or 1, threads, given.gpu)


def case_of(given: argparse.Namespace, app: str) -> Path:
    case = launch.bundled_case(app, given.size)
    case = given.configs / app / case.name if given.configs else case
    if not case.is_file():
        raise Failure(f"there is no {case}", 2)
    return Path(case.resolve())


def measure(given: argparse.Namespace, shape: launch.Shape, scratch: Path) -> Report:
    """A program that fails is noted in the result, and the others still run."""
    ranks, flags = shape.ranks, ["--precision", given.precision]
    studies = {}
    for app in launch.APPS:
        (scratch / app / "runs").mkdir(parents=True)
        common = given.repeats, shape.threads, shape.gpu, scratch / app, ranks, given.timeout
        studies[app] = Study(app, case_of(given, app), flags, [ranks], *common)
    probe = studies["lqcd"].probe()
    probe["settings"]["precision"] = given.precision
    apps = {}
    for app, study in studies.items():
        print(f"tercet-{app}, class {given.size}", flush=True)
        try:
            apps[app] = rating.rate_app(study, given.size, probe)
        except Failure as failure:
            apps[app] = {"faults": [str(failure)]}
        study.remove_fields()
    return rating.result_of(given.size, probe, apps)


def rate_in_a_job(given: argparse.Namespace, shape: launch.Shape) -> None:
    given.log.write_text("")
    command = [sys.executable, launch.ROOT / "run/benchmark", *sys.argv[1:], "--in-job"]
    job, status = launch.submit(command, shape, given.minutes, given.log, options=["--exclusive"])
    print(output := given.log.read_text(errors="replace"), end="")
    if "\nbenchmark = " not in output:
        raise Failure(f"job {job} ended early; does it need more --minutes?", 1 + (status == 2))
    sys.exit("\nbenchmark = VALID" not in output)


def benchmark() -> None:
    given = parse()
    if given.bin:
        launch.site().bin = given.bin.resolve()
    for app in launch.APPS:
        case_of(given, app)
        launch.program(app)
    shape = shape_of(given)
    if given.slurm and not given.in_job:
        rate_in_a_job(given, shape)
    with tempfile.TemporaryDirectory(prefix=".tercet-", dir=given.json.parent) as scratch:
        result = measure(given, shape, Path(scratch))
    write_whole(given.json, json.dumps(result, indent=1) + "\n")
    write_whole(given.html, rating_page.as_html(result))
    print(rating_page.as_text(result), f"Wrote {given.json} and {given.html}", sep="\n")
    sys.exit(not result["valid"])


def main() -> None:
    run_command(benchmark)
