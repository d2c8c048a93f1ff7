"""The batch scripts on a real Slurm of two nodes."""

import json
import re
import shlex

import pytest

from cluster.slurm_cluster import wait_until
from harness import BUILDS, CONFIGS, MPIEXEC, ROOT, WITH_OPEN_MPI, launch

TOY = shlex.quote(str(BUILDS["emulated"] / "tests/common_toy"))
TINY = {
    "lqcd": ["--lattice", "4,4,4,4", "--beta", 6, "--sweeps", 1],
    "scf": [CONFIGS / "scf/S.ini", "--basis", "STO-3G", "--first-build"],
    "md": [
        CONFIGS / "md/water.namd",
        "--waterBox",
        15.5,
        "--cutoff",
        7.5,
        "--switchdist",
        6,
        "--run",
        1,
    ],
}
SHIM_GPUS = "export TERCET_SHIM_DEVICES=2"  # of which Slurm shows some to each rank


class Job:
    """Submitted with run/submit, from a folder whose name needs quoting. `program` is the shell
    text that stands for the app."""

    def __init__(self, slurm, tmp_path, app, kind, options, arguments, program=None, site=""):
        self.slurm, self.folder = slurm, tmp_path / "it's a job"
        self.folder.mkdir()
        real = shlex.quote(f"{BUILDS['emulated' if kind == 'gpu' else 'native']}/bin/tercet-{app}")
        script = self.folder / f"tercet-{app}"
        script.write_text(f'#!/bin/sh\n{SHIM_GPUS}\n{program or f"exec {real}"} "$@"\n')
        script.chmod(0o755)
        lines = f"{slurm.site.read_text()}BIN={shlex.quote(str(self.folder))}\n{site}\n"
        (self.folder / "site").write_text(lines)
        command = [ROOT / "run/submit", app, kind, "--nodes=2", *options, "--", *arguments]
        self.submitted = slurm.run(command, self.folder, {"TERCET_SITE": "site"})
        self.id = "".join(re.findall(r"\d+", self.submitted.stdout))
        self.stem = self.folder / f"tercet-{app}-{self.id}"

    def field(self, name):
        shown = self.slurm.run(["scontrol", "show", "job", self.id]).stdout
        return re.search(rf"\b{name}=(\S*)", shown)[1]

    def wait(self, state):
        assert self.id, self.submitted.stderr
        ended = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL")
        wait_until(lambda: self.field("JobState") in ended, 300, "the job's end")
        assert self.field("JobState") == state, self.log

    @property
    def log(self):
        path = self.stem.with_suffix(".log")
        return path.read_text() if path.exists() else ""

    @property
    def report(self):
        return json.loads(self.stem.with_suffix(".json").read_text())


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize("app", TINY)
def test_script_runs_across_both_nodes(slurm, tmp_path, app, kind):
    job = Job(slurm, tmp_path, app, kind, [], [*TINY[app], "--threads", 1])
    job.wait("COMPLETED")
    machine = job.report["machine"]
    assert (job.field("NodeList"), job.field("Account")) == ("n[1-2]", "physics")
    if kind == "cpu":
        assert (job.field("Partition"), machine["ranks"], machine["backend"]) == ("cores", 2, "cpu")
        return
    assert (job.field("Partition"), machine["backend"]) == ("cards", "cuda-emulated")
    gpus = [rank["gpus"] for rank in machine["placement"]]
    assert len(gpus) == 4 and gpus[:2] == gpus[2:] and gpus[0] != gpus[1]
    assert "share" not in str(machine["placement_warnings"])


def test_too_many_gpus_are_refused(slurm, tmp_path):
    job = Job(slurm, tmp_path, "lqcd", "gpu", ["--gpus-per-node=3"], [])
    assert job.submitted.returncode and "not available" in job.submitted.stderr


