// Interleaved cue maps from RGB intensity planes, with one thread for each pixel or cell that is written.
// The planes have a margin, so no stencil on them meets a border.
#include "common.cuh"

__device__ inline float grey_at(const float* __restrict__ pixel, int plane_size) {
    return (RED * pixel[0] + GREEN * pixel[plane_size] + BLUE * pixel[2 * plane_size]) * (1.0f / 255.0f);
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
extern "C" __global__ void pool_cells(const float* __restrict__ planes, const float* __restrict__ axes,
                                      float* __restrict__ cells, int height, int width) {
    const int x = thread_x(), y = thread_y(), row = 2 * width + 2, size = row * (2 * height + 2);
    if (x >= width || y >= height) return;
    float sums[CUE_CHANNELS] = {};
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
        const float* at = planes + (2 * y + 1 + pixel / 2) * row + 2 * x + 1 + pixel % 2;
        const float dx = grey_at(at + 1, size) - grey_at(at - 1, size), dy = grey_at(at + row, size) - grey_at(at - row, size);
        float u = axes[0] * dx + axes[1] * dy, v = axes[2] * dx + axes[3] * dy;
#pragma unroll
        for (int quarter = 0; quarter < 4; ++quarter) {
            const float straight = fmaxf(u - fabsf(v), 0.0f), slant = 1.4142136f * fmaxf(fminf(u, v), 0.0f), turned = -u;
            sums[2 * quarter] += straight, sums[2 * quarter + 1] += slant, sums[8] += straight + slant;
            u = v, v = turned;
        }
        const float grey = grey_at(at, size);
        sums[9] += grey, sums[10] += at[0] * (1.0f / 255.0f) - grey, sums[11] += at[2 * size] * (1.0f / 255.0f) - grey;
    }
#pragma unroll
    for (int channel = 0; channel < CUE_CHANNELS; ++channel) cells[(channel * height + y) * width + x] = 0.25f * sums[channel];
}

// Blur the cells, which have a margin of one, and divide the gradients by the local contrast.
extern "C" __global__ void finish_cells(const float* __restrict__ cells, float* __restrict__ maps, int height, int width) {
    const int x = thread_x(), y = thread_y(), row = width + 2, size = row * (height + 2), side = 2 * CONTRAST_RADIUS + 1;
    if (x >= width || y >= height) return;
    float contrast = 0.0f;
    for (int dy = -CONTRAST_RADIUS; dy <= CONTRAST_RADIUS; ++dy)
#pragma unroll
        for (int dx = -CONTRAST_RADIUS; dx <= CONTRAST_RADIUS; ++dx)
            contrast += cells[8 * size + clamp(y + 1 + dy, 0, height + 1) * row + clamp(x + 1 + dx, 0, width + 1)];
    const float gain = 1.0f / (contrast / (side * side) + CONTRAST_FLOOR), inner = 1.0f - 2.0f * CELL_BLUR;
#pragma unroll
    for (int channel = 0; channel < CUE_CHANNELS; ++channel) {
        float value = 0.0f;
#pragma unroll
        for (int dy = 0; dy < 3; ++dy) {
            const float* at = cells + channel * size + (y + dy) * row + x;
            value += (dy == 1 ? inner : CELL_BLUR) * (CELL_BLUR * (at[0] + at[2]) + inner * at[1]);
        }
        if (channel < ORIENTED_CHANNELS) value = sqrtf((channel < 8 ? 1.0f : 0.125f) * value * gain);
        maps[(y * width + x) * CUE_CHANNELS + channel] = value;
    }
}
