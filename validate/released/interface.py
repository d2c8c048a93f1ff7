"""What scripts and stored files rely on: options, report keys and the layout of HDF5 files.

Run as a script, it records them here from a built checkout of the release (see docs/testing.md)."""

from __future__ import annotations

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import launch

HERE = Path(__file__).resolve().parent
RECORD = HERE / "interface.json"

FIELD = "--lattice 2,2,2,4 --beta 6 --sweeps 2"
WATER = "--waterBox 9 --cutoff 4 --switchdist 3 --pairlistdist 4.4"
# Between them these runs give every kind of result. What they write is kept under these names.
RUNS = {
    "lqcd": [
        f"{FIELD} --action asqtad --masses 0.5 --generate-u1 --charge 0.5 --splitting --verify"
        " --propagators --output lqcd-1.h5 --save-gauge gauge.milc",
        "--gauge gauge.milc --action clover --kappa 0.1 --csw 1 --solver gcr-dd",
        f"{FIELD} --action hisq --masses 0.5 --plan-ranks 1",
        f"{FIELD} --action hisq --masses 0.5 --max-iterations 1",
    ],
    "scf": [
        "--molecule water.xyz --basis STO-3G --charge 1 --multiplicity 2 --gradient --verify"
        " --tolerance 1e-9 --output scf-1.h5",
        "--molecule water.xyz --basis STO-3G --first-build",
    ],
    "md": [
        f"empty.namd {WATER} --PME on --rigidBonds all --temperature 300 --seed 1 --run 2 --verify"
        " --H5MDfreq 2 --H5MDfile md-1.h5md --outputName final --output md-1.h5",
        f"empty.namd {WATER} --run 0",
    ],
}
STORED = {"lqcd": ["lqcd-1.h5"], "scf": ["scf-1.h5"], "md": ["md-1.h5", "md-1.h5md"]}


def options(program: Path) -> dict[str, str]:
    """What --help says after each option's name: its values, unit, default and other name."""
    return dict(re.findall(r"^  --([\w-]+) (.*)", launch([program, "--help"]).stdout, re.MULTILINE))


def keys(value: Any, path: str = "") -> set[str]:
    """The path and type of every value of a report, such as results.pion[][]:float."""
    if isinstance(value, dict):
        return {key for name in value for key in keys(value[name], f"{path}.{name}".lstrip("."))}
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}[]")}
    return {path if value is None else f"{path}:{type(value).__name__}"}


def perform(program: Path, runs: list[str], folder: Path) -> dict[str, Any]:
    """The runs' exit statuses, the keys of their JSON reports and those of their text."""
    (folder / "water.xyz").write_text("3\n\nO 0 0 0\nH 0.76 0.59 0\nH -0.76 0.59 0\n")
    (folder / "empty.namd").touch()
    shared = ["--backend", "cpu", "--precision", "double", "--threads", 1, "--json", "report.json"]
    statuses, json_keys, text_keys = [], set(), set()
    for arguments in runs:
        done = launch([program, *arguments.split(), *shared], cwd=folder)
        assert (folder / "report.json").exists(), done.stderr
        statuses += done.statuses
        json_keys |= keys(json.loads((folder / "report.json").read_text()))
        text_keys |= set(re.findall(r"^(\S+) = ", done.stdout, re.MULTILINE))
        (folder / "report.json").unlink()
    return {"statuses": statuses, "json": sorted(json_keys), "text": sorted(text_keys)}


def record(checkout: Path) -> None:
    apps = {}
    for app, runs in RUNS.items():
        program = checkout / "build/bin" / f"tercet-{app}"
        with tempfile.TemporaryDirectory() as folder:
            apps[app] = {"options": options(program), **perform(program, runs, Path(folder))}
            for name in STORED[app]:
                shutil.copy(Path(folder, name), HERE)
    ignored = (checkout / "docs/md-keywords.md").read_text().partition("| why | keywords |")[2]
    apps["md"]["ignored"] = " ".join(re.findall(r"`(\w+)`", ignored))
    RECORD.write_text(json.dumps(apps, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
