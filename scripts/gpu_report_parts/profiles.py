"""Where a workload's time goes: on the device by kernel, and on the host by function."""

import cProfile
import pstats
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gputrack.backends.cuda import replays
from gputrack.backends.cuda.cupy_runtime import CupyRuntime
from gputrack.backends.cuda.device import CudaBackend, Launch, Work
from gputrack.backends.cuda.module import Module
from scripts.gpu_report_parts.workloads import Workload

_SHOWN = 15
_DELAY = Module("delay", Path(__file__).parent)
_DELAY_ROUNDS = 50_000  # meant to outlast the three host calls that follow it
_NOTHING = "an empty kernel"


class TimingRuntime(CupyRuntime):
    """Puts each kernel and copy between two events, which it adds to ``spans``. A graph's work is queued singly."""

    def __init__(self, spans: list[tuple[str, Any, Any]], own_stream: bool = False) -> None:
        super().__init__(0, own_stream)
        self._spans, self._scratch = spans, CudaBackend(self).empty(1)

    def sibling(self) -> "TimingRuntime":
        return TimingRuntime(self._spans, own_stream=True)

    def capture(self, works: list[Work]) -> Callable[[], None]:
        def replay() -> None:
            for work in works:
                self.queue(work)

        return replay

    def queue(self, work: Work) -> None:
        if isinstance(work, Launch) and work.kernel == "delay":
            super().queue(work)
        else:
            self.time(_name_of(work), lambda: CupyRuntime.queue(self, work))

    def time(self, name: str, queue: Callable[[], None]) -> None:
        # An idle GPU would reach the first event at once, and the span would hold the host's time to launch.
        _DELAY.launch("delay", 1, 1, self._scratch, _DELAY_ROUNDS)
        began = self._stream.record()
        queue()
        self._spans.append((name, began, self._stream.record()))

    def time_nothing(self) -> None:
        self.time(_NOTHING, lambda: _DELAY.launch("delay", 1, 1, self._scratch, 0))


def _name_of(work: Work) -> str:
    if isinstance(work, Launch):
        return f"{work.family}.{work.kernel}"
    return "copy to the device" if work.is_upload else "copy to the host"


def print_device_profile(workload: Workload, warm_up: int, rounds: int) -> None:
    import cupy

    spans: list[tuple[str, Any, Any]] = []
    replays.forget()  # an operation's graph would be replayed whole
    advance = workload.start(CudaBackend(runtime := TimingRuntime(spans)))
    for _ in range(warm_up):
        advance()
    spans.clear()
    for _ in range(rounds):
        advance()
    for _ in range(5):
        runtime.time_nothing()
    replays.forget()

    seconds = defaultdict(list)
    for name, began, ended in spans:
        ended.synchronize()
        seconds[name].append(cupy.cuda.get_elapsed_time(began, ended) / 1e3)
    floor = min(seconds.pop(_NOTHING))
    heading = f"Device time by kernel. Each call includes the {1e6 * floor:.1f} µs that {_NOTHING} takes"
    _print_table(heading, {name: (sum(each), len(each)) for name, each in seconds.items()}, rounds)


def print_host_profile(advance: Callable[[], float], rounds: int) -> None:
    with cProfile.Profile() as profile:
        for _ in range(rounds):
            advance()
    costs = {
        f"{'/'.join(Path(file).parts[-2:])}:{line} {function}": (own_seconds, calls)
        for (file, line, function), (_, calls, own_seconds, *_) in pstats.Stats(profile).stats.items()
    }
    _print_table("Host time by function, without its callees. Waits count, and profiling slows Python", costs, rounds)


def _print_table(heading: str, costs: dict[str, tuple[float, int]], rounds: int) -> None:
    """``costs`` are the seconds and the calls of all the rounds."""
    total, calls = (sum(column) for column in zip(*costs.values(), strict=True))
    print(f"\n{heading}.\n  µs a round  share    calls")
    for name, (seconds, count) in [
        ("all", (total, calls)),
        *sorted(costs.items(), key=lambda item: -item[1][0])[:_SHOWN],
    ]:
        print(f"{1e6 * seconds / rounds:12.1f} {seconds / total:6.0%} {count / rounds:8.1f}  {name}")
