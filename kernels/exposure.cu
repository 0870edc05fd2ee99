// The brightness bands of a sparse grid over a frame. One block sorts the grid in shared memory.
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(MOST_POINTS / 2)
    sort_into_bands(const Pixel* __restrict__ grid, int count, float* __restrict__ bands, int band_count) {
    __shared__ float values[MOST_POINTS];
    for (int at = threadIdx.x; at < MOST_POINTS; at += blockDim.x) values[at] = at < count ? grid[at] : 3.4028235e38f;
    // A bitonic sort, with one thread for each pair.
    for (int length = 2; length <= MOST_POINTS; length *= 2)
        for (int gap = length / 2; gap > 0; gap /= 2) {
            __syncthreads();
            const int low = 2 * threadIdx.x - threadIdx.x % gap, high = low + gap;
            const float a = values[low], b = values[high];
            if ((a > b) == !(low & length)) values[low] = b, values[high] = a;
        }
    __syncthreads();
    const int band = threadIdx.x, size = count / band_count;
    if (band >= band_count) return;
    float total = 0.0f;
    for (int at = band * size; at < (band + 1) * size; ++at) total += values[at];
    bands[band] = total / max(size, 1);
}
