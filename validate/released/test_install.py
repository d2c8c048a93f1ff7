"""make install and make dist. The installation is staged, then moved to an awkward path."""

import json
import os
import re
import subprocess
import tarfile

import pytest

from harness import BUILD, ROOT, launch, refused, run
from released.interface import options

PROGRAMS = ["lqcd", "scf", "md", "probe"]
BUILD_SETTING = f"BUILD={os.path.relpath(BUILD, ROOT)}"  # make takes no spaces in a target


def make(*arguments):
    """Without building anything again."""
    done = launch(["make", "-C", ROOT, "-o", "all", *arguments])
    assert done.statuses == [0], done.stderr


def succeeds(*command, **how):
    done = launch(command, **how)
    assert done.statuses == [0], done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("install") / "the 'stage'"
    make("install", BUILD_SETTING, f"DESTDIR={stage}", "PREFIX=/opt/tercet")
    moved = (stage / "opt/tercet").rename(stage.with_name('Zoë\'s "prefix"'))
    assert [path.name for path in stage.rglob("*")] == ["opt"]
    return moved


def test_it_stands_alone(prefix):
    for path in prefix.rglob("*"):
        assert path.resolve(strict=True).is_relative_to(prefix), path
        assert path.stat().st_mode & 0o026 == 0o004 or "__pycache__" in path.parts, path


def test_programs_find_cases_and_basis_sets(prefix, tmp_path):
    (tmp_path / "S").mkdir()
    command = [prefix / "bin/tercet-scf", "S", "--verify", "--json", "report.json"]
    assert launch(command, ranks=2, cwd=tmp_path).statuses == [0, 0]
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["verification"]["verdict"] == "PASSED"
    assert report["settings"]["molecule"] == str(prefix / "share/tercet/scf/ethanol.xyz")

    assert re.search(
        r"lattice = 8\D+8\D+8\D+12", succeeds(prefix / "bin/tercet-lqcd", "S", "--dry-run")
    )
    succeeds(prefix / "bin/tercet-md", "S", "--repeat", 1, "--outputName", "o", cwd=tmp_path)
    assert (tmp_path / "o.coor").stat().st_size == 4 + 6591 * 24


def test_a_file_goes_before_a_case_of_its_name(tmp_path):
    (tmp_path / "S").write_text("lattice = 2,2,2,4\nbeta = 6\n")
    assert run("lqcd", "S", "--dry-run", cwd=tmp_path).results["lattice"] == [2, 2, 2, 4]
    assert "S.ini" in refused("lqcd", "S.ini", ranks=1)


@pytest.mark.parametrize("app", PROGRAMS)
def test_man_page_has_every_option(prefix, app):
    page = (prefix / f"share/man/man1/tercet-{app}.1").read_text()
    plain = re.sub(r"\\(&|f[BR])", "", page).replace("\\-", "-")
    listed = options(prefix / f"bin/tercet-{app}")
    assert "backend" in listed and f"\n.SH NAME\ntercet-{app} - " in plain
    for name, values in listed.items():
        assert f"\n.TP\n--{name} {values}\n" in plain


def test_tools_run_the_installed_programs(prefix, tmp_path):
    only = ["--apps", "scf", "--backends", "cpu", "--precisions", "mixed", "--ranks", 1]
    assert "validation = PASSED" in succeeds(prefix / "bin/tercet-validate", *only)
    probe = tmp_path / "probe.json"
    succeeds(prefix / "bin/tercet-probe", "--memory", 1, "--rounds", 1, "--json", probe)
    study = ["scf", "S", "--ranks", 1, "--repeats", 1, "--probe", probe, "--out", tmp_path]
    succeeds(prefix / "bin/tercet-scaling", *study)
    assert list(tmp_path.glob("*.html"))
    assert "pyscf" in succeeds(prefix / "bin/tercet-compare", "--help")

    launch([prefix / "bin/tercet-gpu-check", "--parts", "apoa1", "--output", tmp_path])
    report = json.loads((tmp_path / "apoa1.json").read_text())
    assert report["commit"] == succeeds(ROOT / "run/packaging/commit").strip()


def test_submitted_job_starts_the_installed_program(prefix, tmp_path):
    """Slurm is a mock here: sbatch runs a copy of the script, and srun prints its arguments."""
    copy = 'for script; do :; done; cp "$script" job; SLURM_JOB_ID=1 SLURM_NTASKS=1 exec bash job'
    for name, body in {"sbatch": copy, "squeue": "", "srun": 'printf "%s\\n" "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    words = launch([prefix / "bin/tercet-submit", "md", "cpu"], env=env).stdout.splitlines()
    program, _, _, case = words[words.index("--backend") - 1 :][:4]
    assert (prefix / "bin/tercet-md").samefile(program)
    assert (prefix / "share/tercet/md/W.namd").samefile(case)


def test_installing_again_keeps_the_site_file(prefix):
    site = prefix / "libexec/tercet/run/site.sh"
    site.write_text(site.read_text() + "ACCOUNT=ours\n")
    make("install", BUILD_SETTING, f"PREFIX={prefix}", "MAN_PAGES=")
    assert site.read_text().endswith("ACCOUNT=ours\n")
    test_it_stands_alone(prefix)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_dist_has_the_commit_under_the_programs_version(tmp_path):
    make("dist", f"BUILD={tmp_path}")
    version = succeeds(BUILD / "bin/tercet-md", "--version").split()[1]
    tracked = subprocess.check_output(["git", "ls-tree", "-rz", "--name-only", "HEAD"], cwd=ROOT)
    expected = [*tracked.decode().split("\0")[:-1], "COMMIT"]
    with tarfile.open(tmp_path / f"tercet-{version}.tar.gz") as archive:
        packed = {member.name for member in archive if not member.isdir()}
    assert packed == {f"tercet-{version}/{name}" for name in expected}
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert f'version("{version}")' in next(ROOT.glob("run/spack_repo/**/package.py")).read_text()
