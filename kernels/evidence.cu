// The outline tracker's evidence from motion, and its sum with the SVMs' scores. One thread for each pixel of each object.
#include "background.cuh"
#include "common.cuh"

#define TILE_COLUMNS 32
#define TILE_ROWS 8

// The last mask moved along the flow, as -1..1, and each pixel's luma error along the flow.
extern "C" __global__ void carry(const int* chosen, const Settings* settings, const float* __restrict__ last_mask,
                                 const float* __restrict__ luma, const float* __restrict__ before,
                                 const float* __restrict__ flow, int side, float* __restrict__ carried,
                                 float* __restrict__ error) {
    const int x = thread_x(), y = thread_y(), size = side * side, at = y * side + x;
    if (is_skipped(chosen) || x >= side || y >= side) return;
    const Settings& s = settings[blockIdx.z];
    flow = own(flow, 2 * size);
    const float to_x = x + flow[ACROSS * size + at], to_y = y + flow[DOWN * size + at];
    const float last_x = to_x * s.to_last_scale_x + s.to_last_x, last_y = to_y * s.to_last_scale_y + s.to_last_y;
    own(carried, size)[at] = 2.0f * bilinear(own(last_mask, size), side, side, last_x, last_y) - 1.0f;
    own(error, size)[at] = fabsf(bilinear(own(before, size), side, side, to_x, to_y) - own(luma, size)[at]);
}

// Sum the evidence into `force`. In place, clip `scores` and turn contrasts into `costs` of cuts.
// The errors are averaged over 3x3 pixels, so a block first takes those of its tile and rim to shared memory.
extern "C" __global__ void fuse(const int* chosen, const Weights* weights, const Settings* settings,
                                const Measures* measures, const float* __restrict__ features,
                                const float* __restrict__ before, const float* __restrict__ flow,
                                const float* __restrict__ carried,
                                const float* __restrict__ distance, const float* __restrict__ error,
                                const int* __restrict__ plate, int side, float* __restrict__ scores,
                                float* __restrict__ costs, float* __restrict__ motion,
                                int* __restrict__ moved_plate, float* __restrict__ force) {
    __shared__ float flow_errors[TILE_ROWS + 2][TILE_COLUMNS + 2], background_errors[TILE_ROWS + 2][TILE_COLUMNS + 2];
    __shared__ float plate_errors[TILE_ROWS + 2][TILE_COLUMNS + 2];
    __shared__ int grounds[TILE_ROWS + 2][TILE_COLUMNS + 2];
    if (is_skipped(chosen)) return;
    const Settings& s = settings[blockIdx.z];
    const Measures& m = measures[blockIdx.z];
    const Weights& w = weights[s.is_grey];
    const int size = side * side;
    // Under a moving camera the plate slips out of place, which shows most where there is detail.
    const bool is_moving = m.affine_u != 0.0f || m.affine_v != 0.0f;
    for (int cell = thread_in_block(); cell < (TILE_ROWS + 2) * (TILE_COLUMNS + 2); cell += block_threads()) {
        const int row = cell / (TILE_COLUMNS + 2), column = cell % (TILE_COLUMNS + 2);
        const int x = clamp((int)blockIdx.x * TILE_COLUMNS + column - 1, 0, side - 1);
        const int y = clamp((int)blockIdx.y * TILE_ROWS + row - 1, 0, side - 1);
        const Vector background = background_flow(m, side, x, y);
        const float moved = bilinear(own(before, size), side, side, x + background.u, y + background.v);
        const float* pixel = own(features, FEATURES * size) + y * side + x;
        Ground remembered = plate_at(s, own(plate, size), side, x + background.u, y + background.v);
        remembered.known /= 1.0f + w.plate_drift * m.other_residual * is_moving;
        grounds[row][column] = packed(remembered);
        plate_errors[row][column] = plate_difference(as_plate(pixel, size), remembered);
        background_errors[row][column] = fabsf(moved - pixel[LUMA * size]);
        flow_errors[row][column] = own(error, size)[y * side + x];
    }
    __syncthreads();
    const int x = thread_x(), y = thread_y(), at = y * side + x;
    if (x >= side || y >= side) return;
    float flow_error = 0.0f, background_error = 0.0f, plate_error = 0.0f;
    for (int k = 0; k < 9; ++k) {
        flow_error += flow_errors[threadIdx.y + k / 3][threadIdx.x + k % 3] / 9;
        background_error += background_errors[threadIdx.y + k / 3][threadIdx.x + k % 3] / 9;
        plate_error += plate_errors[threadIdx.y + k / 3][threadIdx.x + k % 3] / 9;
    }

    // Both kinds of motion evidence fade out when the target itself moves like the background.
    const float trust = s.motion_trust * fmaxf(0.0f, 1.0f - (2.0f * m.other_residual + 0.3f) / m.target_residual);
    const float pivot = w.motion_pivot * m.target_residual + 0.3f;
    const float residual = residual_at(m, own(flow, 2 * size), side, x, y), gap = own(distance, size)[at];
    const float speed = trust * clamp(__logf((residual + 0.3f) / pivot), w.motion_low, w.motion_high);
    const float match = trust * clamp(__logf((background_error + 2.0f) / (flow_error + 2.0f)), -1.0f, 1.0f);
    motion = own(motion, MOTION_PLANES * size) + at;
    motion[SPEED * size] = speed, motion[MATCH * size] = match;

    const unsigned remembered = own(moved_plate, size)[at] = grounds[threadIdx.y + 1][threadIdx.x + 1];
    const float slack = w.plate_slack * is_moving * own(features, FEATURES * size)[GRADIENT * size + at];
    const float novelty = __logf((plate_error + PLATE_NOISE) / (w.plate_pivot * m.plate_error + PLATE_NOISE + slack));
    const float ground = (remembered >> 24) / 255.0f * clamp(novelty, -1.0f, 1.0f) * (novelty > 0.0f ? w.unlike_plate : w.like_plate);
    const float witness = motion[WITNESS * size] = w.motion * speed + w.match * match + ground;

    scores = own(scores, 2 * size) + at;
    const float quick = scores[QUICK * size] = clamp(scores[QUICK * size], -SCORE_LIMIT, SCORE_LIMIT);
    const float slow = scores[SLOW * size] = clamp(scores[SLOW * size], -SCORE_LIMIT, SCORE_LIMIT);
    const float scaled_error = flow_error / w.error_scale, mismatch = 1.0f + 0.5f * scaled_error * scaled_error;
    const float far = clamp(w.distance_slope * (gap - w.distance_free), 0.0f, w.distance_limit);
    const float shape = s.prior_trust * (w.prior * own(carried, size)[at] / (mismatch * mismatch) - far);
    const float look = s.look_trust * (w.quick * quick + w.slow * slow);
    own(force, size)[at] = shape + witness + look + w.bias;

    const float usual = w.contrast_scale * (m.contrast + 1e-3f);
    for (int direction = 0; direction < 2; ++direction) {
        float& cost = own(costs, 2 * size)[direction * size + at];
        cost = w.length * (w.length_floor + usual / (usual + cost));
    }
}
