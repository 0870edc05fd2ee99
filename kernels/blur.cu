// The mean over a square, with replicated borders. One block for each tile of each plane.
#include "blur.cuh"

extern "C" __global__ void box(const float* __restrict__ planes, int height, int width, int radius,
                               float* __restrict__ result) {
    const float mean = square_mean(own(planes, height * width), height, width, radius);
    if (thread_x() < width && thread_y() < height) own(result, height * width)[thread_y() * width + thread_x()] = mean;
}
