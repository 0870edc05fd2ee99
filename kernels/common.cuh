// Indexing and reductions that several kernel families share.
#ifndef GPUTRACK_COMMON
#define GPUTRACK_COMMON

#define WARP 32
#define WHOLE_WARP 0xffffffffu

__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ inline long long thread_item() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_in_block() { return threadIdx.y * blockDim.x + threadIdx.x; }
__device__ inline int block_threads() { return blockDim.x * blockDim.y; }

// A batched kernel has an object for each blockIdx.z, and returns at once for one that is not chosen.
__device__ inline bool is_skipped(const int* chosen) { return chosen && !chosen[blockIdx.z]; }

// This block's part of a buffer that has `size` items for each object.
template <typename T>
__device__ inline T* own(T* buffer, long long size) {
    return buffer + blockIdx.z * size;
}

__device__ inline int clamp(int value, int low, int high) { return min(max(value, low), high); }
__device__ inline float clamp(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

__device__ inline float luma_of(float red, float green, float blue) { return 0.299f * red + 0.587f * green + 0.114f * blue; }

// Bilinear, with replicated borders.
__device__ inline float bilinear(const float* plane, int height, int width, float x, float y) {
    x = clamp(x, 0.0f, width - 1.0f), y = clamp(y, 0.0f, height - 1.0f);
    const int left = (int)x, top = (int)y, right = min(left + 1, width - 1), bottom = min(top + 1, height - 1);
    const float a = plane[top * width + left], b = plane[top * width + right];
    const float c = plane[bottom * width + left], d = plane[bottom * width + right];
    const float upper = a + (x - left) * (b - a), lower = c + (x - left) * (d - c);
    return upper + (y - top) * (lower - upper);
}

// The sum over a warp, returned to all of its 32 threads, which must all call.
template <typename T>
__device__ inline T warp_sum(T value) {
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, lanes);
    return value;
}

// The sum over a block of whole warps, returned to all of its threads, which must all call.
// The order of the additions is fixed, so results repeat.
__device__ inline float block_sum(float value) {
    __shared__ float partial[WARP];
    const int thread = thread_in_block();
    value = warp_sum(value);
    __syncthreads();  // the previous call's readers are done
    if (thread % WARP == 0) partial[thread / WARP] = value;
    __syncthreads();
    float total = 0.0f;
    for (int warp = 0; warp < block_threads() / WARP; ++warp) total += partial[warp];
    return total;
}

// As block_sum, for several values at once, which then share its barriers.
template <int COUNT>
__device__ inline void block_sums(float (&values)[COUNT]) {
    __shared__ float partial[COUNT][WARP];
    const int thread = thread_in_block();
    __syncthreads();
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        values[k] = warp_sum(values[k]);
        if (thread % WARP == 0) partial[k][thread / WARP] = values[k];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        values[k] = 0.0f;
        for (int warp = 0; warp < block_threads() / WARP; ++warp) values[k] += partial[k][warp];
    }
}

#endif
