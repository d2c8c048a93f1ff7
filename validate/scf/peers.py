"""Time a whole direct RHF in tercet-scf beside PySCF or Psi4, in alternating pairs.

    python validate/scf/peers.py build/bin/tercet-scf pyscf|psi4 FILE.xyz BASIS [--pairs N]

Run it with the peer's Python on an idle machine. Both get the bundled basis data and --threads.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

BASIS_SETS = Path(__file__).resolve().parents[2] / "configs/basis"
SCREENING = 1e-11


def basis_file(name: str) -> Path:
    return BASIS_SETS / (name.lower().replace("*", "s") + ".gbs")


def pyscf_molecule(atoms: str, basis: str, **settings: Any) -> Any:
    from pyscf import gto
    from pyscf.gto.basis import parse_gaussian

    text = basis_file(basis).read_text()
    shells = {}
    for symbol in {symbol for symbol, _ in gto.format_atom(atoms)}:
        block = text.split(f"\n{symbol} 0\n")[1].split("****")[0]
        shells[symbol] = parse_gaussian.parse(f"{symbol} 0\n{block}")
    return gto.M(atom=atoms, basis=shells, verbose=0, **settings)


def time_pyscf(atoms: str, basis: str, cartesian: bool, threads: int) -> tuple[float, float]:
    from pyscf import lib, scf

    lib.num_threads(threads)
    field = scf.RHF(pyscf_molecule(atoms, basis, cart=cartesian))
    field.direct_scf_tol = SCREENING
    field._is_mem_enough = lambda: False  # or it would store the integrals
    start = time.perf_counter()
    return field.kernel(), time.perf_counter() - start


def time_psi4(atoms: str, basis: str, cartesian: bool, threads: int) -> tuple[float, float]:
    import psi4

    psi4.core.be_quiet()
    psi4.set_num_threads(threads)
    psi4.geometry(atoms + "\nsymmetry c1\nno_com\nno_reorient")
    kind, shells = basis_file(basis).read_text().split("\n", 1)
    psi4.basis_helper(f"assign own\n[own]\n{kind}\n****\n{shells}")
    options = {"scf_type": "direct", "df_scf_guess": False, "ints_tolerance": SCREENING}
    psi4.set_options({**options, "puream": not cartesian, "incfock": True, "screening": "density"})
    start = time.perf_counter()
    return psi4.energy("scf"), time.perf_counter() - start


def run_tercet(given: argparse.Namespace) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        command = [given.program, "--molecule", given.molecule, "--basis", given.basis]
        command += ["--backend", "cpu", "--threads", given.threads, "--json", report.name]
        subprocess.run([str(word) for word in command], check=True, capture_output=True)
        return json.loads(Path(report.name).read_text())


def main() -> None:
    peers = {"pyscf": time_pyscf, "psi4": time_psi4}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("peer", choices=peers)
    parser.add_argument("molecule", type=Path)
    parser.add_argument("basis")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()

    lines = given.molecule.read_text().splitlines()
    atoms = "\n".join(lines[2 : 2 + int(lines[0])])
    ratios = []
    for _ in range(given.pairs):
        report = run_tercet(given)
        results, ours = report["results"], report["timings"]["scf"]["seconds"]
        cartesian = results["functions"] == "cartesian"
        energy, theirs = peers[given.peer](atoms, given.basis, cartesian, given.threads)
        difference = results["total_energy"] - energy
        ratios.append(theirs / ours)
        print(f"Tercet {ours:.3f} s, {given.peer} {theirs:.2f} s, energies {difference:+.1e}")
        if abs(difference) > 1e-6:
            raise SystemExit("the energies differ, so the times cannot be compared")
    print(f"median ratio {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
