// Deliberately faulty kernels, and sound twins, to show that the emulator's checks can fail.
#include "common.cuh"

extern "C" __global__ void shift_right(const float* source, float* target, bool synchronise) {
    __shared__ float tile[64];
    const int x = threadIdx.x;
    tile[x] = source[x];
    if (synchronise) __syncthreads();
    target[x] = tile[max(x - 1, 0)];
}

extern "C" __global__ void read_at(const float* source, float* target, int global_index, int shared_index) {
    __shared__ float tile[64];
    float* volatile alias = tile;  // hides the array's bounds from UBSan, so that ASan has to catch it
    alias[shared_index] = source[global_index];
    target[0] = alias[shared_index];
}

extern "C" __global__ void split_barriers(float* target) {
    if (threadIdx.x % 2) __syncthreads();
    else target[0] = warp_sum(1.0f);
}

extern "C" __global__ void sum_twice(const float* source, float* target) {
    const float total = block_sum(source[threadIdx.x]);
    target[threadIdx.x] = block_sum(total);
}
