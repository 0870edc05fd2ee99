// dφ/dt = μ div(dp(|∇φ|) ∇φ) + δε(φ) [div(w ∇φ/|∇φ|) + a]
//
// A block takes a tile through up to STEPS steps in shared memory. Each step spoils two more cells of the halo.
// Each thread owns CELLS cells and keeps their weights in registers. The image's border is mirrored by indexing,
// not by a mirrored halo, whose rounding could differ from its twin's and give a flat border a direction.
#include "common.cuh"
#include "drlse.cuh"

#define HALO (2 * STEPS)
#define SPAN_X (TILE_WIDTH + 2 * HALO)
#define SPAN_Y (TILE_HEIGHT + 2 * HALO)
#define CELLS ((SPAN_X * SPAN_Y + THREADS - 1) / THREADS)

// Grid: tiles in x, tiles in y, fields. A weight's stride is 0 when the batch shares it.
extern "C" __global__ void __launch_bounds__(THREADS)
    evolve(const float* __restrict__ source, const float* __restrict__ edge_weight, int edge_stride,
           const float* __restrict__ area_weight, int area_stride, float* __restrict__ target, int height, int width,
           int steps, float mu, float timestep, float epsilon, bool narrow_band) {
    __shared__ float phi[SPAN_X * SPAN_Y], normal_x[SPAN_X * SPAN_Y], normal_y[SPAN_X * SPAN_Y];
    __shared__ float factor[SPAN_X * SPAN_Y];  // q, where qN = (dp - 1) ∇φ
    source += (long long)blockIdx.z * height * width;
    target += (long long)blockIdx.z * height * width;
    edge_weight += (long long)blockIdx.z * edge_stride;
    area_weight += (long long)blockIdx.z * area_stride;

    float value[CELLS], w[CELLS], w_x[CELLS], w_y[CELLS], area[CELLS], laplacian[CELLS];
    int xs[CELLS], ys[CELLS], depth[CELLS];  // depth: cells from the halo's rim, or -1 outside the image
    float reaches_below = 0.0f, reaches_above = 0.0f;
#pragma unroll
    for (int c = 0; c < CELLS; ++c) {
        const int cell = threadIdx.x + c * THREADS, column = cell % SPAN_X, row = cell / SPAN_X;
        const int x = xs[c] = blockIdx.x * TILE_WIDTH - HALO + column;
        const int y = ys[c] = blockIdx.y * TILE_HEIGHT - HALO + row;
        const bool inside = x >= 0 && x < width && y >= 0 && y < height;
        depth[c] = inside ? min(min(column, SPAN_X - 1 - column), min(row, SPAN_Y - 1 - row)) : -1;
        if (depth[c] < 0) continue;
        const int at = y * width + x;
        phi[cell] = value[c] = source[at];
        w[c] = edge_weight[at];
        w_x[c] = edge_weight[at + forward(x, width)] - edge_weight[at + backward(x, width)];
        w_y[c] = edge_weight[at + forward(y, height) * width] - edge_weight[at + backward(y, height) * width];
        area[c] = area_weight[at];
        reaches_below += value[c] < epsilon;
        reaches_above += value[c] > -epsilon;
    }
    // A tile with no contour in sight passes through unchanged.
    if (narrow_band && (block_sum(reaches_below) == 0.0f || block_sum(reaches_above) == 0.0f)) steps = 0;

    for (int step = 0; step < steps; ++step) {
        __syncthreads();
#pragma unroll
        for (int c = 0; c < CELLS; ++c) {
            if (depth[c] < 2 * step + 1) continue;
            const int cell = threadIdx.x + c * THREADS;
            const float left = phi[cell + backward(xs[c], width)], right = phi[cell + forward(xs[c], width)];
            const float above = phi[cell + backward(ys[c], height) * SPAN_X];
            const float below = phi[cell + forward(ys[c], height) * SPAN_X];
            const float dx = 0.5f * (right - left), dy = 0.5f * (below - above), length = sqrtf(dx * dx + dy * dy);
            const float inverse = __fdividef(1.0f, length + 1e-10f);
            normal_x[cell] = dx * inverse;
            normal_y[cell] = dy * inverse;
            factor[cell] = well_factor(length);
            laplacian[c] = (left + right) + (above + below) - 4.0f * value[c];
        }
        __syncthreads();
#pragma unroll
        for (int c = 0; c < CELLS; ++c) {
            if (depth[c] < 2 * step + 2) continue;
            const int cell = threadIdx.x + c * THREADS;
            // A mirrored normal points the other way, so the offset is also the term's sign.
            const int l = backward(xs[c], width), r = forward(xs[c], width);
            const int u = backward(ys[c], height), d = forward(ys[c], height);
            const float left = l * normal_x[cell + l], right = r * normal_x[cell + r];
            const float above = u * normal_y[cell + u * SPAN_X], below = d * normal_y[cell + d * SPAN_X];
            const float divergence = (factor[cell + l] * left + factor[cell + r] * right) +
                                     (factor[cell + u * SPAN_X] * above + factor[cell + d * SPAN_X] * below);
            float change = mu * (0.5f * divergence + laplacian[c]);
            if (fabsf(value[c]) < epsilon) {
                const float pull = w_x[c] * normal_x[cell] + w_y[c] * normal_y[cell];
                const float bend = (left + right) + (above + below);
                change += dirac(value[c], epsilon) * (0.5f * (pull + w[c] * bend) + area[c]);
            }
            phi[cell] = value[c] += timestep * change;
        }
    }
#pragma unroll
    for (int c = 0; c < CELLS; ++c)
        if (depth[c] >= HALO) target[ys[c] * width + xs[c]] = value[c];
}

// The largest difference between two fields, both clipped to ±ε. Positive floats order like their bits.
extern "C" __global__ void largest_change(const float* before, const float* after, long long count, float epsilon,
                                          float* result) {
    const long long at = thread_item();
    float change = at < count ? fabsf(clamp(after[at], -epsilon, epsilon) - clamp(before[at], -epsilon, epsilon)) : 0.0f;
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2) change = fmaxf(change, __shfl_xor_sync(WHOLE_WARP, change, lanes));
    if (threadIdx.x % WARP == 0 && change > 0.0f) atomicMax((int*)result, __float_as_int(change));
}
