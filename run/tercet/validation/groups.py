"""Run the cases on groups of nodes, so that every node and GPU takes part and messages cross
between the nodes."""

from __future__ import annotations

import contextlib
import itertools
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tercet import gpus, launch, suite
from tercet.validation.nodes import MAX_CONCURRENT_RUNS, Node, shape_on
from tercet.validation.results import Result, verify


def groups_of(nodes: Sequence[Node], ranks: int, offset: int) -> list[list[Node]]:
    """A ring of nodes, cut into groups with a node for each rank; the last may overlap the first.
    Another offset cuts the ring elsewhere."""
    size = min(ranks, len(nodes))
    starts = range(offset, offset + len(nodes), size)
    cuts = [sorted((start + i) % len(nodes) for i in range(size)) for start in starts]
    return [[nodes[i] for i in cut] for cut in cuts]


def check_group(group: list[Node], runs: list[suite.Run], options: Namespace) -> list[Result]:
    """Each run starts from the next GPU of the nodes. Runs repeat until every GPU has had one."""
    n_gpus = max(len(node.gpus) for node in group) if runs[0].backend == "cuda" else 0
    shape = shape_on(group, runs[0].ranks, n_gpus > 0)
    results = []
    with contextlib.ExitStack() as held:
        for node in group:  # in the same order in every group
            held.enter_context(node.in_use)
        for turn, run in zip(range(max(len(runs), n_gpus)), itertools.cycle(runs)):
            prefix = gpus.starting_from(turn, n_gpus) if n_gpus > 1 else []
            result = verify(run, shape, options.timeout, prefix)
            result.name += f", on {','.join(shape.on)}" if launch.in_job() else ""
            result.name += f", from GPU {turn}" if turn >= len(runs) else ""
            hosts = {host for host, _ in result.processors}
            if not result.failure and hosts != {node.host for node in group}:
                result.failure = f"it ran on {', '.join(sorted(hosts))}; see the site file"
            results.append(result.show())
    return results


def too_few_gpus(group: list[Node], ranks: int, options: Namespace) -> bool:
    """Whether ranks would have to share a GPU that takes only one process."""
    node = min(group, key=lambda node: len(node.gpus))
    if ranks <= len(group) * len(node.gpus):
        return False
    shape = shape_on([node], len(node.gpus) + 1, True)
    return gpus.are_exclusive(len(node.gpus), shape, options.timeout)


def check_in_groups(nodes: list[Node], options: Namespace) -> Iterator[Result]:
    runs = list(suite.runs(options.cases, options.backends, options.precisions, options.ranks))
    for backend, (offset, ranks) in itertools.product(options.backends, enumerate(options.ranks)):
        able = [node for node in nodes if node.gpus or backend != "cuda"]
        alike = [run for run in runs if (run.backend, run.ranks) == (backend, ranks)]
        if not able or not alike:
            continue
        if backend == "cuda" and too_few_gpus(able, ranks, options):
            why = "the GPUs are in exclusive-process mode, and there are fewer"
            yield Result("all apps", f"cuda on {ranks} ranks", skipped=why).show()
            continue
        with ThreadPoolExecutor(MAX_CONCURRENT_RUNS) as pool:
            groups = groups_of(able, ranks, offset)
            for results in pool.map(
                check_group, groups, itertools.repeat(alike), itertools.repeat(options)
            ):
                yield from results
