"""Running steps, each a process of its own with a time limit, so that a crash or a hang stops no other."""

import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
HEADLINE = "Result: "
"""A line of a step's output that begins so is repeated in the summary."""
PASSED, NOT_HERE, NO_TIME = "passed", "NOT RUN: its tool was not found", "NOT RUN: no time was left"
_KEPT_LINES = 400
_LEAST_SECONDS = 10


class Step(NamedTuple):
    name: str
    seconds: float
    """After these, it counts as hung."""
    command: list[str] | None
    """None if the step cannot run here."""
    environment: dict[str, str] | None = None


def run(step: Step, seconds_left: float) -> tuple[str, str]:
    """The step's verdict and output."""
    if step.command is None:
        return NOT_HERE, ""
    if seconds_left < _LEAST_SECONDS:
        return NO_TIME, ""
    environment = dict(step.environment or os.environ, PYTHONUNBUFFERED="1", PYTHONUTF8="1")
    pipes: dict[str, Any] = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "encoding": "utf-8",
        "errors": "replace",
    }
    seconds = min(step.seconds, seconds_left)
    with subprocess.Popen(step.command, cwd=ROOT, env=environment, start_new_session=True, **pipes) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
            os.killpg(process.pid, signal.SIGKILL)  # the sanitizer's child too
            if isinstance(stop, KeyboardInterrupt):
                raise
            return f"TIMED OUT after {seconds:.0f} s", process.communicate()[0]
    return f"FAILED with status {process.returncode}" if process.returncode else PASSED, output


def write_report(path: Path, steps: list[Step], machine: str, seconds: float) -> bool:
    """Run the steps, and say whether all that can run here passed. The file holds each step as soon as it ends."""
    deadline, summary, again = time.monotonic() + seconds, [], []
    with path.open("x", encoding="utf-8", buffering=1) as report:
        print(f"# GPU report\n\n{machine}", file=report)
        for step in steps:
            began = time.monotonic()
            verdict, output = run(step, deadline - began)
            heading, lines = f"{step.name}: {verdict} ({time.monotonic() - began:.0f} s)", output.splitlines()
            results = [line.removeprefix(HEADLINE) for line in lines if line.startswith(HEADLINE)]
            summary.append(". ".join([heading, *results]))
            print(summary[-1], flush=True)
            print(f"\n## {heading}\n\n````", *lines[-_KEPT_LINES:], "````", sep="\n", file=report)
            if verdict not in (PASSED, NOT_HERE):
                again.append(step.name)
        ending = f"To run again: {' '.join(again)}" if again else "Every step that could run passed."
        print(ending)
        print("\n## Summary\n", *(f"- {line}" for line in summary), f"\n{ending}", sep="\n", file=report)
    return not again