def test_app_is_requeued_until_it_is_done(slurm, tmp_path):
    site = f"LAUNCHER=({shlex.join(MPIEXEC)})\nload_modules() {{ echo modules loaded; }}"
    job = Job(slurm, tmp_path, "lqcd", "cpu", [], [*TINY["lqcd"], "--time-limit", 1e-6], site=site)
    job.wait("COMPLETED")
    assert job.field("Restarts") == "1" and job.log.count("modules loaded") == 2
    assert job.report["checkpoint"]["resumed"] and job.report["machine"]["ranks"] == 2
    assert not list(job.folder.glob("*.h5*"))


def test_requeues_have_an_end(slurm, tmp_path):
    arguments = [*TINY["lqcd"], "--time-limit", 1e-6]
    job = Job(slurm, tmp_path, "lqcd", "cpu", [], arguments, site="MOST_REQUEUES=0")
    job.wait("FAILED")
    assert job.field("ExitCode") == "75:0" and list(job.folder.glob("*.checkpoint.h5"))


@pytest.mark.parametrize("site", ["", f"LAUNCHER=({shlex.join(MPIEXEC)})"], ids=["srun", "mpiexec"])
def test_cancelled_job_leaves_a_checkpoint_and_stays_away(slurm, tmp_path, site):
    arguments = ["--steps", 100_000, "--pause", 0.1, "--checkpoint-interval", 1]
    job = Job(slurm, tmp_path, "md", "cpu", [], arguments, f"exec {TOY}", site)
    checkpoint = job.stem.with_suffix(".checkpoint.h5")
    wait_until(checkpoint.exists, 120, "the first checkpoint")
    slurm.run(["scancel", job.id])
    job.wait("CANCELLED")
    assert checkpoint.exists() and job.field("Restarts") == "0"
    assert job.report["checkpoint"]["stopped"] == "on SIGTERM", job.log


def test_older_report_of_success_does_not_delete_the_checkpoint(tmp_path):
    """The launcher is one that returns 0 although the program has not run."""
    (tmp_path / "tercet-md-7.json").write_text('{\n  "exit_status": 0\n}\n')
    (tmp_path / "tercet-md-7.checkpoint.h5").write_text("state")
    script = 'source "$0"; LAUNCHER=(true); squeue() { :; }; run_job md cpu'
    job = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "1"}
    done = launch(["bash", "-c", script, ROOT / "run/slurm/job.sh"], env=job, cwd=tmp_path)
    assert done.statuses == [1] and "does not say that the run has" in done.stdout
    assert (tmp_path / "tercet-md-7.checkpoint.h5").exists()


def test_rank_that_dies_ends_the_job(slurm, tmp_path):
    program = f'[ "$SLURM_PROCID" = 0 ] || (sleep 2; kill -KILL $$) &\nexec {TOY}'
    job = Job(slurm, tmp_path, "md", "cpu", [], ["--steps", 100_000, "--pause", 0.1], program)
    job.wait("FAILED")
    assert job.field("Restarts") == "0"


@pytest.mark.skipif(WITH_OPEN_MPI, reason="Open MPI stops with advice of its own")
def test_bare_srun_gets_advice(slurm):
    done = slurm.run(["srun", "--nodes=2", BUILDS["native"] / "bin/tercet-lqcd", *TINY["lqcd"]])
    assert done.returncode == 2 and done.stdout == ""
    assert done.stderr.count("srun started 2 separate one-rank copies") == 1


def test_warning_signal_brings_checkpoint_and_requeue(slurm, tmp_path):
    """With two minutes the script's warning is due at once, and Slurm looks every 30 seconds. The
    toy sleeps until then, and hurries once it is requeued."""
    program = f'exec {TOY} --pause "$([ "$SLURM_RESTART_COUNT" ] && echo 0 || echo 0.2)"'
    job = Job(slurm, tmp_path, "scf", "cpu", ["--time=2"], ["--steps", 500], program)
    job.wait("COMPLETED")
    assert "stopped on SIGUSR1" in job.log and job.field("Restarts") != "0"
    results = job.report["results"]
    assert results["first_step"] > 0 and results["sum_of_steps"] == 500 * 501 // 2
