// The outline tracker's measures. One block for each object: a working window is small, and one block adds in a
// fixed order.
#include "background.cuh"
#include "bounds.cuh"

// The affine flow that most of a grid of sure background follows, by reweighted least squares, into `m`.
// Every thread solves the same small system.
__device__ inline void fit_background(const float* flow, const float* distance, int side, Measures& m) {
    enum { ONE, X, Y, XX, XY, YY, U, UX, UY, V, VX, VY, MOMENTS };
    const int columns = (side + FIT_STRIDE - 1 - FIT_STRIDE / 2) / FIT_STRIDE;
    m.affine_u = m.affine_ux = m.affine_uy = m.affine_v = m.affine_vx = m.affine_vy = 0.0f;
    for (int round = 0; round < FIT_ROUNDS; ++round) {
        float sums[MOMENTS] = {};
        for (int point = threadIdx.x; point < columns * columns; point += THREADS) {
            const int column = point % columns * FIT_STRIDE + FIT_STRIDE / 2;
            const int row = point / columns * FIT_STRIDE + FIT_STRIDE / 2;
            if (distance[row * side + column] < CLEAR) continue;
            const float x = column - 0.5f * side, y = row - 0.5f * side;
            const float u = flow[row * side + column], v = flow[(side + row) * side + column];
            const float misfit = round ? residual_at(m, flow, side, column, row) : 0.0f;
            const float weight = 1.0f / (0.25f + misfit * misfit);
            const float terms[MOMENTS] = {1.0f, x, y, x * x, x * y, y * y, u, u * x, u * y, v, v * x, v * y};
#pragma unroll
            for (int k = 0; k < MOMENTS; ++k) sums[k] += weight * terms[k];
        }
        block_sums(sums);
        // Centred moments part the offset from the slopes, which leaves a 2x2 system.
        const float scale = 1.0f / (sums[ONE] + 1e-6f);
        const float x = sums[X] * scale, y = sums[Y] * scale, u = sums[U] * scale, v = sums[V] * scale;
        const float xx = sums[XX] * scale - x * x + 1.0f, yy = sums[YY] * scale - y * y + 1.0f;
        const float xy = sums[XY] * scale - x * y, inverse = 1.0f / (xx * yy - xy * xy);
        const float ux = sums[UX] * scale - u * x, uy = sums[UY] * scale - u * y;
        const float vx = sums[VX] * scale - v * x, vy = sums[VY] * scale - v * y;
        m.affine_ux = (yy * ux - xy * uy) * inverse, m.affine_uy = (xx * uy - xy * ux) * inverse;
        m.affine_vx = (yy * vx - xy * vy) * inverse, m.affine_vy = (xx * vy - xy * vx) * inverse;
        m.affine_u = u - m.affine_ux * x - m.affine_uy * y;
        m.affine_v = v - m.affine_vx * x - m.affine_vy * y;
    }
}

// On the fit's rows: drop a fitted motion that explains nothing, and then see how well the plate matches.
__device__ inline void check_background(const Settings& s, const float* features, const float* before,
                                        const float* distance, const int* plate, int side, Measures& m) {
    const int size = side * side, points = (side + FIT_STRIDE - 1 - FIT_STRIDE / 2) / FIT_STRIDE * side;
    enum { MOVING, STILL };
    float errors[2] = {};
    for (int point = threadIdx.x; point < points; point += THREADS) {
        const int x = point % side, y = point / side * FIT_STRIDE + FIT_STRIDE / 2, at = y * side + x;
        if (distance[at] < CLEAR) continue;
        const Vector background = background_flow(m, side, x, y);
        errors[MOVING] += fabsf(bilinear(before, side, side, x + background.u, y + background.v) - features[LUMA * size + at]);
        errors[STILL] += fabsf(before[at] - features[LUMA * size + at]);
    }
    block_sums(errors);
    if (errors[STILL] <= STILL_CAMERA * errors[MOVING])
        m.affine_u = m.affine_ux = m.affine_uy = m.affine_v = m.affine_vx = m.affine_vy = 0.0f;

    enum { DIFFERENCE, WEIGHT };
    float sums[2] = {};
    for (int point = threadIdx.x; point < points; point += THREADS) {
        const int x = point % side, y = point / side * FIT_STRIDE + FIT_STRIDE / 2, at = y * side + x;
        if (distance[at] < CLEAR) continue;
        const Vector background = background_flow(m, side, x, y);
        const Ground remembered = plate_at(s, plate, side, x + background.u, y + background.v);
        sums[DIFFERENCE] += remembered.known * plate_difference(as_plate(features + at, size), remembered);
        sums[WEIGHT] += remembered.known;
    }
    block_sums(sums);
    m.plate_error = sums[WEIGHT] > 0.0f ? sums[DIFFERENCE] / sums[WEIGHT] : 255.0f;
}

__device__ inline float median_of(const int* counts) {
    int total = 0, key = 0;
    for (int k = 0; k < KEYS; ++k) total += counts[k];
    for (int seen = counts[0]; 2 * seen < total; seen += counts[key]) ++key;
    return __int_as_float(((key + LOWEST_KEY) << 19) + (1 << 18));
}

