"""The kernels of one frame, in order, for some objects of one working size. Lengths are in working pixels."""

from dataclasses import dataclass

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.records import WEIGHTS
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.flow import FlowSolver
from gputrack.trackers.outline import classifier
from gputrack.trackers.outline.board import Board, Records
from gputrack.trackers.outline.planes import Findings, Models, Scratch
from gputrack.trackers.outline.sizes import Size

COLOUR_WEIGHTS = {
    "quick": 1.3,
    "slow": 0.6,
    "prior": 0.59,
    "error_scale": 13.0,
    "motion": 1.8,
    "motion_low": -3.1,
    "motion_high": 1.1,
    "motion_pivot": 0.56,
    "match": 0.8,
    "unlike_plate": 0.8,
    "like_plate": 2.9,
    "plate_pivot": 1.5,
    "plate_slack": 0.3,
    "plate_drift": 0.2,
    "distance_slope": 0.11,
    "distance_free": 5.9,
    "distance_limit": 0.8,
    "bias": 0.044,
    "length": 3.7,
    "length_floor": 0.035,
    "contrast_scale": 0.47,
}
GREY_WEIGHTS = COLOUR_WEIGHTS | {"quick": 1.1, "slow": 0.55, "motion": 1.5, "match": 0.98, "bias": 0.066, "length": 4.6}

_FLOW_SMOOTHNESS = 0.52  # little, since the flow's edges matter more here than its flat areas
_DISTANCE_LIMIT = 16
_CONTOUR_STEPS = 16
_VETO = 0.48  # motion evidence that stops a pixel being learned


class Workspace:
    """Scratch for ``count`` objects at a time."""

    def __init__(self, backend: Backend, size: Size, count: int) -> None:
        self.scratch = Scratch.empty(backend, size, count)
        self.flow_solver = FlowSolver(backend, count, (size.side, size.side), 0, _FLOW_SMOOTHNESS)
        weights = np.zeros(2, WEIGHTS)
        for name in COLOUR_WEIGHTS:
            weights[name] = COLOUR_WEIGHTS[name], GREY_WEIGHTS[name]
        self.weights = backend.upload(weights, WEIGHTS)


@dataclass(frozen=True)
class Step:
    """Some objects' rows of everything. Each method only queues kernels, and so can be recorded."""

    backend: Backend
    board: Board
    space: Workspace
    records: Records
    models: Models
    found: Findings

    @property
    def scratch(self) -> Scratch:
        return self.space.scratch

    def segment(self) -> None:
        """From the frame's pixels to each object's coverage of them."""
        self._read_window()
        self._find_motion()
        self._score_pixels()
        self._fit_contour()
        self.refine()

    def refine(self) -> None:
        """Tidy the mask, measure it, and bring it to the frame's resolution."""
        kernels, records, found, scratch = self.backend, self.records, self.found, self.scratch
        kernels.strays.drop(records.settings, records.measures, scratch.carried, scratch.flow, found.mask)
        self.measure_mask()
        window = (records.settings, records.measures, records.views, self.board.crop.pixels)
        kernels.refine.refine(*window, scratch.rgb, found.mask, records.extents, self.board.coverage)

    def measure_mask(self) -> None:
        found, scratch = self.found, self.scratch
        self.backend.summary.measure_mask(
            found.mask, scratch.carried, scratch.scores, found.features, self.records.measures
        )

    def accept(self, veto: float = _VETO) -> None:
        """Keep what is left of the mask once shared pixels are settled, label its pixels, and renew the plate."""
        found, models = self.found, self.models
        planes = (found.mask, found.features, found.distance, found.motion, found.plate)
        outputs = (models.last_mask, found.labels, models.plate)
        self.backend.outlines.accept(self.records.settings, *planes, veto, self.board.claims, *outputs)

    def keep_frame(self) -> None:
        """Resample the next frame's window from this frame, for the flow between the two."""
        before = self.models.before
        self.backend.resample.resample(
            self.board.crop.pixels, self.records.next_views, before.reshape((len(before), 1, -1))
        )

    def learn(self) -> None:
        classifier.learn(self.backend, self.models, self.found, self.records.phases, self.scratch)

    def _read_window(self) -> None:
        kernels, scratch = self.backend, self.scratch
        kernels.resample.resample(self.board.crop.pixels, self.records.views, scratch.rgb)
        kernels.features.differentiate(scratch.rgb, scratch.luma, self.found.features, scratch.tensor, scratch.costs)

    def _find_motion(self) -> None:
        kernels, records, models, found, scratch = self.backend, self.records, self.models, self.found, self.scratch
        self.space.flow_solver.solve(scratch.luma, models.before, scratch.flow)
        moving = (scratch.luma, models.before, scratch.flow)
        kernels.evidence.carry(records.settings, models.last_mask, *moving, scratch.carried, scratch.error)
        kernels.distance.to_positive(scratch.carried, _DISTANCE_LIMIT, found.distance)
        planes = (
            found.features,
            models.before,
            scratch.flow,
            found.distance,
            scratch.error,
            scratch.costs,
            models.plate,
        )
        kernels.summary.measure_motion(records.settings, *planes, records.measures)

    def _score_pixels(self) -> None:
        records = self.records
        self.backend.features.describe(records.settings, records.measures, self.scratch.tensor, self.found.features)
        classifier.score(self.backend, self.models, self.found, self.scratch)

    def _fit_contour(self) -> None:
        kernels, records, found, scratch = self.backend, self.records, self.found, self.scratch
        moving = (found.features, self.models.before, scratch.flow)
        evidence = (scratch.carried, found.distance, scratch.error, self.models.plate, scratch.scores)
        outputs = (scratch.costs, found.motion, found.plate, found.force)
        kernels.evidence.fuse(self.space.weights, records.settings, records.measures, *moving, *evidence, *outputs)
        kernels.contour.solve(found.force, scratch.costs, _CONTOUR_STEPS, *STEP_SIZES, found.mask)
