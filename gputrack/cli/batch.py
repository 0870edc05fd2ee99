"""``gputrack batch``: many videos, on this machine's cores or GPUs or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections import Counter
from collections.abc import Generator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from ctypes import c_bool
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated, Any, NamedTuple

import typer

from gputrack.backends import select
from gputrack.cli import running
from gputrack.cli.batch_folder import folder_jobs
from gputrack.cli.batch_summary import summary_path, write_summary
from gputrack.cli.console import console, interruptible, progress_bar
from gputrack.cli.job import Job
from gputrack.cli.job_options import with_job_options
from gputrack.cli.jobs_file import read_jobs
from gputrack.cli.options import DeviceOption
from gputrack.cli.rerun import Earlier, describe_inputs, earlier_results
from gputrack.errors import USER_ERRORS, describe
from gputrack.io.measurer import Measuring
from gputrack.threads import usable_cores

_CONNECT_SECONDS, _WIND_UP_SECONDS = 10, 5
_FEWEST_ON_A_GPU, _MOST_ON_A_GPU, _CORES_FOR_A_JOB = 2, 4, 2
_busy = threading.Lock()
"""In a local worker: held while a job runs."""
_stop = c_bool(False)
"""In a local worker: set when the batch is interrupted."""


class Outcome(NamedTuple):
    state: str
    """done, skipped or failed."""
    detail: str


Outcomes = Generator[tuple[Any, Outcome], None, None]


def _failure(error: BaseException) -> Outcome:
    return Outcome("failed", ("" if isinstance(error, USER_ERRORS) else f"{type(error).__name__}: ") + describe(error))


def _is_finished(job: Job) -> bool:
    with suppress(*USER_ERRORS):  # the worker will meet the same fault, and report it
        return earlier_results(job) is Earlier.CURRENT
    return False


def _start_worker(stop: c_bool) -> None:
    global _stop
    _stop = stop
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the batch stops its workers between frames
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A batch that is killed outright cannot stop its workers, so each watches for that itself."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        _stop.value = True
        _busy.acquire(timeout=_WIND_UP_SECONDS)
        os._exit(1)


def _stop_if_asked(_: int | None) -> None:
    if _stop.value:
        raise InterruptedError("interrupted")


def run_job(job: Job, device: str, overwrite: bool) -> Outcome:
    """Run in a worker. A job's own outdated results are replaced; another job's only with ``overwrite``."""
    try:
        earlier = Earlier.OUTDATED if overwrite else earlier_results(job)
        if earlier is Earlier.CURRENT:
            return Outcome("skipped", "finished earlier")
        said: list[str] = []
        notes = {"inputs": describe_inputs(job)}
        replaces = earlier is Earlier.OUTDATED
        count, _ = running.run(job, device, replaces, _stop_if_asked, say=said.append, notes=notes, also=["summary"])
    except Exception as error:
        return _failure(error)
    return Outcome("done", ". ".join([f"{count} frames into {job.output}", *said]))


def _run_in_worker(job: Job, device: str, overwrite: bool) -> Outcome:
    with _busy, warnings.catch_warnings(record=True) as caught:
        state, detail = run_job(job, device, overwrite)
    remarks = dict.fromkeys(f"warning: {warning.message}" for warning in caught)
    return Outcome(state, "; ".join([detail, *remarks]))


def _devices(device: str, workers: int | None) -> list[str]:
    """One entry for each worker. With "auto" or "cuda", the GPUs take turns."""
    backend = select(device)
    names = [backend.name]
    if backend.on_gpu and device in ("auto", "cuda"):
        from gputrack.backends.cuda.cupy_runtime import find_gpus

        names = [f"cuda:{index}" for index in range(find_gpus()[0])]
    if workers is None and backend.on_gpu:  # one job leaves a card idle while it decodes and writes
        affordable = usable_cores() // (_CORES_FOR_A_JOB * len(names))
        workers = len(names) * min(max(affordable, _FEWEST_ON_A_GPU), _MOST_ON_A_GPU)
    return [names[index % len(names)] for index in range(workers or usable_cores())]


def _run_here(jobs: Mapping[Any, Job], devices: list[str], overwrite: bool) -> Outcomes:
    """Each worker is a pool of one process, so that a crash takes only its own job with it."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    stop = context.RawValue(c_bool, False)  # no lock, which a dying worker could keep

    def new_process() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, context, _start_worker, (stop,))

    idle: SimpleQueue[tuple[str, ProcessPoolExecutor]] = SimpleQueue()
    for device in devices:
        idle.put((device, new_process()))

    def run(job: Job) -> Outcome:
        device, process = idle.get()
        try:
            return process.submit(_run_in_worker, job, device, overwrite).result()
        except BrokenProcessPool:
            process = new_process()
            return Outcome("failed", "its process died, perhaps for lack of memory")
        finally:
            idle.put((device, process))

    threads = ThreadPoolExecutor(len(devices))
    try:
        lines = {threads.submit(run, job): line for line, job in jobs.items()}
        yield from ((lines[future], future.result()) for future in as_completed(lines))
    finally:
        stop.value = True
        threads.shutdown(cancel_futures=True)
        while not idle.empty():
            idle.get()[1].shutdown()


