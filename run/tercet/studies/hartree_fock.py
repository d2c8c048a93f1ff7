"""Repeat a run of tercet-scf as a direct SCF with the same basis data. The peer's Python runs this:

    python hartree_fock.py pyscf|psi4 QCSCHEMA.json THREADS

It prints the peer's name, its energy and its seconds as a JSON list.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

BASIS_SETS = Path(__file__).resolve().parents[2] / "configs/basis"
SCREENING = 1e-11


def basis_text(name: str) -> str:
    path = BASIS_SETS / (name.lower().replace("*", "s") + ".gbs")
    if path.parent != BASIS_SETS or not path.exists():
        sys.exit(f"{name} is not one of the bundled basis sets, which the comparison needs")
    return path.read_text()


def pyscf_molecule(atoms: str, basis: str, **settings: Any) -> Any:
    from pyscf import gto
    from pyscf.gto.basis import parse_gaussian

    text, shells = basis_text(basis), {}
    for symbol in {symbol for symbol, _ in gto.format_atom(atoms)}:
        block = text.split(f"\n{symbol} 0\n")[1].split("****")[0]
        shells[symbol] = parse_gaussian.parse(f"{symbol} 0\n{block}")
    return gto.M(atom=atoms, basis=shells, verbose=0, **settings)


def with_pyscf(
    atoms: str, basis: str, charge: int, spin: int, cartesian: bool, threads: int
) -> tuple[str, float, float]:
    import pyscf

    pyscf.lib.num_threads(threads)
    molecule = pyscf_molecule(atoms, basis, unit="bohr", charge=charge, spin=spin, cart=cartesian)
    field = molecule.HF()
    field.direct_scf_tol = SCREENING
    field._is_mem_enough = lambda: False  # or it would store the integrals
    start = time.perf_counter()
    return f"PySCF {pyscf.__version__}", field.kernel(), time.perf_counter() - start


def with_psi4(
    atoms: str, basis: str, charge: int, spin: int, cartesian: bool, threads: int
) -> tuple[str, float, float]:
    import psi4

    psi4.core.be_quiet()
    psi4.set_num_threads(threads)
    psi4.geometry(f"{charge} {spin + 1}\n{atoms}\nunits bohr\nsymmetry c1\nno_com\nno_reorient")
    kind, shells = basis_text(basis).split("\n", 1)
    psi4.basis_helper(f"assign own\n[own]\n{kind}\n****\n{shells}")
    psi4.set_options({"scf_type": "direct", "df_scf_guess": False, "ints_tolerance": SCREENING})
    psi4.set_options({"puream": not cartesian, "incfock": True, "screening": "density"})
    psi4.set_options({"reference": "uhf" if spin else "rhf"})
    start = time.perf_counter()
    return f"Psi4 {psi4.__version__}", psi4.energy("scf"), time.perf_counter() - start


def main() -> None:
    peer, path, threads = sys.argv[1:]
    run = json.loads(Path(path).read_text())
    molecule = run["molecule"]
    atoms = "\n".join(
        " ".join([symbol, *(f"{x:.14f}" for x in molecule["geometry"][3 * i : 3 * i + 3])])
        for i, symbol in enumerate(molecule["symbols"])
    )
    charge, spin = round(molecule["molecular_charge"]), molecule["molecular_multiplicity"] - 1
    solve = with_pyscf if peer == "pyscf" else with_psi4
    cartesian = run["keywords"]["functions"] == "cartesian"
    print(json.dumps(solve(atoms, run["model"]["basis"], charge, spin, cartesian, int(threads))))


if __name__ == "__main__":
    main()
