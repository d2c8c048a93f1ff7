"""run/validate passes a sound machine, and names what is wrong or slow on another."""

import json
import os
import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from harness import BUILDS, ENVIRONMENT, ROOT

VALIDATE = ROOT / "run/validate"
CASE = "lattice = 4,4,4,4\nbeta = 6\nsweeps = 1\naction = hisq\nmasses = 2\n"


def site(folder, build="native", lqcd="", base=""):
    """A site whose programs are scripts; `lqcd` is shell text that comes before that one."""
    for app in ("lqcd", "scf", "md"):
        script, real = folder / f"tercet-{app}", BUILDS[build] / f"bin/tercet-{app}"
        script.write_text(
            f'#!/bin/sh\n{lqcd if app == "lqcd" else ""}\nexec {shlex.quote(str(real))} "$@"\n'
        )
        script.chmod(0o755)
    (folder / "site").write_text(f"{base}BIN={shlex.quote(str(folder))}\n")
    (folder / "tiny.ini").write_text(CASE)
    return {"TERCET_SITE": str(folder / "site")}


def validate(folder, env, flags):
    options = {"cwd": folder, "env": os.environ | ENVIRONMENT | env, "text": True, "check": False}
    return subprocess.run([VALIDATE, *flags.split()], capture_output=True, **options)


def junit(folder, tag="*"):
    """The test cases that have this element, with its message."""
    suite = ElementTree.parse(folder / "validate.xml").find("testsuite")
    assert int(suite.get("tests")) == len(suite)
    assert int(suite.get("failures")) == len(suite.findall("*/failure"))
    found = [(case, case.find(tag)) for case in suite]
    return {
        f"{case.get('classname')}, {case.get('name')}": element.get("message")
        for case, element in found
        if element is not None
    }


def test_all_apps_pass_and_a_missing_gpu_is_skipped(tmp_path):
    env = site(tmp_path) | {"CUDA_VISIBLE_DEVICES": ""}
    done = validate(tmp_path, env, "--backends cpu --precisions mixed --ranks 2")
    assert done.returncode == 0 and done.stdout.endswith("\nvalidation = PASSED\n"), done.stdout
    assert list(junit(tmp_path)) == [
        f"{app}, cpu mixed on 2 ranks" for app in ("lqcd", "scf", "md")
    ]
    assert done.stdout.count(", tolerance ") >= 6

    done = validate(tmp_path, env, "--apps lqcd --case tiny.ini --ranks 1,3")
    assert "6 passed, 0 failed, 1 skipped" in done.stdout and done.returncode == 0
    assert "no usable GPU" in junit(tmp_path, "skipped")["all apps, cuda"]
    assert validate(tmp_path, env, "--backends cuda").returncode == 1


def test_gpu_that_is_there_is_used(tmp_path):
    env = site(tmp_path, "emulated") | {"TERCET_SHIM_DEVICES": "2"}
    done = validate(tmp_path, env, "--apps lqcd --case tiny.ini --backends cuda --ranks 2")
    assert done.returncode == 0, done.stdout
    assert list(junit(tmp_path)) == [f"lqcd, cuda {way} on 2 ranks" for way in ("mixed", "double")]


def wrong_answers(folder):
    """Shell text that makes the program's answer differ from the one that it is checked against."""
    check = {"result": "plaquette", "value": 2, "tolerance": {"mixed": 1e-8, "double": 1e-8}}
    (folder / "wrong.json").write_text(json.dumps({"origin": "none", "checks": [check]}))
    return f'set -- "$@" --expected {folder}/wrong.json'


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (None, "wrong expected"),
        ("printf '<&\\033\"'; exit 3", 'exit status 3: <&?"'),
        ("exec sleep 60", "no end after 3 s"),
        ("exit 0", "nothing was checked"),
    ],
)
def test_fault_gives_the_verdict_failed(tmp_path, fault, message):
    env = site(tmp_path, lqcd=fault or wrong_answers(tmp_path))
    flags = "--apps lqcd --case tiny.ini --ranks 1 --backends cpu --precisions double --timeout "
    done = validate(tmp_path, env, flags + ("3" if "sleep" in (fault or "") else "300"))
    assert done.returncode == 1 and done.stdout.endswith("\nvalidation = FAILED\n")
    assert message in junit(tmp_path, "failure")["lqcd, cpu double on 1 rank"]


@pytest.mark.parametrize("flags", ["--ranks 0", "--apps qcd", "--case Z", "--junit no/a.xml"])
def test_bad_flags(tmp_path, flags):
    done = validate(tmp_path, site(tmp_path), flags)
    assert done.returncode == 2 and done.stderr.count("error: ") == 1 and not done.stdout


def test_each_node_names_the_wrong_gpu_and_the_slow_node(slurm, tmp_path):
    """The second GPU of n1 gives wrong answers. Every run's time is replaced by a fixed one, which
    is longer on the processors of n2."""
    faults = f"""
        case $SLURMD_NODENAME,$CUDA_VISIBLE_DEVICES in n1,GPU-01*) {wrong_answers(tmp_path)} ;; esac
        case $SLURMD_NODENAME,$* in n2,*"backend cpu"*) seconds=1.3 ;; *) seconds=1 ;; esac
        for word; do [ "$last" = --json ] && report=$word; last=$word; done
        {shlex.quote(str(BUILDS["emulated"]))}/bin/tercet-lqcd "$@" || exit
        exec sed -i "s/\\"seconds\\": [0-9.e-]*/\\"seconds\\": $seconds/" "$report"
    """
    env = site(tmp_path, "emulated", faults, slurm.site.read_text()) | {"TERCET_SHIM_DEVICES": "2"}
    flags = "--each-node --apps lqcd --precisions mixed --case tiny.ini --speed-case tiny.ini"
    done = slurm.run([VALIDATE, "--slurm", "gpu", *flags.split()], tmp_path, env)
    assert done.returncode == 1 and done.stdout.endswith("\nvalidation = FAILED\n"), done.stderr
    failures = junit(tmp_path, "failure")
    wrong, slow = failures
    assert wrong.startswith("n1 GPU-01") and failures[wrong].startswith("wrong")
    assert (slow, failures[slow]) == ("n2 CPU, lqcd speed", "slow, at 1.30 times the median")
    assert len(junit(tmp_path)) == 2 * 3 * 2


def test_as_a_job_it_spans_the_nodes(slurm, tmp_path):
    where = f'echo "$SLURMD_NODENAME" >>{tmp_path}/nodes'
    env = site(tmp_path, lqcd=where, base=slurm.site.read_text())
    flags = "--slurm cpu --apps lqcd --case tiny.ini --backends cpu --precisions mixed --ranks 1,4"
    done = slurm.run([VALIDATE, *flags.split()], tmp_path, env)
    assert done.returncode == 0 and "2 passed, 0 failed" in done.stdout, done.stdout + done.stderr
    assert (tmp_path / "nodes").read_text().split().count("n2") == 2
