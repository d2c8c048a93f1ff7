"""run/gpu-check on the emulated build."""

import json
import os

import pytest

from harness import BUILDS, MPIEXEC, ROOT, launch

WATER = "3\n\nO 0 0 0.117\nH 0 0.757 -0.469\nH 0 -0.757 -0.469\n"


def gpu_check(folder, *arguments, status, env=None):
    command = [ROOT / "run/gpu-check", "--small", "--bin", BUILDS["emulated"] / "bin"]
    command += ["--mpiexec", " ".join(MPIEXEC), "--repeats", 1, *arguments]
    done = launch(command, env=env, cwd=folder)
    assert done.statuses == [status], done.stdout + done.stderr
    texts = {path.stem: path.read_text() for path in folder.glob("gpu-reports/*")}
    assert not any(path in text for text in texts.values() for path in (str(ROOT), "/tmp/"))
    return done, {part: json.loads(text) for part, text in texts.items()}


def mock(folder, name, body):
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_every_part_leaves_its_report(tmp_path):
    data = tmp_path / "some data" / "inside"
    data.mkdir(parents=True)
    (data / "valinomycin.xyz").write_text(WATER)
    box = "waterBox 16\ncutoff 4\nswitching off\ntemperature 10\nnumsteps 4\n"
    (data / "apoa1.namd").write_text(box)
    mock(tmp_path, "compute-sanitizer", 'shift 8; exec "$@"')
    env = mock(tmp_path, "nvidia-smi", "echo 'NVIDIA A, B, 580.1'")
    env["TERCET_VARIANT"] = ""  # tune, which shows that the trials spoil no result
    done, reports = gpu_check(tmp_path, "--data", data.parent, status=0, env=env)

    assert reports.pop("protein")["status"] == "skipped"
    assert "bpti_water.xyz is not in" in done.stdout and "some data" not in json.dumps(reports)
    assert [report["status"] for report in reports.values()] == ["passed"] * 7
    assert {(r["gpu"], r["driver"]) for r in reports.values()} == {("NVIDIA A, B", "580.1")}
    assert all(report["commit"] for report in reports.values())
    figures = reports["stencils"]["figures"]
    copy = reports["limits"]["figures"]["copy_gbyte_per_second"]
    assert figures["hisq_double_share_of_copy"] == figures["hisq_double_gbyte_per_second"] / copy


def test_it_goes_on_after_failures(tmp_path):
    env = mock(tmp_path, "compute-sanitizer", "echo Invalid write in /tmp/a/b.cu; exit 9")
    env["TERCET_SHIM_DEVICES"] = "0"
    done, reports = gpu_check(tmp_path, "--parts", "sanitizer,kernels,protein", status=1, env=env)
    assert reports["sanitizer"]["runs"][0]["log"] == "Invalid write in b.cu"
    assert {run["status"] for run in reports["kernels"]["runs"]} == {"failed"}
    assert "no usable GPU" in done.stdout and reports["protein"]["status"] == "skipped"


def test_one_process_at_a_time_on_an_exclusive_gpu(tmp_path):
    env = {"TERCET_SHIM_EXCLUSIVE": str(tmp_path)}
    done, reports = gpu_check(tmp_path, "--parts", "kernels", status=0, env=env)
    assert [run["ranks"] for run in reports["kernels"]["runs"]] == [1, 1, 1]
    assert "not exercised: two ranks" in done.stdout


def test_it_takes_its_programs_from_the_site_file(tmp_path):
    mock(tmp_path, "tercet-probe", "echo from the site; exit 3")
    (tmp_path / "site").write_text(f"BIN={tmp_path}\n")
    command = [ROOT / "run/gpu-check", "--parts", "limits"]
    done = launch(command, env={"TERCET_SITE": str(tmp_path / "site")}, cwd=tmp_path)
    assert done.statuses == [1] and "exit status 3: from the site" in done.stdout


def test_a_hang_ends_at_the_deadline(tmp_path):
    mock(tmp_path, "tercet-probe", "exec sleep 1000")
    arguments = ["--bin", tmp_path, "--parts", "limits,stencils", "--seconds", 2]
    _, reports = gpu_check(tmp_path, *arguments, status=1)
    assert [report["status"] for report in reports.values()] == ["out of time"] * 2


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--parts", "speed", "no part 'speed'"),
        ("--data", "absent", "absent is not a folder"),
        ("--bin", "absent", "holds no programs"),
        ("--output", "/dev/null/x", "cannot write"),
    ],
)
def test_bad_options_are_refused(tmp_path, option, value, message):
    assert message in gpu_check(tmp_path, option, value, status=2)[0].stderr
