"""Which CUDA kernels does a program hold, and how does the validation suite launch them?

    python3 validate/kernel_coverage.py lqcd scf md probe

This runs the suite on the shim, names each kernel that no case launches, and then fails. It leaves
the largest launch of each kernel in build/emulated/launches/APP.json, for `make cuda-report`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from bisect import bisect
from pathlib import Path

from harness import BUILDS, ENVIRONMENT, ROOT

PROGRAMS = BUILDS["emulated"] / "bin"
KEPT = BUILDS["emulated"] / "launches"
RECORDER = "_Z18shim_record_launchPKv4dim3m"
NEVER_LAUNCHED = "device.cu do_nothing"  # it has no body; loading it shows that a GPU is usable

Launches = dict[str, tuple[int, int]]  # by kernel: threads in a block, and dynamic shared bytes


class Symbols:
    """A program's functions, by address as the shim counts it."""

    def __init__(self, program: Path) -> None:
        table = subprocess.check_output(["readelf", "--syms", "--wide", program], text=True)
        self.functions, source = [], ""
        for row in map(str.split, table.splitlines()):
            # A source's own symbols follow its name; single precision is linked before double.
            if row[3:4] == ["FILE"] and row[7:]:
                bits = ".64" if source == f"{row[7]}.32" else ".32"
                source = row[7] + (bits if row[7].endswith("_real.cu") else "")
            elif row[3:4] == ["FUNC"]:
                self.functions.append(
                    (int(row[1], 16), source if row[4] == "LOCAL" else "", row[7])
                )
        self.functions.sort()
        self.origin = next(at for at, _, name in self.functions if name == RECORDER)

    def titles(self, addresses: list[int]) -> list[str]:
        """Such as "integrate.cu update_groups" and "pme_real.cu.32 spread<4>"."""
        found = [
            self.functions[bisect(self.functions, (self.origin + at + 1,)) - 1] for at in addresses
        ]
        mangled = "\n".join(name for _, _, name in found)
        plain = subprocess.check_output(["c++filt", "-p"], input=mangled, text=True)
        names = plain.replace("(anonymous namespace)::", "").splitlines()
        return [f"{source} {name}" for (_, source, _), name in zip(found, names, strict=True)]


def commands_for(app: str) -> list[list[object]]:
    if app == "probe":
        brief: list[object] = ["--parts", "gpu", "--memory", 1, "--rounds", 1]
        return [[PROGRAMS / "tercet-probe", "--backend", "cuda", *brief]]
    validate: list[object] = [ROOT / "run/validate", "--bin", PROGRAMS, "--backends", "cuda"]
    return [[*validate, "--apps", app, "--ranks", ranks] for ranks in (2, 1)]


def unlaunched_kernels(app: str) -> list[str]:
    """Every run must pass. Those on one rank are made only if those on two leave a kernel out."""
    symbols = Symbols(PROGRAMS / f"tercet-{app}")
    launches: Launches = {}
    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch, "launches")
        env = os.environ | ENVIRONMENT | {"TERCET_SHIM_LAUNCHES": str(record)}
        for command in commands_for(app):
            words = list(map(str, command))
            done = subprocess.run(
                words, cwd=scratch, env=env, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stdout + done.stderr
            rows = [tuple(map(int, line.split())) for line in record.read_text().splitlines()]
            titles = symbols.titles([address for address, _, _ in rows])
            for title, (_, threads, shared_bytes) in zip(titles, rows, strict=True):
                launches[title] = max(launches.get(title, (0, 0)), (threads, shared_bytes))
            launches.pop(NEVER_LAUNCHED, None)
            missed = sorted(title for title, (threads, _) in launches.items() if not threads)
            if not missed:
                break
    KEPT.mkdir(exist_ok=True)
    (KEPT / f"{app}.json").write_text(json.dumps(launches, indent=1))
    print(
        f"tercet-{app}: the suite launches {len(launches) - len(missed)} of {len(launches)} kernels"
    )
    return missed


if __name__ == "__main__":
    sys.exit("\n".join(title for app in sys.argv[1:] for title in unlaunched_kernels(app)) or 0)
