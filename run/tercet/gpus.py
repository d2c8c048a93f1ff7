"""A node's GPUs, as the programs themselves find them."""

from __future__ import annotations

from dataclasses import replace

from tercet import launch
from tercet.launch import Shape

NO_GPU = "no usable GPU"  # in the programs' message

# CUDA_VISIBLE_DEVICES is Slurm's, or else unset. The arguments are a position and the GPU count.
ROTATE = """IFS=, read -ra gpus <<<"${CUDA_VISIBLE_DEVICES:-$(seq -s, 0 $(($1 - 1)))}"
first=$(($0 % ${#gpus[@]}))
gpus=("${gpus[@]:first}" "${gpus[@]:0:first}")
CUDA_VISIBLE_DEVICES=$(IFS=,; echo "${gpus[*]}") exec "${@:2}"
"""


def start_up(backend: str, shape: Shape, timeout: float | None) -> launch.Outcome:
    """A run that only reports its placement and the visible GPUs. Any program will do, but one
    rank of tercet-scf also tries all of those."""
    built = [app for app in launch.APPS if (launch.site().bin / f"tercet-{app}").exists()]
    app = built[0] if built and "scf" not in built else "scf"
    arguments = [launch.case(app, "S"), "--plan-ranks", 1, "--backend", backend]
    return launch.run_app(app, arguments, shape, timeout=timeout)


def are_exclusive(n_gpus: int, shape: Shape, timeout: float) -> bool:
    """Whether a GPU takes only one process, as it does in exclusive-process mode without MPS."""
    return NO_GPU in start_up("cuda", replace(shape, ranks=n_gpus + 1), timeout).output


def starting_from(position: int, n_gpus: int) -> list[object]:
    """Words to put before a program, so that each node's ranks take its GPUs from this one on."""
    return ["bash", "-c", ROTATE, position, n_gpus]
