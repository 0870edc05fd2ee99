// Bilinear affine patches of interleaved images, alone and fused with their scoring. Borders replicate.
// backends/layouts.py explains poses, the stance, the grid and the cues.
#include "angles.cuh"
#include "common.cuh"

struct Affine {
    float a, b, c, d, e, f;
};

struct Tap {
    long long corner;
    int right, below;
    float across, down;
};

__device__ inline Affine read_affine(const float* m) { return {m[0], m[1], m[2], m[3], m[4], m[5]}; }

// The image is at least 2x2. NaN becomes 0.
__device__ inline Tap locate(Affine m, float u, float v, int height, int width, int channels) {
    const float x = clamp(m.a * u + m.b * v + m.c, 0.0f, width - 1.0f);
    const float y = clamp(m.d * u + m.e * v + m.f, 0.0f, height - 1.0f);
    const int column = min((int)x, width - 2), row = min((int)y, height - 2);
    return {((long long)row * width + column) * channels, channels, width * channels, x - column, y - row};
}

template <typename T>
__device__ inline float blend(const T* __restrict__ image, Tap tap, int channel) {
    const T *top = image + tap.corner + channel, *bottom = top + tap.below;
    const float left = top[0] + tap.down * ((float)bottom[0] - top[0]);
    const float right = top[tap.right] + tap.down * ((float)bottom[tap.right] - top[tap.right]);
    return left + tap.across * (right - left);
}

// One thread for each pixel of each patch.
extern "C" __global__ void warp(const Pixel* __restrict__ image, const float* __restrict__ affines,
                                float* __restrict__ patches, int height, int width, int channels, long long count,
                                int patch_height, int patch_width) {
    const long long item = thread_item(), n = item / (patch_height * patch_width);
    if (n >= count) return;
    const int point = (int)(item - n * patch_height * patch_width);
    const Affine affine = read_affine(affines + 6 * n);
    const Tap tap = locate(affine, point % patch_width, point / patch_width, height, width, channels);
    for (int channel = 0; channel < channels; ++channel)
        patches[item * channels + channel] = blend(image, tap, channel);
}

// One warp for each patch and cue. A lane holds a column of the patch in registers, so the patch is never stored.
extern "C" __global__ void patch_errors(const float* __restrict__ maps, const float* __restrict__ affines,
                                        const float* __restrict__ models, float* __restrict__ errors, int height,
                                        int width, int cues, int count, int rank) {
    static_assert(PATCH_SIDE == WARP, "a lane for each column");
    const int n = (int)(thread_item() / WARP), lane = threadIdx.x % WARP, cue = blockIdx.y;
    if (n >= count) return;
    const Affine affine = read_affine(affines + 6LL * n);
    const float* model = models + cue * (1 + rank) * PATCH_SIDE * PATCH_SIDE + lane;
    float centred[PATCH_SIDE], squares = 0.0f;
#pragma unroll
    for (int y = 0; y < PATCH_SIDE; ++y) {
        centred[y] = blend(maps, locate(affine, lane, y, height, width, cues), cue) - model[y * PATCH_SIDE];
        squares += centred[y] * centred[y];
    }
    float error = warp_sum(squares);
    for (int j = 1; j <= rank; ++j) {
        float along = 0.0f;
#pragma unroll
        for (int y = 0; y < PATCH_SIDE; ++y) along += centred[y] * model[(j * PATCH_SIDE + y) * PATCH_SIDE];
        along = warp_sum(along);
        error -= along * along;
    }
    if (lane == 0) errors[(long long)cue * count + n] = fmaxf(error, 0.0f);
}

// The kernels below take one block for each pose. A thread keeps to one channel, so that reads coalesce.
#define POSE_POINTS (POSE_THREADS / CUE_CHANNELS)

__device__ inline Affine pose_affine(const float* pose, const float* stance, int height, int width) {
    const float w = stance[2] * expf(pose[2] + pose[4]), h = stance[3] * expf(pose[2] - pose[4]);
    const float angle = within_half_turn(pose[3] + stance[4]), cosine = __cosf(angle), sine = __sinf(angle);
    return {stance[0] * cosine * w, -stance[0] * sine * h,  0.5f * (width - 1) + stance[0] * pose[0],
            stance[1] * sine * w,   stance[1] * cosine * h, 0.5f * (height - 1) + stance[1] * pose[1]};
}

struct Standard {
    float mean, gain;
};

