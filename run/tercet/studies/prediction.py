"""Join an app's planned counts with the costs of a network; docs/scaling.md has the formula."""

from __future__ import annotations

import math
from dataclasses import dataclass

from tercet.launch import Report
from tercet.studies.apps import App
from tercet.studies.points import Point, timed_part

COUNTS = ("exchanges", "messages", "bytes", "sums", "sum_bytes", "work")


@dataclass(frozen=True)
class Network:
    """Seconds for an exchange, for a message and a byte, and for a sum's stage and byte."""

    origin: str
    exchange: float
    short: tuple[float, float]
    long: tuple[float, float]
    sum: tuple[float, float]
    long_from: float = 0
    handshake: float = 0  # more for an exchange of long messages

    def seconds(self, counts: dict[str, float], ranks: int) -> float:
        is_long = counts["bytes"] >= self.long_from * counts["messages"]
        message, byte = self.long if is_long else self.short
        return (
            counts["exchanges"] * (self.exchange + is_long * self.handshake)
            + counts["messages"] * message
            + counts["bytes"] * byte
            + counts["sums"] * stages(ranks) * self.sum[0]
            + counts["sum_bytes"] * passes(ranks) * self.sum[1]
        )


def stages(ranks: int) -> int:
    return math.ceil(math.log2(ranks))


def passes(ranks: int) -> float:
    """How often a long sum sends its array: a reduce-scatter, then an allgather."""
    return 2 * (ranks - 1) / ranks


def stated_network(latency_us: float, gbyte_per_second: float) -> Network:
    costs = (1e-6 * latency_us, 1e-9 / gbyte_per_second)
    origin = f"a stated network of {latency_us:g} µs and {gbyte_per_second:g} GB/s for each rank"
    return Network(origin, 0, costs, costs, costs)


def probed_network(probe: Report, gpu: bool) -> Network:
    results, ranks = probe["results"], probe["machine"]["ranks"]
    model, sums = results["model"], results["allreduce"]
    sum_costs = (
        1e-6 * sums["latency_us"] / stages(ranks),
        1e-9 / sums["gbyte_per_second"] / passes(ranks),
    )
    if gpu:
        link = results["gpu_messages"]
        costs = (model["long_message_seconds"], 1e-9 / link["gbyte_per_second"])
        origin = f"the probe's messages between GPU buffers on {ranks} ranks"
        return Network(origin, 1e-6 * link["latency_us"], costs, costs, sum_costs)
    return Network(
        f"the probe's model on {ranks} ranks (R² {model['r_squared']:.3f} and a median error of "
        f"{model['median_relative_error']:.0%} on patterns left out of its fit)",
        model["exchange_seconds"],
        (model["short_message_seconds"], model["short_byte_seconds"]),
        (model["long_message_seconds"], model["long_byte_seconds"]),
        sum_costs,
        model["long_from_bytes"],
        model["handshake_seconds"],
    )


def planned(run: Report, plan: Report, figure: str) -> dict[str, dict[str, float]]:
    """By kind, the counts of as many steps as the run took: their "total", or a rank's "most"."""
    steps = plan["results"]["plan"]["steps"]
    return {
        kind: {
            name: counted["calls"] * steps.get(kind, {}).get(name, {}).get(figure, 0)
            for name in COUNTS
        }
        for kind, counted in run["counts"]["steps"].items()
    }


def plan_error(run: Report, plan: Report) -> float:
    """The largest relative difference between what a run counted in its steps and their plan."""
    pairs = [
        (count, run["counts"]["steps"][kind][name]["total"])
        for kind, counts in planned(run, plan, "total").items()
        for name, count in counts.items()
    ]
    errors = [abs(a - b) / max(a, b) for a, b in pairs if not math.isclose(a, b, rel_tol=1e-12)]
    return max(errors, default=0)


def predicted_point(
    app: App, network: Network, first: Point, first_plan: Report, plan: Report
) -> Point:
    run, ranks = first.report, plan["results"]["plan"]["ranks"]
    part, steps = timed_part(run), run["counts"]["steps"].values()

    def total(of: Report, name: str, figure: str = "total") -> float:
        return sum(counts[name] for counts in planned(run, of, figure).values())

    unplanned = dict.fromkeys(COUNTS, 0.0)
    for name in ("sums", "sum_bytes"):
        unplanned[name] = part[name]["most"] - sum(step[name]["most"] for step in steps)
    communicating = sum(
        network.seconds(counts, ranks)
        for counts in (*planned(run, plan, "most").values(), unplanned)
    )
    computing = first.seconds * (1 - first.communication_share)
    divided = 1.0
    if app.divided_phase:
        divided = min(run["timings"][app.divided_phase]["mean_seconds"] / part["seconds"], 1)
    load = total(plan, "work", "most") / (total(first_plan, "work") / first.ranks)
    # What is not divided is the SCF's dense algebra.
    rest = (plan["results"].get("n_basis", 1) / first_plan["results"].get("n_basis", 1)) ** 3
    seconds = computing * (divided * load + (1 - divided) * rest) + communicating
    messages, size, work = (total(plan, name) for name in ("messages", "bytes", "work"))
    return Point("predicted", ranks, [seconds], communicating / seconds, messages, size, work)
