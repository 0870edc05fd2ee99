"""Mask files and arrays in."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gputrack.arrays import as_array
from gputrack.io.labels import to_labels
from gputrack.io.pictures import TIFF_SUFFIXES, Picture, from_pillow, read_picture

SOFTWARE = "gputrack"
"""The signature in the label images that we write."""


def read_mask(path: str | os.PathLike[str], *, may_be_inverted: bool = True) -> np.ndarray:
    """``(H, W)`` labels: 0 is background and any other value is an object's id. They are uint8 where the ids fit.

    A label image keeps its ids. A 0/255, soft-edged or cut-out mask is object 1. Each flat colour is an object.
    A mask that ``may_be_inverted`` is refused if one object covers most of its border.
    """
    path = Path(path)
    if path.suffix.lower() in TIFF_SUFFIXES:
        from gputrack.io.tiff_pages import TiffPages

        pages = TiffPages(path)
        if pages.sizes or pages.first.samplesperpixel > 4:
            raise ValueError(f"{path} is a stack; a mask is a single image, of the frame on which tracking starts")
        picture = pages.read(0, "its image")
    else:
        picture = read_picture(path)
    return _labels(picture._replace(pixels=as_array(picture.pixels, str(path))), str(path), may_be_inverted)


def as_labels(mask: Any, name: str, *, may_be_inverted: bool = True) -> np.ndarray:
    """As ``read_mask``, for a path, a Pillow image or an array."""
    if isinstance(mask, str | os.PathLike):
        return read_mask(mask, may_be_inverted=may_be_inverted)
    if hasattr(mask, "getbands"):
        return _labels(from_pillow(mask), name, may_be_inverted)
    values = as_array(mask, name)
    if values.ndim == 3 and 1 in (values.shape[0], values.shape[2]):
        values = values[:, :, 0] if values.shape[2] == 1 else values[0]
    if not values.size or values.ndim < 2 or values.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(f"{name} has shape {values.shape}; it must have the frame's shape, (H, W)")
    # Ones and zeros are a program's word, not black paint on white paper.
    return to_labels(Picture(values), name, may_be_inverted=may_be_inverted and values.max() > 1)


def _labels(picture: Picture, name: str, may_be_inverted: bool) -> np.ndarray:
    is_ours = picture.software == SOFTWARE and picture.pixels.ndim == 2
    if is_ours and (picture.palette is not None or picture.pixels.itemsize > 1):
        return picture.pixels
    return to_labels(picture, name, may_be_inverted=may_be_inverted)
