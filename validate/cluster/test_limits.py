"""All three programs with absurd or large input, awkward paths, and outputs of runs that fail."""

import gzip
import json
import struct

import h5py
import pytest

from harness import BUILD, CONFIGS, launch, run

WATER = ["--waterBox", 16, "--cutoff", 7.5, "--switchdist", 6]
NERSC = "BEGIN_HEADER\nDATATYPE = 4D_SU3_GAUGE\n{}END_HEADER\n"
HUGE_HEADERS = {
    "m.xyz": "1000000\n\nH 0 0 0\n",
    "s.psf": "PSF\n\n200000000 !NATOM\n1 A 1 RES A HT 0.0 1.0 0\n",
    "g.nersc": NERSC.format("".join(f"DIMENSION_{mu} = 100\n" for mu in range(1, 5))),
}
STO_3G = ["--basis", "sto-3g"]
ABSURD = {
    "m.xyz:3: the file ends after 1 of its": ["scf", "--molecule", "m.xyz", *STO_3G],
    "s.psf:4: the file ends inside its NATOM": [
        "md",
        "--structure",
        "s.psf",
        "--coordinates",
        "m.xyz",
        "--parameters",
        "m.xyz",
    ],
    "g.nersc: the file is truncated": ["lqcd", "--gauge", "g.nersc"],
    "g.lime: the file is truncated": ["lqcd", "--gauge", "g.lime"],
    "unpacks to more than 200 times its size": ["lqcd", "packed.ini"],
    "have more than 200000 shells": ["scf", "--waters", 100000, *STO_3G],
    "a basis of 7000 functions cannot fit in memory": ["scf", "--waters", 1000, *STO_3G],
    "the 64x64x64x64 lattice cannot fit": [
        "lqcd",
        CONFIGS / "lqcd/S.ini",
        "--lattice",
        "64,64,64,64",
    ],
    "a system of 1e+08 atoms cannot fit": ["md", "--waterBox", 1000],
    "atoms with its PME grid cannot fit": ["md", *WATER, "--PME", "on", "--PMEGridSpacing", 0.01],
}


def refused_under_caps(folder, app, *arguments):
    """With 2 GiB of address space and 5 seconds of processor time."""
    caps = ["prlimit", f"--as={2 << 30}", "--cpu=5"]
    flags = ["--backend", "cpu", "--threads", 1]
    done = launch([*caps, BUILD / "bin" / f"tercet-{app}", *arguments, *flags], cwd=folder)
    assert done.statuses == [2] and done.stderr.count(": error: ") == 1, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def absurd_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("absurd")
    for name, text in HUGE_HEADERS.items():
        (folder / name).write_text(text)
    record = struct.pack(">IIQ128s", 0x456789AB, 1 << 16, 1 << 60, b"ildg-binary-data")
    (folder / "g.lime").write_bytes(record)
    (folder / "packed.ini").write_bytes(gzip.compress((b" " * 999 + b"\n") * 1000) * 1000)
    return folder


@pytest.mark.parametrize("message", ABSURD)
def test_absurd_input_is_refused_before_it_is_allocated(absurd_files, message):
    assert message in refused_under_caps(absurd_files, *ABSURD[message])


def test_a_case_beyond_the_node_is_refused_on_every_rank():
    done = run("scf", "--waters", 18000, "--basis", "6-31G*", "--backend", "cpu", ranks=2, status=2)
    assert done.stderr.count("cannot fit in memory: a node needs at least") == 1


def test_reading_is_not_quadratic(tmp_path):
    """Each file has its fault at the end, which a quadratic reader does not reach in time."""
    n = 200_000
    atoms = "".join(f"H {i % 60} {i // 60 % 60} {i // 3600}\n" for i in range(n))
    (tmp_path / "m.xyz").write_text(f"{n + 1}\n\n{atoms}H 0 0 0\n")
    message = refused_under_caps(tmp_path, "scf", "--molecule", "m.xyz", *STO_3G)
    assert f"m.xyz:{n + 3}: atom {n + 1} coincides with atom 1 on line 3" in message

    (tmp_path / "c.namd").write_text(f"cutoff 12 ;# {'.' * 200}\n" * 20_000 + "cutoff x\n")
    assert "c.namd:20001: cutoff" in refused_under_caps(tmp_path, "md", "c.namd")

    (tmp_path / "p.prm").write_text("BONDS\n" + "A B C D E F -\n" * n + "G\n")
    flags = ["--paraTypeCharmm", "on", "--parameters", "p.prm"]
    (tmp_path / "s.psf").write_text(ONE_ATOM)
    (tmp_path / "s.pdb").write_text(f"{'ATOM      1  A   A       1':30}{'   0.000' * 3}\n")
    flags += ["--structure", "s.psf", "--coordinates", "s.pdb"]
    assert f"p.prm:{n + 2}: expected a bond" in refused_under_caps(tmp_path, "md", *flags)


ONE_ATOM = "PSF\n\n1 !NATOM\n1 A 1 RES A HT 0.0 1.0 0\n0 !NBOND\n0 !NTHETA\n0 !NPHI\n0 !NIMPHI\n"
SMALL_FIELD = [CONFIGS / "lqcd/S.ini", "--lattice", "4,4,4,4", "--sweeps", 1]
ONE_WATER = ["--waters", 1, *STO_3G]
FAILURES = {
    "scf": (ONE_WATER, ["--max-iterations", 1], "--molden"),
    "lqcd": (SMALL_FIELD, ["--max-iterations", 1], "--save-gauge"),
    "md": (WATER, ["--verify", "--expected", CONFIGS / "md/S.json"], "--forces"),
}


@pytest.mark.parametrize("app", FAILURES)
def test_a_run_that_fails_replaces_only_its_report(tmp_path, app):
    case, fault, other_output = FAILURES[app]
    folder = tmp_path / 'it\'s "é" $x'
    folder.mkdir()
    store, other, report = (folder / name for name in ("out.h5", "other", "report.json"))
    for path in (store, other, report):
        path.write_text("older")
    command = [BUILD / "bin" / f"tercet-{app}", *case, "--threads", 1]
    command += ["--output", store, other_output, other, "--json", report]

    done = launch([*command, *fault], ranks=1 + (app == "scf"))
    assert set(done.statuses) == {1}, done.stderr
    assert store.read_text() == other.read_text() == "older"
    assert f"this run's output is {store}.failed" in done.stderr
    assert h5py.is_hdf5(f"{store}.failed")
    assert json.loads(report.read_text())["settings"]["output"] == str(store)

    assert launch(command).statuses == [0]
    assert h5py.is_hdf5(store) and other.read_bytes() != b"older"
    assert set(folder.iterdir()) == {store, other, report}


@pytest.mark.parametrize("trusted", [False, True])
def test_tcl_takes_any_path_in_any_locale(tmp_path, trusted):
    folder = tmp_path / 'it\'s "é" [水] $x'
    folder.mkdir()
    (folder / "größe 1.tcl").write_text("waterBox 16\ncutoff 7.5\nswitchdist 6\n")
    config = 'if {[file exists "größe 1.tcl"]} {source "größe 1.tcl"}\noutputName "é  1"\n'
    (folder / "c.namd").write_text(config)
    run("md", folder / "c.namd", *["--trust-config"] * trusted, env={"LC_ALL": "C"})
    assert (folder / "é  1.coor").exists()
