"""run/scaling on tiny cases."""

import csv
import gzip
import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from harness import ROOT
from tercet.studies.apps import APPS
from tercet.studies.points import measured_point
from tercet.studies.prediction import predicted_point, stated_network

CASE = "lattice = 4,4,4,4\nbeta = 6\nsweeps = 2\naction = hisq\nmasses = 1\ntolerance = 1e-8\n"
NAME = "<b>&'é $x"


@pytest.fixture
def words(tmp_path, probe_file):
    (tmp_path / f"{NAME}.ini").write_text(CASE)
    return ["lqcd", f"{NAME}.ini", "--out", "my study", "--probe", probe_file, "--ranks", "1,2"]


def rows(folder):
    with (folder / "my study/scaling.csv").open() as table:
        return list(csv.DictReader(table))


def started(done):
    return [line.split()[1] for line in done.stdout.splitlines() if line.startswith("running")]


def test_a_strong_study_with_predictions(script, words, tmp_path):
    done = script("scaling", *words, "--repeats", 1, "--predict", "8,1024")
    assert "All runs gave the same answer" in done.stdout and "work equal those" in done.stdout
    table = rows(tmp_path)
    kinds = [(row["kind"][0], int(row["ranks"])) for row in table]
    assert kinds == [("m", 1), ("m", 2), ("p", 2), ("p", 8), ("p", 1024)]
    for row in table:
        speedup = float(table[0]["seconds"]) / float(row["seconds"])
        assert float(row["efficiency"]) == pytest.approx(speedup / int(row["ranks"]))

    page = (tmp_path / "my study/scaling.html").read_text()
    assert page.count("<svg") == 5 and "<b>" not in page and "&lt;b&gt;" in page
    assert not any(word in page for word in ("src=", "href=", "<script", "url("))
    plot = ElementTree.parse(tmp_path / "my study/speedup.svg")
    looks = {(dot[0].text.split(":")[0], dot.get("fill")) for dot in plot.iterfind(".//{*}circle")}
    assert looks == {("measured", "#0072b2"), ("predicted", "white")}


def test_an_interrupted_study_continues(script, words, tmp_path, environment):
    command = [ROOT / "run/scaling", *map(str, words), "--repeats", "2"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as study:
        assert "ranks-1" in study.stdout.readline() and "ranks-2" in study.stdout.readline()
        study.send_signal(signal.SIGKILL)
    kept = {path.stem for path in (tmp_path / "my study/runs").glob("ranks-*")}
    rest = started(script("scaling", *words, "--repeats", 2))
    assert "ranks-1.repeat-1" in kept and len(kept | set(rest)) == len(kept) + len(rest) == 4
    assert [row["repeats"] for row in rows(tmp_path)] == ["2", "2"]

    assert "differs in: flags" in script("scaling", *words, "--", "--seed", 2, status=2).stderr
    path = tmp_path / "my study/runs/ranks-2.repeat-2.json"
    report = json.loads(path.read_text())
    report["results"]["pion"][0][1] *= 1.001
    path.write_text(json.dumps(report))
    assert "ranks-2.repeat-2 differs" in script("scaling", *words, "--repeats", 2, status=1).stderr
    assert "ranks-2.repeat-2 differs" in (tmp_path / "my study/scaling.html").read_text()


def test_a_weak_study_grows_the_lattice(script, words, tmp_path):
    network = ["--latency", 2, "--bandwidth", 10]
    done = script("scaling", *words, "--repeats", 1, "--weak", "--predict", 6, *network)
    assert "The sizes are alike" in done.stdout and "2 µs and 10 GB/s" in done.stdout
    for name, lattice in {"ranks-2.repeat-1": [4, 4, 4, 8], "plan-6": [4, 4, 12, 8]}.items():
        report = json.loads((tmp_path / f"my study/runs/{name}.json").read_text())
        assert report["results"]["lattice"] == lattice
    one, _, _, six = rows(tmp_path)
    assert float(six["efficiency"]) == pytest.approx(float(one["seconds"]) / float(six["seconds"]))


def test_a_packed_config_without_a_seed_gets_one(script, probe_file, tmp_path):
    config = b"waterBox 25\ncutoff 8\nswitchdist 7\ntemperature 300\nrun 2\n"
    (tmp_path / "hot.namd.gz").write_bytes(gzip.compress(config))
    words = ["md", "hot.namd.gz", "--ranks", "1,2", "--repeats", 1, "--probe", probe_file]
    done = script("scaling", *words)
    assert "All runs gave the same answer" in done.stdout


def test_through_slurm(slurm, words, tmp_path, environment):
    """The jobs are held at first, so that the wait for them can be interrupted."""
    site = tmp_path / "site.sh"
    site.write_text(f"{site.read_text()}{slurm.site.read_text()}SBATCH_OPTIONS=(--hold)\n")
    command = [ROOT / "run/scaling", *words, "--ranks", "1,3", "--repeats", 1, "--slurm"]
    variables = {"TERCET_SITE": environment["TERCET_SITE"]}
    interrupt = (
        '"$@" >log & until grep -q Waiting log; do kill -0 $! || exit; sleep 0.1; done; kill $!'
    )
    first = slurm.run(["sh", "-c", interrupt, "sh", *command], tmp_path, variables)
    jobs = json.loads((tmp_path / "my study/jobs.json").read_text())
    assert first.stderr.count("Submitted job") == len(jobs) == 2, first.stderr
    slurm.run(["scontrol", "release", ",".join(jobs.values())])
    second = slurm.run(command, tmp_path, variables)
    assert second.returncode == 0 and "Submitted" not in second.stderr, second.stderr
    assert "All runs gave the same answer" in second.stdout
    assert [row["ranks"] for row in rows(tmp_path)] == ["1", "3"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--ranks", "1,0"], "'0' is not a whole number"),
        (["--ranks", "2,3", "--weak"], "multiples of the first"),
        (["--latency", 1], "go together"),
        (["--probe", "site.sh"], "site.sh is not the --json"),
        (["--", "--threads=2"], "cannot go to the app"),
        (["--", "--mases", 1], "mases"),
    ],
)
def test_bad_input(script, words, more, message):
    assert message in script("scaling", *words, *more, status=2).stderr


def test_the_prediction_follows_the_formula_of_the_manual():
    def counts(**totals):
        names = ("exchanges", "messages", "bytes", "sums", "sum_bytes", "work")
        return {name: dict.fromkeys(("total", "most"), totals.get(name, 0)) for name in names}

    def plan(ranks, step):
        return {"results": {"plan": {"ranks": ranks, "steps": {"fock": step}}}}

    timed = {"seconds": 10, "mpi_seconds": 0, **counts(sums=100, sum_bytes=1e6, work=50)}
    run = {
        "machine": {"ranks": 1},
        "timings": {"fock": {"mean_seconds": 8}},
        "counts": {"timed_part": timed, "steps": {"fock": {"calls": 5, **counts(work=50)}}},
    }
    plans = plan(1, counts(work=10)), plan(8, counts(work=2, messages=3, bytes=4e6))
    point = predicted_point(APPS["scf"], stated_network(1000, 1), measured_point([run]), *plans)
    messages, sums = 5 * (3 * 1e-3 + 4e-3), 100 * 3 * 1e-3 + 2 * 7 / 8 * 1e-3
    assert point.seconds == pytest.approx(2 + 8 * 2 / 10 + messages + sums)
