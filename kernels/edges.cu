// The edge indicator g = 1 / (1 + |∇(G ∗ I)|²), and the weights that the DGACM paper builds from it.
// One thread per pixel. Borders are mirrored about their last pixel.
#include "common.cuh"
#include "drlse.cuh"

extern "C" __global__ void luminance(const Pixel* __restrict__ pixels, int count, int channels, float gain, float offset,
                                     float* __restrict__ grey) {
    const int at = thread_x();
    if (at >= count) return;
    const Pixel* p = pixels + at * channels;
    grey[at] = (channels == 3 ? luma_of(p[0], p[1], p[2]) : p[0]) * gain + offset;
}

extern "C" __global__ void convolve(const float* __restrict__ source, int height, int width,
                                    const float* __restrict__ taps, int radius, bool vertical, float* __restrict__ target) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    float total = 0.0f;
    for (int k = -radius; k <= radius; ++k)
        total += taps[k + radius] * source[vertical ? mirror(y + k, height) * width + x : y * width + mirror(x + k, width)];
    target[y * width + x] = total;
}

extern "C" __global__ void stopping_function(const float* __restrict__ smooth, int height, int width,
                                             float* __restrict__ g) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    const float dx = smooth[y * width + mirror(x + 1, width)] - smooth[y * width + mirror(x - 1, width)];
    const float dy = smooth[mirror(y + 1, height) * width + x] - smooth[mirror(y - 1, height) * width + x];
    g[y * width + x] = 4.0f / (4.0f + dx * dx + dy * dy);
}

// `fields` receives the first φ, the edge weight (Eq. 7, 9 and 16) and the area weight.
extern "C" __global__ void paper_weights(const float* g, const float* g_classified, const unsigned char* classified,
                                         const unsigned char* opened, int count, float alpha, float beta, float balloon,
                                         float* fields) {
    const int at = thread_x();
    if (at >= count) return;
    const float g_region = g_classified[at] + (classified[at] ? g[at] - 1.0f : 0.0f);
    fields[at] = opened[at] ? -2.0f : 2.0f;
    fields[count + at] = alpha * (opened[at] ? g[at] : 1.0f) + beta * fmaxf(g_region, 0.0f);
    fields[2 * count + at] = balloon * g[at];
}
