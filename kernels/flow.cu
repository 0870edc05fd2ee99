// The steps of pyramidal Lucas-Kanade flow. One thread per output pixel; blockIdx.z picks the plane where
// planes are independent. A flow is its x plane and then its y plane. Borders replicate.
#include "common.cuh"

// Binomial weights 1, 3, 3, 1 on each axis.
extern "C" __global__ void halve(const float* __restrict__ planes, int height, int width, float* __restrict__ result,
                                 int half_height, int half_width) {
    const int x = thread_x(), y = thread_y();
    if (x >= half_width || y >= half_height) return;
    float total = 0.0f;
    for (int j = 0; j < 4; ++j)
        for (int i = 0; i < 4; ++i) {
            const int row = clamp(2 * y + j - 1, 0, height - 1), column = clamp(2 * x + i - 1, 0, width - 1);
            total += (i % 3 ? 3 : 1) * (j % 3 ? 3 : 1) * planes[(blockIdx.z * height + row) * width + column];
        }
    result[(blockIdx.z * half_height + y) * half_width + x] = total / 64;
}

extern "C" __global__ void double_flow(const float* __restrict__ coarse, int half_height, int half_width,
                                       float* __restrict__ flow, int height, int width) {
    const int x = thread_x(), y = thread_y();
    if (x >= width || y >= height) return;
    const float* plane = coarse + blockIdx.z * half_height * half_width;
    flow[(blockIdx.z * height + y) * width + x] =
        2.0f * bilinear(plane, half_height, half_width, 0.5f * x - 0.25f, 0.5f * y - 0.25f);
}

// Each pixel's share of the normal equations (5 planes), and then the flow itself.
extern "C" __global__ void linearise(const float* __restrict__ pair, const float* __restrict__ flow, int height,
                                     int width, float robustness, float* __restrict__ terms) {
    const int x = thread_x(), y = thread_y(), size = height * width, at = y * width + x;
    if (x >= width || y >= height) return;
    const float u = flow[at], v = flow[size + at], to_x = x + u, to_y = y + v;
    const float error = bilinear(pair + size, height, width, to_x, to_y) - pair[at];
    const float dx = 0.5f * (pair[at + (x < width - 1)] - pair[at - (x > 0)]);
    const float dy = 0.5f * (pair[at + (y < height - 1) * width] - pair[at - (y > 0) * width]);
    const bool inside = to_x >= -0.5f && to_x <= width - 0.5f && to_y >= -0.5f && to_y <= height - 0.5f;
    const float weight = inside ? 1.0f / (1.0f + robustness * (dx * dx + dy * dy + error * error)) : 0.0f;
    const float target = weight * (dx * u + dy * v - error);
    const float values[7] = {weight * dx * dx, weight * dx * dy, weight * dy * dy, dx * target, dy * target, u, v};
#pragma unroll
    for (int k = 0; k < 7; ++k) terms[k * size + at] = values[k];
}

// Solve each window's equations, with a pull towards the window's mean flow.
extern "C" __global__ void solve(const float* __restrict__ means, int size, float smoothness, float* __restrict__ flow) {
    const int at = thread_x();
    if (at >= size) return;
    const float xx = means[at] + smoothness, xy = means[size + at], yy = means[2 * size + at] + smoothness;
    const float p = means[3 * size + at] + smoothness * means[5 * size + at];
    const float q = means[4 * size + at] + smoothness * means[6 * size + at];
    const float inverse = 1.0f / (xx * yy - xy * xy);
    flow[at] = (yy * p - xy * q) * inverse;
    flow[size + at] = (xx * q - xy * p) * inverse;
}

extern "C" __global__ void warp(const float* __restrict__ planes, const float* __restrict__ flow, int height, int width,
                                float* __restrict__ result) {
    const int x = thread_x(), y = thread_y(), size = height * width, at = y * width + x;
    if (x >= width || y >= height) return;
    const float to_x = x + flow[at], to_y = y + flow[size + at];
    const float poison = 0.0f * to_x + 0.0f * to_y;  // NaN where the flow is not finite, for the caller to notice
    result[blockIdx.z * size + at] = bilinear(planes + blockIdx.z * size, height, width, to_x, to_y) + poison;
}
