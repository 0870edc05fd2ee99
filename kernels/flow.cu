// The steps of pyramidal Lucas-Kanade flow, for each object. A flow is its x plane and then its y plane.
// One thread for each output pixel. Borders replicate.
#include "common.cuh"

#define WINDOW (2 * WINDOW_RADIUS + 1)
#define SPAN (TILE + 2 * WINDOW_RADIUS)
#define TERMS 5

// Binomial weights 1, 3, 3, 1 on each axis.
__device__ inline float halved(const float* __restrict__ plane, int height, int width, int x, int y) {
    float total = 0.0f;
    for (int j = 0; j < 4; ++j)
        for (int i = 0; i < 4; ++i) {
            const int row = clamp(2 * y + j - 1, 0, height - 1), column = clamp(2 * x + i - 1, 0, width - 1);
            total += (i % 3 ? 3 : 1) * (j % 3 ? 3 : 1) * plane[row * width + column];
        }
    return total / 64;
}

extern "C" __global__ void halve(const int* chosen, const float* __restrict__ first, const float* __restrict__ second,
                                 int height, int width, float* __restrict__ half_first, float* __restrict__ half_second,
                                 int half_height, int half_width) {
    const int x = thread_x(), y = thread_y(), at = y * half_width + x;
    if (is_skipped(chosen) || x >= half_width || y >= half_height) return;
    own(half_first, half_height * half_width)[at] = halved(own(first, height * width), height, width, x, y);
    own(half_second, half_height * half_width)[at] = halved(own(second, height * width), height, width, x, y);
}

struct Vector {
    float u, v;
};

// A pixel's flow from that of the next coarser level: twice the resolution, and so twice the length.
__device__ inline Vector doubled(const float* coarse, int height, int width, int x, int y) {
    const int half_height = (height + 1) / 2, half_width = (width + 1) / 2;
    const float* own_u = own(coarse, 2 * half_height * half_width);
    const float from_x = 0.5f * x - 0.25f, from_y = 0.5f * y - 0.25f;
    return {2.0f * bilinear(own_u, half_height, half_width, from_x, from_y),
            2.0f * bilinear(own_u + half_height * half_width, half_height, half_width, from_x, from_y)};
}

extern "C" __global__ void enlarge(const int* chosen, const float* __restrict__ coarse, int height, int width,
                                   float* __restrict__ flow) {
    const int x = thread_x(), y = thread_y(), size = height * width;
    if (is_skipped(chosen) || x >= width || y >= height) return;
    const Vector vector = doubled(coarse, height, width, x, y);
    own(flow, 2 * size)[y * width + x] = vector.u;
    own(flow, 2 * size)[size + y * width + x] = vector.v;
}

// Whole iterations: each pixel's terms of the normal equations, their means over its window, and the 2x2 solve.
// A block owns a tile, and works out the terms of the tile's rim again. It can take several iterations only if its
// tile is the whole picture. `start` is the coarser level's flow, or else this level's from the launch before.
extern "C" __global__ void __launch_bounds__(THREADS)
    iterate(const int* chosen, const float* __restrict__ first, const float* __restrict__ second, int height, int width,
            const float* start, bool is_coarse, int iterations, float smoothness, float* flow) {
    __shared__ float terms[TERMS][SPAN][SPAN], columns[TERMS][TILE][SPAN];
    if (is_skipped(chosen)) return;
    const int size = height * width, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    const int tile_width = min(TILE, width - left), tile_height = min(TILE, height - top);
    const int span = tile_width + WINDOW - 1;
    first = own(first, size), second = own(second, size), flow = own(flow, 2 * size);

    for (int iteration = 0; iteration < iterations; ++iteration) {
        const float* last = iteration ? flow : own(start, is_coarse ? 0 : 2 * size);
        for (int cell = threadIdx.x; cell < span * (tile_height + WINDOW - 1); cell += THREADS) {
            const int row = cell / span, column = cell % span;
            const int x = clamp(left + column - WINDOW_RADIUS, 0, width - 1);
            const int y = clamp(top + row - WINDOW_RADIUS, 0, height - 1), at = y * width + x;
            const Vector old = is_coarse && !iteration ? doubled(start, height, width, x, y)
                                                       : Vector{last[at], last[size + at]};
            const float to_x = x + old.u, to_y = y + old.v;
            const float error = bilinear(second, height, width, to_x, to_y) - first[at];
            const float dx = 0.5f * (first[at + (x < width - 1)] - first[at - (x > 0)]);
            const float dy = 0.5f * (first[at + (y < height - 1) * width] - first[at - (y > 0) * width]);
            const bool inside = to_x >= -0.5f && to_x <= width - 0.5f && to_y >= -0.5f && to_y <= height - 0.5f;
            const float weight = inside ? 1.0f / (1.0f + ROBUSTNESS * (dx * dx + dy * dy + error * error)) : 0.0f;
            const float target = weight * (dx * old.u + dy * old.v - error);
            terms[0][row][column] = weight * dx * dx;
            terms[1][row][column] = weight * dx * dy;
            terms[2][row][column] = weight * dy * dy;
            // The pull towards the window's mean flow is linear, so it can join the right-hand side here.
            terms[3][row][column] = dx * target + smoothness * old.u;
            terms[4][row][column] = dy * target + smoothness * old.v;
        }
        __syncthreads();
        for (int cell = threadIdx.x; cell < span * tile_height; cell += THREADS)
            for (int term = 0; term < TERMS; ++term) {
                float sum = 0.0f;
                for (int k = 0; k < WINDOW; ++k) sum += terms[term][cell / span + k][cell % span];
                columns[term][cell / span][cell % span] = sum;
            }
        __syncthreads();
        for (int cell = threadIdx.x; cell < tile_width * tile_height; cell += THREADS) {
            const int row = cell / tile_width, column = cell % tile_width, at = (top + row) * width + left + column;
            float sums[TERMS] = {};
#pragma unroll
            for (int term = 0; term < TERMS; ++term)
                for (int k = 0; k < WINDOW; ++k) sums[term] += columns[term][row][column + k];
            const float pull = WINDOW * WINDOW * smoothness;
            const float xx = sums[0] + pull, xy = sums[1], yy = sums[2] + pull, inverse = 1.0f / (xx * yy - xy * xy);
            flow[at] = (yy * sums[3] - xy * sums[4]) * inverse;
            flow[size + at] = (xx * sums[4] - xy * sums[3]) * inverse;
        }
        __syncthreads();
    }
}

// blockIdx.z picks the plane.
extern "C" __global__ void warp(const float* __restrict__ planes, const float* __restrict__ flow, int height, int width,
                                float* __restrict__ result) {
    const int x = thread_x(), y = thread_y(), size = height * width, at = y * width + x;
    if (x >= width || y >= height) return;
    const float to_x = x + flow[at], to_y = y + flow[size + at];
    const float poison = 0.0f * to_x + 0.0f * to_y;  // NaN where the flow is not finite, for the caller to notice
    own(result, size)[at] = bilinear(own(planes, size), height, width, to_x, to_y) + poison;
}
