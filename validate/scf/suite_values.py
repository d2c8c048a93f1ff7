"""Write the expected values of the suite's scf cases with PySCF.

PYTHONPATH=validate:run python -m scf.suite_values
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyscf
from pyscf.gto.basis import parse_gaussian

from harness import CONFIGS
from tercet.studies.hartree_fock import basis_text

TOLERANCES = {
    "total_energy": 5e-9,
    "first_stationary_energy": 5e-9,
    "homo": 1e-5,
    "lumo": 1e-5,
    "dipole": 1e-5,
    "gradient": 5e-7,
    "s_squared": 1e-6,
}


def molecule_of(config: Path, settings: dict[str, str]) -> Any:
    _, comment, *atoms = (config.parent / settings["molecule"]).read_text().splitlines()
    own = config.parent / settings["basis"]
    text = own.read_text() if own.exists() else basis_text(settings["basis"])
    shells = {}
    for symbol in {atom.split()[0] for atom in atoms}:
        block = text.split(f"\n{symbol} 0\n")[1].split("****")[0]
        shells[symbol] = parse_gaussian.parse(f"{symbol} 0\n{block}")
    multiplicity = re.search(r"multiplicity (\d+)", comment)
    return pyscf.gto.M(
        atom=";".join(atoms),
        basis=shells,
        cart=text.startswith("cartesian"),
        spin=int(multiplicity[1]) - 1 if multiplicity else 0,
        verbose=0,
    )


def results_of(molecule: Any, with_gradient: bool) -> dict[str, Any]:
    field = molecule.HF().run(conv_tol=1e-13, conv_tol_grad=1e-8, max_cycle=500)
    first = field.e_tot
    while not (trial := field.stability(return_status=True))[2]:
        field = field.newton().run(trial[0], field.mo_occ, conv_tol_grad=1e-7)
    assert field.converged
    levels, occupied = np.ravel(field.mo_energy), np.ravel(field.mo_occ) > 0
    results = {"total_energy": field.e_tot, "first_stationary_energy": first}
    results |= {"homo": levels[occupied].max(), "lumo": levels[~occupied].min()}
    if with_gradient:
        results["dipole"] = field.dip_moment(unit="AU", verbose=0)
        results["gradient"] = field.nuc_grad_method().kernel()
    if molecule.spin:
        results["s_squared"] = field.spin_square()[0]
    return results


def main() -> None:
    origin = (
        f"PySCF {pyscf.__version__}, with the same basis data, converged to an orbital gradient of "
        "1e-7 or less and followed down every internal instability"
    )
    for config in sorted(CONFIGS.glob("scf/suite/*.ini")):
        settings = dict(re.findall(r"^(\w+) = (.*)", config.read_text(), re.MULTILINE))
        results = results_of(molecule_of(config, settings), "gradient" in settings)
        checks = [
            {
                "result": name,
                "value": np.round(value, 10).tolist(),
                "tolerance": dict.fromkeys(("mixed", "double"), TOLERANCES[name]),
            }
            for name, value in results.items()
        ]
        rows = ",\n".join(f"    {json.dumps(check)}" for check in checks)
        text = f'{{\n  "origin": "{origin}",\n  "checks": [\n{rows}\n  ]\n}}\n'
        config.with_suffix(".json").write_text(text)


if __name__ == "__main__":
    main()
