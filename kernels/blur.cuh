// The mean over a square, for a block that has one thread for each pixel of its tile.
#ifndef GPUTRACK_BLUR
#define GPUTRACK_BLUR
#include "common.cuh"

#define TILE_COLUMNS 32
#define TILE_ROWS 8
#define PAGE_COLUMNS 48  // columns summed at a time: a tile and a rim of 8 on each side

// Sum down each column once, into shared memory, and then across. Borders replicate. Every thread must call.
__device__ inline float square_mean(const float* __restrict__ plane, int height, int width, int radius) {
    __shared__ float columns[TILE_ROWS][PAGE_COLUMNS];
    const int x = thread_x(), y = min(thread_y(), height - 1), end = (blockIdx.x + 1) * TILE_COLUMNS + radius;
    float total = 0.0f;
    for (int first = (int)blockIdx.x * TILE_COLUMNS - radius; first < end; first += PAGE_COLUMNS) {
        __syncthreads();  // the previous page's readers are done
        for (int column = threadIdx.x; column < min(PAGE_COLUMNS, end - first); column += TILE_COLUMNS) {
            const float* top = plane + clamp(first + column, 0, width - 1);
            float sum = 0.0f;
            for (int row = y - radius; row <= y + radius; ++row) sum += top[clamp(row, 0, height - 1) * width];
            columns[threadIdx.y][column] = sum;
        }
        __syncthreads();
        const int last = min(x + radius - first, PAGE_COLUMNS - 1);
        for (int column = max(x - radius - first, 0); column <= last; ++column) total += columns[threadIdx.y][column];
    }
    return total / ((2 * radius + 1) * (2 * radius + 1));
}

#endif
