"""make cuda-report: each kernel's registers, spills, shared memory and occupancy.

The arguments are ptxas's notes (.ptxas), the launches that validate/kernel_coverage.py has seen
(.json), and files of patterns. It fails if a kernel that a pattern matches spills, or if a pattern
matches none."""

from __future__ import annotations

import json
import math
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# A multiprocessor's warps, blocks and KiB of shared memory, from the CUDA programming guide.
LIMITS = {80: (64, 32, 164), 86: (48, 16, 100), 89: (48, 24, 100), 90: (64, 32, 228)}

Launches = dict[str, list[int]]  # by file name and kernel: threads, and dynamic shared bytes


@dataclass
class Kernel:
    source: str
    name: str
    architecture: int
    registers: int
    spill_bytes: int
    stack_bytes: int
    shared_bytes: int  # static and dynamic
    threads: int  # 0 if it was never launched

    @property
    def title(self) -> str:
        return f"{self.source} {self.name}"

    @property
    def occupancy(self) -> float:
        """The share of a multiprocessor's warps that fit."""
        most_warps, most_blocks, shared_kib = LIMITS[self.architecture]
        block_warps = math.ceil(self.threads / 32)
        # Each quarter has 512 registers per lane, given out in eights; a block costs 1 KiB extra.
        by_registers = 4 * (512 // (8 * math.ceil(self.registers / 8))) // block_warps
        by_shared = shared_kib * 8 // (math.ceil(self.shared_bytes / 128) + 8)
        blocks = min(by_registers, by_shared, most_blocks, most_warps // block_warps)
        return blocks * block_warps / most_warps


def readable(mangled: list[str]) -> list[str]:
    plain = [re.sub(r"^__nv_static_\d+__.*?__Z", "_Z", name) for name in mangled]
    done = subprocess.run(
        ["c++filt", "-p"], input="\n".join(plain), capture_output=True, text=True, check=True
    )
    return [name.replace("(anonymous namespace)::", "") for name in done.stdout.splitlines()]


def total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def kernels_of(path: Path, launches: Launches) -> Iterator[Kernel]:
    entries = re.findall(
        r"Compiling entry function '(\S+)' for 'sm_(\d+)\w*'(.*?)(?=Compiling entry|\Z)",
        path.read_text(),
        re.DOTALL,
    )
    source = str(path.with_suffix("")).rpartition("objects/native/")[2]
    names = readable([mangled for mangled, _, _ in entries])
    for (_, architecture, notes), name in zip(entries, names, strict=True):
        threads, dynamic_bytes = launches.get(f"{path.stem} {name}", (0, 0))
        yield Kernel(
            source,
            name,
            int(architecture),
            registers=total(r"Used (\d+) registers", notes),
            spill_bytes=total(r"(\d+) bytes spill stores", notes),
            stack_bytes=total(r"(\d+) bytes stack frame", notes),
            shared_bytes=total(r"(\d+) bytes smem", notes) + dynamic_bytes,
            threads=threads,
        )


def print_table(kernels: list[Kernel]) -> None:
    print("Sizes are in bytes. Threads and shared memory are those of the largest launch.")
    print("   sm  threads  registers  spills  stack  shared  occupancy  kernel")
    for k in kernels:
        occupancy = f"{k.occupancy:.0%}" if k.threads and k.architecture in LIMITS else "-"
        print(
            f"{k.architecture:5} {k.threads or '?':>8} {k.registers:10} {k.spill_bytes:7}"
            f" {k.stack_bytes:6} {k.shared_bytes:7} {occupancy:>10}  {k.title}"
        )


def broken_rules(path: Path, kernels: list[Kernel]) -> Iterator[str]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        pattern = line.strip()
        if not pattern or pattern.startswith("#"):
            continue
        matched = [k for k in kernels if re.search(pattern, k.title)]
        if not matched:
            yield f"{path}:{number}: no kernel matches {pattern}"
        for k in matched:
            if k.spill_bytes:
                yield f"{path}:{number}: {k.title} spills on sm_{k.architecture}"


def main(paths: list[Path]) -> int:
    launches: Launches = {}
    for path in paths:
        launches |= json.loads(path.read_text()) if path.suffix == ".json" else {}
    kernels = [k for path in paths if path.suffix == ".ptxas" for k in kernels_of(path, launches)]
    kernels.sort(key=lambda k: (k.title, k.architecture))
    print_table(kernels)
    faults = [f for path in paths if path.suffix == ".txt" for f in broken_rules(path, kernels)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
