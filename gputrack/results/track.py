"""Objects' estimates over a video."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np

from gputrack.frame import Channels
from gputrack.geometry import Shape
from gputrack.io import archive
from gputrack.io.folder import ResultWriter
from gputrack.io.measurer import Columns, Measurer, Measuring
from gputrack.io.origin import Origin
from gputrack.io.outputs import DEFAULT_OUTPUTS
from gputrack.io.replay import Replay
from gputrack.io.result import Result
from gputrack.results.doubts import Doubt, worst_first
from gputrack.results.estimate import Estimate
from gputrack.results.packed import PackedEstimates

_MOST_SHOWN = 20


class Masks(Sequence[np.ndarray]):
    """``(H, W)`` bool masks, each expanded when read."""

    def __init__(self, estimates: Sequence[Estimate]) -> None:
        self._estimates = estimates

    def __len__(self) -> int:
        return len(self._estimates)

    def __getitem__(self, index: Any) -> Any:
        picked = self._estimates[index]
        return Masks(picked) if isinstance(index, slice) else picked.mask

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype or bool)


class Labels(Sequence[np.ndarray]):
    """``(H, W)`` images of ids, with 0 for no object, each drawn when read. Of two boxes, the lower id shows."""

    def __init__(self, frames: Sequence[Mapping[int, Estimate]], shape: Shape, dtype: np.dtype) -> None:
        self._frames, self._shape, self._dtype = frames, shape, dtype

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Labels(self._frames[index], self._shape, self._dtype)
        from gputrack.results.objects import FrameObjects  # Numba is slow to load

        return FrameObjects(self._frames[index], self._shape).labels(self._dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype or self._dtype)


class Track(Sequence[Estimate]):
    """An ``Estimate`` for every frame, the first included.

    Attributes:
        frame_numbers: ``(T,)`` each frame's number in its source.
        times: ``(T,)`` seconds since the source's frame 0; NaN if it has no clock.
        doubts: Where a person should check it, worst first.
        origin: The file that was tracked, if any, and the pixel size that it states.
    """

    origin = Origin()
    _id, _parent = 1, 0
    """As it was known among other tracks."""

    def __init__(
        self, estimates: Iterable[Estimate], frame_numbers: Any = None, times: Any = None, doubts: Iterable[Doubt] = ()
    ) -> None:
        self._estimates, self.doubts = list(estimates), worst_first(doubts)
        self.frame_numbers = np.arange(len(self)) if frame_numbers is None else np.array(frame_numbers, int)
        self.times = np.full(len(self), np.nan) if times is None else np.array(times, float)

    def __len__(self) -> int:
        return len(self._estimates)

    def __getitem__(self, index: Any) -> Any:
        picked = self._estimates[index]
        if not isinstance(index, slice):
            return picked
        numbers = self.frame_numbers[index]
        doubts = (doubt for doubt in self.doubts if ((doubt.first <= numbers) & (numbers <= doubt.last)).any())
        part = Track(picked, numbers, self.times[index], doubts)
        part.origin, part._id, part._parent = self.origin, self._id, self._parent
        return part

    def __repr__(self) -> str:
        return f"Track({len(self)} frames, found in {self.found.sum()})"

    @property
    def masks(self) -> Masks:
        return Masks(self._estimates)

    @property
    def boxes(self) -> np.ndarray:
        """``(T, 4)`` rows of ``(x, y, w, h)``, NaN where the object is lost."""
        return np.array([estimate.box for estimate in self._estimates]).reshape(-1, 4)

    @property
    def scores(self) -> np.ndarray:
        return np.array([estimate.score for estimate in self._estimates], float)

    @property
    def found(self) -> np.ndarray:
        return np.array([estimate.found for estimate in self._estimates], bool)

    def _alone(self) -> "Tracks":
        return Tracks({self._id: self}, {self._id: self._parent} if self._parent else None)

    def table(self, frames: Any = None, **options: Any) -> Columns:
        """The columns of track.csv. See ``Tracks.table``."""
        return self._alone().table(frames, **options)

    def summary(self, frames: Any = None, **options: Any) -> Columns:
        """The columns of summary.csv, with one row. See ``Tracks.table``."""
        return self._alone().summary(frames, **options)

    def export(self, folder: str | os.PathLike[str], frames: Any = None, **options: Any) -> None:
        """Write the files that ``gputrack track`` writes. See ``Tracks.export``."""
        Tracks({1: self}).export(folder, frames, **options)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write everything that the track holds to one ``.npz`` file."""
        Tracks({1: self}).save(path, overwrite=overwrite)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Track":
        tracks = Tracks.load(path)
        if len(tracks) > 1:
            raise ValueError(f"{path} holds {len(tracks)} objects; open it with Tracks.load")
        track = next(iter(tracks.values()))
        track.doubts = tracks.doubts  # they name the id that it had among others
        return track