// The mean and gain of this thread's cue, from all threads' weighted sums and sums of squares.
__device__ inline Standard standardise(const float* cues, float total, float squares) {
    __shared__ float totals[POSE_THREADS], all_squares[POSE_THREADS];
    const int thread = threadIdx.x, channel = thread % CUE_CHANNELS;
    totals[thread] = total, all_squares[thread] = squares;
    __syncthreads();
    if (thread < CUE_CHANNELS)
        for (int other = thread + CUE_CHANNELS; other < POSE_THREADS; other += CUE_CHANNELS)
            totals[thread] += totals[other], all_squares[thread] += all_squares[other];
    __syncthreads();
    while (channel >= cues[1]) cues += 5;
    total = squares = 0.0f;
    for (int other = (int)cues[0]; other < cues[1]; ++other) total += totals[other], squares += all_squares[other];
    const float mean = cues[2] * total / (cues[1] - cues[0]);
    return {mean, cues[4] * rsqrtf(fmaxf(squares - mean * total, 0.0f) + cues[3])};
}

__device__ inline float windowed(const float* __restrict__ maps, const float* __restrict__ grid, Affine affine, int k,
                                 int points, int height, int width) {
    const Tap tap = locate(affine, grid[k], grid[points + k], height - 1, width, CUE_CHANNELS);
    return grid[2 * points + k] * blend(maps, tap, threadIdx.x % CUE_CHANNELS);
}

extern "C" __global__ void describe(const float* __restrict__ maps, const float* __restrict__ stance,
                                    const float* __restrict__ grid, const float* __restrict__ cues,
                                    const float* __restrict__ poses, float* __restrict__ rows, int height, int width,
                                    int points) {
    const Affine affine = pose_affine(poses + blockIdx.x * POSE_LENGTH, stance, height, width);
    const float* window = grid + 2 * points;
    float* row = rows + (long long)blockIdx.x * points * CUE_CHANNELS + threadIdx.x % CUE_CHANNELS;
    float total = 0.0f, squares = 0.0f;
    for (int k = threadIdx.x / CUE_CHANNELS; k < points; k += POSE_POINTS) {
        const float value = row[k * CUE_CHANNELS] = windowed(maps, grid, affine, k, points, height, width);
        total += window[k] * value, squares += value * value;
    }
    const Standard cue = standardise(cues, total, squares);
    for (int k = threadIdx.x / CUE_CHANNELS; k < points; k += POSE_POINTS)
        row[k * CUE_CHANNELS] = cue.gain * (row[k * CUE_CHANNELS] - window[k] * cue.mean);
}

extern "C" __global__ void respond(const float* __restrict__ maps, const float* __restrict__ stance,
                                   const float* __restrict__ grid, const float* __restrict__ cues,
                                   const float* __restrict__ weights, float* poses, int height, int width, int points) {
    float* pose = poses + (long long)blockIdx.x * POSE_LENGTH;
    const Affine affine = pose_affine(pose, stance, height, width);
    float total = 0.0f, squares = 0.0f, product = 0.0f;
#pragma unroll 4
    for (int k = threadIdx.x / CUE_CHANNELS; k < points; k += POSE_POINTS) {
        const float value = windowed(maps, grid, affine, k, points, height, width);
        total += grid[2 * points + k] * value, squares += value * value;
        product += value * weights[k * CUE_CHANNELS + threadIdx.x % CUE_CHANNELS];
    }
    float merit = block_sum(product * standardise(cues, total, squares).gain);
    if (threadIdx.x > 0) return;
    for (int k = 0; k < 5; ++k) merit -= stance[5 + k] * pose[k] * pose[k];
    pose[5] = merit;
}

// One thread for each pose. It counts the better poses and, if it is a parent, writes its children.
extern "C" __global__ void breed(const float* __restrict__ poses, const float* __restrict__ steps,
                                 float* __restrict__ children, int count, int parents, int child_count) {
    const int n = thread_x();
    if (n >= count) return;
    const float* pose = poses + n * POSE_LENGTH;
    int rank = 0;
    for (int other = 0; other < count; ++other) {
        const float merit = poses[other * POSE_LENGTH + 5];
        rank += merit > pose[5] || (merit == pose[5] && other < n);
    }
    if (rank >= parents) return;
    for (int child = rank; child < child_count; child += parents)
        for (int k = 0; k < 5; ++k) children[child * POSE_LENGTH + k] = pose[k] + steps[child * 5 + k];
}
