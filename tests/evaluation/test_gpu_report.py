import os
import re
import subprocess
import sys

import pytest

from gputrack.backends import select
from gputrack.backends.cuda import volume
from scripts import gpu_report
from scripts.gpu_report_parts import sections
from scripts.gpu_report_parts.steps import Step, run, write_report


def python(code):
    return [sys.executable, "-c", code]


def test_the_report_carries_on_past_a_failure_and_a_missing_tool(tmp_path):
    steps = [Step("a", 60, python("exit('broken')")), Step("b", 60, None), Step("c", 60, python("print('Result: 7')"))]
    assert not write_report(tmp_path / "report.md", steps, "Card", 300)
    text = (tmp_path / "report.md").read_text()
    expected = "a: FAILED with status 1", "broken", "b: NOT RUN", "- c: passed", "s). 7", "To run again: a\n"
    assert all(part in text for part in expected)


def test_steps_that_there_is_no_time_for_are_named(tmp_path):
    assert not write_report(tmp_path / "report.md", [Step("a", 60, python("pass"))], "Card", 1)
    assert "To run again: a" in (tmp_path / "report.md").read_text()


def test_sections_and_steps_can_be_chosen():
    steps = gpu_report.plan(emulator=False)
    names = [step.name for step in gpu_report.chosen(steps, ["speed:crowd", "sanitizer"])]
    assert names == ["speed:crowd", "sanitizer:memcheck", "sanitizer:racecheck", "sanitizer:synccheck"]
    assert gpu_report.chosen(steps, []) == steps
    with pytest.raises(ValueError, match="no section or step sped"):
        gpu_report.chosen(steps, ["sped"])


@pytest.mark.parametrize(
    ("name", "kernel"), [("batch", "outlines.encode"), ("crowd", "regions.add_looks"), ("volume", "volume.step")]
)
def test_a_rehearsal_scores_times_and_profiles(cupy, capsys, monkeypatch, name, kernel):
    monkeypatch.setattr("scripts.gpu_report_parts.profiles._SHOWN", 100)
    assert sections.accuracy(select("cuda"), name, is_rehearsal=True)
    assert sections.speed(select("cuda"), name, is_rehearsal=True)
    on_host, on_device = capsys.readouterr().out.split("Device time by kernel")
    assert re.search(r"Result: A small stand-in for .*% of [\d,]+", on_host)
    assert re.search(r"cuda/cupy_runtime\.py:\d+ wait", on_host)
    assert re.search(rf"[1-9][\d.]* +\d+% +[\d.]+  {kernel}", on_device)


def test_a_wrong_kernel_fails_the_accuracy(cupy, monkeypatch):
    evolve = volume.evolve
    monkeypatch.setattr(volume, "evolve", lambda *given: evolve(*given[:4], given[4] - 1, *given[5:]))  # a step short
    assert not sections.accuracy(select("cuda"), "volume", is_rehearsal=True)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_step_that_hangs_is_stopped():
    assert run(Step("a", 0.1, python("import signal; signal.pause()")), 60)[0].startswith("TIMED OUT")


def test_only_a_missing_extra_is_excused(tmp_path):
    (tmp_path / "test_a.py").write_text("import skimage.absent")
    (tmp_path / "test_b.py").write_text("def test_extra(): import sklearn.absent\ndef test_own(): import absent")
    command = [sys.executable, gpu_report.__file__, "--worker", "pytest"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, "1 failed, 2 skipped" in ran.stdout, "needs skimage" in ran.stdout) == (1, True, True)
