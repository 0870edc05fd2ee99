"""From a mask's pixels to its objects, by the same rules for files and arrays. docs/formats.md lists them."""

import cv2
import numpy as np

from gputrack.io.pictures import Picture
from gputrack.results.estimate import MAX_ID

_BITS = np.arange(256)[:, None, None] >> (3 * np.arange(3) + np.arange(3)[:, None]) & 1
PALETTE = (_BITS @ [128, 64, 32]).astype(np.uint8)
"""The colours of DAVIS and PASCAL VOC, by id."""
VOID = 255
"""Those data sets' label for pixels that belong to no object."""

_WHITES = (255, 65535)
_DIMMEST_SOFT = 16  # a ramp needs room: below this, values are always ids
_SPECK = range(4, 17)  # pixels
_PACKING = np.array([1, 1 << 8, 1 << 16])
_MOST_SOFT_COLOURS = 32
_MOST_BORDER = 2 / 3
_NO_BACKGROUND = (
    "has no black or transparent background, so it looks inverted or like a photograph; "
    "paint each object in a flat colour on black or on a transparent layer, and save only that"
)
_NOT_A_MASK = (
    "looks like a photograph, or has several shades with soft edges, so its objects are unclear; "
    "paint each object in a flat colour on black or on a transparent layer, and save only that as PNG"
)


def to_labels(picture: Picture, name: str, *, may_be_inverted: bool = True) -> np.ndarray:
    """``(H, W)`` ids in the narrowest unsigned type that holds them. 0 is background."""
    try:
        if picture.palette is not None:
            labels = _from_palette(picture.pixels, picture.palette)
        elif picture.pixels.ndim == 3:
            labels = _from_colours(picture.pixels, picture.is_lossy)
        else:
            labels = _from_grey(picture.pixels, picture.is_lossy)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None
    if may_be_inverted and _looks_inverted(labels):
        raise ValueError(f"{name} marks most of its border, so it looks inverted; make the background black")
    return labels.astype(np.min_scalar_type(int(labels.max())), copy=False)


