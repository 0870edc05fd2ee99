// The mask tracker's evidence from motion, and its sum with the classifiers' scores. One thread per pixel.
#include "common.cuh"
#include "records.cuh"

// The last mask moved along the flow, as -1..1. `changes`: speed, and luma error with and without the flow.
extern "C" __global__ void carry(const float* settings, const float* __restrict__ last_mask, const float* __restrict__ pair,
                                 const float* __restrict__ flow, int height, int width, float* __restrict__ carried,
                                 float* __restrict__ changes) {
    const Settings& s = *(const Settings*)settings;
    const int x = thread_x(), y = thread_y(), size = height * width, at = y * width + x;
    if (x >= width || y >= height) return;
    const float u = flow[at], v = flow[size + at];
    const float last_x = (x + u) * s.to_last_scale_x + s.to_last_x, last_y = (y + v) * s.to_last_scale_y + s.to_last_y;
    carried[at] = 2.0f * bilinear(last_mask, (int)s.last_height, (int)s.last_width, last_x, last_y) - 1.0f;
    changes[at] = sqrtf(u * u + v * v);
    changes[size + at] = fabsf(bilinear(pair + size, height, width, x + u, y + v) - pair[at]);
    changes[2 * size + at] = fabsf(pair[size + at] - pair[at]);
}

// How far each pixel's flow is from the background's, and its luma error if it moved with the background.
extern "C" __global__ void follow_background(const float* measures, const float* __restrict__ pair,
                                             const float* __restrict__ flow, int height, int width,
                                             float* __restrict__ residual, float* __restrict__ error) {
    const Measures& m = *(const Measures*)measures;
    const int x = thread_x(), y = thread_y(), size = height * width, at = y * width + x;
    if (x >= width || y >= height) return;
    const float dx = x - 0.5f * width, dy = y - 0.5f * height;
    const float u = m.affine_u + m.affine_ux * dx + m.affine_uy * dy, v = m.affine_v + m.affine_vx * dx + m.affine_vy * dy;
    const float du = flow[at] - u, dv = flow[size + at] - v;
    residual[at] = sqrtf(du * du + dv * dv);
    error[at] = fabsf(bilinear(pair + size, height, width, x + u, y + v) - pair[at]);
}

// Positive where a pixel moves unlike the background, by its flow and by its luma errors (with flow; without).
// Both fade out when the target itself moves like the background.
extern "C" __global__ void weigh_motion(const float* weights, const float* settings, const float* measures,
                                        const float* __restrict__ residual, const float* __restrict__ errors, int size,
                                        float* __restrict__ motion) {
    const Weights& w = *(const Weights*)weights;
    const Settings& s = *(const Settings*)settings;
    const Measures& m = *(const Measures*)measures;
    const int at = thread_x();
    if (at >= size) return;
    const float trust = s.motion_trust * fmaxf(0.0f, 1.0f - (2.0f * m.other_residual + 0.3f) / m.target_residual);
    const float pivot = w.motion_pivot * m.target_residual + 0.3f;
    motion[at] = trust * clamp(__logf((residual[at] + 0.3f) / pivot), w.motion_low, w.motion_high);
    motion[size + at] = trust * clamp(__logf((errors[size + at] + 2.0f) / (errors[at] + 2.0f)), -1.0f, 1.0f);
}

// Sum the evidence into `force`. In place, clip `scores` and turn colour contrasts into `costs` of cuts.
extern "C" __global__ void fuse(const float* weights, const float* settings, const float* measures, const float* carried,
                                const float* distance, const float* error, const float* motion, int size, float* scores,
                                float* costs, float* force) {
    const Weights& w = *(const Weights*)weights;
    const Settings& s = *(const Settings*)settings;
    const Measures& m = *(const Measures*)measures;
    const int at = thread_x();
    if (at >= size) return;
    const float usual = w.contrast_scale * (0.5f * (m.all_contrast_x + m.all_contrast_y) + 1e-3f);
    const float scaled_error = error[at] / w.error_scale, mismatch = 1.0f + 0.5f * scaled_error * scaled_error;
    const float far = clamp(w.distance_slope * (distance[at] - w.distance_free), 0.0f, w.distance_limit);
    float total = s.prior_trust * (w.prior * carried[at] / (mismatch * mismatch) - far) + w.bias;
    total += w.motion * motion[at] + w.match * motion[size + at];
    for (int k = 0; k < 2; ++k) {
        scores[k * size + at] = clamp(scores[k * size + at], -w.score_limit, w.score_limit);
        total += (k ? w.lasting : w.recent) * scores[k * size + at];
        costs[k * size + at] = w.length * (w.length_floor + usual / (usual + costs[k * size + at]));
    }
    force[at] = total;
}

// 1 inside the mask and -1 outside; 0 where the mask is near 1/2, or motion within `reach` says otherwise.
extern "C" __global__ void label(const float* mask, const float* motion, const float* distance, int size, float veto,
                                 float reach, float* labels) {
    const int at = thread_x();
    if (at >= size) return;
    const float excess = mask[at] - 0.5f, sign = excess > 0.0f ? 1.0f : -1.0f;
    const bool is_vetoed = sign * motion[at] < -veto && distance[at] < reach;
    labels[at] = is_vetoed || fabsf(excess) < 0.2f ? 0.0f : sign;
}
