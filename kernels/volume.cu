// The level-set flow and the edge indicator in three dimensions. Borders are mirrored about their last voxel.
//
// In `step`, a block walks a tile through its planes, with a thread for each column and a rim of one thread. What lies
// along z stays in registers, and normals cross the plane through shared memory. The weights are read only where δε
// acts, so most cells cost 8 bytes of memory traffic and one barrier.
#include "common.cuh"
#include "drlse.cuh"

#define SPAN_X (TILE_WIDTH + 2)
#define SPAN_Y (TILE_HEIGHT + 2)
#define BAND_MARGIN 3

struct Triple {
    int x, y, z;
};

// Whether a tile or one that touches it was stepped last time. No other can have come to hold the surface.
__device__ inline bool is_awake(const int* was_stepped, Triple tile, Triple tiles) {
    const int lane = thread_in_block() % WARP;
    const int x = tile.x + lane % 3 - 1, y = tile.y + lane / 3 % 3 - 1, z = tile.z + lane / 9 - 1;
    const bool exists = lane < 27 && x >= 0 && x < tiles.x && y >= 0 && y < tiles.y && z >= 0 && z < tiles.z;
    return __ballot_sync(WHOLE_WARP, exists && was_stepped[(z * tiles.y + y) * tiles.x + x]) != 0;
}

// Whether a tile and its margin span values at which δε acts.
__device__ inline bool sees_surface(const float* phi, Triple corner, Triple size, float epsilon) {
    const int across = TILE_WIDTH + 2 * BAND_MARGIN, down = TILE_HEIGHT + 2 * BAND_MARGIN;
    float reaches[2] = {0.0f, 0.0f};
    for (int cell = thread_in_block(); cell < across * down; cell += SPAN_X * SPAN_Y) {
        const int x = clamp(corner.x - BAND_MARGIN + cell % across, 0, size.x - 1);
        const int y = clamp(corner.y - BAND_MARGIN + cell / across, 0, size.y - 1);
        for (int z = max(corner.z - BAND_MARGIN, 0); z < min(corner.z + TILE_DEPTH + BAND_MARGIN, size.z); ++z) {
            const float value = phi[(z * size.y + y) * size.x + x];
            reaches[0] += value < epsilon;
            reaches[1] += value > -epsilon;
        }
    }
    block_sums(reaches);
    return reaches[0] > 0.0f && reaches[1] > 0.0f;
}

// A cell's φ and derivatives. qN = (dp - 1) ∇φ.
struct Cell {
    float value, normal_x, normal_y, normal_z, factor, laplacian;
};

