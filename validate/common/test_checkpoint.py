"""When checkpoints are written, when a run stops, and which checkpoints are refused."""

import time

import pytest

WALK = ("--steps", 30, "--checkpoint", "c.h5")


def test_time_limit_stops_early_and_other_ranks_continue(toy):
    def stopped(limit, *arguments, ranks=1):
        return toy("--steps", 300, "--time-limit", limit, *arguments, ranks=ranks, status=75)

    first = stopped("0:01", "--checkpoint", "c.h5", ranks=2)
    assert first.report["checkpoint"]["stopped"] == "before the time limit"
    assert "continue with --restart c.h5" in first.stderr
    reached = stopped(1e-6, "--restart", "c.h5", "--checkpoint", "d.h5", ranks=3)
    n_steps = reached.results["first_step"]
    assert 0 < n_steps < 100
    assert first.report["timings"]["steps"]["seconds"] >= 0.01 * n_steps  # the toy's pause
    again = stopped(1e-6, "--restart", "d.h5", "--checkpoint", "d.h5")
    assert again.results["first_step"] == n_steps + 1


def test_end_of_the_slurm_job_is_a_time_limit(toy, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time())))
    assert toy(*WALK, status=75).report["checkpoint"]["stopped"] == "before the end of the job"
    assert toy("--steps", 30, "--restart", "c.h5").results["sum_of_steps"] == 30 * 31 // 2


def test_interval_keeps_the_last_two_and_clears_what_killed_runs_left(toy, tmp_path):
    for name in ("c.h5.123.tmp", "c.h5.mine.tmp"):
        (tmp_path / name).touch()
    assert toy(*WALK, "--checkpoint-interval", 0).report["checkpoint"]["written"] == 30
    names = {path.name for path in tmp_path.glob("c.h5*")}
    assert names == {"c.h5", "c.h5.previous", "c.h5.mine.tmp"}
    (tmp_path / "c.h5").write_bytes((tmp_path / "c.h5").read_bytes()[:2000])
    assert "before it is c.h5.previous" in toy(*WALK, "--restart", "c.h5", status=2).stderr
    for _ in range(2):  # the damaged one does not take its place
        assert (
            toy(*WALK, "--restart", "c.h5.previous", "--time-limit", 1e-6, status=75).results[
                "first_step"
            ]
            == 29
        )


def test_checkpoint_of_other_inputs_is_refused(toy, tmp_path):
    (tmp_path / "a").write_text("1 2")
    (tmp_path / "moved").write_text("1 2")
    (tmp_path / "other").write_text("1 3")
    toy(*WALK, "--numbers", "a", "--time-limit", 1e-6, status=75)
    for flags, message in [
        ("--numbers other", "'numbers' differs"),
        ("", "'numbers' differs"),
        ("--numbers a --scale 2.5", "'scale' was 1.0 and is now 2.5"),
    ]:
        done = toy(*WALK, "--restart", "c.h5", *flags.split(), ranks=2, status=2)
        assert f"c.h5: this checkpoint is from other inputs: {message}" in done.stderr
    toy(*WALK, "--restart", "c.h5", "--numbers", "moved", "--output", "o.h5")
    assert "not a checkpoint" in toy(*WALK, "--restart", "o.h5", status=2).stderr


def test_rerun_is_refused_while_the_run_is_unfinished(toy, tmp_path):
    stop = (*WALK, "--pause", 0, "--time-limit", 1e-6)
    toy(*stop, status=75)
    kept = (tmp_path / "c.h5").read_bytes()
    refusal = toy(*WALK, ranks=2, status=2).stderr
    assert "unfinished run; continue that with --restart c.h5, or remove the file" in refusal
    assert (tmp_path / "c.h5").read_bytes() == kept

    toy(*WALK, "--restart", "c.h5")  # it ends without another checkpoint
    assert toy(*WALK, "--restart", "c.h5").results["first_step"] == 1
    assert toy(*stop, status=75).results["first_step"] == 0
    assert "unfinished run" in toy(*WALK, status=2).stderr


def test_checkpoint_of_another_calculation_is_not_overwritten(toy, tmp_path):
    toy(*WALK, "--time-limit", 1e-6, status=75)
    other = ("--steps", 31, "--time-limit", 1e-6)
    toy(*other, "--checkpoint", "d.h5", status=75)
    refusal = toy(*other, "--restart", "d.h5", "--checkpoint", "c.h5", status=2).stderr
    assert "c.h5 holds the state of an unfinished run from other inputs ('steps'" in refusal
    (tmp_path / "c.h5").write_text("damaged")
    assert "--restart c.h5.previous" in toy(*WALK, status=2).stderr


def test_folder_with_a_colon(toy, tmp_path):
    (tmp_path / "07:00").mkdir()
    walk = ("--steps", 3, "--checkpoint", "07:00/c.h5", "--checkpoint-interval", 0)
    assert toy(*walk, ranks=2).report["checkpoint"]["written"] == 3
    assert toy(*walk, "--restart", "07:00/c.h5.previous").results["first_step"] == 2


@pytest.mark.parametrize(
    ("text", "seconds"), [("1.5m", 90), ("2h", 7200), ("1:02:03", 3723), ("1-00:00:05", 86405)]
)
def test_times(toy, text, seconds):
    assert toy("--checkpoint-interval", text).report["settings"]["checkpoint-interval"] == seconds


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--time-limit 60", "give --checkpoint FILE too"),
        ("--time-limit 1:", "is not a time"),
        ("--time-limit 5min", "is not a time"),
        ("--checkpoint no/c.h5", "cannot write this output"),
        ("--checkpoint /dev/null", "not a regular file"),
        ("--checkpoint a.h5 --output ./a.h5", "is also the file of --output"),
    ],
)
def test_bad_flags(toy, flags, message):
    assert message in toy(*flags.split(), status=2).stderr