def index_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[tuple[slice, slice]]]:
    """The distinct non-zero values; an image of their places in that list, counted from 1; and the slices of each."""
    from scipy import ndimage

    marked, places = labels != 0, np.zeros(labels.shape, np.int32)
    values, which = np.unique(labels[marked], return_inverse=True)
    places[marked] = which + 1
    return values, places, ndimage.find_objects(places)


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _looks_inverted(labels: np.ndarray) -> bool:
    border = _border(labels)
    commonest = np.sort(border)[len(border) // 2]  # any value that fills over half of it is its median
    return bool(commonest and (border == commonest).mean() > _MOST_BORDER and (labels != commonest).any())


def _brightest_near(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(values.astype(np.float32), np.ones((2 * radius + 1,) * 2, np.uint8))


def _has_soft_edges(keys: np.ndarray, brightness: np.ndarray, *, in_colour: bool = False) -> bool:
    """Whether most values of ``keys`` are steps of a ramp: strung out, and lying beside something brighter.

    An object's pixels, however few, lie together or away from other objects.
    """
    if brightness.max() < _DIMMEST_SOFT:
        return False
    _, places, slices = index_labels(keys)
    marked, brightness = places > 0, brightness.astype(np.float32)
    which, is_outshone = places[marked] - 1, _brightest_near(brightness, 2)[marked] > brightness[marked]
    counts = np.bincount(which)
    # A speck is too small to show a ramp, but much of it is a halo: values that only touch ones twice as bright.
    is_halo = np.bincount(which, _brightest_near(brightness, 1)[marked] >= 2 * brightness[marked]) == counts
    if counts[is_halo].sum() >= max(_SPECK.start, 0.4 * counts.sum()):
        return True
    sides = np.array([(rows.stop - rows.start, columns.stop - columns.start) for rows, columns in slices])
    is_strung_out = (sides.max(1) ** 2 > 8 * counts) | (counts < 0.45 * sides.prod(1))
    is_beside_brighter = np.bincount(which, is_outshone) >= 0.75 * counts
    is_step = is_beside_brighter & is_strung_out
    # Values that occur once are steps in a photograph or round a flat top. Elsewhere they may be one-pixel labels.
    is_lone = is_beside_brighter & (counts == 1)
    is_object = ~is_step & ~is_lone
    if in_colour or counts.sum() in _SPECK or np.count_nonzero(brightness == brightness.max()) > 1:
        is_step |= is_lone
    return bool(is_step.any() and is_step.sum() >= is_object.sum())


def _cut_half_way(cover: np.ndarray) -> np.ndarray:
    """The object of a soft mask, given in 0..1. A soft edge has no peak or plateau of its own; a photograph does."""
    cover = cover.astype(np.float32)
    is_peak = (cover == _brightest_near(cover, 7)) & (cover > 0.2) & (cover < 0.8)
    if is_peak.any() and (cover[cover < 0.2] == 0).sum() > 0.8 * (cover < 0.2).sum():
        # On clean black, blur also leaves peaks: on an object's thin parts.
        _, pieces = cv2.connectedComponents((cover > 0.1).view(np.uint8))
        is_flat = _brightest_near(-cover, 1) == -cover
        is_peak &= is_flat | ~np.isin(pieces, np.unique(pieces[cover >= 0.8]))
    peaks = cover[is_peak]
    if (peaks > 0.5).any() or len(peaks) > 25:
        raise ValueError(_NOT_A_MASK)
    return cover > 0.5


def _from_grey(values: np.ndarray, is_lossy: bool = False) -> np.ndarray:
    top = values.max()
    if values.dtype == bool or top <= 0:
        return values > 0
    if values.dtype.kind == "f" and (values != values.round()).any():
        are_logits = values.min() < -top / 4
        return values > (0 if are_logits else top / 2)
    if int(top) > MAX_ID:
        raise ValueError(f"holds the value {top}, but an id can be at most {MAX_ID}")
    values = np.maximum(values, 0).astype(np.min_scalar_type(int(top)))
    if np.count_nonzero(values) == np.count_nonzero(values == top):
        return values > 0 if top in _WHITES else values
    if top == VOID and _is_rimmed_with_void(values):
        return np.where(values == VOID, 0, values)
    if is_lossy:  # JPEG overshoots at edges
        return _cut_half_way(values / np.quantile(values[values > top / 2], 0.9))
    if _has_soft_edges(values, values):
        return _cut_half_way(values / top)
    return values


def _without_void(ids: np.ndarray) -> np.ndarray:
    """For ids whose 255 has the void colour. After 254, it is just the next object."""
    return ids if (ids == VOID - 1).any() else np.where(ids == VOID, 0, ids)


def _is_rimmed_with_void(values: np.ndarray) -> bool:
    objects = (values > 0) & (values < VOID)
    rim = values[(_brightest_near(objects, 1) > 0) & ~objects]
    return bool(values[objects].max() < 128 and (rim == VOID).mean() > 0.5 and not _has_soft_edges(values, values))


def _from_palette(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(np.bincount(indices.ravel()))
    if used[-1] <= VOID and (palette[used, :3] == PALETTE[used]).all():
        return _without_void(indices)
    rgb, alpha = palette[:, :3], palette[:, 3]
    brightness = np.where(alpha[used].min() < 255, alpha, rgb.max(1))
    is_background = brightness == 0
    is_soft = _has_soft_edges(
        np.where(is_background[indices], 0, indices + np.int32(1)), brightness[indices], in_colour=True
    )
    if is_soft or (is_background[used].any() and not is_background[0]):
        return _from_colours(palette[indices])
    labels = np.where(alpha[indices] == 0, 0, indices)
    if labels.max() != VOID:
        return labels
    return _without_void(labels) if (rgb[VOID] == PALETTE[VOID]).all() else _from_grey(labels)


def _from_colours(pixels: np.ndarray, is_lossy: bool = False) -> np.ndarray:
    """For grey and alpha, RGB or RGBA."""
    rgb = pixels[:, :, :3] if pixels.shape[2] > 2 else pixels[:, :, :1].repeat(3, 2)
    alpha = pixels[:, :, -1]
    is_layer = pixels.shape[2] != 3 and alpha.min() < alpha.max() / 2
    is_grey = not is_layer and (rgb[:, :, 1:] == rgb[:, :, :1]).all()
    if is_grey and not np.isin(rgb[:, :, 0], (0, 128)).all():  # that grey is a DAVIS colour
        return _from_grey(rgb[:, :, 0], is_lossy)
    if rgb.max() > 255 or rgb.max() <= 1:
        rgb = rgb / (rgb.max() or 1) * 255
    rgb = rgb.clip(0).astype(np.uint8)
    marked = alpha > alpha.max() / 2 if is_layer else rgb.max(2) > 0
    keys = np.where(marked, rgb @ _PACKING + 1, 0)
    if not marked.any():
        return marked
    if not (is_lossy or _has_soft_edges(keys, rgb.sum(2) * marked, in_colour=True)):
        if _border(marked).all() and keys.min() < keys.max():
            raise ValueError(_NO_BACKGROUND)
        distinct, places, _ = index_labels(keys)
        return np.append(0, _ids_of(_unpacked(distinct)))[places]

    colours, share = _flat_colours(keys, marked if is_layer else rgb.max(2) > rgb.max() / 4)
    if not is_layer:
        return _from_soft_colours(rgb, colours, is_lossy)
    if share < 0.5:  # a cut-out photograph
        return marked
    distinct, places, _ = index_labels(keys)
    distances = [np.square(_unpacked(distinct) - colour).sum(1) for colour in colours]
    return np.append(0, _ids_of(colours)[np.argmin(distances, 0)])[places]


def _unpacked(keys: np.ndarray) -> np.ndarray:
    return (keys[:, None] - 1) // _PACKING % 256


def _ids_of(colours: np.ndarray) -> np.ndarray:
    """DAVIS colours keep their ids. Any others are numbered in order."""
    known = {key: id_ for id_, key in enumerate((PALETTE @ _PACKING).tolist()) if id_}
    ids = np.array([known.get(key, 0) for key in (colours @ _PACKING).tolist()])
    return _without_void(ids) if ids.all() else np.arange(1, len(ids) + 1)


def _flat_colours(keys: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, float]:
    """The clearly different colours that fill areas, and the share of the pixels ``among`` that have such a colour."""
    is_interior = (_brightest_near(keys, 1) == keys) & (_brightest_near(-keys, 1) == -keys)
    distinct, which, counts = np.unique(keys[among], return_inverse=True, return_counts=True)
    is_flat = np.bincount(which, is_interior[among]) >= counts / 5
    colours: list[np.ndarray] = []
    for colour in _unpacked(distinct[is_flat][np.argsort(-counts[is_flat])]):
        if len(colours) <= _MOST_SOFT_COLOURS and all(np.abs(colour - other).max() > 32 for other in colours):
            colours.append(colour)
    colours.sort(key=lambda colour: colour @ _PACKING)
    return np.reshape(colours, (-1, 3)), float(counts[is_flat].sum() / counts.sum())


def _from_soft_colours(rgb: np.ndarray, colours: np.ndarray, is_lossy: bool) -> np.ndarray:
    """Each pixel is taken as one of the colours, faded towards black."""
    if len(colours) > _MOST_SOFT_COLOURS:
        raise ValueError(_NOT_A_MASK)
    distinct, places, _ = index_labels(rgb @ _PACKING + 1)
    shades = _unpacked(distinct)
    if not len(colours):  # a soft brush
        colours = shades[[shades.sum(1).argmax()]]
    lengths = np.linalg.norm(colours, axis=1)
    along = shades @ (colours.T / lengths)
    nearest, reach = along.argmax(1), along.max(1)
    cover = reach / lengths[nearest]
    inside = _cut_half_way(cover[places - 1])
    is_foreign = (cover > 1.25) | (reach < (0.9 if is_lossy else 0.99) * np.linalg.norm(shades, axis=1))
    same_hue = colours @ colours.T / np.outer(lengths, lengths) > 0.995
    is_unexplained = is_foreign[places[inside] - 1].sum() > 0.1 * inside.sum()
    if is_unexplained or same_hue.sum() > len(colours) or _border(inside).mean() > _MOST_BORDER:
        raise ValueError(_NOT_A_MASK)
    return np.where(inside, _ids_of(colours)[nearest][places - 1], 0)