// All that is known before the pixels are scored.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    measure_motion(const int* chosen, const Settings* settings, const float* __restrict__ features,
                   const float* __restrict__ before, const float* __restrict__ flow, const float* __restrict__ distance,
                   const float* __restrict__ error, const float* __restrict__ contrast, const int* __restrict__ plate,
                   int side, Measures* measures) {
    __shared__ int on_target[KEYS], on_others[KEYS];
    if (is_skipped(chosen)) return;
    const int size = side * side;
    features = own(features, FEATURES * size);
    const float* luma = features + LUMA * size;
    before = own(before, size), distance = own(distance, size), error = own(error, size);
    flow = own(flow, 2 * size), contrast = own(contrast, 2 * size);
    for (int key = threadIdx.x; key < KEYS; key += THREADS) on_target[key] = on_others[key] = 0;
    Measures m = {};
    fit_background(flow, distance, side, m);
    check_background(settings[blockIdx.z], features, before, distance, own(plate, size), side, m);

    enum { CARRIED, X, Y, U, V, NEARBY, NEAR_SPEED, NEAR_FLOW, NEAR_STILL, FAR, FAR_STILL, CONTRAST, SUMS };
    float sums[SUMS] = {};
    for (int at = threadIdx.x; at < size; at += THREADS) {
        const int x = at % side, y = at / side;
        const float u = flow[ACROSS * size + at], v = flow[DOWN * size + at];
        const float gap = distance[at], still_error = fabsf(before[at] - luma[at]);
        if (gap == 0.0f) sums[CARRIED] += 1.0f, sums[X] += x, sums[Y] += y, sums[U] += u, sums[V] += v;
        if (gap < NEAR) {
            sums[NEARBY] += 1.0f, sums[NEAR_SPEED] += sqrtf(u * u + v * v);
            sums[NEAR_FLOW] += error[at], sums[NEAR_STILL] += still_error;
        }
        if (gap >= CLEAR) sums[FAR] += 1.0f, sums[FAR_STILL] += still_error;
        sums[CONTRAST] += contrast[ACROSS * size + at] + contrast[DOWN * size + at];
        if ((x | y) % 2 || (gap > 0.0f && gap < CLEAR)) continue;  // medians take every other row and column
        const int key = clamp((__float_as_int(residual_at(m, flow, side, x, y)) >> 19) - LOWEST_KEY, 0, KEYS - 1);
        atomicAdd(gap == 0.0f ? &on_target[key] : &on_others[key], 1);
    }
    block_sums(sums);
    if (threadIdx.x) return;
    const float carried = fmaxf(sums[CARRIED], 1.0f), nearby = fmaxf(sums[NEARBY], 1.0f);
    m.carried_count = sums[CARRIED];
    m.carried_x = sums[X] / carried, m.carried_y = sums[Y] / carried;
    m.carried_flow_x = sums[U] / carried, m.carried_flow_y = sums[V] / carried;
    m.near_speed = sums[NEAR_SPEED] / nearby;
    m.near_flow_error = sums[NEAR_FLOW] / nearby, m.near_still_error = sums[NEAR_STILL] / nearby;
    m.far_count = sums[FAR], m.far_still_error = sums[FAR_STILL] / fmaxf(sums[FAR], 1.0f);
    m.contrast = sums[CONTRAST] / (2 * size);
    m.target_residual = median_of(on_target), m.other_residual = median_of(on_others);
    measures[blockIdx.z] = m;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    measure_mask(const int* chosen, const float* __restrict__ mask, const float* __restrict__ carried,
                 const float* __restrict__ scores, const float* __restrict__ features, int side, Measures* measures) {
    if (is_skipped(chosen)) return;
    const int size = side * side;
    mask = own(mask, size), carried = own(carried, size);
    scores = own(scores, 2 * size), features = own(features, FEATURES * size);
    enum { COUNT, MASK_QUICK, MASK_SLOW, MASK_TEXTURE, CARRIED_QUICK, SUMS };
    float sums[SUMS] = {};
    Bounds bounds = no_bounds();
    for (int at = threadIdx.x; at < size; at += THREADS) {
        if (carried[at] > 0.0f) sums[CARRIED_QUICK] += scores[QUICK * size + at];
        if (!(mask[at] > 0.5f)) continue;
        sums[COUNT] += 1.0f, sums[MASK_TEXTURE] += features[TEXTURE * size + at];
        sums[MASK_QUICK] += scores[QUICK * size + at], sums[MASK_SLOW] += scores[SLOW * size + at];
        include(bounds, at % side, at / side);
    }
    block_sums(sums);
    bounds = block_bounds(bounds);
    if (threadIdx.x) return;
    Measures& m = measures[blockIdx.z];
    const float count = fmaxf(sums[COUNT], 1.0f);
    m.carried_quick = sums[CARRIED_QUICK] / fmaxf(m.carried_count, 1.0f);
    m.mask_count = sums[COUNT], m.mask_texture = sums[MASK_TEXTURE] / count;
    m.mask_quick = sums[MASK_QUICK] / count, m.mask_slow = sums[MASK_SLOW] / count;
    m.mask_left = min(bounds.left, side), m.mask_top = min(bounds.top, side);
    m.mask_right = bounds.right, m.mask_bottom = bounds.bottom;
}
