"""What a validation has exercised, by the reports of its runs, and what it has not."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from tercet import launch, suite
from tercet.validation.nodes import Node
from tercet.validation.results import Result


def runs_by_processor(results: list[Result]) -> Counter[tuple[str, str]]:
    return Counter(processor for result in results for processor in result.processors)


def idle_gpus(nodes: list[Node], results: list[Result]) -> Iterator[Result]:
    """A failure for each GPU that no run has used."""
    used = runs_by_processor(results)
    for node in nodes:
        for gpu in node.gpus:
            if (node.host, gpu) not in used:
                yield Result(node.name, gpu, "it took part in no run").show()


def not_exercised(results: list[Result], options: Namespace) -> Iterator[str]:
    left_out = [case for case in suite.cases() if case not in options.cases]
    for app in launch.APPS:
        if app not in options.apps:
            yield f"tercet-{app}"
        elif names := [case.config.stem for case in left_out if case.app == app]:
            yield f"the suite's cases of tercet-{app} named {', '.join(names)}"

    ran = [result for result in results if result.processors]
    backends = {result.machine["backend"] for result in ran}
    if "cuda" not in backends:
        yield "any GPU" + (": CUDA was emulated" if "cuda-emulated" in backends else "")
    yield from (f"the {name} back end" for name in ("cpu", "reference") if name not in backends)
    yield from (f"{name} precision" for name in suite.PRECISIONS if name not in options.precisions)

    parallel = [result for result in ran if result.machine["ranks"] > 1]
    if not parallel:
        yield "messages between ranks"
    elif all(len({host for host, _ in result.processors}) == 1 for result in parallel):
        yield "messages between nodes"
    gpu_aware = [result.machine.get("gpu_aware_mpi") for result in parallel]
    if any(gpu_aware) and not any(how and how.startswith("on") for how in gpu_aware):
        yield "GPU-aware MPI"


def summary(results: list[Result], options: Namespace) -> list[tuple[str, str]]:
    """Headings and their lines, for the end of the log and for the JUnit file."""
    counts = sorted(runs_by_processor(results).items())
    notes = [
        ("exercised", f"{host} {unit}, in {n} run{'s' * (n > 1)}") for (host, unit), n in counts
    ]
    return notes + [("not exercised", what) for what in not_exercised(results, options)]
