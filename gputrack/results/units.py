"""Units of length and time, and the size of a pixel."""

import re
from typing import NamedTuple

from gputrack.arrays import as_number

PIXELS = "px"
UNNAMED = "units"
"""The unit of a pixel size that came with none."""

_PREFIXES = {
    **{"Y": 24, "Z": 21, "E": 18, "P": 15, "T": 12, "G": 9, "M": 6, "k": 3, "h": 2, "da": 1, "": 0},
    **{"d": -1, "c": -2, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15, "a": -18, "z": -21, "y": -24},
}
_INCH = 0.0254
METRES = {
    **{f"{prefix}m": 10.0**power for prefix, power in _PREFIXES.items()},
    **{"angstrom": 1e-10, "thou": _INCH / 1000, "pt": _INCH / 72, "li": _INCH / 12, "inch": _INCH},
    **{"ft": 12 * _INCH, "yd": 36 * _INCH, "mi": 63360 * _INCH, "ua": 149597870700.0, "ly": 9.4607e15, "pc": 3.0857e16},
}
"""Every length that OME allows."""
SECONDS = {**{f"{prefix}s": 10.0**power for prefix, power in _PREFIXES.items()}, "min": 60, "h": 3600, "d": 86400}

_SPELLED_PREFIXES = {"kilo": "k", "centi": "c", "milli": "m", "micro": "u", "nano": "n", "pico": "p"}
_SPELLED = {
    **{"micron": "um", "meter": "m", "metre": "m", "in": "inch", "inche": "inch", "foot": "ft", "feet": "ft"},
    **{"å": "angstrom", "ångström": "angstrom", "angstrom": "angstrom", "pixel": PIXELS, "unit": UNNAMED},
    **{"sec": "s", "second": "s", "msec": "ms", "usec": "us", "nsec": "ns"},
    **{"min": "min", "minute": "min", "hr": "h", "hour": "h", "day": "d"},
    **{word + metre: f"{prefix}m" for word, prefix in _SPELLED_PREFIXES.items() for metre in ("meter", "metre")},
    **{f"{word}second": f"{prefix}s" for word, prefix in _SPELLED_PREFIXES.items()},
}


def unit_symbol(name: str) -> str:
    """The ASCII symbol of a unit, however it is spelled: "um" for "µm", "microns" and "micrometre"."""
    name = re.sub("[µμ]", "u", name.strip().removesuffix("."))
    return _SPELLED.get(name.lower().removesuffix("s"), name)


class Scale(NamedTuple):
    """The size of a pixel."""

    width: float = 1.0
    height: float = 1.0
    unit: str = PIXELS

    @property
    def area(self) -> float:
        return self.width * self.height

    def overridden(self, pixel_size: float | None, unit: str | None) -> "Scale":
        """A source's own scale under the user's options. A unit alone converts it."""
        symbol = None if unit is None else _length_symbol(unit)
        if pixel_size is not None:
            side = as_number(pixel_size, "pixel_size", 0, above=True)
            if symbol == PIXELS and side != 1:
                raise ValueError(f"a pixel cannot be {side:g} px wide; give the unit of pixel_size, such as mm or um")
            return Scale(side, side, symbol or (PIXELS if side == 1 else UNNAMED))
        if symbol == PIXELS:
            return Scale()
        if symbol in (None, self.unit):
            return self
        if self.unit not in METRES or symbol not in METRES:
            raise ValueError(f"the source states no pixel size in {unit}; give pixel_size (--pixel-size) too")
        factor = METRES[self.unit] / METRES[symbol]
        return Scale(self.width * factor, self.height * factor, symbol)

    def __str__(self) -> str:
        sides = f"{self.width:.6g}" if self.width == self.height else f"{self.width:.6g} x {self.height:.6g}"
        return f"{sides} {self.unit}"


def _length_symbol(unit: str) -> str:
    if not isinstance(unit, str):
        raise TypeError(f"unit must be text, such as 'mm', got {unit!r}")
    symbol = unit_symbol(unit.lower())  # nobody who types Mm means megametres
    if symbol not in (*METRES, PIXELS, UNNAMED):
        raise ValueError(f"unit must be a length, such as nm, um, mm, cm, m, inch or px, got {unit!r}")
    return symbol
