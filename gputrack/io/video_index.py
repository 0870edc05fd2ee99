"""Which timestamp each frame number has, and where decoding can begin, so that a seek keeps exact numbers."""

import math
from bisect import bisect_left, bisect_right
from contextlib import suppress
from itertools import pairwise

import av

from gputrack.io.video_decoder import STEADY_RUN, Decoder, Key

_MOST_REORDERED = 32  # frames that a later packet may still come before
_TRIES = 3


class Index:
    """Grows as frames are asked for. It covers the video from its start to the first thing that is in doubt."""

    def __init__(self) -> None:
        self._stamps: list[int] = []
        self._keys: list[Key] = []
        self._scanned = 0.0
        self.first_pause = math.inf
        """The number of the first frame that came late."""

    def note(self, number: int, stamp: int | None) -> None:
        """Learn from a decoded frame. That is the only way for codecs whose packets are not one frame each."""
        if number == len(self._stamps) and stamp is not None and (not number or stamp > self._stamps[-1]):
            self._stamps.append(stamp)

    def covers(self, number: int) -> bool:
        return number < self._scanned

    def scan(self, decoder: Decoder, number: int, first_stamp: int, step: float) -> None:
        """Read packets, without decoding them, to well beyond frame ``number``."""
        stamps: list[int] = []
        keys, reach, is_complete = [], 2 * number + 2 * _MOST_REORDERED, False
        with suppress(av.FFmpegError, EOFError):  # decoding will name the damage, if it gets that far
            is_counting, last_dts = True, None
            for count, packet in enumerate(decoder.packets()):
                if count > reach or (count and _breaks_seeking(packet, last_dts)):
                    break
                if key := decoder.key_of(packet):
                    keys.append(key)
                if not decoder.is_hidden(packet) and (packet.pts is None or packet.pts >= first_stamp):
                    is_counting = is_counting and decoder.is_one_frame(packet)
                    if is_counting and packet.pts is not None:
                        stamps.append(packet.pts)
                last_dts = packet.dts
            else:
                is_complete = is_counting
        stamps = sorted(stamps)[: None if is_complete else -_MOST_REORDERED]
        self.first_pause = math.inf
        for count, (before, after) in enumerate(pairwise(stamps), 1):
            was_steady = STEADY_RUN < count <= self.first_pause
            if before == after or decoder.lost_between(before, after, step, was_steady=was_steady):
                del stamps[max(count - _MOST_REORDERED, 0) :]
                break
            if decoder.is_pause(before, after, step):
                self.first_pause = min(self.first_pause, count)
        if len(stamps) > len(self._stamps) and stamps[0] == first_stamp:
            self._stamps = stamps
        self._keys, self._scanned = keys, math.inf if is_complete else 2 * number

    def keys_before(self, number: int) -> list[Key]:
        """The key frames from which to try for a frame, best first."""
        if not self._stamps:
            return []
        stamp = self._stamps[min(number, len(self._stamps) - 1)]
        count = bisect_right(self._keys, stamp, key=lambda key: key.stamp)
        return self._keys[max(count - _TRIES, 1) : count][::-1]

    def number_of(self, stamp: int) -> int | None:
        number = bisect_left(self._stamps, stamp)
        return number if self._stamps[number : number + 1] == [stamp] else None


def _breaks_seeking(packet: av.Packet, last_dts: int | None) -> bool:
    """Whether the clock jumps back here, or the decoder gets a setting that a seek past it would miss."""
    jumps_back = packet.dts is not None and last_dts is not None and packet.dts < last_dts
    return jumps_back or packet.has_sidedata("palette") or packet.has_sidedata("new_extradata")
