import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from gputrack.evaluation import metrics


@pytest.fixture(scope="session")
def opencv(request):
    """For a clip, each peer's seconds a frame and AUC; nothing if there is no contrib wheel."""
    given = request.config.rootpath / request.config.getoption("--contrib-python")
    python, known = given if given.exists() else sys.executable, {}

    def run(clip):
        if (key := (clip.name, len(clip), clip.frames[0].shape)) not in known:
            with TemporaryDirectory() as folder:
                np.save(
                    path := Path(folder, "frames.npy"),
                    np.broadcast_to(
                        np.asarray(clip.frames).reshape(len(clip), *key[2][:2], -1), (len(clip), *key[2][:2], 3)
                    ),
                )
                script = Path(__file__).with_name("opencv_trackers.py")
                done = subprocess.run([python, script, path, *map(str, clip.boxes[0])], capture_output=True, text=True)
            assert done.returncode == 0 or "TrackerCSRT_create" in done.stderr, done.stderr
            known[key] = {
                name: (result["seconds"], metrics.success_auc(np.array(result["boxes"], float), clip.boxes))
                for name, result in json.loads(done.stdout or "{}").items()
            }
        return known[key]

    return run
