// Area resampling of interleaved pixels to float planes. One thread per output pixel.
// A footprint is never narrower than one source pixel, which makes enlarging bilinear. Borders replicate.
#include "common.cuh"

// The part of [low, low + span) that source pixel `index` covers.
__device__ inline float overlap(int index, float low, float span) {
    return fmaxf(fminf(index + 1.0f, low + span) - fmaxf((float)index, low), 0.0f);
}

// view: source width, height and channels; the window's left and top; its steps in x and y; gain; offset.
extern "C" __global__ void resample(const Pixel* __restrict__ source, const float* __restrict__ view,
                                    float* __restrict__ planes, int plane_count, int height, int width) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    const int source_width = (int)view[0], source_height = (int)view[1], channels = (int)view[2];
    const float span_x = fmaxf(view[5], 1.0f), span_y = fmaxf(view[6], 1.0f);
    const float left = view[3] + (x + 0.5f) * view[5] - 0.5f * span_x;
    const float top = view[4] + (y + 0.5f) * view[6] - 0.5f * span_y;
    const int green = min(1, channels - 1), blue = min(2, channels - 1);

    float sums[3] = {0.0f, 0.0f, 0.0f};
    for (int row = (int)floorf(top); row < top + span_y; ++row) {
        const Pixel* line = source + clamp(row, 0, source_height - 1) * source_width * channels;
        const float row_weight = overlap(row, top, span_y);
        for (int column = (int)floorf(left); column < left + span_x; ++column) {
            const Pixel* pixel = line + clamp(column, 0, source_width - 1) * channels;
            const float weight = row_weight * overlap(column, left, span_x);
            sums[0] += weight * pixel[0];
            sums[1] += weight * pixel[green];
            sums[2] += weight * pixel[blue];
        }
    }
    const float gain = view[7] / (span_x * span_y);
#pragma unroll
    for (int plane = 0; plane < 3; ++plane)
        if (plane < plane_count) planes[(plane * height + y) * width + x] = sums[plane] * gain + view[8];
}
