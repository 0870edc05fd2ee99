// Keeps the GPU busy, so that what the host queues next is all waiting before any of it starts. One thread.
extern "C" __global__ void delay(float* value, int rounds) {
    float x = *value;
    for (int round = 0; round < rounds; ++round) x = 0.5f * x + 1.0f;
    *value = x;
}
