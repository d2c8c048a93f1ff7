"""The test build: a copy of the sources that holds every fault, built as the emulated one is."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from faults.fault import Fault
from harness import BUILD, ROOT

TREE = BUILD / "planted"
PROGRAMS = TREE / "build/emulated/bin"
COPIED = (
    "Makefile",
    "Makefile.inc",
    "run/packaging/commit",
    "common",
    "lqcd",
    "scf",
    "namd-kernel",
    "configs",
    "validate/shim",
    "validate/lint.mk",
)
VARIABLE = "TERCET_FAULT"  # the number of the fault that is on

DECLARATION = """#ifdef __cplusplus
extern "C"
#else
extern
#endif
unsigned long planted_fault;
#line 1
"""
DEFINITION = f"""#include <stdlib.h>
unsigned long planted_fault;
__attribute__((constructor)) static void switch_on(void)
{{
    const char *number = getenv("{VARIABLE}");
    planted_fault = number ? strtoul(number, NULL, 10) : 0;
}}
"""


def with_faults(file: str, faults: Iterable[Fault]) -> str:
    text = (ROOT / file).read_text()
    for fault in faults:
        if text.count(fault.old) != 1:
            raise ValueError(f"{file} has the text of '{fault.name}' {text.count(fault.old)} times")
    parts, done = [DECLARATION], 0
    for fault in sorted(faults, key=lambda fault: text.index(fault.old)):
        start = text.index(fault.old)
        if start < done:
            raise ValueError(f"in {file}, the text of '{fault.name}' overlaps another fault's")
        switch = f"(planted_fault == {fault.number})"
        parts += [text[done:start], fault.new.replace("PLANTED", switch)]
        done = start + len(fault.old)
    return "".join([*parts, text[done:]])


def changed_files(faults: set[Fault]) -> dict[str, str]:
    files = {fault.file for fault in faults}
    changed = {file: with_faults(file, [f for f in faults if f.file == file]) for file in files}
    return changed | {"common/base/planted.c": DEFINITION}


def copy_sources(changed: dict[str, str]) -> None:
    """Only a file whose text is new gets a new time, so that make does no more than it must."""
    paths = [path for name in COPIED for path in [ROOT / name, *(ROOT / name).rglob("*")]]
    wanted = {str(path.relative_to(ROOT)): path.read_bytes() for path in paths if path.is_file()}
    wanted |= {file: text.encode() for file, text in changed.items()}
    for path in [path for name in COPIED for path in (TREE / name).rglob("*") if path.is_file()]:
        if str(path.relative_to(TREE)) not in wanted:
            path.unlink()
    for file, content in wanted.items():
        copy, is_first = TREE / file, not (TREE / file).exists()
        if is_first or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            if is_first and file not in changed:
                shutil.copystat(ROOT / file, copy)


def reuse_objects() -> None:
    """Start from the ordinary build's objects, of which make keeps those that no fault touches."""
    for name in ("flags", "generated", "objects/native", "objects/emulated"):
        if (BUILD / name).is_dir() and BUILD == ROOT / "build":
            shutil.copytree(BUILD / name, TREE / "build" / name)


def build(faults: set[Fault], apps: Sequence[str]) -> Path:
    """Returns the folder of the programs."""
    if not (TREE / "build").exists():
        reuse_objects()
    copy_sources(changed_files(faults))
    targets = [f"build/emulated/bin/tercet-{app}" for app in apps]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    subprocess.run(
        ["make", "-s", "-C", TREE, jobs, "BUILD=build", *targets],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return PROGRAMS
