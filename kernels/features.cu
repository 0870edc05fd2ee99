// What the outline tracker knows of each pixel's look. One thread for each pixel of each object; borders replicate.
#include "blur.cuh"
#include "records.cuh"

struct Colour {
    float luma, cr, cb;
};

__device__ inline Colour colour_at(const float* __restrict__ rgb, int size) {
    const float red = rgb[0], blue = rgb[2 * size], luma = luma_of(red, rgb[size], blue);
    return {luma, CR_GAIN * (red - luma), CB_GAIN * (blue - luma)};
}

__device__ inline float squared_change(Colour a, Colour b) {
    return (a.luma - b.luma) * (a.luma - b.luma) + (a.cr - b.cr) * (a.cr - b.cr) + (a.cb - b.cb) * (a.cb - b.cb);
}

extern "C" __global__ void differentiate(const int* chosen, const float* __restrict__ rgb, int side,
                                         float* __restrict__ luma, float* __restrict__ features,
                                         float* __restrict__ tensor, float* __restrict__ contrast) {
    const int x = thread_x(), y = thread_y(), size = side * side, at = y * side + x;
    if (is_skipped(chosen) || x >= side || y >= side) return;
    const float* pixel = own(rgb, 3 * size) + at;
    const Colour here = colour_at(pixel, size);
    const Colour right = colour_at(pixel + (x < side - 1), size), below = colour_at(pixel + (y < side - 1) * side, size);
    const float dx = right.luma - colour_at(pixel - (x > 0), size).luma;
    const float dy = below.luma - colour_at(pixel - (y > 0) * side, size).luma;

    features = own(features, FEATURES * size) + at;
    features[LUMA * size] = own(luma, size)[at] = here.luma;
    features[CR * size] = here.cr;
    features[CB * size] = here.cb;
    features[GRADIENT * size] = fabsf(dx) + fabsf(dy);
    tensor = own(tensor, 3 * size) + at;
    tensor[TENSOR_COSINE * size] = dx * dx - dy * dy;
    tensor[TENSOR_SINE * size] = 2.0f * dx * dy;
    tensor[TENSOR_ENERGY * size] = dx * dx + dy * dy;
    contrast = own(contrast, 2 * size) + at;
    contrast[ACROSS * size] = squared_change(here, right);
    contrast[DOWN * size] = squared_change(here, below);
}

extern "C" __global__ void describe(const int* chosen, const Settings* settings, const Measures* measures,
                                    const float* __restrict__ tensor, int side, float* features) {
    if (is_skipped(chosen)) return;
    const Settings& s = settings[blockIdx.z];
    const Measures& m = measures[blockIdx.z];
    const int x = thread_x(), y = thread_y(), size = side * side;
    features = own(features, FEATURES * size), tensor = own(tensor, 3 * size);
    const auto mean = [side](const float* plane, int radius) { return square_mean(plane, side, side, radius); };

    const float mean_luma = mean(features + LUMA * size, MEAN_RADIUS);
    const float texture = __logf(2.0f + mean(features + GRADIENT * size, MEAN_RADIUS));
    const float cr_or_wide_luma =
        s.is_grey ? mean(features + LUMA * size, WIDE_LUMA_RADIUS) : mean(features + CR * size, MEAN_RADIUS);
    const float cb_or_wide_texture = s.is_grey ? __logf(2.0f + mean(features + GRADIENT * size, WIDE_TEXTURE_RADIUS))
                                               : mean(features + CB * size, MEAN_RADIUS);
    const float share = 1.0f / (mean(tensor + TENSOR_ENERGY * size, TENSOR_RADIUS) + 20.0f);
    const float cosine = share * mean(tensor + TENSOR_COSINE * size, TENSOR_RADIUS);
    const float sine = share * mean(tensor + TENSOR_SINE * size, TENSOR_RADIUS);
    if (x >= side || y >= side) return;

    float* pixel = features + y * side + x;
    pixel[MEAN_LUMA * size] = mean_luma;
    pixel[MEAN_CR * size] = cr_or_wide_luma;
    pixel[MEAN_CB * size] = cb_or_wide_texture;
    pixel[TEXTURE * size] = texture;
    pixel[COSINE * size] = cosine;
    pixel[SINE * size] = sine;
    pixel[POSITION_X * size] = (x - m.carried_x) * s.position_x;
    pixel[POSITION_Y * size] = (y - m.carried_y) * s.position_y;
}