def _run_on_cluster(jobs: Mapping[Any, Job], address: str, device: str, overwrite: bool) -> Outcomes:
    try:
        import distributed
    except ModuleNotFoundError:
        raise ModuleNotFoundError('--scheduler needs Dask: pip install "gputrack[cluster]"') from None

    with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        if not client.nthreads():
            console.print(f"Waiting for workers to join {address}")
        lines = {client.submit(run_job, job, device, overwrite, pure=False): line for line, job in jobs.items()}
        for future in distributed.as_completed(lines, loop=client.loop):
            try:
                yield lines[future], future.result()
            except Exception as error:  # the worker died, or has no gputrack
                yield lines[future], _failure(error)


@with_job_options
def batch(
    options: dict[str, Any],
    jobs: Annotated[
        Path, typer.Argument(metavar="FOLDER|JOBS", help="A folder of videos, or a CSV with a video column.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The folder for the jobs' own folders.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Jobs at a time. By default, 2 to 4 a GPU, or one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same paths.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Run every job again, replacing its results.")] = False,
    device: DeviceOption = "auto",
) -> None:
    """Track many videos with track's options, and write one summary of them all.

    A failed job stops no other, and a rerun skips the finished ones. In a CSV, a cell overrides its option.
    """
    shared = Job(str(jobs), "", **options)  # a mistake here would otherwise fail every job in turn
    shared.output_names()
    Measuring(**shared.measuring())
    home = jobs if jobs.is_dir() else jobs.parent
    results = output or home / "results"
    rows: Mapping[str, Job | ValueError]
    if jobs.is_dir():
        rows = folder_jobs(jobs, results, options)
    else:
        rows = {_row_name(line, job): job for line, job in read_jobs(jobs, output, options).items()}
    valid = {name: job for name, job in rows.items() if isinstance(job, Job)}
    summary = summary_path(results, valid.values())
    states: dict[str, str] = {}

    def report(name: str, outcome: Outcome) -> None:
        states[name] = outcome.state
        console.print(f"{name}: {outcome.state}: {outcome.detail}")

    for name, job in rows.items():
        if not isinstance(job, Job):
            report(name, _failure(job))
        elif not overwrite and _is_finished(job):
            report(name, Outcome("skipped", "finished earlier"))
    waiting = {name: job for name, job in valid.items() if name not in states}
    if scheduler:
        outcomes = _run_on_cluster(waiting, scheduler, device, overwrite)
    else:
        outcomes = _run_here(waiting, _devices(device, workers), overwrite)
    with interruptible(), progress_bar() as bar, closing(outcomes):
        for name, outcome in bar.track(outcomes, len(waiting), description="Jobs"):
            report(name, outcome)
    counts = Counter(states.values())
    typer.echo(", ".join(f"{counts[state]} {state}" for state in ("done", "skipped", "failed")))
    if finished := [job for name, job in valid.items() if states[name] != "failed"]:
        write_summary(summary, finished, home)
        console.print(f"Their summary is {summary}")
    if counts["failed"]:
        raise typer.Exit(1)


def _row_name(line: int, job: Job | ValueError) -> str:
    return f"line {line} ({Path(job.video).name})" if isinstance(job, Job) else f"line {line}"
