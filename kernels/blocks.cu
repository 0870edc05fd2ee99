// Square blocks on a regular grid, over an image of colour codes. One thread per block, or per pixel in `paint`.
#include "common.cuh"

// The histograms start at zero.
extern "C" __global__ void describe(const unsigned short* __restrict__ codes, int width, int size, int stride,
                                    float* __restrict__ histograms, int rows, int columns, int bins) {
    const int column = thread_x(), row = thread_y();
    if (column >= columns || row >= rows) return;
    float* histogram = histograms + (long long)(row * columns + column) * bins;
    for (int y = row * stride; y < row * stride + size; ++y)
        for (int x = column * stride; x < column * stride + size; ++x) histogram[codes[y * width + x]] += 1.0f / (size * size);
}

// A linear model of each block's histogram, with the bias last: the block's mean of its pixels' weights.
extern "C" __global__ void score(const unsigned short* __restrict__ codes, int width, int size, int stride,
                                 const float* __restrict__ weights, int bins, float* __restrict__ scores, int rows,
                                 int columns) {
    const int column = thread_x(), row = thread_y();
    if (column >= columns || row >= rows) return;
    float total = 0.0f;
    for (int y = row * stride; y < row * stride + size; ++y)
        for (int x = column * stride; x < column * stride + size; ++x) total += weights[codes[y * width + x]];
    scores[row * columns + column] = total / (size * size) + weights[bins];
}

// 255 where the block with the nearest centre scores above 0.
extern "C" __global__ void paint(const float* __restrict__ scores, int rows, int columns, int size, int stride,
                                 unsigned char* __restrict__ mask, int height, int width) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    const int column = clamp((2 * x + stride - size + 1) / (2 * stride), 0, columns - 1);
    const int row = clamp((2 * y + stride - size + 1) / (2 * stride), 0, rows - 1);
    mask[y * width + x] = scores[row * columns + column] > 0.0f ? 255 : 0;
}
