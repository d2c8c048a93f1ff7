"""For gpu-check: small runs that together launch every kind of kernel, and their inputs."""

from __future__ import annotations

import math
from pathlib import Path

from gpu_runner import Job

WATER = "3\n\nO 0 0 0.117\nH 0 0.757 -0.469\nH 0 -0.757 -0.469\n"
WATER_BOX = """waterBox 20
cutoff 6
switchdist 5
pairlistdist 7.5
PME on
rigidBonds all
timestep 2
temperature 300
seed 1
langevin on
langevinTemp 300
langevinDamping 5
"""
CHAIN = """structure chain.psf
coordinates chain.pdb
paraTypeCharmm on
parameters chain.prm
exclude scaled1-4
cutoff 12
switchdist 10
temperature 300
seed 1
run 4
"""
CHAIN_PARAMETERS = """* made up
BONDS
C C 300 1.5
ANGLES
C C C 50 110 20 2.5
DIHEDRALS
C C C C 0.3 3 0
IMPROPER
C C C C 2 0 20
NONBONDED
C 0 -0.05 1.5
CMAP
C C C C C C C C 24
"""


def write_chain(folder: Path, n_atoms: int = 150) -> Path:
    """A helix with every kind of bonded term along it, and more of each than a block takes."""

    def section(name: str, offsets: list[int]) -> list[str]:
        starts = range(1, n_atoms + 1 - max(offsets))
        terms = ["".join(f"{start + offset:8}" for offset in offsets) for start in starts]
        return ["", f"{len(terms):8} !{name}", *terms]

    psf, pdb = ["PSF CMAP", "", "       1 !NTITLE", " REMARKS", "", f"{n_atoms:8} !NATOM"], []
    for i in range(1, n_atoms + 1):
        psf.append(f"{i:8} A    {i:<4} RES  C    C    {0.2 * (-1) ** i:10.6f} 12.0 0")
        x, y, z = math.cos(1.5 * i), math.sin(1.5 * i), 0.75 * i + 0.1 * math.sin(i)
        pdb.append(f"ATOM  {i:5}  C   RES  {i:4}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00")
    psf += section("NBOND", [0, 1]) + section("NTHETA", [0, 1, 2]) + section("NPHI", [0, 1, 2, 3])
    psf += section("NIMPHI", [1, 0, 2, 3]) + section("NCRTERM", [0, 1, 2, 3, 1, 2, 3, 4])
    grid = [f"{math.cos(math.pi * (i // 24 + 2 * i) / 12):.5f}" for i in range(24 * 24)]
    for suffix, lines in (("psf", psf), ("pdb", pdb), ("prm", [CHAIN_PARAMETERS, *grid, "END"])):
        (folder / f"chain.{suffix}").write_text("\n".join(lines) + "\n")
    (folder / "chain.namd").write_text(CHAIN)
    return folder / "chain.namd"


def write_cases(folder: Path, configs: Path, small: bool) -> dict[str, Job]:
    water, box = folder / "water.xyz", folder / "box.namd"
    water.write_text(WATER)
    # The electrostatic energy of the starting lattice nearly cancels, so it has to melt a little.
    box.write_text(f"{WATER_BOX}run {20 if small else 60}\n")
    lattice = "4,4,4,8" if small else "8,6,4,8"
    field = ["--lattice", lattice, "--beta", 6, "--sweeps", 2, "--tolerance", 1e-8]
    hisq = [*field, "--action", "hisq", "--masses", "0.3,0.6"]
    clover = [*field, "--action", "clover", "--kappa", 0.08, "--csw", 1.5]
    blocks = ["--generate-u1", "--charge", 0.5, "--solver", "gcr-dd", "--blocks", "1,1,1,2"]
    molecule = ["--molecule", water, "--gradient", "--basis"]
    cases = {
        "hisq": Job("lqcd", hisq),
        "clover": Job("lqcd", clover),
        "rhf": Job("scf", [*molecule, "STO-3G" if small else "6-31G*"]),
        "dynamics": Job("md", [box]),
        "bonded": Job("md", [write_chain(folder)]),
    }
    if not small:
        cases |= {
            "hisq blocks": Job("lqcd", [*hisq, *blocks]),
            "clover blocks": Job("lqcd", [*clover, *blocks]),
            "uhf": Job("scf", [*molecule, "def2-TZVP", "--charge", 1, "--multiplicity", 2]),
            "ethanol": Job("scf", [configs / "scf" / "S.ini"]),
            "pairs": Job("md", [configs / "md" / "S.namd"]),
        }
    return cases
