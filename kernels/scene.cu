// A frame against its empty scene, as 8-bit evidence. One thread per pixel.
#include "common.cuh"

__device__ inline int to_byte(float value) { return (int)clamp(value + 0.5f, 0.0f, 255.0f); }

// One channel of a pixel in the scene's levels. A grey scene is compared with luma.
__device__ inline float level(const Pixel* pixel, int channels, int scene_channels, int channel, const float* terms) {
    const float raw = channels == scene_channels ? pixel[channel]
                                                 : 0.299f * pixel[0] + 0.587f * pixel[1] + 0.114f * pixel[2];
    return raw * terms[GAIN] + terms[OFFSET];
}

extern "C" __global__ void compare(const Pixel* __restrict__ pixels, int channels,
                                   const unsigned char* __restrict__ scene, int scene_channels,
                                   const float* __restrict__ terms, int count, unsigned char* __restrict__ evidence) {
    const int i = thread_x();
    if (i >= count) return;
    const bool either_side = terms[SIDE] == 0.0f || scene_channels > 1;
    float largest = -1e30f;
    for (int c = 0; c < scene_channels; ++c) {
        const float now = level(pixels + i * channels, channels, scene_channels, c, terms);
        const float change = now - scene[i * scene_channels + c];
        largest = fmaxf(largest, either_side ? fabsf(change) : terms[SIDE] * change);
    }
    evidence[i] = to_byte(terms[ZERO] + terms[SCALE] * largest);
}

extern "C" __global__ void learn(const Pixel* __restrict__ pixels, int channels, const float* __restrict__ terms,
                                 const unsigned char* __restrict__ evidence, int quiet, int count,
                                 unsigned char* __restrict__ scene, int scene_channels) {
    const int i = thread_x();
    if (i >= count || evidence[i] > quiet) return;
    for (int c = 0; c < scene_channels; ++c) {
        const int now = to_byte(level(pixels + i * channels, channels, scene_channels, c, terms));
        scene[i * scene_channels + c] += clamp(now - scene[i * scene_channels + c], -1, 1);
    }
}

template <typename T>
__device__ inline float gaussian_mean(const T* line, int stride, int length, int centre, int radius, float sigma) {
    const float falloff = -0.5f / (sigma * sigma);
    float total = line[centre * stride], weights = 1.0f;
    for (int k = 1; k <= radius; ++k) {
        const float weight = __expf(falloff * k * k);
        total += weight * (line[max(centre - k, 0) * stride] + line[min(centre + k, length - 1) * stride]);
        weights += 2.0f * weight;
    }
    return total / weights;
}

extern "C" __global__ void smooth_across(const unsigned char* __restrict__ evidence, int height, int width, int radius,
                                         float sigma, float* __restrict__ across) {
    const int x = thread_x(), y = thread_y();
    if (x < width && y < height) across[y * width + x] = gaussian_mean(evidence + y * width, 1, width, x, radius, sigma);
}

extern "C" __global__ void smooth_down(const float* __restrict__ across, int height, int width, int radius, float sigma,
                                       unsigned char* __restrict__ result) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    result[y * width + x] = to_byte(gaussian_mean(across + x, width, height, y, radius, sigma));
}

extern "C" __global__ void confine(unsigned char* __restrict__ evidence, const unsigned char* __restrict__ ceiling,
                                   int count) {
    const int i = thread_x();
    if (i < count) evidence[i] = min(evidence[i], ceiling[i]);
}
