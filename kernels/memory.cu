// Copy and clear buffers of any type. One thread per item; 4-byte items, the usual case, move as words.
#include "common.cuh"

extern "C" __global__ void copy_items(const void* source, void* target, long long count, int item_bytes) {
    const long long item = thread_item();
    if (item >= count) return;
    if (item_bytes == 4) {
        ((unsigned*)target)[item] = ((const unsigned*)source)[item];
        return;
    }
    for (long long at = item * item_bytes; at < (item + 1) * item_bytes; ++at)
        ((char*)target)[at] = ((const char*)source)[at];
}

extern "C" __global__ void clear_items(void* target, long long count, int item_bytes) {
    const long long item = thread_item();
    if (item >= count) return;
    for (long long at = item * item_bytes; at < (item + 1) * item_bytes; ++at) ((char*)target)[at] = 0;
}
