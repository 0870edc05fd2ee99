"""Loading a ``.cu`` file and launching its kernels with arguments checked against their C++ signatures."""

import operator
import re
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from gputrack.backends.cuda.device import DeviceArray, Launch
from gputrack.backends.records import C_TYPES, c_structs

_PACKAGE = Path(__file__).parents[2]
KERNEL_FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
NVRTC_OPTIONS = ("--std=c++17",)
PIXEL_TYPES = ("unsigned char", "unsigned short", "float")

_DTYPES = {name: dtype for dtype, name in C_TYPES.items()}
_KERNEL = re.compile(r'extern "C" __global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(([^)]*)\)')
_PARAMETER = re.compile(r"\s*(?:const )?([\w ]+?)\s*(\*?)\s*(?:__restrict__ )?\b(\w+)\s*")
_MAX_GRID = (2**31 - 1, 65535, 65535)


class Parameter(NamedTuple):
    c_type: str
    is_pointer: bool
    name: str


def signatures(source: str) -> dict[str, list[Parameter]]:
    """The parameters of every kernel in a source text."""

    def parse(text: str) -> Parameter:
        if (match := _PARAMETER.fullmatch(text)) is None:
            raise ValueError(f"cannot read the kernel parameter {text!r}")
        return Parameter(match[1], bool(match[2]), match[3])

    code = re.sub(r"//.*", "", source)
    return {name: [parse(text) for text in parameters.split(",")] for name, parameters in _KERNEL.findall(code)}


def blocks(count: int, per_block: int) -> int:
    return -(-count // per_block)


def constants_of(module: ModuleType) -> dict[str, Any]:
    """A module's numbers, to pass to ``Module``."""
    return {name: value for name, value in vars(module).items() if isinstance(value, int | float)}


@cache
def _read(path: Path) -> str:
    # CuPy saves the source in the system's own encoding, which on Windows lacks the comments' Greek letters.
    text = path.read_text(encoding="ascii", errors="ignore").replace("RECORD_STRUCTS", c_structs())
    # Headers are pasted in, so that CuPy's disk cache, which is keyed on the text, sees their edits.
    return re.sub(r'#include "(.+)"', lambda match: _read(KERNEL_FOLDER / match[1]), text)


class Module:
    """``kernels/<stem>.cu``, with ``constants`` as ``#define``s so that Python states each of them once.

    A kernel with a ``Pixel*`` parameter is compiled for the type of the buffer that it is given. One whose first
    parameter is ``chosen`` has an object for each ``blockIdx.z``, and is given that parameter by the back end.
    """

    def __init__(self, stem: str, folder: Path = KERNEL_FOLDER, **constants: float | str) -> None:
        self.stem, self.constants = stem, constants
        self._text = _read(folder / f"{stem}.cu")
        self._signatures = signatures(self._text)
        self._sources: dict[str, str] = {}

    @property
    def pixel_types(self) -> tuple[str, ...]:
        generic = any(p.c_type == "Pixel" for parameters in self._signatures.values() for p in parameters)
        return PIXEL_TYPES if generic else PIXEL_TYPES[:1]

    def source(self, pixel: str = PIXEL_TYPES[0]) -> str:
        if pixel not in self._sources:
            defines = (f"#define {k} {v}{'f' * isinstance(v, float)}\n" for k, v in self.constants.items())
            self._sources[pixel] = f"typedef {pixel} Pixel;\n{''.join(defines)}{self._text}"
        return self._sources[pixel]

    def launch(self, kernel: str, grid: int | tuple[int, ...], block: int | tuple[int, ...], *arguments: Any) -> None:
        """Queue ``kernel`` on the device of its buffers. An empty grid does nothing."""
        gpu = next(argument.gpu for argument in arguments if isinstance(argument, DeviceArray))
        parameters, pixel = self._signatures[kernel], PIXEL_TYPES[0]
        values: list[np.generic] = []
        buffers: list[DeviceArray] = []
        if parameters[0].name == "chosen":
            if gpu.chosen is None:
                parameters, values = parameters[1:], [np.uint64(0)]
            else:
                arguments = (gpu.chosen, *arguments)
        for (c_type, is_pointer, name), argument in zip(parameters, arguments, strict=True):
            if is_pointer != isinstance(argument, DeviceArray):
                raise TypeError(f"{kernel}: {name} must be a {'device buffer' if is_pointer else 'scalar'}")
            if not is_pointer:
                dtype = _DTYPES[c_type]
                values.append(dtype.type(operator.index(argument) if dtype.kind in "iu" else argument))
                continue
            given = C_TYPES[argument.dtype]
            if c_type == "Pixel" and given in PIXEL_TYPES:
                pixel = given
            elif c_type not in (given, "void"):
                raise TypeError(f"{kernel}: {name} must point to {c_type}, got {argument.dtype}")
            values.append(np.uint64(argument.address))
            buffers.append(argument)
        grid, block = _three(grid), _three(block)
        if any(size > limit for size, limit in zip(grid, _MAX_GRID, strict=True)):
            raise ValueError(f"the input is too large: {kernel} needs a grid of {grid}, and CUDA allows {_MAX_GRID}")
        if 0 not in grid:
            gpu.submit(Launch(self.source(pixel), kernel, grid, block, tuple(values), tuple(buffers), self.stem))

    def each(self, kernel: str, extent: int | tuple[int, ...], *arguments: Any) -> None:
        """Launch a thread for each of ``extent`` items, or of ``(width, height[, depth])``, and some beyond."""
        block = (32, 8, 1) if isinstance(extent, tuple) else (256, 1, 1)
        self.launch(kernel, tuple(map(blocks, _three(extent), block)), block, *arguments)

    def each_of(self, kernel: str, objects: int, items: int, *arguments: Any) -> None:
        """Launch a thread for each of ``items`` of each of ``objects``, and some beyond."""
        self.launch(kernel, (blocks(items, 256), 1, objects), 256, *arguments)


def _three(sizes: int | tuple[int, ...]) -> tuple[int, int, int]:
    x, y, z = (*(sizes if isinstance(sizes, tuple) else (sizes,)), 1, 1)[:3]
    return int(x), int(y), int(z)
