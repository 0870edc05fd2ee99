// Reductions over the pixels where low <= selector < high. Each runs in one block: a working window is small,
// and one block adds in a fixed order.
#include "common.cuh"

#define LOWEST_KEY ((127 - 6) * 16)  // 16 bins to the octave, from 2⁻⁶ to 2¹⁰
#define KEYS 256

// Their count, mean x and y, and bounds (left, top, right, bottom), and then the mean of each plane.
// Block 0 finds the first seven, and block k the mean of plane k - 1.
extern "C" __global__ void __launch_bounds__(THREADS)
    summarise(const float* __restrict__ selector, int height, int width, float low, float high,
              const float* __restrict__ planes, float* __restrict__ result) {
    __shared__ int bounds[4];
    if (threadIdx.x < 4) bounds[threadIdx.x] = threadIdx.x == 0 ? width : threadIdx.x == 1 ? height : 0;
    float count = 0.0f, first = 0.0f, second = 0.0f;
    int left = width, top = height, right = 0, bottom = 0;
    for (int at = threadIdx.x; at < height * width; at += THREADS) {
        if (!(selector[at] >= low && selector[at] < high)) continue;
        const int x = at % width, y = at / width;
        count += 1.0f;
        first += blockIdx.x ? planes[(blockIdx.x - 1) * height * width + at] : x;
        second += y;
        left = min(left, x), top = min(top, y), right = max(right, x + 1), bottom = y + 1;
    }
    count = block_sum(count);
    first = block_sum(first) / fmaxf(count, 1.0f);
    if (blockIdx.x) {
        if (threadIdx.x == 0) result[6 + blockIdx.x] = first;
        return;
    }
    atomicMin(&bounds[0], left), atomicMin(&bounds[1], top), atomicMax(&bounds[2], right), atomicMax(&bounds[3], bottom);
    second = block_sum(second) / fmaxf(count, 1.0f);
    if (threadIdx.x == 0) result[0] = count, result[1] = first, result[2] = second;
    if (threadIdx.x < 4) result[3 + threadIdx.x] = bounds[threadIdx.x];
}

// The median of positive values, to within 3%, from every other row and column. A float's top bits are its bin.
extern "C" __global__ void __launch_bounds__(THREADS)
    median(const float* __restrict__ selector, int height, int width, float low, float high,
           const float* __restrict__ plane, float* __restrict__ result) {
    __shared__ int counts[KEYS];
    for (int key = threadIdx.x; key < KEYS; key += THREADS) counts[key] = 0;
    __syncthreads();
    const int columns = (width + 1) / 2, points = columns * ((height + 1) / 2);
    float total = 0.0f;
    for (int point = threadIdx.x; point < points; point += THREADS) {
        const int at = 2 * (point / columns * width + point % columns);
        if (!(selector[at] >= low && selector[at] < high)) continue;
        atomicAdd(&counts[clamp((__float_as_int(plane[at]) >> 19) - LOWEST_KEY, 0, KEYS - 1)], 1);
        total += 1.0f;
    }
    total = block_sum(total);
    if (threadIdx.x) return;
    int key = 0;
    for (int seen = counts[0]; 2 * seen < total; seen += counts[key]) ++key;
    result[0] = __int_as_float(((key + LOWEST_KEY) << 19) + (1 << 18));
}

// The affine flow (u, ux, uy, v, vx, vy) about the centre that most of a grid of those pixels follow,
// by reweighted least squares. Every thread solves the same small system.
extern "C" __global__ void __launch_bounds__(FIT_THREADS)
    fit_affine(const float* __restrict__ selector, int height, int width, float low, const float* __restrict__ flow,
               int stride, int rounds, float* __restrict__ result) {
    __shared__ float partial[FIT_THREADS / WARP][12];
    const int columns = (width + stride - 1 - stride / 2) / stride, rows = (height + stride - 1 - stride / 2) / stride;
    float u0 = 0.0f, ux = 0.0f, uy = 0.0f, v0 = 0.0f, vx = 0.0f, vy = 0.0f;
    for (int round = 0; round < rounds; ++round) {
        float s[12] = {};
        for (int point = threadIdx.x; point < rows * columns; point += FIT_THREADS) {
            const int column = point % columns * stride + stride / 2, row = point / columns * stride + stride / 2;
            if (selector[row * width + column] < low) continue;
            const float x = column - 0.5f * width, y = row - 0.5f * height;
            const float u = flow[row * width + column], v = flow[(height + row) * width + column];
            const float du = u0 + ux * x + uy * y - u, dv = v0 + vx * x + vy * y - v;
            const float w = 1.0f / (0.25f + (round ? du * du + dv * dv : 0.0f));
            const float terms[12] = {1.0f, x, y, x * x, x * y, y * y, u, u * x, u * y, v, v * x, v * y};
#pragma unroll
            for (int k = 0; k < 12; ++k) s[k] += w * terms[k];
        }
#pragma unroll
        for (int k = 0; k < 12; ++k) {
            s[k] = warp_sum(s[k]);
            if (threadIdx.x % WARP == 0) partial[threadIdx.x / WARP][k] = s[k];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 12; ++k) {
            s[k] = 0.0f;
            for (int warp = 0; warp < FIT_THREADS / WARP; ++warp) s[k] += partial[warp][k];
        }
        __syncthreads();
        // Centred moments part the offset from the slopes, which leaves a 2x2 system.
        const float scale = 1.0f / (s[0] + 1e-6f), mx = s[1] * scale, my = s[2] * scale, mu = s[6] * scale, mv = s[9] * scale;
        const float a = s[3] * scale - mx * mx + 1.0f, b = s[4] * scale - mx * my, c = s[5] * scale - my * my + 1.0f;
        const float p = s[7] * scale - mu * mx, q = s[8] * scale - mu * my;
        const float r = s[10] * scale - mv * mx, t = s[11] * scale - mv * my, inverse = 1.0f / (a * c - b * b);
        ux = (c * p - b * q) * inverse, uy = (a * q - b * p) * inverse;
        vx = (c * r - b * t) * inverse, vy = (a * t - b * r) * inverse;
        u0 = mu - ux * mx - uy * my, v0 = mv - vx * mx - vy * my;
    }
    if (threadIdx.x == 0) result[0] = u0, result[1] = ux, result[2] = uy, result[3] = v0, result[4] = vx, result[5] = vy;
}
