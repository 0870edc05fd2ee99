import os
import subprocess
import sys

import pytest

from scripts import gpu_report
from scripts.gpu_report import Step


def python(code):
    return [sys.executable, "-c", code]


def test_the_report_carries_on_past_a_failure_and_a_missing_tool(tmp_path):
    steps = [Step("a", 1, python("exit('broken')")), Step("b", 1, None), Step("c", 1, python("print('fine')"))]
    assert not gpu_report.write_report(tmp_path / "report.md", steps, "Card", 300)
    text = (tmp_path / "report.md").read_text()
    expected = "a: FAILED with status 1", "broken", "b: NOT RUN", "c: passed", "fine", "1 of 3 steps passed"
    assert all(part in text for part in expected)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_step_that_hangs_is_stopped():
    assert gpu_report.run(Step("a", 1, python("import signal; signal.pause()")), 0.1)[0].startswith("TIMED OUT")


def test_only_a_missing_extra_is_excused(tmp_path):
    (tmp_path / "test_a.py").write_text("import skimage.absent")
    (tmp_path / "test_b.py").write_text("def test_extra(): import sklearn.absent\ndef test_own(): import absent")
    command = [sys.executable, gpu_report.__file__, "--worker", "pytest"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "1 failed, 2 skipped" in run.stdout, "needs skimage" in run.stdout) == (1, True, True)
