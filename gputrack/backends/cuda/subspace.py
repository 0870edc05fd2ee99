from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

KERNELS = Module("subspace")


def _threads(columns: int) -> int:
    """Whole warps for one long row, with about 32 values for each thread."""
    return 32 * min(blocks(columns, 1024), 16)


def products(a: DeviceArray, b: DeviceArray, out: DeviceArray) -> None:
    KERNELS.launch("products", (len(b), len(a)), _threads(a.shape[1]), a, b, out, len(out), a.shape[1], a is b)


def combine(weights: DeviceArray, rows: DeviceArray, out: DeviceArray) -> None:
    KERNELS.each("combine", out.size, weights, rows, out, *weights.shape, rows.shape[1])


def residuals(rows: DeviceArray, model: DeviceArray, coefficients: DeviceArray, errors: DeviceArray) -> None:
    count, columns = rows.shape
    KERNELS.launch("residuals", count, _threads(columns), rows, model, coefficients, errors, len(model) - 1, columns)
