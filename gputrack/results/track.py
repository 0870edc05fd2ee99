"""Objects' estimates over a video."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np

from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.io import archive
from gputrack.io.folder import DEFAULT_OUTPUTS, ResultWriter
from gputrack.io.result import Result
from gputrack.io.sources import as_footage
from gputrack.results.estimate import Estimate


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


class Track(Sequence[Estimate]):
    """An ``Estimate`` for every frame, the first included.

    Attributes:
        frame_numbers: ``(T,)`` each frame's number in its source.
        times: ``(T,)`` seconds since the source's frame 0; NaN if it has no clock.
    """

    def __init__(self, estimates: Iterable[Estimate], frame_numbers: Any = None, times: Any = None) -> None:
        self._estimates = list(estimates)
        self.frame_numbers = np.arange(len(self)) if frame_numbers is None else np.array(frame_numbers, int)
        self.times = np.full(len(self), np.nan) if times is None else np.array(times, float)

    def __len__(self) -> int:
        return len(self._estimates)

    def __getitem__(self, index: Any) -> Any:
        picked = self._estimates[index]
        return Track(picked, self.frame_numbers[index], self.times[index]) if isinstance(index, slice) else picked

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
        return next(iter(tracks.values()))


class Tracks(Mapping[int, Track]):
    """A ``Track`` for each id, all over the same frames. An object counts as lost wherever it was not followed."""

    def __init__(self, tracks: Mapping[int, Track]) -> None:
        self._tracks = dict(sorted(tracks.items()))
        if not tracks:
            raise ValueError("tracks is empty; it must hold at least one Track")
        first, *others = self._tracks.values()
        if any(not np.array_equal(track.frame_numbers, first.frame_numbers) for track in others):
            raise ValueError("the tracks cover different frames; all must cover the same ones")
        self.frame_numbers, self.times = first.frame_numbers, first.times

    @classmethod
    def collect(cls, results: Iterable[Result]) -> Self:
        kept = [result._replace(frame=None) for result in results]
        numbers, times, shapes, estimates, _ = zip(*kept, strict=True)
        absent = Estimate.lost(shapes[0])
        ids = set().union(*estimates)
        return cls({id_: Track((each.get(id_, absent) for each in estimates), numbers, times) for id_ in ids})

    def __len__(self) -> int:
        return len(self._tracks)

    def __iter__(self) -> Iterator[int]:
        return iter(self._tracks)

    def __getitem__(self, id_: int) -> Track:
        return self._tracks[id_]

    def __repr__(self) -> str:
        return f"Tracks({self._tracks})"

    def _results(self) -> Iterator[Result]:
        for number, time, *estimates in zip(self.frame_numbers.tolist(), self.times, *self.values(), strict=True):
            yield Result(number, time, estimates[0].frame_shape, dict(zip(self, estimates, strict=True)))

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
                for result in self._results():
                    out.write(result)
                return
            check = FrameChecker(as_intensity_range(intensity_range), channels)
            with closing(footage.shots(int(self.frame_numbers[0]))) as shots:
                for result in self._results():
                    shot = next((shot for shot in shots if shot.number == result.number), None)
                    if shot is None or (frame := check(shot.image)).shape != result.frame_shape:
                        raise ValueError(f"frames has no frame {result.number} of the tracked size; pass those tracked")
                    out.write(result._replace(frame=frame if footage.owns_frames else frame.copy()))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write everything that the tracks hold to one ``.npz`` file."""
        archive.save(path, archive.Saved(self.frame_numbers, self.times, self), overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        numbers, times, objects = archive.load(path)
        return cls({id_: Track(estimates, numbers, times) for id_, estimates in objects.items()})
