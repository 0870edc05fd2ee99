"""A runtime that executes the real ``.cu`` files on the CPU, in place of CuPy's."""

import ctypes
import hashlib
import os
import subprocess
from collections import Counter
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from gputrack.backends.cuda.device import CudaBackend, Launch
from gputrack.backends.cuda.module import signatures

HEADER = Path(__file__).with_name("cuda_on_cpu.h")
BUILD_FOLDER = Path(__file__).parents[2] / "build" / "emulator"
ORDERS = ("forward", "reversed", "shuffled")
FAILURES = {1: "argument sizes differ from the signature", 2: "the block size is invalid", 3: "barriers deadlock"}
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-fcf-protection=none", "-Wl,-Bsymbolic"]
SANITIZER_FLAGS = [
    "-O1",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-fsanitize-sections=emulated_shared",
    "--param=asan-stack=0",  # ASan does not know the fibers' stacks; UBSan checks the bounds of local arrays
]


def sanitizer_environment():
    """The environment for a Python process whose emulated kernels run under ASan and UBSan."""
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    settings = {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0", "GPUTRACK_SANITIZE": "1"}
    return os.environ | settings


@cache
def build(source):
    flags = FLAGS + (SANITIZER_FLAGS if os.environ.get("GPUTRACK_SANITIZE") else ["-O2"])
    exports = "".join(f"EXPORT_KERNEL({name})\n" for name in signatures(source))
    text = f"{HEADER.read_text()}\n#line 1\n{source}\n{exports}"
    library = BUILD_FOLDER / f"{hashlib.sha256((text + str(flags)).encode()).hexdigest()[:20]}.so"
    if not library.exists():
        BUILD_FOLDER.mkdir(parents=True, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")
        command = ["g++", *flags, "-x", "c++", "-", "-o", partial]
        subprocess.run(command, input=text.encode(), check=True, env=os.environ | {"LD_PRELOAD": ""})
        partial.replace(library)
    return ctypes.PyDLL(str(library))  # PyDLL holds the GIL, which guards the emulator's static state


class EmulatedRuntime:
    """``calls`` counts all that is asked of it, over all siblings. Launches in a graph count at each replay."""

    name = "emulator"

    def __init__(self, order):
        self.order = ORDERS.index(order)
        self.calls = Counter()
        self.stream_key = object()

    def allocate(self, nbytes):
        self.calls["allocation"] += 1
        # Exactly this size and straight from malloc, so that ASan sees the first byte past it.
        memory = np.full(nbytes, 0xFF, np.uint8)
        return memory, memory.ctypes.data

    def pin(self, like):
        self.calls["allocation"] += 1
        return np.ndarray(like.shape, like.dtype, np.full(like.nbytes, 0xFF, np.uint8))

    def upload(self, target, array):
        self.calls["upload"] += 1
        self.export(target)[...] = array

    def download(self, source):
        self.calls.update(["download", "wait"])
        return self.export(source).copy()

    def export(self, source):
        return np.ndarray(source.shape, source.dtype, source.memory, source.address - source.memory.ctypes.data)

    def queue(self, work):
        if isinstance(work, Launch):
            self.calls["launch"] += 1
            self._run(work)
            return
        self.calls["upload" if work.is_upload else "download"] += 1
        host, device = work.pinned.ctypes.data, work.buffer.address
        ctypes.memmove(*((device, host) if work.is_upload else (host, device)), work.nbytes)

    def capture(self, works):
        self.calls["capture"] += 1

        def replay():
            self.calls["replay"] += 1
            for work in works:
                self.queue(work)

        return replay

    def wait(self):
        self.calls["wait"] += 1

    def current(self):
        return nullcontext()

    def release_inputs(self):
        pass

    def sibling(self):
        return self

    def _run(self, launch):
        count = len(launch.arguments)
        values = b"".join(argument.tobytes().ljust(8, b"\0") for argument in launch.arguments)
        status = getattr(build(launch.source), f"launch_{launch.kernel}")(
            (ctypes.c_uint * 6)(*launch.grid, *launch.block),
            self.order,
            (ctypes.c_uint64 * count).from_buffer_copy(values),
            (ctypes.c_int * count)(*(argument.nbytes for argument in launch.arguments)),
            count,
        )
        if status:
            raise RuntimeError(f"{launch.kernel}: {FAILURES[status]}")


def emulated_gpu(order="shuffled"):
    return CudaBackend(EmulatedRuntime(order))
