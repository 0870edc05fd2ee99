// What the mask tracker knows of each pixel's look. One thread per pixel; borders replicate.
#include "common.cuh"
#include "records.cuh"

// Y and, if the result has three planes, Cr and Cb. Chroma is tripled, since shading changes it less.
extern "C" __global__ void luma_chroma(const float* __restrict__ rgb, int size, float* __restrict__ result, int planes) {
    const int at = thread_x();
    if (at >= size) return;
    const float red = rgb[at], blue = rgb[2 * size + at], luma = 0.299f * red + 0.587f * rgb[size + at] + 0.114f * blue;
    result[at] = luma;
    if (planes < 3) return;
    result[size + at] = (3 * 0.713f) * (red - luma);
    result[2 * size + at] = (3 * 0.564f) * (blue - luma);
}

// The luma gradient's size and structure tensor, and the squared colour change to the right and downwards.
extern "C" __global__ void differentiate(const float* __restrict__ colour, int height, int width,
                                         float* __restrict__ strength, float* __restrict__ tensor,
                                         float* __restrict__ contrast) {
    const int x = thread_x(), y = thread_y(), size = height * width, at = y * width + x;
    if (x >= width || y >= height) return;
    const int right = x < width - 1, below = (y < height - 1) * width;
    const float dx = colour[at + right] - colour[at - (x > 0)], dy = colour[at + below] - colour[at - (y > 0) * width];
    strength[at] = fabsf(dx) + fabsf(dy);
    tensor[at] = dx * dx - dy * dy;
    tensor[size + at] = 2.0f * dx * dy;
    tensor[2 * size + at] = dx * dx + dy * dy;
    float across = 0.0f, down = 0.0f;
    for (int plane = 0; plane < 3; ++plane) {
        const float* here = colour + plane * size + at;
        across += (here[right] - *here) * (here[right] - *here);
        down += (here[below] - *here) * (here[below] - *here);
    }
    contrast[at] = across;
    contrast[size + at] = down;
}

// Turn the blurred planes from 6 on into log texture, orientation and the position on the carried mask.
extern "C" __global__ void finish(const float* settings, const float* measures, float* features, int height, int width) {
    const Settings& s = *(const Settings*)settings;
    const Measures& m = *(const Measures*)measures;
    const int x = thread_x(), y = thread_y(), size = height * width;
    if (x >= width || y >= height) return;
    float* pixel = features + y * width + x;
    for (int plane = s.is_grey ? 6 : 7; plane < 8; ++plane) pixel[plane * size] = __logf(2.0f + pixel[plane * size]);
    const float share = 1.0f / (pixel[10 * size] + 20.0f);
    pixel[8 * size] *= share;
    pixel[9 * size] *= share;
    pixel[10 * size] = (x - m.carried_x) * s.position_x;
    pixel[11 * size] = (y - m.carried_y) * s.position_y;
}
