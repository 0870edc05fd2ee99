// Interleaved cue maps from RGB intensity planes, with one thread for each pixel or cell that is written.
// The planes have a margin, so no stencil on them meets a border.
#include "angles.cuh"
#include "common.cuh"
#include "records.cuh"

__device__ inline float grey_at(const float* __restrict__ pixel, int plane_size) {
    return luma_of(pixel[0], pixel[plane_size], pixel[2 * plane_size]) * (1.0f / 255.0f);
}

extern "C" __global__ void plain_cues(const float* __restrict__ planes, const int* __restrict__ kinds,
                                      float* __restrict__ maps, int height, int width, int count) {
    const int x = thread_x(), y = thread_y(), row = width + 2, size = row * (height + 2);
    if (x >= width || y >= height) return;
    const float* at = planes + (y + 1) * row + x + 1;
    const float falling = grey_at(at + row + 1, size) - grey_at(at - row - 1, size);
    const float rising = grey_at(at - row + 1, size) - grey_at(at + row - 1, size);
    const float dx = falling + rising + 2.0f * (grey_at(at + 1, size) - grey_at(at - 1, size));
    const float dy = falling - rising + 2.0f * (grey_at(at + row, size) - grey_at(at - row, size));
    for (int cue = 0; cue < count; ++cue) {
        const int kind = kinds[cue];
        maps[(y * width + x) * count + cue] =
            kind == EDGE ? 0.25f * sqrtf(dx * dx + dy * dy) : kind == GREY ? grey_at(at, size) : at[kind * size];
    }
}

// The means over 2x2 pixels. A gradient is split between the two nearest of eight directions.
extern "C" __global__ void pool_cells(const int* chosen, const Search* searches, const float* __restrict__ planes, int size,
                                      float* __restrict__ cells, int room) {
    if (is_skipped(chosen)) return;
    const Search& s = searches[blockIdx.z];
    const int height = s.rows + 2, width = s.columns + 2, x = thread_x() % width, y = thread_x() / width;
    const int row = 2 * width + 2;
    if (y >= height) return;
    planes = own(planes, 3 * size), cells = own(cells, room);
    float sums[CUE_CHANNELS] = {};
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
        const float* at = planes + (2 * y + 1 + pixel / 2) * row + 2 * x + 1 + pixel % 2;
        const float dx = grey_at(at + 1, size) - grey_at(at - 1, size);
        const float dy = grey_at(at + row, size) - grey_at(at - row, size);
        float u = s.along_x * dx + s.along_y * dy, v = s.across_x * dx + s.across_y * dy;
#pragma unroll
        for (int quarter = 0; quarter < 4; ++quarter) {
            const float straight = fmaxf(u - fabsf(v), 0.0f), slant = 1.4142136f * fmaxf(fminf(u, v), 0.0f);
            sums[2 * quarter] += straight, sums[2 * quarter + 1] += slant, sums[ODDS_CHANNEL] += straight + slant;
            const float turned = -u;
            u = v, v = turned;
        }
        const float grey = grey_at(at, size);
        sums[GREY_CHANNEL] += grey;
        sums[RED_CHANNEL] += at[0] * (1.0f / 255.0f) - grey;
        sums[BLUE_CHANNEL] += at[2 * size] * (1.0f / 255.0f) - grey;
    }
#pragma unroll
    for (int channel = 0; channel < CUE_CHANNELS; ++channel)
        cells[(channel * height + y) * width + x] = 0.25f * sums[channel];
}

__device__ inline int level(float value) { return (int)clamp(value, 0.0f, COLOUR_LEVELS - 1.0f); }

__device__ inline int colour_code(const float* cell) {
    const float middle = COLOUR_LEVELS / 2 + 0.5f;
    const int code = level(cell[GREY_CHANNEL] * COLOUR_LEVELS) * COLOUR_LEVELS + level(cell[RED_CHANNEL] * CHROMA_GAIN + middle);
    return code * COLOUR_LEVELS + level(cell[BLUE_CHANNEL] * CHROMA_GAIN + middle);
}

