"""Objects' estimates over a video."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np

from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.geometry import Shape
from gputrack.io import archive
from gputrack.io.folder import DEFAULT_OUTPUTS, ResultWriter
from gputrack.io.result import Result
from gputrack.io.sources import as_footage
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
        image = np.zeros(self._shape, self._dtype)
        for id_, estimate in sorted(self._frames[index].items(), reverse=True):
            if estimate.outline is not None:
                image[estimate.outline.region.slices][estimate.outline.mask()] = id_
        return image

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype or self._dtype)


class Track(Sequence[Estimate]):
    """An ``Estimate`` for every frame, the first included.

    Attributes:
        frame_numbers: ``(T,)`` each frame's number in its source.
        times: ``(T,)`` seconds since the source's frame 0; NaN if it has no clock.
        doubts: Where a person should check it, worst first.
    """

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
        return Track(picked, numbers, self.times[index], doubts)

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
        self._shape = first[0].frame_shape if first else (0, 0)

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
        return cls._of(archive.Saved(numbers, times, shape, frames, parents, doubts))

    @classmethod
    def _of(cls, saved: archive.Saved) -> Self:
        """An id's track is made when it is first read: a crowd has very many, most of them short."""
        tracks = cls.__new__(cls)
        tracks.frame_numbers, tracks.times, tracks._shape = saved.numbers, saved.times, saved.frame_shape
        tracks._frames, tracks._tracks = list(saved.frames), dict.fromkeys(sorted(set().union(*saved.frames)))
        tracks.parents, tracks.doubts = dict(saved.parents), worst_first(saved.doubts)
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
            yield Result(number, time, self._shape, estimates, None, born, tuple(doubts.get(number, ())))

    def export(
        self,
        folder: str | os.PathLike[str],
        frames: Any = None,
        *,
        outputs: str | Iterable[str] | None = None,
        fps: float | None = None,
        pixel_size: float = 1.0,
        overwrite: bool = False,
        intensity_range: tuple[float, float] | None = None,
        channels: Channels = None,
    ) -> None:
        """Write the files that ``gputrack track`` writes: by default masks, the CSV and, given ``frames``, the overlay.

        ``frames`` are those that were tracked; ``intensity_range`` and ``channels`` say how to show them.
        ``ResultWriter`` describes the other arguments.
        """
        footage, channels = (None, None) if frames is None else as_footage(frames, channels)
        if outputs is None:
            outputs = [output for output in DEFAULT_OUTPUTS if footage is not None or output != "overlay"]
        source: dict[str, Any] = {"source_fps": footage.fps, "pixel_aspect": footage.pixel_aspect} if footage else {}
        with ResultWriter(folder, outputs, fps=fps, pixel_size=pixel_size, overwrite=overwrite, **source) as out:
            if footage is None:
                for result in self.results():
                    out.write(result)
                return
            check = FrameChecker(as_intensity_range(intensity_range), channels)
            with closing(footage.shots(int(self.frame_numbers[0]))) as shots:
                for result in self.results():
                    shot = next((shot for shot in shots if shot.number == result.number), None)
                    if shot is None or (frame := check(shot.image)).shape != result.frame_shape:
                        raise ValueError(f"frames has no frame {result.number} of the tracked size; pass those tracked")
                    out.write(result._replace(frame=frame if footage.owns_frames else frame.copy()))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write everything that the tracks hold to one ``.npz`` file."""
        saved = archive.Saved(self.frame_numbers, self.times, self._shape, self._frames, self.parents, self.doubts)
        archive.save(path, saved, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls._of(archive.load(path))
