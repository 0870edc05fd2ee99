"""The frame numbers of a video's key frames, so that a seek keeps exact numbers."""

import heapq
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice, tee
from typing import NamedTuple, TypeAlias

import av

from gputrack.io.video_decoder import Decoder
from gputrack.io.video_packets import LOSSES, Place

NumberedFrames: TypeAlias = Iterator[tuple[int, av.VideoFrame]]

_MOST_REORDERED = 32  # frames that a later packet may still come before
_MOST_RANKED = 1000  # packets, which are held in memory meanwhile
_TRIES = 3
_H264_IDR = re.compile(rb"\x00\x00\x01[\x25\x45\x65]")  # no later packet's frame comes before such a key frame


class Key(NamedTuple):
    number: int
    """The key frame's own or, if it ``is_ranked``, the count of the frames that are stored before it."""
    place: Place
    is_ranked: bool
    """The frames after it are numbered by sorting their packets' stamps, so not all need be decoded."""


class Index:
    """Packets are counted for as long as each is sure to be one frame. Other keys are learned as they are decoded."""

    def __init__(self) -> None:
        self._first_stamp = 0  # a clip that was cut from another may hold packets that are never shown
        self._keys: dict[int, Key] = {}
        self._last_counted: Key | None = None
        self.counted = 0.0
        """The frame up to which counting has nothing more to give."""

    def keys_before(self, number: int) -> list[Key]:
        """The key frames from which to try for a frame, best first."""
        return [self._keys[n] for n in heapq.nlargest(_TRIES, (n for n in list(self._keys) if n <= number))]

    def count(self, decoder: Decoder, wanted: int) -> None:
        """Find the key frames up to frame ``wanted``, without decoding them."""
        start, has_table = self._last_counted, decoder.kind == "mov" and decoder.stream.frames > 0
        with suppress(*LOSSES):  # decoding will name the damage, if it gets that far
            number, packets = (start.number, decoder.packets_from(start.place)) if start else self._anchor(decoder)
            for packet in _countable(decoder, packets):
                place = _key_place(packet)
                if place and (decoder.knows_order or _H264_IDR.search(bytes(packet))):
                    self._keys[number] = self._last_counted = Key(number, place, decoder.knows_order)
                elif place and self._last_counted is None:
                    break  # some frames after this key frame may refer to others that were cut off
                number += self._is_shown(decoder, packet)
                if has_table and number > _MOST_REORDERED:
                    self._count_table(decoder, packet, number)
                    break
                if not has_table and number > wanted:
                    self.counted = wanted
                    return
        self.counted = math.inf

    def _anchor(self, decoder: Decoder) -> tuple[int, Iterator[av.Packet]]:
        """The packets from the first key frame, and how many frames come before. Only decoding can tell that."""
        packets, again = tee(decoder.packets())
        opening = next(again, None)
        for number, frame in enumerate(decoder.frames(packets)):
            if opening and (opening.is_keyframe or (frame.key_frame and frame.pts != opening.pts)):
                self._first_stamp = frame.pts or 0
                return number, dropwhile(lambda packet: not packet.is_keyframe, chain([opening], again))
        return 0, iter(())

    def _is_shown(self, decoder: Decoder, packet: av.Packet) -> bool:
        return not decoder.is_hidden(packet) and (packet.pts or 0) >= self._first_stamp

    def _count_table(self, decoder: Decoder, last: av.Packet, number: int) -> None:
        """An MP4 or MOV lists its packets in its header, so the rest of the file need not be read."""
        position = last.pos or 0
        from_last = dropwhile(lambda entry: entry.pos != last.pos, decoder.stream.index_entries)
        for entry in islice(from_last, 1, None):
            if entry.pos <= position or not decoder.is_one_frame(entry.size):  # an edit may play a part again
                return
            if entry.is_keyframe:
                self._keys[number] = Key(number, Place(entry.timestamp, entry.pos, entry.size), is_ranked=True)
            position, number = entry.pos, number + (not entry.is_discard)

    def frames_from(self, decoder: Decoder, key: Key, wanted: int) -> NumberedFrames:
        """Frames from ``wanted`` or before. There are none if ``key`` does not lead there."""
        with suppress(*LOSSES):
            decoder.read_settings()
            packets, ahead = decoder.packets_from(key.place), []
            number, stamp = key.number, key.place.pts
            if key.is_ranked:
                distance = min(wanted - number, _MOST_RANKED)
                ahead = list(islice(packets, distance + _MOST_REORDERED))
                sure = list(_countable(decoder, ahead))
                stamps = sorted(packet.pts or 0 for packet in sure if self._is_shown(decoder, packet))
                rank = min(distance, len(stamps) - 1 - _MOST_REORDERED * (len(sure) < len(ahead)))
                if rank < 0 or stamps[rank] < (ahead[0].pts or 0):  # it is shown before this key frame
                    return iter(())
                number, stamp = number + rank, stamps[rank]
            frames = self.numbered(decoder, chain(ahead, packets), number, stamp)
            if (landing := next(frames, None)) and landing[1].pts == stamp:
                return chain([landing], frames)
        return iter(())

    def numbered(
        self, decoder: Decoder, packets: Iterable[av.Packet], first: int = 0, stamp: int | None = None
    ) -> NumberedFrames:
        """The packets' frames, from the one with this stamp, which is number ``first``."""
        places: dict[int | None, Place] = {}

        def noting_keys() -> Iterator[av.Packet]:
            for packet, can_seek in _with_seekability(packets):
                if can_seek and (place := _key_place(packet)):
                    places[packet.pts] = place
                yield packet

        frames = decoder.frames(noting_keys(), -math.inf if stamp is None else stamp)
        if stamp is not None:
            frames = dropwhile(lambda frame: frame.pts != stamp and not _is_past(decoder, frame, stamp), frames)
        for number, frame in enumerate(frames, first):
            if (place := places.pop(frame.pts, None)) and frame.key_frame and (frame.pts == stamp or number > first):
                self._keys.setdefault(number, Key(number, place, is_ranked=False))
            yield number, frame


def _is_past(decoder: Decoder, frame: av.VideoFrame, stamp: int) -> bool:
    return (frame.pts or 0) > stamp and (decoder.knows_order or frame.key_frame)


def _key_place(packet: av.Packet) -> Place | None:
    if not packet.is_keyframe or packet.pts is None or packet.pos is None:
        return None
    return Place(packet.pts if packet.dts is None else packet.dts, packet.pos, packet.size, packet.pts)


def _countable(decoder: Decoder, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """Up to the first that may not be one frame, or that a seek may not pass."""
    for packet, can_seek in _with_seekability(packets):
        if not (can_seek and packet.pts is not None and decoder.is_one_frame(packet.size)):
            return
        yield packet


def _with_seekability(packets: Iterable[av.Packet]) -> Iterator[tuple[av.Packet, bool]]:
    """Seeking ends where the clock jumps back, or the decoder gets a setting that a seek past it would miss."""
    can_seek, last = True, None
    for packet in packets:
        if last is not None:
            jumps_back = packet.dts is not None and last.dts is not None and packet.dts < last.dts
            can_seek &= not (jumps_back or packet.has_sidedata("palette") or packet.has_sidedata("new_extradata"))
        yield packet, can_seek
        last = packet
