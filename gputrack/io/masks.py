"""Mask images, as annotation tools and paint programs save them, and the palette PNGs that we write."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from gputrack.geometry import Shape
from gputrack.io.images import open_image
from gputrack.results.estimate import Estimate

MAX_ID = 255
_SIGNATURE = ("Software", "gputrack")

_BITS = np.arange(256)[:, None, None] >> (3 * np.arange(3) + np.arange(3)[:, None]) & 1
PALETTE = (_BITS @ [128, 64, 32]).astype(np.uint8)
"""The colours of DAVIS and PASCAL VOC, by id."""


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """``(H, W)`` uint8 labels: 0 is background and objects count from 1.

    Palette indices and small grey values are kept as ids. A 0/255, soft-edged or cut-out mask is object 1.
    Distinct flat colours or grey levels are objects of their own.
    """
    from PIL import ImageOps

    with open_image(Path(path)) as image:
        ImageOps.exif_transpose(image, in_place=True)
        values = np.array(image)
        rgba = None if values.ndim == 2 and image.mode != "P" else np.array(image.convert("RGBA"))
    if rgba is None:
        labels = _from_grey(values)
    elif image.mode == "P" and (rgba[:, :, :3] == PALETTE[values]).all():
        labels = np.where(values == 255, 0, values)
    elif (transparent := rgba[:, :, 3] < rgba[:, :, 3].max() / 2).any() and image.mode != "P":
        labels = _from_colours(rgba[:, :, :3], transparent)
    elif (rgba[:, :, 1:3] == rgba[:, :, :1]).all() and not transparent.any():
        labels = _from_grey(rgba[:, :, 0])
    elif image.mode == "P" and not (rgba[values == 0, :3].any() and not transparent[values == 0].all()):
        labels = np.where(transparent | (values == 255), 0, values)  # 255 is the data sets' "void"
    else:
        labels = _from_colours(rgba[:, :, :3], transparent if transparent.any() else None)

    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    if border.min() == border.max() > 0 and (labels != border[0]).any():
        raise ValueError(f"{path} marks its whole border, so it looks inverted; make the background black")
    ids = np.unique(labels[labels > 0])
    if len(ids) > MAX_ID:
        raise ValueError(f"{path} holds {len(ids)} labels; a mask may have at most {MAX_ID}")
    return (labels if labels.max() <= MAX_ID else _ranks(labels)).astype(np.uint8)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.unique(values[values > 0]), values, side="right")


def _solid_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and which of them fill areas. The rest lie in soft edges or compression noise."""
    plane, square = values.astype(np.float32), np.ones((3, 3), np.uint8)
    levels, which, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    interior = cv2.erode(plane, square) == cv2.dilate(plane, square)
    return levels, np.bincount(which, interior.ravel()) >= counts / 5


def _from_grey(values: np.ndarray) -> np.ndarray:
    levels, solid = _solid_values(values)
    top, solid = levels[-1], solid[levels > 0]
    whole = (levels == levels.round()).all() if levels.dtype.kind == "f" else True
    if whole and top < 128:
        return np.maximum(values, 0).astype(np.uint8)
    if not whole or solid.mean() <= 0.5:
        return (values > top / 2).astype(np.uint8)
    return _ranks(values) if len(solid) < 16 else values.astype(np.int64)


def _from_colours(rgb: np.ndarray, transparent: np.ndarray | None) -> np.ndarray:
    """Each flat colour is an object, and edge pixels go to the nearest one. The background is transparent or black."""
    packed = rgb.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)
    marked = rgb.max(2) > rgb.max() / 8 if transparent is None else ~transparent
    levels, solid = _solid_values(np.where(marked, packed, -1))
    flat = levels[solid & (levels >= 0)]
    if len(flat) > MAX_ID or np.isin(packed[marked], flat).sum() <= marked.sum() / 2:  # a photograph, or a soft brush
        return (rgb.max(2) > rgb.max() / 2 if transparent is None else marked).astype(np.uint8)
    colours = flat[:, None] >> np.array([0, 8, 16]) & 255
    known = (colours[:, None] == PALETTE[1:]).all(2)
    ids = known.argmax(1) + 1 if known.any(1).all() and len(flat) > 1 else np.arange(1, len(flat) + 1)
    if transparent is None:
        colours, ids = np.vstack([colours, [0, 0, 0]]), np.append(ids, 0)
    distinct, which = np.unique(packed[marked], return_inverse=True)
    distances = np.square((distinct[:, None] >> np.array([0, 8, 16]) & 255)[:, None] - colours).sum(2)
    labels = np.zeros(marked.shape, np.uint8)
    labels[marked] = ids[distances.argmin(1)][which]
    return labels


def encode_png(estimates: Mapping[int, Estimate], shape: Shape) -> bytes:
    """A palette PNG of the objects' ids. Where boxes overlap, the lowest id shows."""
    from PIL import Image, PngImagePlugin

    labels = np.zeros(shape, np.uint8)
    for id_, estimate in sorted(estimates.items(), reverse=True):
        if estimate.outline is not None:
            np.copyto(labels[estimate.outline.region.slices], np.uint8(id_), where=estimate.outline.mask())
    image, signature, encoded = Image.fromarray(labels), PngImagePlugin.PngInfo(), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    signature.add_text(*_SIGNATURE)
    bits = next(bits for bits in (1, 2, 4, 8) if max(estimates, default=0) < 1 << bits)  # fewer bytes to compress
    image.save(encoded, "PNG", bits=bits, compress_level=1, pnginfo=signature)
    return encoded.getvalue()


def is_our_png(path: Path) -> bool:
    """Whether ``encode_png`` made this file."""
    if not (path.is_file() and path.suffix == ".png" and path.stem.isdecimal()):
        return False
    with path.open("rb") as file:
        return "\0".join(_SIGNATURE).encode() in file.read(1024)
