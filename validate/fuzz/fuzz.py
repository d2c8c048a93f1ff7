"""Fuzz the file readers with libFuzzer, under ASan and UBSan. See docs/testing.md."""

from __future__ import annotations

import argparse
import os
import struct
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / os.environ.get("TERCET_BUILD", "build") / "fuzz"
SOURCES = {
    "validate/fuzz": "readers",
    "common/base": "inputs memory paths text",
    "common/io": "option_value options",
    "common/parallel": "split",
    "lqcd/gauge": "gauge_header",
    "lqcd/lattice": "lattice",
    "scf/basis": "basis_set geometry molecule xyz xyz_comment",
    "namd-kernel/input": "keywords",
    "namd-kernel/readers": "charmm coordinates extra_bonds parameter_line parm7 parm7_sections psf"
    " xplor",
    "namd-kernel/system": "labels parameters system tables templates",
}


PARM7 = {
    "POINTERS": "4 1 1 0 1 0 1 0 0 0 4 1 0 0 0 1 1 1 1 0" + " 0" * 11,
    "CHARGE MASS ATOM_TYPE_INDEX NUMBER_EXCLUDED_ATOMS": "1 1 1 1",
    "EXCLUDED_ATOMS_LIST": "4 3 4 0",
    "RESIDUE_POINTER NONBONDED_PARM_INDEX LENNARD_JONES_ACOEF LENNARD_JONES_BCOEF": "1",
    "BOND_FORCE_CONSTANT BOND_EQUIL_VALUE ANGLE_FORCE_CONSTANT ANGLE_EQUIL_VALUE": "1.5E+00",
    "DIHEDRAL_FORCE_CONSTANT DIHEDRAL_PHASE DIHEDRAL_PERIODICITY SCNB_SCALE_FACTOR": "2",
    "BONDS_INC_HYDROGEN": "0 3 1",
    "ANGLES_INC_HYDROGEN": "0 3 6 1",
    "DIHEDRALS_INC_HYDROGEN": "0 3 6 9 1",
    "BONDS_WITHOUT_HYDROGEN ANGLES_WITHOUT_HYDROGEN DIHEDRALS_WITHOUT_HYDROGEN": "",
}


def lime(**records: bytes) -> bytes:
    return b"".join(
        struct.pack(">IIQ128s", 0x456789AB, 1 << 16, len(data), name.replace("_", "-").encode())
        + data
        + bytes(-len(data) % 8)
        for name, data in records.items()
    )


