// The largest or smallest value within a disc. One thread per pixel; pixels outside the image do not count.
#include "common.cuh"

extern "C" __global__ void morph(const Pixel* __restrict__ image, int height, int width, int radius, bool dilate,
                                 Pixel* __restrict__ result) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    Pixel best = image[y * width + x];
    for (int row = max(y - radius, 0); row <= min(y + radius, height - 1); ++row) {
        const int reach = (int)sqrtf(radius * radius - (row - y) * (row - y) + 0.5f);
        for (int column = max(x - reach, 0); column <= min(x + reach, width - 1); ++column) {
            const Pixel value = image[row * width + column];
            if (dilate ? value > best : value < best) best = value;
        }
    }
    result[y * width + x] = best;
}
