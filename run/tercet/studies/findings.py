"""From a study's reports to its points, its checks and what is said about them."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field

from tercet.launch import Report
from tercet.studies import Failure
from tercet.studies.apps import APPS, App, Difference
from tercet.studies.points import Point, measured_point, rate_against
from tercet.studies.prediction import Network, plan_error, predicted_point, probed_network
from tercet.studies.study import Study


@dataclass
class Findings:
    title: str
    app: App
    weak: bool
    measured: list[Point]
    probe: Report
    predicted: list[Point] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def plural(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def describe(found: Findings, study: Study) -> None:
    report = found.measured[-1].report
    machine = report["machine"]
    found.notes += [
        f"{report['program']} {report['version']}: {shlex.join([study.case.name, *study.flags])}",
        f"Back end {machine['backend']} ({machine.get('gpu', machine['simd'])}), "
        f"{report['settings']['precision']} precision, {plural(machine['threads'], 'thread')} per "
        f"rank. Times are those of {found.app.timed_part}: medians of "
        f"{plural(study.repeats, 'run')}.",
    ]
    for point in found.measured:
        for warning in point.report["machine"].get("placement_warnings", []):
            found.notes.append(f"Warning on {plural(point.ranks, 'rank')}: {warning}.")


def judge(found: Findings, what: str, differences: dict[str, Difference]) -> None:
    def words(d: Difference) -> str:
        return f"{d.what}: {d.error:.1e}, tolerance {d.tolerance:.1e}"

    failed = {name: d for name, d in differences.items() if not d.passed}
    found.failures += [f"The answer of {name} differs ({words(d)})." for name, d in failed.items()]
    if differences and not failed:
        worst = max(differences.values(), key=lambda d: d.error / d.tolerance)
        found.notes.append(f"{what} (largest difference in the {words(worst)}).")


def compare_answers(found: Findings, study: Study) -> None:
    app, first = found.app, study.ranks[0]
    pairs = [
        ((n if study.weak else first, 0), (n, i)) for n in study.ranks for i in range(study.repeats)
    ]
    differences = {
        study.run_name(*b): app.difference(study.run(*a), study.run(*b)) for a, b in pairs if a != b
    }
    which = "The repeats of each size" if study.weak else "All runs"
    judge(found, f"{which} gave the same answer", differences)
    if study.weak:
        differences = {
            study.run_name(n, 0): app.likeness(study.run(first, 0), study.run(n, 0))
            for n in study.ranks[1:]
        }
        judge(found, "The sizes are alike", differences)


def describe_memory(found: Findings) -> None:
    memory, ranks = found.probe["results"]["memory"], found.probe["machine"]["ranks"]
    if ranks > 1 and "gpu" not in found.measured[0].report["machine"]:
        alone, together = (memory[f"{k}triad_gbyte_per_second"] for k in ("lone_rank_", ""))
        found.notes.append(
            f"The probe's triad gives one rank {alone:.1f} GB/s, and {ranks} ranks {together:.1f} "
            f"GB/s together: work that is bound by memory runs there at "
            f"{together / ranks / alone:.0%} efficiency."
        )


def predict(found: Findings, study: Study, network: Network | None) -> None:
    if not network and ("gpu_messages" if study.gpu else "model") not in found.probe["results"]:
        raise Failure("this --probe has no network for the back end; run it on 2 ranks or more", 2)
    network = network or probed_network(found.probe, study.gpu)
    first = found.measured[0]
    if not first.work:
        raise Failure("this back end counts no work, so there is nothing to predict from", 2)
    found.predicted = [
        predicted_point(found.app, network, first, study.plan(first.ranks), study.plan(ranks))
        for ranks in study.planned_ranks
        if ranks > first.ranks
    ]
    errors = {p.ranks: plan_error(p.report, study.plan(p.ranks)) for p in found.measured}
    percent = 100 * max(errors.values())
    agreement = f"are within {percent:.2g}% of" if percent else "equal"
    found.notes += [
        f"Predictions are not measurements. They join the run on {plural(first.ranks, 'rank')} "
        f"with the planned counts and {network.origin}. Every rank is taken to compute as fast as "
        "there, and no message to overlap with work.",
        f"The planned counts of messages and work {agreement} those that the runs counted "
        f"(ranks: {', '.join(map(str, errors))}).",
    ]


def gather(study: Study, network: Network | None) -> Findings:
    kind = "Weak" if study.weak else "Strong"
    found = Findings(
        f"{kind} scaling of tercet-{study.app}, case {study.case.stem}",
        APPS[study.app],
        study.weak,
        [measured_point([study.run(n, i) for i in range(study.repeats)]) for n in study.ranks],
        study.probe(),
    )
    describe(found, study)
    compare_answers(found, study)
    describe_memory(found)
    if study.planned_ranks:
        predict(found, study, network)
    rate_against(found.measured[0], found.measured + found.predicted, study.weak)
    return found