// Grid: tiles, volumes. A weight's stride is 0 when the batch shares it. With `narrow_band`, a tile that is not
// `all_awake` and has not been stepped is the same in `source` and `target`.
extern "C" __global__ void __launch_bounds__(SPAN_X * SPAN_Y, 2)
    step(const float* __restrict__ source, const float* __restrict__ edge_weight, int edge_stride,
         const float* __restrict__ area_weight, int area_stride, float* __restrict__ target, int depth, int height,
         int width, float per_z, float per_y, float per_x, float mu, float timestep, float epsilon, bool narrow_band,
         bool all_awake, const int* __restrict__ was_stepped, int* __restrict__ is_stepped) {
    // Two planes of each, so that one can be written while the other is still read.
    __shared__ float normal_x[2][SPAN_X * SPAN_Y], normal_y[2][SPAN_X * SPAN_Y], factor[2][SPAN_X * SPAN_Y];
    const int plane = height * width, index = blockIdx.x, thread = thread_in_block();
    source += (long long)blockIdx.y * depth * plane;
    target += (long long)blockIdx.y * depth * plane;
    edge_weight += (long long)blockIdx.y * edge_stride;
    area_weight += (long long)blockIdx.y * area_stride;

    const Triple tiles = {(width - 1) / TILE_WIDTH + 1, (height - 1) / TILE_HEIGHT + 1, (depth - 1) / TILE_DEPTH + 1};
    const Triple tile = {index % tiles.x, index / tiles.x % tiles.y, index / (tiles.x * tiles.y)};
    const Triple corner = {tile.x * TILE_WIDTH, tile.y * TILE_HEIGHT, tile.z * TILE_DEPTH};
    const int column = threadIdx.x, row = threadIdx.y, end = min(corner.z + TILE_DEPTH, depth);
    const int x = clamp(corner.x - 1 + column, 0, width - 1), y = clamp(corner.y - 1 + row, 0, height - 1);
    const bool is_output = column > 0 && column <= min(TILE_WIDTH, width - corner.x) && row > 0 &&
                           row <= min(TILE_HEIGHT, height - corner.y);
    const int in_plane = y * width + x;

    if (narrow_band) {
        const long long first_flag = (long long)blockIdx.y * gridDim.x;
        const bool awake = all_awake || is_awake(was_stepped + first_flag, tile, tiles);
        const bool steps = awake && sees_surface(source, corner, {width, height, depth}, epsilon);
        if (thread == 0) is_stepped[first_flag + index] = steps;
        if (awake && !steps && is_output)
            for (int z = corner.z; z < end; ++z) target[z * plane + in_plane] = source[z * plane + in_plane];
        if (!steps) return;
    }

    const int l = backward(x, width), r = forward(x, width), u = backward(y, height), d = forward(y, height);
    // Planes beyond the volume are mirrored ones, whose normals point the other way of themselves.
    auto value_in = [&](int z) { return source[mirror(z, depth) * plane + in_plane]; };
    auto describe = [&](int z, float before, float value, float after) {
        const float* at = source + mirror(z, depth) * plane + in_plane;
        const float left = at[l], right = at[r], above = at[u * width], below = at[d * width];
        const float dx = (right - left) * per_x, dy = (below - above) * per_y, dz = (after - before) * per_z;
        const float length = sqrtf(dx * dx + dy * dy + dz * dz), inverse = __fdividef(1.0f, length + 2e-10f);
        const float laplacian = (left + right - 2.0f * value) * (per_x * per_x) +
                                (above + below - 2.0f * value) * (per_y * per_y) +
                                (before + after - 2.0f * value) * (per_z * per_z);
        return Cell{value, dx * inverse, dy * inverse, dz * inverse, well_factor(0.5f * length), laplacian};
    };

    float next_value = value_in(corner.z + 1), beyond = value_in(corner.z + 2);
    Cell last = describe(corner.z - 1, value_in(corner.z - 2), value_in(corner.z - 1), value_in(corner.z));
    Cell here = describe(corner.z, last.value, value_in(corner.z), next_value);
    for (int z = corner.z; z < end; ++z) {
        const float fetched = value_in(z + 3);  // a plane early, to hide the wait for memory
        const Cell next = describe(z + 1, here.value, next_value, beyond);
        float *nx = normal_x[z & 1] + thread, *ny = normal_y[z & 1] + thread, *q = factor[z & 1] + thread;
        *nx = here.normal_x, *ny = here.normal_y, *q = here.factor;
        __syncthreads();
        if (is_output) {
            const int at = z * plane + in_plane;
            // A mirrored normal points the other way, so the offset is also the term's sign.
            const float left = l * per_x * nx[l], right = r * per_x * nx[r];
            const float above = u * per_y * ny[u * SPAN_X], below = d * per_y * ny[d * SPAN_X];
            const float before = -per_z * last.normal_z, after = per_z * next.normal_z;
            const float spread = (q[l] * left + q[r] * right) + (q[u * SPAN_X] * above + q[d * SPAN_X] * below) +
                                 (last.factor * before + next.factor * after);
            float change = mu * (0.5f * spread + here.laplacian);
            if (fabsf(here.value) < epsilon) {
                const float* w = edge_weight + at;
                const float w_z = w[forward(z, depth) * plane] - w[backward(z, depth) * plane];
                const float pull = (w[r] - w[l]) * per_x * here.normal_x +
                                   (w[d * width] - w[u * width]) * per_y * here.normal_y + w_z * per_z * here.normal_z;
                const float bend = (left + right) + (above + below) + (before + after);
                change += dirac(here.value, epsilon) * (0.5f * (pull + *w * bend) + area_weight[at]);
            }
            target[at] = here.value + timestep * change;
        }
        last = here, here = next;
        next_value = beyond, beyond = fetched;
    }
}

// One thread per voxel. The axis has `size` voxels, `stride` apart.
extern "C" __global__ void convolve(const float* __restrict__ source, int count, int size, int stride,
                                    const float* __restrict__ taps, int radius, float* __restrict__ target) {
    const int at = thread_x();
    if (at >= count) return;
    const int along = at / stride % size;
    float total = 0.0f;
    for (int k = -radius; k <= radius; ++k)
        total += taps[k + radius] * source[at + (mirror(along + k, size) - along) * stride];
    target[at] = total;
}

__device__ inline float difference(const float* field, int at, int size, int stride) {
    const int along = at / stride % size;
    return field[at + forward(along, size) * stride] - field[at + backward(along, size) * stride];
}

extern "C" __global__ void stopping_function(const float* __restrict__ smooth, int depth, int height, int width,
                                             float per_z, float per_y, float per_x, float* __restrict__ g) {
    const int at = thread_x();
    if (at >= depth * height * width) return;
    const float dx = difference(smooth, at, width, 1) * per_x, dy = difference(smooth, at, height, width) * per_y;
    const float dz = difference(smooth, at, depth, height * width) * per_z;
    g[at] = 4.0f / (4.0f + dx * dx + dy * dy + dz * dz);
}
