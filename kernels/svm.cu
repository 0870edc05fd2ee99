// The tall products of a linear SVM.
#include "common.cuh"

// One warp per sample. The bias is the last weight.
extern "C" __global__ void score(const float* __restrict__ samples, int count, int features,
                                 const float* __restrict__ weights, float* __restrict__ scores) {
    const long long sample = thread_item() / WARP;
    if (sample >= count) return;
    float total = 0.0f;
    for (int f = threadIdx.x % WARP; f < features; f += WARP) total += samples[sample * features + f] * weights[f];
    total = warp_sum(total);
    if (threadIdx.x % WARP == 0) scores[sample] = total + weights[features];
}

// AᵀA, where A is the picked rows of `samples`, then a column of ones, then `residuals`.
// A block makes one TILE x TILE square of it, taking TILE rows of A at a time through shared memory.
extern "C" __global__ void gram(const float* __restrict__ samples, int features, const int* __restrict__ rows,
                                const float* __restrict__ residuals, int count, float* __restrict__ products) {
    __shared__ float sides[2][TILE][TILE];
    float total = 0.0f;
    for (int first = 0; first < count; first += TILE) {
        const int row = first + threadIdx.y;
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const int column = (side ? blockIdx.y : blockIdx.x) * TILE + threadIdx.x;
            sides[side][threadIdx.y][threadIdx.x] = row >= count        ? 0.0f
                                                    : column < features ? samples[(long long)rows[row] * features + column]
                                                    : column == features ? 1.0f
                                                                         : residuals[row];
        }
        __syncthreads();
        float partial = 0.0f;
        for (int k = 0; k < TILE; ++k) partial += sides[0][k][threadIdx.x] * sides[1][k][threadIdx.y];
        total += partial;
        __syncthreads();
    }
    if (thread_x() < features + 2 && thread_y() < features + 2) products[thread_y() * (features + 2) + thread_x()] = total;
}
