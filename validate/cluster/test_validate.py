"""run/validate passes a sound machine, and names what is wrong or slow on another."""

import json
import os
import re
import shlex
import socket
import subprocess
from xml.etree import ElementTree

import pytest

from harness import BUILDS, ENVIRONMENT, MPIEXEC, ROOT
from tercet import suite
from tercet.validation.groups import groups_of

VALIDATE = ROOT / "run/validate"
CASE = "lattice = 4,4,4,4\nbeta = 6\nsweeps = 1\naction = hisq\nmasses = 2\n"


def site(folder, build="native", lqcd="", base="", before=""):
    """A site whose programs are scripts. `lqcd` is shell text that comes before that one, and
    `before` a command that takes each."""
    for app in ("lqcd", "scf", "md"):
        script, real = folder / f"tercet-{app}", BUILDS[build] / f"bin/tercet-{app}"
        first = lqcd if app == "lqcd" else ""
        script.write_text(f'#!/bin/sh\n{first}\nexec {before} {shlex.quote(str(real))} "$@"\n')
        script.chmod(0o755)
    (folder / "site").write_text(f"{base}BIN={shlex.quote(str(folder))}\n")
    (folder / "tiny.ini").write_text(CASE)
    return {"TERCET_SITE": str(folder / "site")}


def validate(folder, env, flags):
    options = {"cwd": folder, "env": os.environ | ENVIRONMENT | env, "text": True, "check": False}
    return subprocess.run([VALIDATE, *flags.split()], capture_output=True, **options)


def junit(folder, tag="*"):
    """The test cases that have this element, with its message."""
    tests = ElementTree.parse(folder / "validate.xml").find("testsuite")
    assert int(tests.get("tests")) == len(tests.findall("testcase"))
    assert int(tests.get("failures")) == len(tests.findall("*/failure"))
    found = [(case, case.find(tag)) for case in tests.findall("testcase")]
    return {
        f"{case.get('classname')}, {case.get('name')}": element.get("message")
        for case, element in found
        if element is not None
    }


def notes(done, folder, heading):
    """The log's closing lines with this heading, which the JUnit file has too."""
    lines = re.findall(f"^{heading}: (.*)", done.stdout, re.MULTILINE)
    properties = ElementTree.parse(folder / "validate.xml").findall(
        f".//property[@name='{heading}']"
    )
    assert lines == [one.get("value") for one in properties]
    return lines


def test_the_suite_passes_and_says_what_it_has_left_out(tmp_path):
    done = validate(tmp_path, site(tmp_path), "--backends cpu --precisions mixed --ranks 2")
    assert done.returncode == 0 and done.stdout.endswith("\nvalidation = PASSED\n"), done.stdout
    assert list(junit(tmp_path)) == [f"{case.name}, cpu mixed on 2 ranks" for case in suite.cases()]
    assert notes(done, tmp_path, "exercised") == [
        f"{socket.gethostname()} CPU, in {len(suite.cases())} runs"
    ]
    left_out = ["any GPU", "the reference back end", "double precision", "messages between nodes"]
    assert notes(done, tmp_path, "not exercised") == left_out


def test_a_missing_gpu_is_skipped_unless_it_is_asked_for(tmp_path):
    env = site(tmp_path) | {"CUDA_VISIBLE_DEVICES": ""}
    done = validate(tmp_path, env, "--apps lqcd --case tiny.ini --ranks 1,3")
    assert "6 passed, 0 failed, 1 skipped" in done.stdout and done.returncode == 0
    assert "no usable GPU" in junit(tmp_path, "skipped")[f"{socket.gethostname()}, cuda"]
    assert validate(tmp_path, env, "--backends cuda").returncode == 1


