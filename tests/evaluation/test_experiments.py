from argparse import Namespace

import pytest

from bench import experiments
from gputrack.evaluation.generated import moving_clip
from tests.evaluation.folders import write_box_clip, write_mask_clip


def test_every_experiment_writes_its_table_and_plot(tmp_path, monkeypatch):
    clip = moving_clip(3, (96, 128), size=44)
    write_mask_clip(tmp_path / "masks" / "creature", clip)
    write_box_clip(tmp_path / "boxes" / "creature", clip)
    for name, value in {"ALPHAS": (3, 20), "BETAS": (1,), "BLOCK_SIZES": (3, 5), "GENERATED_SCENES": 1}.items():
        monkeypatch.setattr(experiments, name, value)
    options = Namespace(data=tmp_path, output=tmp_path / "out", device="cpu", frames=3, sweep_frames=3, seeds=1)
    experiments.run_all(options)

    plots = sorted(path.stem for path in options.output.glob("*.png"))
    assert plots == ["alpha-beta", "block-size", "cues-success", "cues-weights", "methods"]
    lines = (options.output / "summary.md").read_text(encoding="utf-8").splitlines()
    _, _, methods, _, blocks, _, weights = (line.split(" | ") for line in lines if line.startswith("| creature"))
    assert methods[1] == blocks[2].rstrip(" |") == weights[1] != blocks[1]  # each is J under the paper's settings
    with pytest.raises(FileExistsError):
        experiments.run_all(options)
