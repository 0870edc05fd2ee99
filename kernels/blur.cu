// The mean over a square, with replicated borders. One thread per pixel of each plane.
#include "common.cuh"

extern "C" __global__ void box(const float* __restrict__ planes, int height, int width, int radius,
                               float* __restrict__ result) {
    const int x = thread_x(), y = thread_y(), base = blockIdx.z * height * width;
    if (x >= width || y >= height) return;
    float total = 0.0f;
    for (int row = y - radius; row <= y + radius; ++row)
        for (int column = x - radius; column <= x + radius; ++column)
            total += planes[base + clamp(row, 0, height - 1) * width + clamp(column, 0, width - 1)];
    result[base + y * width + x] = total / ((2 * radius + 1) * (2 * radius + 1));
}
