import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from PIL import Image

from gputrack.cli import batch
from gputrack.cli.job import Job
from gputrack.cli.jobs_file import read_jobs
from tests.cli.running import read_table, run
from tests.footage import square_mask, squares, write_folder, write_video


@pytest.fixture
def jobs(tmp_path):
    for name in ("a.mp4", "b é.mp4"):
        write_video(tmp_path / name, squares(6))
    rows = [
        "video,box,tracker",
        'a.mp4,"4,6,12,10",ivt',
        'gone.mp4,"4,6,12,10",ivt',
        "c.mp4,4,6,12,10",
        "b é.mp4,4 6 12 10,ivt",
    ]
    (tmp_path / "jobs.csv").write_text("\n".join(rows), "utf-8")
    return tmp_path / "jobs.csv"


@pytest.mark.parametrize(
    "text",
    [
        'video,box,pixel_size\na é.mp4,"1,2,3,4",0.5\n',
        '\ufeffVideo , Box,Pixel size,,\r\n\r\n a é.mp4 , "1, 2, 3, 4",0.5,,\r\n,,,,\r\n',
        "sep=;\nMy jobs;;\nvideo;x;y;w;h;pixel-size;notes\na é.mp4;1;2;3;4,0;0,5;wet\n",
        "video\tbox\tpixel_size\tseed\n.\\a é.mp4\t1 2 3 4\t.5\t0.0",
    ],
)
def test_jobs_files_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "jobs.csv").write_bytes(text.encode())
    (job,) = read_jobs(tmp_path / "jobs.csv").values()
    paths = str(tmp_path / "a é.mp4"), str(tmp_path / "results/a é")
    assert job == Job(*paths, box=["1.0,2.0,3.0,4.0"], correct=[], arena=[], zone=[], pixel_size=0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video\né.mp4".encode("cp1252"), "CSV UTF-8"),
        (b"file,box\na,b", "column named video"),
        (b"video,boxx\na,b", "unknown column 'boxx'"),
        (b"video,roi\na,b", "unknown column 'roi'"),
        (b"video,box,pixelsize\na,b,c", "unknown column 'pixelsize'"),
        (b"video,box\n", "no jobs"),
    ],
)
def test_an_unusable_jobs_file_is_explained(tmp_path, content, message):
    (tmp_path / "jobs.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_jobs(tmp_path / "jobs.csv")


def test_the_users_own_columns_are_passed_over(tmp_path):
    (tmp_path / "jobs.csv").write_text("animal,video,mask\nM7,a.mp4,a.png")
    with pytest.warns(UserWarning, match="'animal'"):
        assert read_jobs(tmp_path / "jobs.csv")[2].mask == str(tmp_path / "a.png")


def test_bad_rows_are_reported_by_line(tmp_path):
    (tmp_path / "jobs.csv").write_text("video;start\nx/a.mp4;1\ny/a.mp4;1\nb.mp4;1.000\n;3")
    rows = read_jobs(tmp_path / "jobs.csv")
    assert rows[2].start == 1
    for line, message in ((3, "line 2 also writes"), (4, "decimal or thousands"), (5, "video is missing")):
        assert message in str(rows[line])


def test_failures_stop_nothing_and_a_rerun_does_only_what_is_left(jobs, tmp_path, capsys):
    assert run("batch", jobs, "--workers", 1, "--device", "cpu") == 1
    printed = capsys.readouterr()
    assert "2 done, 0 skipped, 2 failed" in printed.out
    assert "line 3 (gone.mp4): failed: there is no file" in printed.err
    assert len(read_table(tmp_path / "results/b é")) == 6

    record = tmp_path / "results/a/gputrack.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"finished": False}))
    run("batch", jobs, "--workers", 1, "--device", "cpu")
    assert "1 done, 1 skipped, 2 failed" in capsys.readouterr().out


def test_a_changed_job_is_neither_skipped_nor_overwritten(jobs):
    job = read_jobs(jobs)[2]
    assert batch.run_job(job, "cpu", False).state == "done"
    changed = Job(**vars(job) | {"seed": 1})
    assert "earlier results" in batch.run_job(changed, "cpu", False).detail
    assert batch.run_job(changed, "cpu", True).state == "done"


@pytest.fixture
def project(tmp_path):
    """A finished job whose inputs are a folder of frames and two masks."""
    folder = tmp_path / "project"
    folder.mkdir()
    write_folder(folder / "clip", squares(4))
    for number in (0, 2):
        Image.fromarray(square_mask(number)).save(folder / f"{number}.png")
    (folder / "jobs.csv").write_text("video,mask,correct,tracker\nclip,0.png,2:1:2.png,ivt")
    assert rerun(folder) == "done"
    return folder


def rerun(project):
    return batch.run_job(read_jobs(project / "jobs.csv")[2], "cpu", False).state


CHANGES = {
    "mask": lambda project: Image.fromarray(square_mask(1)).save(project / "0.png"),
    "correction": lambda project: Image.fromarray(square_mask(3)).save(project / "2.png"),
    "frame": lambda project: shutil.copy(project / "clip/0.png", project / "clip/1.png"),
    "length": lambda project: (project / "clip/3.png").unlink(),
    "table": lambda project: (project / "results/clip/track.csv").unlink(),
    "one mask": lambda project: (project / "results/clip/masks/00001.png").unlink(),
    "all masks": lambda project: shutil.rmtree(project / "results/clip/masks"),
}


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_rerun_redoes_a_job_whose_inputs_changed_or_whose_outputs_are_gone(project, change, moved):
    project = project.rename(project.with_name("moved")) if moved else project
    CHANGES[change](project)
    assert [rerun(project), rerun(project)] == ["done", "skipped"]


def test_a_moved_or_copied_project_is_not_redone(project, tmp_path):
    assert rerun(shutil.copytree(project, tmp_path / "copy", copy_function=shutil.copyfile)) == "skipped"
    moved = project.rename(tmp_path / "moved")
    assert rerun(moved) == "skipped"
    shutil.rmtree(moved / "clip")
    assert rerun(moved) == "skipped"


def test_other_footage_of_the_same_name_does_not_replace_results(project, tmp_path):
    job = replace(read_jobs(project / "jobs.csv")[2], video=str(write_folder(tmp_path / "clip", squares(5))))
    assert "earlier results" in batch.run_job(job, "cpu", False).detail


def test_a_record_from_the_first_release_is_understood(project):
    path = project / "results/clip/gputrack.json"
    record = json.loads(path.read_text())
    del record["inputs"], record["version"]
    record["job"] |= {"outputs": "masks,csv,overlay", "pixel_size": 1.0, "fps": None, "remove": []}
    path.write_text(json.dumps(record))
    assert rerun(project) == "skipped"
    os.utime(project / "0.png", (time.time() + 5,) * 2)
    assert rerun(project) == "done"


def test_workers_end_with_a_killed_batch(jobs, tmp_path):
    write_video(tmp_path / "a.mp4", squares(70) * 100)
    command = [sys.executable, "-m", "gputrack.cli", "batch", jobs, "--workers", "1", "--device", "cpu"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "results/a/masks/00003.png").exists():
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()

    def alive(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while any(map(alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = list(filter(alive, workers))
    for worker in survivors:
        worker.kill()
    assert workers
    assert not survivors
    assert json.loads((tmp_path / "results/a/gputrack.json").read_text())["frames"] == len(
        read_table(tmp_path / "results/a")
    )


class Crash:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_crash_takes_only_its_own_job(jobs):
    outcomes = dict(batch._run_here({1: Crash(), 2: read_jobs(jobs)[2]}, ["cpu"], False))
    assert (outcomes[1].state, outcomes[2].state) == ("failed", "done")


def test_leaving_a_batch_stops_its_running_job_between_frames(jobs, tmp_path):
    write_video(tmp_path / "a.mp4", squares(70) * 40)
    rows = read_jobs(jobs)
    outcomes = batch._run_here({1: rows[3], 2: rows[2]}, ["cpu"], False)
    assert next(outcomes)[1].state == "failed"
    for _ in range(6000):
        if (tmp_path / "results/a/masks/00003.png").exists():
            break
        time.sleep(0.01)
    outcomes.close()
    record = json.loads((tmp_path / "results/a/gputrack.json").read_text())
    assert not record["finished"]
    assert record["frames"] == len(read_table(tmp_path / "results/a"))


def test_on_a_dask_cluster(jobs, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        assert run("batch", jobs, "--scheduler", cluster.scheduler_address, "-o", tmp_path / "out") == 1
    assert "2 done, 0 skipped, 2 failed" in capsys.readouterr().out
    assert len(read_table(tmp_path / "out/a")) == 6
