from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, blocks

KERNELS = Module("subspace")


def _threads(columns: int) -> int:
    """Whole warps for one long row, with about 32 values for each thread."""
    return 32 * min(blocks(columns, 1024), 16)


def products(rows: DeviceArray, out: DeviceArray) -> None:
    objects, count, columns = rows.shape
    KERNELS.launch("products", (count, count, objects), _threads(columns), rows, out, out.shape[1], columns)


def combine(weights: DeviceArray, rows: DeviceArray, out: DeviceArray) -> None:
    KERNELS.each_of("combine", len(out), out[0].size, weights, rows, out, *weights.shape[1:], rows.shape[2])


def replace_first(new_rows: DeviceArray, rows: DeviceArray) -> None:
    KERNELS.each_of("replace_first", len(rows), new_rows[0].size, new_rows, new_rows[0].size, rows, rows[0].size)


def residuals(rows: DeviceArray, model: DeviceArray, coefficients: DeviceArray, errors: DeviceArray) -> None:
    count, columns = rows.shape
    KERNELS.launch("residuals", count, _threads(columns), rows, model, coefficients, errors, len(model) - 1, columns)
