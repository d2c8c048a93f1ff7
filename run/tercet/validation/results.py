"""The result of each run, as lines of the log and as JUnit XML."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from tercet import launch, suite

CPU = "CPU"


@dataclass
class Result:
    group: str
    name: str
    failure: str = ""
    skipped: str = ""
    lines: list[str] = field(default_factory=list)
    seconds: float = 0
    processors: list[tuple[str, str]] = field(default_factory=list)  # host, and GPU or CPU
    machine: launch.Report = field(default_factory=dict)  # of the run's report

    def show(self) -> Result:
        state = f"FAILED: {self.failure}" if self.failure else "ok"
        state = f"skipped: {self.skipped}" if self.skipped else state
        print(
            "\n    ".join([f"{self.group}, {self.name}: {state}", *self.lines]) + "\n",
            end="",
            flush=True,
        )
        return self


def figure(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.1e}"


def verify(run: suite.Run, shape: launch.Shape, timeout: float, prefix: Sequence[object]) -> Result:
    began = time.monotonic()
    arguments = [*run.arguments, "--backend", run.backend]
    outcome = launch.run_app(run.case.app, arguments, shape, run.environment, timeout, prefix)
    result = Result(run.case.name, str(run), suite.failure_of(outcome))
    result.seconds = time.monotonic() - began
    result.machine = outcome.report.get("machine", {})
    seats = result.machine.get("placement", [])
    used = ((seat["host"], gpu) for seat in seats for gpu in seat["gpus"] or [CPU])
    result.processors = list(dict.fromkeys(used))
    if result.processors:
        result.lines.append(f"on {', '.join(map(' '.join, result.processors))}")
    for check in outcome.report.get("verification", {}).get("checks", []):
        numbers = f"error {figure(check['error'])}, tolerance {figure(check['tolerance'])}"
        result.lines.append(f"{check['name']:32} {numbers}{'' if check['passed'] else '  <--'}")
    return result


def write_junit(path: Path, results: list[Result], notes: list[tuple[str, str]]) -> None:
    """`notes` become the suite's properties."""

    def text(value: str) -> str:  # XML 1.0 cannot hold these at all
        return re.sub("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "?", value)

    root = ElementTree.Element("testsuites")
    tests = ElementTree.SubElement(root, "testsuite", name="tercet-validate", errors="0")
    tests.set("tests", str(len(results)))
    tests.set("failures", str(sum(bool(result.failure) for result in results)))
    tests.set("skipped", str(sum(bool(result.skipped) for result in results)))
    tests.set("time", f"{sum(result.seconds for result in results):.3f}")
    properties = ElementTree.SubElement(tests, "properties")
    for name, value in notes:
        ElementTree.SubElement(properties, "property", name=name, value=text(value))
    for result in results:
        names = {"classname": text(result.group), "name": text(result.name)}
        case = ElementTree.SubElement(tests, "testcase", names, time=f"{result.seconds:.3f}")
        for tag, message in [("failure", result.failure), ("skipped", result.skipped)]:
            if message:
                ElementTree.SubElement(case, tag, message=text(message))
        ElementTree.SubElement(case, "system-out").text = text("\n".join(result.lines))
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
