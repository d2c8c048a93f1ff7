"""Nothing is lost: every app is killed, signalled, and meets a full disk and a damaged file."""

import json
import os
import random
import resource
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, CONFIGS, ENVIRONMENT, MPIEXEC, refused, run


@dataclass
class Job:
    app: str
    arguments: list
    result: str
    tolerance: float  # absolute

    def answer(self, *more, **options):
        value = run(self.app, *self.arguments, *more, **options).results
        for key in self.result.split("."):
            value = value[key]
        return np.array(value)

    def command(self, ranks=1):
        launcher = [*MPIEXEC, "-n", ranks] if ranks > 1 else []
        program = BUILD / f"bin/tercet-{self.app}"
        return [*map(str, [*launcher, program, *self.arguments, "--checkpoint", "c.h5"])]

    def start(self, folder, *more, ranks=1, stderr=None):
        """Returns once the first checkpoint is there."""
        command = [*self.command(ranks), "--checkpoint-interval", "0", *more]
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | ENVIRONMENT,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        )
        while not (folder / "c.h5").exists():
            assert process.poll() is None or (folder / "c.h5").exists()
            time.sleep(0.001)
        return process

    def assert_resumes(self, folder, ranks=1):
        got = self.answer("--restart", "c.h5", cwd=folder, ranks=ranks)
        assert np.abs(got - self.want).max() <= self.tolerance


LQCD = "--lattice 4,4,4,4 --beta 1 --sweeps 3 --action hisq --masses 0.1,0.3"
MD = "--waterBox 15.5 --cutoff 7.5 --switchdist 6 --run 30 --precision double --outputName o"
JOBS = [
    # A propagator is within the residual of 1e-10 over twice the mass, and has a norm below 2.
    Job("lqcd", LQCD.split(), "pion", 4e-9),
    Job(
        "scf",
        [CONFIGS / "scf/S.ini", "--basis", "STO-3G", "--tolerance", 1e-9],
        "total_energy",
        1e-9,
    ),
    # Only the order of sums may differ: 1e-9 of the energy.
    Job("md", [CONFIGS / "md/water.namd", *MD.split(), "--DCDfreq", 1], "potential_energy", 1e-6),
]


@pytest.fixture(scope="module", params=JOBS, ids=lambda job: job.app)
def job(request):
    job = request.param
    job.arguments += ["--backend", "cpu", "--threads", 1]
    job.want = job.answer()
    return job


def ranks_of(process):
    """The processes without children below one that the test started."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return [rank for child in children for rank in ranks_of(int(child))] or [process]


def is_being_written(folder):
    return any(name.endswith(".tmp") and name.startswith("c.h5") for name in os.listdir(folder))


def test_sigkill_at_30_random_moments(job, tmp_path):
    whole = job.start(tmp_path)
    began = time.monotonic()
    assert whole.wait() == 0
    span = time.monotonic() - began
    seed = random.randrange(1 << 32)
    print("seed", seed)
    dice, n_killed, n_while_writing = random.Random(seed), 0, 0
    for attempt in range(200):
        folder = tmp_path / str(attempt)
        folder.mkdir()
        process = job.start(folder)
        time.sleep(dice.uniform(0, span))
        while n_killed % 2 and process.poll() is None and not is_being_written(folder):
            time.sleep(0.0002)
        process.kill()
        if process.wait() == 0:  # too late
            span *= 0.8
            continue
        assert process.returncode == -signal.SIGKILL
        n_killed += 1
        n_while_writing += is_being_written(folder)
        job.assert_resumes(folder, ranks=2 if n_killed % 10 == 0 else 1)
        if n_killed >= 30 and n_while_writing >= 10:
            return
    pytest.fail(f"only {n_killed} kills, {n_while_writing} of them while it wrote")


def signalled(job, folder, number):
    """Send a signal to the last of two ranks while they run; return the job's status."""
    process = job.start(folder, "--json", "r.json", ranks=2)
    os.kill(ranks_of(process.pid)[-1], number)
    return process.wait(timeout=60)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM], ids=lambda number: number.name)
