// Area resampling of interleaved pixels to float planes. One thread for each output pixel of each object.
// A footprint is never narrower than one source pixel, which makes enlarging bilinear. Borders replicate.
#include "common.cuh"
#include "records.cuh"

// The part of [low, low + span) that source pixel `index` covers.
__device__ inline float overlap(int index, float low, float span) {
    return fmaxf(fminf(index + 1.0f, low + span) - fmaxf((float)index, low), 0.0f);
}

extern "C" __global__ void resample(const int* chosen, const Pixel* __restrict__ source, const View* __restrict__ views,
                                    float* __restrict__ planes, int plane_count, int plane_size) {
    if (is_skipped(chosen)) return;
    const View view = views[blockIdx.z];
    const int at = thread_x(), x = at % view.columns, y = at / view.columns;
    if (y >= view.rows) return;
    const float span_x = fmaxf(view.step_x, 1.0f), span_y = fmaxf(view.step_y, 1.0f);
    const float left = view.left + (x + 0.5f) * view.step_x - 0.5f * span_x;
    const float top = view.top + (y + 0.5f) * view.step_y - 0.5f * span_y;

    float red = 0.0f, green = 0.0f, blue = 0.0f;
    for (int row = (int)floorf(top); row < top + span_y; ++row) {
        const Pixel* line = source + view.start + clamp(row, 0, view.height - 1) * view.stride;
        const float row_weight = overlap(row, top, span_y);
        for (int column = (int)floorf(left); column < left + span_x; ++column) {
            const Pixel* pixel = line + clamp(column, 0, view.width - 1) * view.channels;
            const float weight = row_weight * overlap(column, left, span_x);
            red += weight * pixel[0];
            green += weight * pixel[view.channels / 2];
            blue += weight * pixel[view.channels - 1];
        }
    }
    const float gain = view.gain / (span_x * span_y);
    float* pixel = own(planes, (long long)plane_count * plane_size) + at;
    if (plane_count == 1) {
        pixel[0] = (view.channels == 1 ? red : luma_of(red, green, blue)) * gain + view.offset;
        return;
    }
    pixel[0] = red * gain + view.offset;
    pixel[plane_size] = green * gain + view.offset;
    pixel[2 * plane_size] = blue * gain + view.offset;
}
