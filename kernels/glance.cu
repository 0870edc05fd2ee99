// A summary of a sparse grid over a frame, which backends/layouts.py describes. One block sorts it in shared memory.
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(GLANCE_POINTS / 2, 1)
    summarise(const Pixel* __restrict__ grid, int rows, int columns, int channels, float* __restrict__ bands,
              float* __restrict__ cells) {
    __shared__ float values[GLANCE_POINTS];
    const int count = rows * columns;
    for (int at = threadIdx.x; at < GLANCE_POINTS; at += blockDim.x)
        values[at] = at < count ? grid[at * channels + channels / 2] : 3.4028235e38f;
    // A bitonic sort, with one thread for each pair.
    for (int length = 2; length <= GLANCE_POINTS; length *= 2)
        for (int gap = length / 2; gap > 0; gap /= 2) {
            __syncthreads();
            const int low = 2 * threadIdx.x - threadIdx.x % gap, high = low + gap;
            const float a = values[low], b = values[high];
            if ((a > b) == !(low & length)) values[low] = b, values[high] = a;
        }
    __syncthreads();
    if (threadIdx.x < GLANCE_BANDS) {
        const int size = count / GLANCE_BANDS;
        float total = 0.0f;
        for (int at = 0; at < size; ++at) total += values[threadIdx.x * size + at];
        bands[threadIdx.x] = total / max(size, 1);
    }

    const int cell = threadIdx.x - WARP;  // the next warp, so that the two sums run side by side
    if (cell < 0 || cell >= GLANCE_CELLS * GLANCE_CELLS) return;
    const int top = cell / GLANCE_CELLS * rows / GLANCE_CELLS, bottom = (cell / GLANCE_CELLS + 1) * rows / GLANCE_CELLS;
    const int left = cell % GLANCE_CELLS * columns / GLANCE_CELLS, right = (cell % GLANCE_CELLS + 1) * columns / GLANCE_CELLS;
    float sums[4] = {};
    for (int y = top; y < bottom; ++y)
        for (int x = left; x < right; ++x) {
            const Pixel* pixel = grid + (y * columns + x) * channels;
            const float red = pixel[0], green = pixel[channels / 2], blue = pixel[channels - 1];
            sums[0] += red, sums[1] += green, sums[2] += blue, sums[3] += fabsf(red - green) + fabsf(blue - green);
        }
    for (int k = 0; k < 4; ++k) cells[4 * cell + k] = sums[k] / max((bottom - top) * (right - left), 1);
}
