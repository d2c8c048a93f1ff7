"""A real Slurm with two nodes on this machine, in network and process namespaces of its own: it
listens only on its private loopback, and ends whole. Run this file for a shell inside one."""

from __future__ import annotations

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "nsenter", "ip")

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=6
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16821 CPUs=4 Gres=gpu:2
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16822 CPUs=4 Gres=gpu:2
PartitionName=plain Nodes=ALL Default=YES
PartitionName=cores Nodes=ALL
PartitionName=cards Nodes=ALL
"""

SITE = """
ACCOUNT=physics
CPU_PARTITION=cores
GPU_PARTITION=cards
CORES_PER_NODE=2
RANKS_PER_CPU_NODE=1
CORES_PER_GPU_NODE=2
GPUS_PER_NODE=2
"""

# Name look-ups fail without a second address on the interface.
# Every such Slurm begins with job 1, by which MPICH 5 names its shared memory; so it has its own.
START = """
mount -t tmpfs tmpfs /dev/shm
ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost || exit
munged -F -f --key-file munge.key --socket "$PWD/munge.sock" --pid-file munge.pid \
    --seed-file munge.seed --log-file munge.log &
until [ -S munge.sock ]; do sleep 0.05; done
slurmctld -D & slurmd -D -N n1 & slurmd -D -N n2 &
wait
"""


class Unavailable(Exception):
    """Why Slurm cannot be started here."""


def wait_until(condition: Callable[[], object], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what}: not within {seconds} s")
        time.sleep(0.2)


class Cluster:
    """Nodes n1 and n2, each with 4 CPUs and 2 dummy GPUs. `site` is a site file for it."""

    def __enter__(self) -> Cluster:
        missing = [name for name in PROGRAMS if not shutil.which(name, path=PATH)]
        if missing or os.geteuid():
            raise Unavailable(f"{', '.join(missing)} not installed" if missing else "it takes root")
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.site = self.folder / "site.sh"
        self.env = {name: value for name, value in os.environ.items() if "SLURM" not in name}
        self.env |= {"PATH": PATH, "SLURM_CONF": str(self.folder / "slurm.conf")}
        self.env |= {"TERCET_SITE": str(self.site), "UCX_TLS": "self,sm"}
        self.env |= {"HWLOC_PLUGINS_PATH": "/nonexistent"}
        self.holder: subprocess.Popen[bytes] | None = None
        try:
            self._write_files()
            self._start()
        except (OSError, ValueError) as error:
            log = self.folder / "daemons.log"
            last = log.read_text().splitlines()[-3:] if log.exists() else []
            self.__exit__()
            raise Unavailable("; ".join([str(error), *last])) from None
        return self

    def _write_files(self) -> None:
        self.folder.chmod(0o755)
        for name in ("state", "n1", "n2"):
            (self.folder / name).mkdir()
        for name in ("gpu0", "gpu1"):
            os.mknod(self.folder / name, stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)
        (self.folder / "slurm.conf").write_text(CONFIG.format(folder=self.folder))
        (self.folder / "gres.conf").write_text(f"Name=gpu File={self.folder}/gpu[0-1]\n")
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        self.site.write_text(SITE)

    def _start(self) -> None:
        namespaces = ["--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        with (self.folder / "daemons.log").open("w") as log:
            command = ["setpriv", "--pdeathsig", "KILL", "unshare", *namespaces, "sh", "-c", START]
            holder = self.holder = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        started = (self.folder / "ctld.pid").exists
        wait_until(lambda: started() or holder.poll() is not None, 30, "slurmctld's start")
        if not started():
            raise OSError("no namespaces could be made")
        self.first = int(Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text())
        states = ["sinfo", "--noheader", "--Node", "--partition=plain", "--format=%t"]
        wait_until(lambda: self.run(states).stdout.split() == ["idle"] * 2, 30, "idle nodes")

    def __exit__(self, *error: object) -> None:
        if self.holder:  # its child is the namespace's first process, whose end is everyone's
            self.holder.send_signal(signal.SIGKILL)
            self.holder.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def inside(self, command: Sequence[object], cwd: Path | None = None) -> list[str]:
        enter = ["nsenter", f"--target={self.first}", "--net", "--uts", "--pid", "--mount"]
        return [*enter, "env", f"--chdir={cwd or self.folder}", *map(str, command)]

    def run(
        self,
        command: Sequence[object],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command as on its login node."""
        return subprocess.run(
            self.inside(command, cwd),
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )


if __name__ == "__main__":
    try:
        with Cluster() as cluster:
            shell = cluster.inside(sys.argv[1:] or ["bash"], Path.cwd())
            sys.exit(subprocess.run(shell, env=cluster.env, check=False).returncode)
    except Unavailable as reason:
        sys.exit(f"Slurm cannot be started here: {reason}")
