"""The nodes to validate: those of the Slurm job, or else this machine."""

from __future__ import annotations

import os
import re
import socket
import threading
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tercet import gpus, launch
from tercet.launch import LaunchError, Shape
from tercet.validation.results import Result

MAX_CONCURRENT_RUNS = 64


@dataclass
class Node:
    name: str  # Slurm's, in a job
    host: str = ""  # what it calls itself; empty if it cannot run a program
    gpus: list[str] = field(default_factory=list)
    in_use: threading.Lock = field(default_factory=threading.Lock)


def shape_on(group: Sequence[Node], ranks: int, gpu: bool) -> Shape:
    """In a job, the ranks spread over these nodes and divide their cores."""
    if not launch.in_job():
        return Shape(ranks, gpu=gpu)
    cores = min(map(int, re.findall(r"(?:^|,)(\d+)", os.environ["SLURM_JOB_CPUS_PER_NODE"])))
    if ranks > len(group) * cores:
        raise LaunchError(
            f"{ranks} ranks do not fit this job's {len(group) * cores} cores; see --ranks"
        )
    return Shape(
        ranks, cores // -(-ranks // len(group)), gpu, on=tuple(node.name for node in group)
    )


def inspect(node: Node, options: Namespace) -> list[Result]:
    """Fill in the node's host name and GPUs, and return what is amiss with it."""
    results = []
    if "cuda" in options.backends:
        outcome = gpus.start_up("cuda", shape_on([node], 1, True), options.timeout)
        if not outcome.failure:
            machine = outcome.report["machine"]
            node.host, node.gpus = machine["placement"][0]["host"], machine["visible_gpus"]
            if len(node.gpus) < options.gpus_per_node:
                return [
                    Result(
                        node.name,
                        "cuda",
                        f"it has {len(node.gpus)} of {options.gpus_per_node} GPUs",
                    )
                ]
            return []
        if options.needs_gpu or gpus.NO_GPU not in outcome.error:
            results.append(Result(node.name, "cuda", outcome.failure))
        else:
            why = outcome.error.split("; use --backend")[0]
            results.append(Result(node.name, "cuda", skipped=why))
    outcome = gpus.start_up("cpu", shape_on([node], 1, False), options.timeout)
    if outcome.failure:
        return [*results, Result(node.name, "start", outcome.failure)]
    node.host = outcome.report["machine"]["placement"][0]["host"]
    return results


def find(options: Namespace) -> tuple[list[Node], list[Result]]:
    """The nodes that can run a program, and what is amiss with any."""
    names = launch.job_nodes() if launch.in_job() else [socket.gethostname()]
    nodes = [Node(name) for name in names]
    with ThreadPoolExecutor(MAX_CONCURRENT_RUNS) as pool:
        amiss = [
            result
            for found in pool.map(lambda node: inspect(node, options), nodes)
            for result in found
        ]
    return [node for node in nodes if node.host], [result.show() for result in amiss]
