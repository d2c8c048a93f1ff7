"""--each-node: the processors of each node, and each of its GPUs, are checked and timed alone."""

from __future__ import annotations

import statistics
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tercet import launch, suite
from tercet.validation.nodes import MAX_CONCURRENT_RUNS, Node, shape_on
from tercet.validation.results import CPU, Result, verify

TIMING_TRIES = 3


@dataclass(frozen=True)
class Processor:
    node: Node
    gpu: str = ""

    @property
    def backend(self) -> str:
        return "cuda" if self.gpu else "cpu"

    @property
    def shape(self) -> launch.Shape:
        return shape_on([self.node], 1, bool(self.gpu))

    @property
    def prefix(self) -> list[str]:
        return ["env", f"CUDA_VISIBLE_DEVICES={self.gpu}"] if self.gpu else []

    def __str__(self) -> str:
        return f"{self.node.name} {self.gpu or CPU}"


@dataclass
class Timing:
    processor: Processor
    app: str
    seconds: float = float("inf")
    kind: str = ""  # only like is compared with like
    failure: str = ""

    def measure(self, options: Namespace) -> Timing:
        on = self.processor
        arguments = [launch.case(self.app, options.speed_case), "--backend", on.backend]
        outcome = launch.run_app(self.app, arguments, on.shape, None, options.timeout, on.prefix)
        if outcome.failure:
            self.failure = outcome.failure
            return self
        timed = outcome.report["timings"]["total"] | outcome.report["counts"]["timed_part"]
        self.seconds = min(self.seconds, timed["seconds"])
        self.kind = f"{self.app} {outcome.report['machine'].get('gpu', CPU).split(',')[0]}"
        return self


def check_node(node: Node, options: Namespace) -> tuple[list[Result], list[Timing]]:
    processors = [Processor(node)] if "cpu" in options.backends else []
    processors += [Processor(node, gpu) for gpu in node.gpus]
    results, timings = [], []
    for processor in processors:
        for run in suite.runs(options.cases, [processor.backend], options.precisions, [1]):
            if run.variant is None:
                result = verify(run, processor.shape, options.timeout, processor.prefix)
                result.group, result.name = str(processor), f"{run.case.name} {run.precision}"
                results.append(result.show())
        timings += [Timing(processor, app).measure(options) for app in options.apps]
    return results, timings


def judge_speed(timing: Timing, timings: list[Timing], options: Namespace) -> Result:
    """One that seems slow is timed again, so that a passing disturbance does not condemn it."""
    result = Result(str(timing.processor), f"{timing.app} speed")
    peers = [t.seconds for t in timings if t.kind == timing.kind and not t.failure]
    typical = statistics.median_low(peers or [timing.seconds])
    limit = typical * (1 + options.slow_by / 100)
    for _ in range(TIMING_TRIES - 1):
        if timing.seconds > limit and not timing.failure:
            timing.measure(options)
    if timing.failure:
        result.failure = timing.failure
    elif len(peers) < 2:
        result.skipped = f"{timing.seconds:.3g} s, with no other of its kind to compare with"
    else:
        result.lines = [f"{timing.seconds:.3g} s, median {typical:.3g} s, limit {limit:.3g} s"]
        if timing.seconds > limit:
            result.failure = f"slow, at {timing.seconds / typical:.2f} times the median"
    return result


def check_each_node(nodes: list[Node], options: Namespace) -> Iterator[Result]:
    timings: list[Timing] = []
    with ThreadPoolExecutor(MAX_CONCURRENT_RUNS) as pool:
        for results, more in pool.map(lambda node: check_node(node, options), nodes):
            yield from results
            timings += more
    yield from (judge_speed(timing, timings, options).show() for timing in timings)
