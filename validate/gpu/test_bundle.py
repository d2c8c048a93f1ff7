"""The bundle runs on two ranks in a chroot that has only the C and C++ libraries and a shell."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILDS, MPIEXEC, ROOT, WITH_OPEN_MPI, launch

ENTER = """for folder in proc sys dev; do mkdir -p $folder; mount --rbind /$folder $folder; done
exec env -i "$(command -v chroot)" . "$@" """


@pytest.mark.skipif(WITH_OPEN_MPI, reason="a bundle holds MPICH")
@pytest.mark.skipif(
    launch(["unshare", "-m", "mount", "--rbind", "/dev", "."]).statuses != [0],
    reason="needs the right to mount",
)
def test_bundle_runs_in_a_bare_chroot(tmp_path):
    (tmp_path / "xz").write_text("#!/bin/sh\nexec cat\n")  # packing would take a minute
    (tmp_path / "xz").chmod(0o755)
    programs = sorted((BUILDS["emulated"] / "bin").iterdir())
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = launch([ROOT / "run/packaging/bundle", tmp_path, MPIEXEC[0], *programs], env=env)
    assert done.statuses == [0], done.stderr

    root = tmp_path / "root"
    (root / "tmp").mkdir(parents=True)
    for name in ("libraries", "programs"):
        shutil.unpack_archive(tmp_path / f"{name}.tar.xz", root, "tar")
    linked = subprocess.check_output(
        ["ldd", "/bin/sh", shutil.which(MPIEXEC[0]), *programs], text=True
    )
    system = r"/\S*/(?:ld-linux\S*|lib(?:c|m|mvec|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.so\S*)"
    for path in {"/bin/sh", *re.findall(system, linked)}:
        place = path if path.startswith(("/bin/", "/lib")) else f"/usr/lib/{Path(path).name}"
        Path(f"{root}{place}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"{root}{place}")

    for case in ("lqcd/S.ini", "scf/S.ini", "md/S.namd"):
        program = "/tercet/bin/tercet-" + case.partition("/")[0]
        command = ["/tercet/bin/mpiexec", "-n", 2, program, f"/tercet/share/tercet/{case}"]
        command += ["--backend", "cpu", "--verify", "--output", "/tmp/out.h5"]
        done = launch(["unshare", "-m", "sh", "-ec", ENTER, "sh", *command], cwd=root)
        assert done.statuses == [0], done.stdout + done.stderr
        assert "\nranks = 2\n" in done.stdout and "verification = PASSED" in done.stdout
    shutil.rmtree(root / "tercet")
