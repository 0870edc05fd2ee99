// Describing and scoring boxes' patches of each object's cue maps. backends/layouts.py explains the maps and the grid.
// One block takes one pose of one object. A thread keeps to one channel, so that reads coalesce.
#include "angles.cuh"
#include "records.cuh"
#include "taps.cuh"

#define POSE_POINTS (POSE_THREADS / CUE_CHANNELS)

struct Patch {
    const float *maps, *grid;
    int rows, columns, points;
    Affine affine;
};

__device__ inline Patch patch_at(const Pose& pose, const Search& s, const float* maps, int cells, const float* grids,
                                 int points) {
    const float w = s.width * expf(pose.scale + pose.aspect), h = s.height * expf(pose.scale - pose.aspect);
    const float angle = within_half_turn(pose.angle + s.angle), cosine = __cosf(angle), sine = __sinf(angle);
    const Affine affine = {s.unit_x * cosine * w, -s.unit_x * sine * h,  0.5f * (s.columns - 1) + s.unit_x * pose.x,
                           s.unit_y * sine * w,   s.unit_y * cosine * h, 0.5f * (s.rows - 1) + s.unit_y * pose.y};
    return {own(maps, cells * CUE_CHANNELS), own(grids, 3 * points), s.rows, s.columns, points, affine};
}

__device__ inline float window_at(const Patch& patch, int k) { return patch.grid[2 * patch.points + k]; }

__device__ inline float windowed(const Patch& p, int k) {
    const Tap tap = locate(p.affine, p.grid[k], p.grid[p.points + k], p.rows - 1, p.columns, CUE_CHANNELS);
    return window_at(p, k) * blend(p.maps, tap, threadIdx.x % CUE_CHANNELS);
}

struct Standard {
    float mean, gain;
};

// The mean and gain of this thread's cue, from all threads' weighted sums and sums of squares.
__device__ inline Standard standardise(const Cue* cue, float total, float squares) {
    __shared__ float totals[POSE_THREADS], all_squares[POSE_THREADS];
    const int thread = threadIdx.x, channel = thread % CUE_CHANNELS;
    totals[thread] = total, all_squares[thread] = squares;
    __syncthreads();
    if (thread < CUE_CHANNELS)
        for (int other = thread + CUE_CHANNELS; other < POSE_THREADS; other += CUE_CHANNELS)
            totals[thread] += totals[other], all_squares[thread] += all_squares[other];
    __syncthreads();
    while (channel >= cue->stop) ++cue;
    total = squares = 0.0f;
    for (int other = cue->start; other < cue->stop; ++other) total += totals[other], squares += all_squares[other];
    const float mean = cue->is_centred * total / (cue->stop - cue->start);
    return {mean, cue->gain * rsqrtf(fmaxf(squares - mean * total, 0.0f) + cue->floor)};
}

extern "C" __global__ void describe(const int* chosen, const Search* searches, const float* __restrict__ maps, int cells,
                                    const float* __restrict__ grids, int points, const Cue* cues, const Pose* poses,
                                    const int* destinations, float* __restrict__ rows, int row_count) {
    if (is_skipped(chosen)) return;
    const Patch patch = patch_at(own(poses, gridDim.x)[blockIdx.x], searches[blockIdx.z], maps, cells, grids, points);
    const int length = points * CUE_CHANNELS, destination = own(destinations, gridDim.x)[blockIdx.x];
    float* row = own(rows, row_count * length) + destination * length + threadIdx.x % CUE_CHANNELS;
    float total = 0.0f, squares = 0.0f;
    for (int k = threadIdx.x / CUE_CHANNELS; k < points; k += POSE_POINTS) {
        const float value = row[k * CUE_CHANNELS] = windowed(patch, k);
        total += window_at(patch, k) * value, squares += value * value;
    }
    const Standard cue = standardise(cues, total, squares);
    for (int k = threadIdx.x / CUE_CHANNELS; k < points; k += POSE_POINTS)
        row[k * CUE_CHANNELS] = cue.gain * (row[k * CUE_CHANNELS] - window_at(patch, k) * cue.mean);
}

extern "C" __global__ void respond(const int* chosen, const Search* searches, const float* __restrict__ maps, int cells,
                                   const float* __restrict__ grids, int points, const Cue* cues,
                                   const float* __restrict__ filters, int filter_count, float prior, Pose* poses) {
    if (is_skipped(chosen)) return;
    Pose& pose = own(poses, gridDim.x)[blockIdx.x];
    const Patch patch = patch_at(pose, searches[blockIdx.z], maps, cells, grids, points);
    const int length = points * CUE_CHANNELS;
    const float* filter = own(filters, filter_count * length) + searches[blockIdx.z].filter * length;
    float total = 0.0f, squares = 0.0f, product = 0.0f;
#pragma unroll 4
    for (int k = threadIdx.x / CUE_CHANNELS; k < points; k += POSE_POINTS) {
        const float value = windowed(patch, k);
        total += window_at(patch, k) * value, squares += value * value;
        product += value * filter[k * CUE_CHANNELS + threadIdx.x % CUE_CHANNELS];
    }
    const float merit = block_sum(product * standardise(cues, total, squares).gain);
    if (threadIdx.x == 0) pose.merit = merit - prior * (pose.x * pose.x + pose.y * pose.y);
}

// One thread for each pose. It counts the better poses and, if it is a parent, writes its children.
extern "C" __global__ void breed(const int* chosen, const Pose* __restrict__ poses, int count, int parents,
                                 const Pose* __restrict__ steps, Pose* __restrict__ children, int child_count) {
    const int n = thread_x();
    if (is_skipped(chosen) || n >= count) return;
    poses = own(poses, count), steps = own(steps, child_count), children = own(children, child_count);
    const Pose pose = poses[n];
    int rank = 0;
    for (int other = 0; other < count; ++other)
        rank += poses[other].merit > pose.merit || (poses[other].merit == pose.merit && other < n);
    for (int child = rank; rank < parents && child < child_count; child += parents) {
        const Pose step = steps[child];
        children[child] = {pose.x + step.x,         pose.y + step.y,           pose.scale + step.scale,
                           pose.angle + step.angle, pose.aspect + step.aspect, 0.0f};
    }
}
