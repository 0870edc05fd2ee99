// Bilinear samples of an interleaved image under an affine map. Borders replicate.
#include "common.cuh"

struct Affine {
    float a, b, c, d, e, f;
};

struct Tap {
    long long corner;
    int right, below;
    float across, down;
};

// The image is at least 2x2. NaN becomes 0.
__device__ inline Tap locate(Affine m, float u, float v, int height, int width, int channels) {
    const float x = clamp(m.a * u + m.b * v + m.c, 0.0f, width - 1.0f);
    const float y = clamp(m.d * u + m.e * v + m.f, 0.0f, height - 1.0f);
    const int column = min((int)x, width - 2), row = min((int)y, height - 2);
    return {((long long)row * width + column) * channels, channels, width * channels, x - column, y - row};
}

template <typename T>
__device__ inline float blend(const T* __restrict__ image, Tap tap, int channel) {
    const T *top = image + tap.corner + channel, *bottom = top + tap.below;
    const float left = top[0] + tap.down * ((float)bottom[0] - top[0]);
    const float right = top[tap.right] + tap.down * ((float)bottom[tap.right] - top[tap.right]);
    return left + tap.across * (right - left);
}
