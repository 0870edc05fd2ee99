import numpy as np
import pytest

from gputrack.cli import main
from gputrack.evaluation import selfcheck


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as exit_:
        main(["info", *arguments])
    return exit_.value.code, "".join(capsys.readouterr())


def test_it_gives_versions_and_says_why_there_is_no_gpu(capsys, monkeypatch):
    monkeypatch.setattr("gputrack.backends.cuda.cupy_runtime.find_gpus", lambda: (0, "the driver is old"))
    status, text = run(capsys)
    assert status == 0
    assert all(part in text for part in (f"numpy {np.__version__}", "No GPU: the driver is old", "runs on cpu"))
    status, text = run(capsys, "--check", "--device", "cuda")
    assert (status, "needs a GPU, but the driver is old" in text) == (1, True)


@pytest.mark.parametrize(("passed", "status", "verdict"), [(True, 0, "No GPU was checked"), (False, 1, "FAILED a: b")])
def test_the_check_sets_the_exit_status(capsys, monkeypatch, passed, status, verdict):
    monkeypatch.setattr(selfcheck, "compare_with_cpu", lambda _: [selfcheck.Finding("a", passed, "b")])
    given, text = run(capsys, "--check", "--device", "cpu")
    assert (given, verdict in text) == (status, True)