class Tracks(Mapping[int, Track]):
    """A ``Track`` for each id, all over the same frames. An object counts as lost wherever it was not followed.

    Attributes:
        parents: The parent of each object that a division started, by its id.
        doubts: Where a person should look, worst first.
        origin: The file that was tracked, if any, and the pixel size that it states.
    """

    def __init__(
        self, tracks: Mapping[int, Track], parents: Mapping[int, int] | None = None, doubts: Iterable[Doubt] = ()
    ) -> None:
        if not tracks:
            raise ValueError("tracks is empty; it must hold at least one Track")
        ordered = dict(sorted(tracks.items()))
        first, *others = ordered.values()
        if any(not np.array_equal(track.frame_numbers, first.frame_numbers) for track in others):
            raise ValueError("the tracks cover different frames; all must cover the same ones")
        self.frame_numbers, self.times, self.parents = first.frame_numbers, first.times, dict(parents or {})
        self.doubts = worst_first({*doubts, *(doubt for track in ordered.values() for doubt in track.doubts)})
        self._tracks: dict[int, Track | None] = dict(ordered)
        self._frames: list[Mapping[int, Estimate]] = [
            dict(zip(ordered, estimates, strict=True)) for estimates in zip(*ordered.values(), strict=True)
        ]
        self._shape, self.origin = first[0].frame_shape if first else (0, 0), first.origin

    @classmethod
    def collect(cls, results: Iterable[Result]) -> Self:
        kept = [result._replace(frame=None) for result in results]
        shape, frames = kept[0].frame_shape, [result.estimates for result in kept]
        if not (ids := set().union(*frames)):
            raise ValueError("there is no object in any frame")
        if not isinstance(frames[0], PackedEstimates):  # marked objects have an estimate in every frame
            absent = dict.fromkeys(sorted(ids), Estimate.lost(shape))
            frames = [absent | dict(frame) for frame in frames]
        parents = {child: parent for result in kept for child, parent in result.parents.items() if child in ids}
        doubts = [doubt for result in kept for doubt in result.doubts if ids.issuperset(doubt.ids)]
        numbers, times = (
            np.array([result.number for result in kept], int),
            np.array([result.time for result in kept], float),
        )
        return cls._of(archive.Saved(numbers, times, shape, frames, parents, doubts, kept[0].origin.stamped()))

    @classmethod
    def _of(cls, saved: archive.Saved) -> Self:
        """An id's track is made when it is first read: a crowd has very many, most of them short."""
        tracks = cls.__new__(cls)
        tracks.frame_numbers, tracks.times, tracks._shape = saved.numbers, saved.times, saved.frame_shape
        tracks._frames, tracks._tracks = list(saved.frames), dict.fromkeys(sorted(set().union(*saved.frames)))
        tracks.parents, tracks.doubts, tracks.origin = dict(saved.parents), worst_first(saved.doubts), saved.origin
        return tracks

    def __len__(self) -> int:
        return len(self._tracks)

    def __iter__(self) -> Iterator[int]:
        return iter(self._tracks)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._tracks

    def __getitem__(self, id_: int) -> Track:
        if (track := self._tracks[id_]) is None:
            absent = Estimate.lost(self._shape)
            estimates = (frame[id_] if id_ in frame else absent for frame in self._frames)  # noqa: SIM401 - get is slow
            doubts = (doubt for doubt in self.doubts if id_ in doubt.ids)
            track = self._tracks[id_] = Track(estimates, self.frame_numbers, self.times, doubts)
            track.origin, track._id, track._parent = self.origin, id_, self.parents.get(id_, 0)
        return track

    def __repr__(self) -> str:
        if len(self) > _MOST_SHOWN:
            return f"Tracks({len(self)} objects over {len(self._frames)} frames)"
        return f"Tracks({dict(self)})"

    @property
    def labels(self) -> Labels:
        return Labels(self._frames, self._shape, np.promote_types(np.min_scalar_type(max(self)), np.uint16))

    def results(self) -> Iterator[Result]:
        """Each frame's estimates of the objects that were followed in it, as ``stream`` gives them."""
        doubts: dict[int, list[Doubt]] = {}
        for doubt in self.doubts:
            doubts.setdefault(min(doubt.last, self.frame_numbers[-1]), []).append(doubt)
        unborn = dict(self.parents)
        for number, time, estimates in zip(self.frame_numbers.tolist(), self.times, self._frames, strict=True):
            born = {id_: unborn.pop(id_) for id_ in (estimates if unborn else ()) if id_ in unborn}
            yield Result(number, time, self._shape, estimates, None, born, tuple(doubts.get(number, ())), self.origin)

    def _measured(self, frames: Any, channels: Channels, options: Any) -> Iterator[tuple[Measurer, Columns]]:
        measuring, measurer = Measuring(**options), None
        with closing(Replay(self.origin, frames, channels).join(self.results())) as results:
            for result in results:
                measurer = measurer or Measurer(measuring, result.origin, result.frame_shape)
                yield measurer, measurer.measure(result).rows
        if measurer is None:
            raise ValueError("the track is empty; there is nothing to measure")

    def table(self, frames: Any = None, *, channels: Channels = None, **options: Any) -> Columns:
        """The columns of track.csv, ready for ``pandas.DataFrame``. An empty cell is NaN, or "" in a column of text.

        Intensities come from ``frames``, which a file that was tracked stands in for; with neither, they are NaN.
        ``Measuring`` describes the options: ``fps``, ``pixel_size``, ``unit``, ``zones`` and the rest.
        """
        parts = [rows for _, rows in self._measured(frames, channels, options)]
        return {name: np.concatenate([rows[name] for rows in parts]) for name in parts[0]}

    def summary(self, frames: Any = None, *, channels: Channels = None, **options: Any) -> Columns:
        """The columns of summary.csv, with a row for each object. The arguments are as for ``table``."""
        ((measurer, _),) = deque(self._measured(frames, channels, options), maxlen=1)
        return measurer.summary()

    def export(
        self,
        folder: str | os.PathLike[str],
        frames: Any = None,
        *,
        outputs: str | Iterable[str] | None = None,
        intensity_range: tuple[float, float] | None = None,
        channels: Channels = None,
        on_frame: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> None:
        """Write ``gputrack track``'s files: by default masks, the tables and, given ``frames``, the overlay.

        ``frames`` are those that were tracked; ``intensity_range`` and ``channels`` say how to show them.
        ``on_frame`` is called before each frame, and may raise to stop. ``ResultWriter`` describes the other options.
        """
        if outputs is None:
            outputs = [output for output in DEFAULT_OUTPUTS if frames is not None or output != "overlay"]
        replay = Replay(self.origin, frames, channels, intensity_range)
        writer = ResultWriter(folder, outputs, source=replay.footage, **options)
        with writer, closing(replay.join(self.results(), writer.uses_frames)) as results:
            for result in results:
                on_frame()
                writer.write(result)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write everything that the tracks hold to one ``.npz`` file."""
        saved = archive.Saved(
            self.frame_numbers, self.times, self._shape, self._frames, self.parents, self.doubts, self.origin
        )
        archive.save(path, saved, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls._of(archive.load(path))
