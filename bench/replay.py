"""Runtimes that record what a run downloads, and then play it back with no device work, to time the host alone."""

import numpy as np

from gputrack.backends.cuda.device import Transfer
from tests.emulator import EmulatedRuntime


def _bytes_of(transfer):
    return transfer.pinned.reshape(-1).view(np.uint8)[: transfer.nbytes]


class Recorder(EmulatedRuntime):
    def __init__(self):
        super().__init__("forward")
        self.tape = []

    def download(self, source):
        self.tape.append(values := super().download(source))
        return values.copy()

    def queue(self, work):
        super().queue(work)
        if isinstance(work, Transfer) and not work.is_upload:
            self.tape.append(_bytes_of(work).copy())


class Player(EmulatedRuntime):
    """The host's copies into pinned memory still happen, and so do the downloads, which a GPU would do itself."""

    def __init__(self, tape):
        super().__init__("forward")
        self._tape = iter(tape)

    def download(self, source):
        return next(self._tape).copy()

    def queue(self, work):
        if isinstance(work, Transfer) and not work.is_upload:
            _bytes_of(work)[:] = next(self._tape)

    def capture(self, works):
        targets = [_bytes_of(work) for work in works if isinstance(work, Transfer) and not work.is_upload]

        def replay():
            for target in targets:
                target[:] = next(self._tape)

        return replay