def test_every_gpu_takes_part(tmp_path):
    env = site(tmp_path, "emulated") | {"TERCET_SHIM_DEVICES": "4", "CUDA_VISIBLE_DEVICES": "3,0,2"}
    for app in ("scf", "md"):  # only what is asked for need be there
        (tmp_path / f"tercet-{app}").unlink()
    done = validate(tmp_path, env, "--apps lqcd --case tiny.ini --backends cuda --ranks 1")
    assert done.returncode == 0, done.stdout
    assert [line.split()[1][:6] for line in notes(done, tmp_path, "exercised")] == [
        "GPU-00",
        "GPU-02",
        "GPU-03",
    ]
    assert "any GPU: CUDA was emulated" in notes(done, tmp_path, "not exercised")


def test_gpu_that_no_run_has_used_is_a_failure(tmp_path):
    env = site(tmp_path, "emulated", "export CUDA_VISIBLE_DEVICES=0") | {"TERCET_SHIM_DEVICES": "2"}
    done = validate(tmp_path, env, "--apps lqcd --case tiny.ini --backends cuda --ranks 1")
    [(gpu, why)] = junit(tmp_path, "failure").items()
    assert done.returncode == 1 and ", GPU-01" in gpu and why == "it took part in no run"


def test_ranks_do_not_share_a_gpu_in_exclusive_process_mode(tmp_path):
    env = site(tmp_path, "emulated") | {"TERCET_SHIM_EXCLUSIVE": str(tmp_path)}
    flags = "--apps lqcd --case tiny.ini --backends cuda --precisions mixed --ranks 1,2"
    done = validate(tmp_path, env, flags)
    assert done.returncode == 0 and "1 passed, 0 failed, 1 skipped" in done.stdout, done.stdout
    assert "exclusive-process" in junit(tmp_path, "skipped")["all apps, cuda on 2 ranks"]


@pytest.mark.parametrize("n_nodes", [1, 2, 3, 5, 64])
def test_groups_link_all_the_nodes(n_nodes):
    nodes = list(range(n_nodes))
    linked = {0}
    groups = [groups_of(nodes, ranks, offset) for offset, ranks in enumerate([1, 2, 4])]
    for ranks, cut in zip([1, 2, 4], groups, strict=True):
        assert {node for group in cut for node in group} == set(nodes)
        assert {len(set(group)) for group in cut} == {min(ranks, n_nodes)}
    for _ in nodes:
        linked |= {node for cut in groups for group in cut if linked & set(group) for node in group}
    assert linked == set(nodes)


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
        ("exit 0", "no report was written"),
        ('set -- "$@" --verify=off', "nothing was checked"),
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
        case $SLURMD_NODENAME,$CUDA_VISIBLE_DEVICES,$* in
            n1,GPU-01*--verify*) {wrong_answers(tmp_path)} ;;
        esac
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


@pytest.mark.parametrize(
    "launcher", ["", f"LAUNCHER=({shlex.join(MPIEXEC)})\n"], ids=["srun", "mpiexec"]
)
def test_in_a_job_every_node_and_gpu_takes_part(slurm, tmp_path, launcher):
    """The two nodes are one machine, so each program gets a host name of its own."""
    # mpiexec gives every rank the first node's variables; the process that started it has its own.
    of_parent = "sed -zn s/^SLURMD_NODENAME=//p /proc/$PPID/environ"
    rename = 'hostname "node-${0:-$SLURMD_NODENAME}" && exec "$@"'
    named = f'unshare --uts sh -c {shlex.quote(rename)} "$({of_parent})"'
    env = site(tmp_path, "emulated", base=slurm.site.read_text() + launcher, before=named)
    flags = "--slurm gpu --apps lqcd --case tiny.ini --backends cuda --precisions mixed --ranks 2"
    done = slurm.run([VALIDATE, *flags.split()], tmp_path, env | {"TERCET_SHIM_DEVICES": "2"})
    assert done.returncode == 0 and "2 passed, 0 failed" in done.stdout, done.stdout + done.stderr
    used = [line[:14] for line in notes(done, tmp_path, "exercised")]
    assert used == [f"node-n{node} GPU-0{gpu}" for node in (1, 2) for gpu in (0, 1)]
    assert "messages between nodes" not in notes(done, tmp_path, "not exercised")
