// A working mask brought to the frame's resolution, with its edge moved onto the frame's own colour edge.
//
// A cell is the square between four working pixels' centres. Only the cells that the edge crosses read the frame.
// The window's size is in device memory, so a fixed grid strides over its pixels.
#include "common.cuh"
#include "records.cuh"

// Where `colour` lies between the cell's nearby outer colour (-1/2) and its inner colour (1/2).
__device__ inline float side_of(const float colour[3], const float* mask, const float* rgb, int height, int width, int row,
                                int column, float noise) {
    float total = 0.0f, inner[3] = {}, all[3] = {};
    for (int j = -1; j < 3; ++j)
        for (int i = -1; i < 3; ++i) {
            const int at = clamp(row + j, 0, height - 1) * width + clamp(column + i, 0, width - 1);
            total += mask[at];
#pragma unroll
            for (int c = 0; c < 3; ++c) inner[c] += mask[at] * rgb[c * height * width + at], all[c] += rgb[c * height * width + at];
        }
    float along = 0.0f, square = 0.0f;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        const float outer = (all[c] - inner[c]) / fmaxf(16.0f - total, 1e-3f), axis = inner[c] / fmaxf(total, 1e-3f) - outer;
        along += axis * (colour[c] - outer), square += axis * axis;
    }
    return (along - 0.5f * square) / (square + noise * noise);
}

extern "C" __global__ void refine(const float* settings, const float* measures, const Pixel* __restrict__ source,
                                  const float* __restrict__ rgb, const float* __restrict__ mask, int height, int width,
                                  float pull, float noise, unsigned char* __restrict__ coverage) {
    const Settings& s = *(const Settings*)settings;
    const Measures& m = *(const Measures*)measures;
    const int out_width = (int)s.window_width, channels = (int)s.now_channels;
    const float steepness = 255.0f * fmaxf(0.5f * (s.now_step_x + s.now_step_y), 1.0f);
    for (int at = thread_x(); at < out_width * (int)s.window_height; at += gridDim.x * blockDim.x) {
        const int x = at % out_width, y = at / out_width;
        const float mask_x = (x + 0.5f) / s.now_step_x - 0.5f, mask_y = (y + 0.5f) / s.now_step_y - 0.5f;
        const int column = (int)floorf(mask_x), row = (int)floorf(mask_y);
        if (column < m.mask_left - 1 || column >= m.mask_right || row < m.mask_top - 1 || row >= m.mask_bottom) continue;
        int inside = 0;
        for (int corner = 0; corner < 4; ++corner)
            inside += mask[clamp(row + corner / 2, 0, height - 1) * width + clamp(column + corner % 2, 0, width - 1)] > 0.5f;
        if (inside % 4 == 0) {
            coverage[at] = inside ? 255 : 0;
            continue;
        }
        const Pixel* pixel = source + ((y + (int)s.now_top) * (int)s.now_width + (int)s.now_left + x) * channels;
        const float colour[3] = {pixel[0] * s.now_gain + s.now_offset, pixel[channels / 2] * s.now_gain + s.now_offset,
                                 pixel[channels - 1] * s.now_gain + s.now_offset};
        const float side = clamp(side_of(colour, mask, rgb, height, width, row, column, noise), -0.5f, 0.5f);
        const float value = bilinear(mask, height, width, mask_x, mask_y) - 0.5f + pull * side;
        coverage[at] = (unsigned char)clamp(128.0f + steepness * value, 0.0f, 255.0f);
    }
}