// Blur the cells, which have a margin of one, divide the gradients by the local contrast, and look up the odds.
extern "C" __global__ void finish_cells(const int* chosen, const Search* searches, const float* __restrict__ cells,
                                        int cell_room, const float* __restrict__ colours, float* __restrict__ maps,
                                        int room) {
    if (is_skipped(chosen)) return;
    const int height = searches[blockIdx.z].rows, width = searches[blockIdx.z].columns;
    const int x = thread_x() % width, y = thread_x() / width, row = width + 2, size = row * (height + 2);
    if (y >= height) return;
    cells = own(cells, cell_room), maps = own(maps, room);
    const float* odds = own(colours, 3 * COLOUR_CODES) + TARGET_ODDS * COLOUR_CODES;
    const int side = 2 * CONTRAST_RADIUS + 1;
    const float* strength = cells + ODDS_CHANNEL * size;  // the sum over directions waits in that channel
    float contrast = 0.0f;
    for (int dy = -CONTRAST_RADIUS; dy <= CONTRAST_RADIUS; ++dy)
#pragma unroll
        for (int dx = -CONTRAST_RADIUS; dx <= CONTRAST_RADIUS; ++dx)
            contrast += strength[clamp(y + 1 + dy, 0, height + 1) * row + clamp(x + 1 + dx, 0, width + 1)];
    const float gain = 1.0f / (contrast / (side * side) + CONTRAST_FLOOR), inner = 1.0f - 2.0f * CELL_BLUR;
    float* cell = maps + (y * width + x) * CUE_CHANNELS;
#pragma unroll
    for (int channel = 0; channel < CUE_CHANNELS; ++channel) {
        if (channel == ODDS_CHANNEL) continue;
        float value = 0.0f;
#pragma unroll
        for (int dy = 0; dy < 3; ++dy) {
            const float* at = cells + channel * size + (y + dy) * row + x;
            value += (dy == 1 ? inner : CELL_BLUR) * (CELL_BLUR * (at[0] + at[2]) + inner * at[1]);
        }
        cell[channel] = channel < ODDS_CHANNEL ? sqrtf(value * gain) : value;
    }
    cell[ODDS_CHANNEL] = odds[colour_code(cell)];
}

// One block counts a chequerboard of an object's cells. Counts are whole numbers, so the atomics' order does not matter.
extern "C" __global__ void learn_colours(const int* chosen, const Search* searches, const float* __restrict__ maps,
                                         int room, const Pose* poses, int pose_count, float context,
                                         const float* __restrict__ rates, float* __restrict__ colours) {
    __shared__ int counts[2 * COLOUR_CODES];
    if (is_skipped(chosen)) return;
    const Search& s = searches[blockIdx.z];
    const Pose& pose = *own(poses, pose_count);
    const int height = s.rows, width = s.columns;
    const float rate = rates[blockIdx.z];
    maps = own(maps, room), colours = own(colours, 3 * COLOUR_CODES);
    for (int code = threadIdx.x; code < 2 * COLOUR_CODES; code += blockDim.x) counts[code] = 0;
    __syncthreads();
    const float angle = within_half_turn(s.angle + pose.angle), cosine = __cosf(angle), sine = __sinf(angle);
    const int half = (width + 1) / 2;
    float in_target = 0.0f, in_surround = 0.0f;
    for (int item = threadIdx.x; item < height * half; item += blockDim.x) {
        const int y = item / half, x = item % half * 2 + y % 2;
        const float dx = (x - 0.5f * (width - 1)) / s.unit_x - pose.x;
        const float dy = (y - 0.5f * (height - 1)) / s.unit_y - pose.y;
        const float u = 2.0f * context / s.width * (cosine * dx + sine * dy);
        const float v = 2.0f * context / s.height * (cosine * dy - sine * dx), reach = fmaxf(fabsf(u), fabsf(v));
        const bool inside = u * u + v * v < TARGET_RADIUS * TARGET_RADIUS;
        if (x >= width || !(inside || (1.0f < reach && reach < SURROUND_RADIUS))) continue;
        atomicAdd(counts + (inside ? 0 : COLOUR_CODES) + colour_code(maps + (y * width + x) * CUE_CHANNELS), 1);
        in_target += inside, in_surround += !inside;
    }
    in_target = fmaxf(block_sum(in_target), 1.0f);  // its barriers also complete the counts
    in_surround = fmaxf(block_sum(in_surround), 1.0f);
    for (int code = threadIdx.x; code < COLOUR_CODES; code += blockDim.x) {
        float &target = colours[IN_TARGET * COLOUR_CODES + code], &around = colours[AROUND_TARGET * COLOUR_CODES + code];
        target += rate * (counts[code] / in_target - target);
        around += rate * (counts[COLOUR_CODES + code] / in_surround - around);
        colours[TARGET_ODDS * COLOUR_CODES + code] = (target + RARE_COLOUR) / (target + around + 3.0f * RARE_COLOUR);
    }
}