LINKS = bytes(16 * 72 * 4)
ATOM = "ATOM      1  OH2 TIP3    1      -1.000-222.0001333.000  1.00  0.00\n"
SEEDS: dict[str, list[str | bytes]] = {
    "ini": [
        "# a\n[b]\na = on\nb = 2 ; c\nc: 1.5d0\nd = two\ne = 'x y' # z\n",
        *(f"{key} = {value}\n" for key in "fghijk" for value in ("1,2 3", "1-2:03:04")),
    ],
    "xyz": [
        '1\nProperties=species:S:1:q:R:1:pos:R:3 charge=1 pbc="F F F"\nD 1 0 0 0\n',
        "2\nwater\nO1 0.1 0.2 0.3\n1 1D0 -1 0 x\n1\n\nH 0 0 0\n",
    ],
    "basis": [
        "cartesian\n****\nH -He 0\nSP 2 1.0\n1.2 0.4 0.6\n.3 .7 .4\n****\n"
        "I 0\nI-ECP 0 2\np\n1\n2 1 5\n",
        'BASIS "ao basis" SPHERICAL\nO S\n13 0.1 0\n2 0.5 1\nEND\nECP\nI nelec 2\nEND\n',
    ],
    "psf": [
        "PSF CMAP\n\n4 !NATOM\n"
        + "".join(f"{i} A 1 RES C T{i} -0.5 12.0 0\n" for i in range(1, 5))
        + "1 !NBOND\n1 2\n1 !NTHETA\n1 2 3\n2 !NPHI\n1 2 3 4 1 2 3 4\n1 !NIMPHI\n4 3 2 1\n"
        "1 !NNB\n3\n1 1 1 1\n0 !NUMLP\n1 !NCRTERM\n1 2 3 4 4 3 2 1\n"
    ],
    "coordinates": [
        f"MODEL\n{ATOM * 2}{ATOM.replace(' ', chr(9))}ENDMDL\nMODEL\n",
        "* a\n3\n" + "    1    1 RES  A      1.00000  -2.00000   3.00000\n" * 3,
        "3 EXT\n" + "1\t1\tRES\tA\t1.0000000000\t2.0000000000\t3.0000000000\n" * 3,
    ],
    "parm7": [
        "".join(f"%FLAG {n}\n%FORMAT(5E16.8)\n{v}\n" for k, v in PARM7.items() for n in k.split())
        + "%FLAG ATOM_NAME\n%FORMAT(20a4)\nA   B   C   D\n"
    ],
    "rst7": ["a\n3\n" + "-100.0000000" * 6 + "\n   1.0000000" * 3 + "\n"],
    "extra": ["bond 0 1 2 3 # a\nwall 0 1 2 3 4\nangle 0 1 2 3 4\nimproper 0 1 2 3 4 5 6\n"],
    "binary": [struct.pack(f"{order}i9d", 3, *range(9)) for order in "<>"],
    "keywords": ["margin 1\nlimitdist 0.0\nwaterModel tip3\nGBIS off\n", "GBIS on\ncv x\n"],
    "xsc": ["# a\n#$LABELS step a_x a_y o_z s_x\n1 2 3 4 5\n", "0 9 0 0 0 9 0 0 0 9 0 0 0\n"],
    "charmm": [
        "* a\nread rtf\nMASS 1 A 1.0\nRESI B\nEND\nread para\nBONDS\nA B 1 2\nANGLES\n"
        "A B C 1 2 3 4\nDIHE\nX A B X 1 2 3\nIMPR\nA X X B 1 0 0\nNONBONDED a -\nb\n"
        "A 0 -1 2 0 -1 2 ! c\nNBFIX\nA B -1 2\nEND\nreturn\n",
        "CMAP\nA B C D A B C D 24\n" + "0 " * 576 + "\nEND\n",
    ],
    "xplor": [
        "REMARK a\n{ b\n}\nBOND A B 1 2\nANGLE A B C 1 2 UB 3 4\n"
        "DIHE X A B X MULTIPLE= 2 1 2 3\n4 5 6\nNBONDS\nEND\nNONB A 1 2 3 4\nNBFIX A B 1 2 3 4\n"
    ],
    "gauge": [
        struct.pack("<5i64s3i", 20103, 2, 2, 2, 2, b"", 0, 0, 0) + LINKS,
        struct.pack("<4id", 2, 2, 2, 2, 1.5) + 2 * LINKS,
        b"BEGIN_HEADER\nDATATYPE = 4D_SU3_GAUGE\nFLOATING_POINT = IEEE32BIG\nCHECKSUM = 0\n"
        + b"".join(b"DIMENSION_%d = 2\n" % mu for mu in range(1, 5))
        + b"PLAQUETTE = 0.5\nEND_HEADER\n"
        + LINKS,
        lime(
            ildg_format=b"<lx>2</lx><ly>2</ly><lz>2</lz><lt>2</lt><precision>32</precision>",
            scidac_private_file_xml=b"<dims>2 2 2 2</dims>",
            scidac_private_record_xml=b"<precision>F</precision>",
            scidac_binary_data=LINKS,
            scidac_checksum=b"<suma>0</suma><sumb>0</sumb>",
        ),
    ],
}


def build() -> Path:
    """The readers alone: what else these sources call is never reached, and stays unlinked."""
    program = FOLDER / "readers"
    command = ["clang", "-g", "-O1", "-I.", "-D_GNU_SOURCE", "-o", str(program)]
    command += ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    command += [f"{folder}/{name}.c" for folder in SOURCES for name in SOURCES[folder].split()]
    command += ["-Wl,--wrap=fopen,--wrap=fclose,--unresolved-symbols=ignore-all", "-no-pie"]
    subprocess.run([*command, "-lz", "-ljansson", "-lm"], cwd=ROOT, check=True)
    return program


def fuzz(program: Path, name: str, runs: int) -> bool:
    corpus = FOLDER / name
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (corpus / f"seed{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
    # A refusal frees nothing, as it ends a real run; so leaks are no findings.
    flags = [f"-runs={runs}", "-timeout=5", "-malloc_limit_mb=64", "-rss_limit_mb=4096"]
    log = FOLDER / f"{name}.log"
    with log.open("w") as output:
        done = subprocess.run(
            [str(program), *flags, f"-artifact_prefix={FOLDER}/{name}-", str(corpus)],
            env={**os.environ, "TERCET_FUZZ_FORMAT": name, "ASAN_OPTIONS": "detect_leaks=0"},
            stderr=output,
            check=False,
        )
    print(f"{name}: {'FAILED' if done.returncode else 'no finding'}; see {log}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--runs", type=int, default=100_000, help="inputs for each format")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    program = build()
    passed = [fuzz(program, name, arguments.runs) for name in arguments.formats]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
