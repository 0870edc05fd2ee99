"""Records of named fields, one for each object. Kernels read what varies from them, so that a graph can replay.

Each is a NumPy structured type on the host and in Numba, and a struct of the same name and layout in CUDA.
"""

import numpy as np

C_TYPES: dict[np.dtype, str] = {
    np.dtype(np.float32): "float",
    np.dtype(np.float64): "double",
    np.dtype(np.int32): "int",
    np.dtype(np.uint32): "unsigned",
    np.dtype(np.int64): "long long",
    np.dtype(np.uint64): "unsigned long long",
    np.dtype(np.int16): "short",
    np.dtype(np.uint16): "unsigned short",
    np.dtype(np.int8): "signed char",
    np.dtype(np.uint8): "unsigned char",
    np.dtype(bool): "bool",
}
"""The C++ name of every type that a buffer may have."""
_STRUCTS: list[str] = []


def record(**fields: type | np.dtype) -> np.dtype:
    """A structured type that is laid out as a C struct would be."""
    return np.dtype(list(fields.items()), align=True)


def _shared_with_cuda(name: str, **fields: type | np.dtype) -> np.dtype:
    members = " ".join(f"{C_TYPES[np.dtype(kind)]} {field};" for field, kind in fields.items())
    _STRUCTS.append(f"struct {name} {{ {members} }};")
    C_TYPES[dtype := record(**fields)] = name
    return dtype


def c_structs() -> str:
    return " ".join(_STRUCTS)


_int, _float = np.int32, np.float32

BOUNDS = _shared_with_cuda("Bounds", left=_int, top=_int, right=_int, bottom=_int)
"""As a ``Region``: right and bottom lie just outside."""

VIEW = _shared_with_cuda(
    "View",
    # Interleaved pixels within a flat buffer: their first item, the items from one row to the next, and their shape.
    start=_int,
    stride=_int,
    width=_int,
    height=_int,
    channels=_int,
    # The window's corner in those pixels, and how many of them one resampled pixel spans.
    left=_float,
    top=_float,
    step_x=_float,
    step_y=_float,
    # The resampled picture's shape, and the map from raw values to its intensities.
    columns=_int,
    rows=_int,
    gain=_float,
    offset=_float,
)
"""How a window of a frame is resampled."""

SETTINGS = _shared_with_cuda(
    "Settings",
    # The window, in frame pixels.
    left=_int,
    top=_int,
    width=_int,
    height=_int,
    # A working pixel's place in the last mask.
    to_last_scale_x=_float,
    to_last_scale_y=_float,
    to_last_x=_float,
    to_last_y=_float,
    # A working pixel's sides, in target sizes.
    position_x=_float,
    position_y=_float,
    prior_trust=_float,  # scales the carried mask's say
    motion_trust=_float,
    look_trust=_float,  # scales the SVMs' say
    plate_trust=_float,  # 0 if the background plate is not of the last frame
    whole_area=_float,  # in frame pixels: a mask with this much needs no piece that lies apart
    body_area=_float,  # and a piece with this much is a whole body, so that another large piece may be something else
    overrule=_float,  # with this much motion and plate against it, a pixel of the mask is learned as background
    is_grey=_int,
    id=np.uint32,
    contest=np.uint32,  # the number of this settling of shared pixels; 0 if the object is alone
    coverage_start=np.int64,  # where its coverage goes in the buffer that all objects share
)
"""What the host tells the outline kernels of an object in a frame."""

MEASURES = _shared_with_cuda(
    "Measures",
    # The carried mask: its pixel count, and means over it.
    carried_count=_float,
    carried_x=_float,
    carried_y=_float,
    carried_flow_x=_float,
    carried_flow_y=_float,
    carried_quick=_float,
    # Means over that mask and its rim. The errors are changes of luma, along the flow and with no motion.
    near_speed=_float,
    near_flow_error=_float,
    near_still_error=_float,
    # Sure background.
    far_count=_float,
    far_still_error=_float,
    contrast=_float,  # the mean squared change of colour from one pixel to the next
    # The background's affine flow (u, v), about the window's centre.
    affine_u=_float,
    affine_ux=_float,
    affine_uy=_float,
    affine_v=_float,
    affine_vx=_float,
    affine_vy=_float,
    # Median departures from that flow, on the carried mask and on sure background.
    target_residual=_float,
    other_residual=_float,
    plate_error=_float,  # sure background's mean difference from the plate
    # The new mask: its pixel count, means over it, and its bounds.
    mask_count=_float,
    main_share=_float,  # of that count, in its main piece
    mask_quick=_float,
    mask_slow=_float,
    mask_texture=_float,
    mask_left=_int,
    mask_top=_int,
    mask_right=_int,
    mask_bottom=_int,
)
"""What the outline kernels find in a window, in working pixels. ``quick`` and ``slow`` are the two SVMs' scores."""

WEIGHTS = _shared_with_cuda(
    "Weights",
    quick=_float,
    slow=_float,
    prior=_float,
    error_scale=_float,
    motion=_float,
    motion_low=_float,
    motion_high=_float,
    motion_pivot=_float,
    match=_float,
    unlike_plate=_float,
    like_plate=_float,
    plate_pivot=_float,
    plate_slack=_float,
    plate_drift=_float,
    distance_slope=_float,
    distance_free=_float,
    distance_limit=_float,
    bias=_float,
    length=_float,
    length_floor=_float,
    contrast_scale=_float,
)
"""How the evidence is summed."""

EXTENT = _shared_with_cuda(
    "Extent", start=np.int64, left=_int, top=_int, right=_int, bottom=_int, strength=_int, id=np.uint32
)
"""The frame's pixels that an object's coverage spans, row after row from ``start``, and how strongly it claims them."""

OUTLINE = _shared_with_cuda(
    "CodedOutline",
    region=BOUNDS,  # of all coverage, which the runs span
    box=BOUNDS,  # of the mask
    area=_int,
    taken=_int,  # pixels that went to other objects
    first_run=_int,
    run_count=_int,
)
"""A run-length coded outline, in frame pixels."""

RUN = _shared_with_cuda("Run", end=_int, value=_int)
"""Pixels of one coverage. ``end`` counts from the outline's first pixel to just past the run's last."""

POSE = _shared_with_cuda("Pose", x=_float, y=_float, scale=_float, angle=_float, aspect=_float, merit=_float)
"""A box, relative to the one that is searched around: x and y in target sizes, and the logs of scale and aspect."""

SEARCH = _shared_with_cuda(
    "Search",
    # The cue maps, which are centred on the box: their shape, and their cells in one target size.
    rows=_int,
    columns=_int,
    unit_x=_float,
    unit_y=_float,
    # The box's patch: its sides in target sizes, and its angle.
    width=_float,
    height=_float,
    angle=_float,
    # Turns a gradient in the maps into one along the box and one across it.
    along_x=_float,
    along_y=_float,
    across_x=_float,
    across_y=_float,
    filter=_int,  # which of the object's filters is matched
)
"""What the host tells the box kernels of an object in a frame."""

CUE = _shared_with_cuda("Cue", start=_int, stop=_int, is_centred=_int, floor=_float, gain=_float)
"""Channels of the cue maps that are scaled together in a patch. ``floor`` is added to their squared norm."""
