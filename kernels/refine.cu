// Each object's working mask brought to the frame's resolution, with its edge moved onto the frame's own colour edge.
//
// A cell is the square between four working pixels' centres. Only the cells that the edge crosses read the frame.
// The mask's bounds are in device memory, so a fixed number of blocks strides over each object's pixels.
#include "common.cuh"
#include "records.cuh"

// Where `colour` lies between the cell's nearby outer colour (-1/2) and its inner colour (1/2).
__device__ inline float side_of(const float colour[3], const float* mask, const float* rgb, int side, int row, int column) {
    float total = 0.0f, inner[3] = {}, all[3] = {};
    for (int j = -1; j < 3; ++j)
        for (int i = -1; i < 3; ++i) {
            const int at = clamp(row + j, 0, side - 1) * side + clamp(column + i, 0, side - 1);
            total += mask[at];
#pragma unroll
            for (int c = 0; c < 3; ++c) inner[c] += mask[at] * rgb[c * side * side + at], all[c] += rgb[c * side * side + at];
        }
    float along = 0.0f, square = 0.0f;
#pragma unroll
    for (int c = 0; c < 3; ++c) {
        const float outer = (all[c] - inner[c]) / fmaxf(16.0f - total, 1e-3f), axis = inner[c] / fmaxf(total, 1e-3f) - outer;
        along += axis * (colour[c] - outer), square += axis * axis;
    }
    return (along - 0.5f * square) / (square + EDGE_NOISE * EDGE_NOISE);
}

// The first of a window's `length` pixels whose centre lies in or past a cell. Integers keep the two below consistent.
__device__ inline int first_pixel(int cell, int length, int side) {
    return min(max((2 * cell + 1) * length + side - 1, 0) / (2 * side), length);
}

__device__ inline int cell_of(int pixel, int length, int side) { return ((2 * pixel + 1) * side + length) / (2 * length) - 1; }

extern "C" __global__ void refine(const int* chosen, const Settings* settings, const Measures* measures, const View* views,
                                  const Pixel* __restrict__ source, const float* __restrict__ rgb,
                                  const float* __restrict__ mask, int side, Extent* extents,
                                  unsigned char* __restrict__ coverage) {
    if (is_skipped(chosen)) return;
    const Settings& s = settings[blockIdx.z];
    const Measures& m = measures[blockIdx.z];
    const View& view = views[blockIdx.z];
    rgb = own(rgb, 3 * side * side), mask = own(mask, side * side);
    const int left = first_pixel(m.mask_left - 1, s.width, side), top = first_pixel(m.mask_top - 1, s.height, side);
    const int width = m.mask_count ? first_pixel(m.mask_right, s.width, side) - left : 0;
    const int height = m.mask_count ? first_pixel(m.mask_bottom, s.height, side) - top : 0;
    if (thread_x() == 0) {
        const int x = s.left + left, y = s.top + top;
        extents[blockIdx.z] = {s.coverage_start, x, y, x + width, y + height, BY_FORCE, s.id};
    }

    const float steepness = 255.0f * fmaxf(0.5f * (view.step_x + view.step_y), 1.0f);
    for (int at = thread_x(); at < width * height; at += gridDim.x * blockDim.x) {
        const int x = left + at % width, y = top + at / width;
        const int column = cell_of(x, s.width, side), row = cell_of(y, s.height, side);
        int inside = 0;
        for (int corner = 0; corner < 4; ++corner)
            inside += mask[clamp(row + corner / 2, 0, side - 1) * side + clamp(column + corner % 2, 0, side - 1)] > 0.5f;
        if (inside % 4 == 0) {
            coverage[s.coverage_start + at] = inside ? 255 : 0;
            continue;
        }
        const Pixel* pixel = source + view.start + (y + (int)view.top) * view.stride + (x + (int)view.left) * view.channels;
        const float colour[3] = {pixel[0] * view.gain + view.offset, pixel[view.channels / 2] * view.gain + view.offset,
                                 pixel[view.channels - 1] * view.gain + view.offset};
        const float pull = EDGE_PULL * clamp(side_of(colour, mask, rgb, side, row, column), -0.5f, 0.5f);
        const float smooth = bilinear(mask, side, side, (x + 0.5f) / view.step_x - 0.5f, (y + 0.5f) / view.step_y - 0.5f);
        coverage[s.coverage_start + at] = (unsigned char)clamp(128.0f + steepness * (smooth - 0.5f + pull), 0.0f, 255.0f);
    }
}