def test_signal_to_one_rank_stops_all_with_a_checkpoint(job, tmp_path, number):
    assert signalled(job, tmp_path, number) == 75
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["checkpoint"]["stopped"] == f"on {number.name}"
    job.assert_resumes(tmp_path)


def test_rank_that_dies_ends_the_job(job, tmp_path):
    assert signalled(job, tmp_path, signal.SIGKILL) not in (0, 75)
    job.assert_resumes(tmp_path)


def test_damaged_checkpoint_is_refused_and_the_one_before_goes_on(job, tmp_path):
    job.answer("--checkpoint", "c.h5", "--checkpoint-interval", 0, cwd=tmp_path)
    path, previous = tmp_path / "c.h5", (tmp_path / "c.h5.previous").read_bytes()
    content = bytearray(path.read_bytes())
    content[len(content) // 3 :: 97] = bytes(byte ^ 1 for byte in content[len(content) // 3 :: 97])
    path.write_bytes(content)
    flags = [*job.arguments, "--restart", "c.h5", "--checkpoint", "c.h5"]
    assert "damaged; the checkpoint before it is c.h5.previous" in refused(
        job.app, *flags, cwd=tmp_path
    )
    path.write_bytes(previous)
    assert (tmp_path / "c.h5.previous").read_bytes() == previous
    job.assert_resumes(tmp_path)


FILL = """
mount -t tmpfs -o size=16m none disk && cd disk || exit 77
$run --time-limit 1e-6 >/dev/null 2>&1
cp c.h5 ../before.h5
for free in 0 4096 $((262144 + $(wc -c <c.h5) / 2)); do
    cat /dev/zero >filler 2>/dev/null
    truncate -s -$free filler
    $run --restart c.h5 --time-limit 1e-6 >/dev/null
    echo status $? "$(cmp c.h5 ../before.h5 2>&1)" "$(find . -name '*.tmp')"
done
cp c.h5 ..
"""


def test_full_disk_leaves_the_last_checkpoint(job, tmp_path):
    (tmp_path / "disk").mkdir()
    script = FILL.replace("$run", shlex.join(["timeout", "60", *job.command(ranks=2)]))
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    options = {"cwd": tmp_path, "env": os.environ | ENVIRONMENT, "text": True, "timeout": 300}
    done = subprocess.run(command, capture_output=True, check=False, **options)
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        pytest.skip(f"no small file system can be mounted here: {done.stderr.strip()}")
    assert done.stdout.split() == ["status", "1"] * 3, done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("tercet-")]
    assert len(errors) == 3 and "error: c.h5: the disk is full" in errors[-1], errors
    assert all("disk is full" in error or "No space left" in error for error in errors), errors
    job.assert_resumes(tmp_path)


@pytest.mark.parametrize("ranks", [1, 2])
def test_write_that_fails_unforeseen_ends_the_job(tmp_path, ranks):
    """A limit on the size of files does what a quota would: the disk has room, but writes fail."""
    arguments = ["--lattice", "4,4,4,8", "--beta", 6, "--sweeps", 1000]
    process = Job("lqcd", arguments, "", 0).start(tmp_path, ranks=ranks, stderr=subprocess.PIPE)
    for rank in ranks_of(process.pid):
        resource.prlimit(rank, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert b"c.h5: cannot write 'gauge/links/" in process.communicate(timeout=120)[1]
    assert process.returncode == 1 and not is_being_written(tmp_path)
    run(
        "lqcd",
        *arguments,
        "--restart",
        "c.h5",
        "--checkpoint",
        "d.h5",
        "--time-limit",
        1e-6,
        status=75,
        cwd=tmp_path,
    )


def test_bad_checkpoint_path_is_found_before_the_computation(job):
    done = run(job.app, *job.arguments, "--checkpoint", "no/c.h5", status=2)
    assert "no/c.h5: cannot write this output" in done.stderr and done.stdout == ""
