// Dropping the pieces of a mask that lie apart from the target. One block for each object, and a thread for each row.
//
// A row is cut into runs, and runs that touch are joined into pieces, each named by its first run. Those near the
// main piece are gathered, and the rest are cleared.
#include "bounds.cuh"

struct Span {
    int parent, start, stop;
    int area;  // with the bounds, that of the piece, if this run names one; 0 once the piece has been gathered
    Bounds bounds;
    int carried, flow_x, flow_y;  // sums over the piece
};

__device__ inline int root_of(const volatile Span* spans, int span) {
    while (spans[span].parent != span) span = spans[span].parent;
    return span;
}

__device__ inline void join(Span* spans, int a, int b) {
    while ((a = root_of(spans, a)) != (b = root_of(spans, b))) {
        const int later = max(a, b);
        b = min(a, b);
        a = atomicMin(&spans[later].parent, b);  // if another thread has joined it meanwhile, join that piece too
    }
}

extern "C" __global__ void __launch_bounds__(MOST_ROWS, 1)
    drop(const int* chosen, const Settings* settings, Measures* measures, const float* __restrict__ carried,
         const float* __restrict__ flow, int side, void* scratch, float* mask) {
    __shared__ int counts[MOST_ROWS];
    __shared__ unsigned long long best;  // the main piece's standing, and the complement of its name
    if (is_skipped(chosen)) return;
    const Settings& s = settings[blockIdx.z];
    const int y = threadIdx.x, per_row = side / 2, first = y * per_row;
    Span* spans = own((Span*)scratch, side * per_row);
    mask = own(mask, side * side);

    int count = 0;
    for (int x = 0; y < side && x < side; ++x) {
        if (!(mask[y * side + x] > 0.5f)) continue;
        const int start = x;
        while (x < side && mask[y * side + x] > 0.5f) ++x;
        spans[first + count] = {first + count, start, x, 0, no_bounds(), 0, 0, 0};
        ++count;
    }
    counts[y] = count;
    float& main_share = measures[blockIdx.z].main_share;
    if (y == 0) best = 0, main_share = 1.0f;
    __syncthreads();
    for (int here = first, above = first - per_row; y > 0 && here < first + count;) {
        if (above == first - per_row + counts[y - 1]) break;
        if (spans[above].start <= spans[here].stop && spans[here].start <= spans[above].stop) join(spans, above, here);
        if (spans[above].stop < spans[here].stop) ++above;
        else ++here;
    }
    __syncthreads();
    for (int span = first; span < first + count; ++span) {
        Span* piece = spans + root_of(spans, span);
        atomicAdd(&piece->area, spans[span].stop - spans[span].start);
        merge_into(&piece->bounds, {spans[span].start, y, spans[span].stop, y + 1});
    }
    __syncthreads();
    float pieces = 0.0f;
    for (int span = first; span < first + count; ++span) pieces += spans[span].parent == span;
    if ((pieces = block_sum(pieces)) < 2.0f) return;

    for (int span = first; span < first + count; ++span) {
        int was_carried = 0, flow_x = 0, flow_y = 0;
        for (int at = y * side + spans[span].start; at < y * side + spans[span].stop; ++at) {
            was_carried += own(carried, side * side)[at] > 0.0f;
            flow_x += (int)(FLOW_STEPS * own(flow, 2 * side * side)[at]);
            flow_y += (int)(FLOW_STEPS * own(flow, 2 * side * side)[side * side + at]);
        }
        Span* piece = spans + root_of(spans, span);
        atomicAdd(&piece->carried, was_carried), atomicAdd(&piece->flow_x, flow_x), atomicAdd(&piece->flow_y, flow_y);
    }
    __syncthreads();
    for (int span = first; span < first + count; ++span) {
        const unsigned long long standing = spans[span].area + CARRIED_WORTH * spans[span].carried;
        atomicMax(&best, standing << 32 | ~(unsigned)span);
    }
    __syncthreads();
    Span& main_piece = spans[~(unsigned)best];

    const float step_x = (float)s.width / side, step_y = (float)s.height / side, pixel_area = step_x * step_y;
    const float main_area = main_piece.area, main_x = main_piece.flow_x / main_area, main_y = main_piece.flow_y / main_area;
    Bounds kept = main_piece.bounds;
    float kept_area = main_area, reach = PIECE_REACH * sqrtf(kept_area * pixel_area);
    const bool is_whole = kept_area * pixel_area >= s.body_area;
    const float speed = measures[blockIdx.z].target_residual;
    const auto is_another_body = [=](const Span& piece) {
        const float dx = (float)piece.flow_x / piece.area - main_x, dy = (float)piece.flow_y / piece.area - main_y;
        const float difference = sqrtf(dx * dx + dy * dy) / FLOW_STEPS;
        const bool is_suspect = piece.carried < CARRIED_SHARE * piece.area || difference > OWN_WAY;
        const bool is_apart = is_suspect && difference + FLOW_NOISE > COMMON_FATE * speed;
        return is_whole && piece.area > LARGE_PIECE * main_area && is_apart;
    };
    __syncthreads();
    if (y == 0) main_piece.area = 0;
    __syncthreads();
    for (int attempt = 0; attempt == 0 || (attempt == 1 && kept_area * pixel_area <= s.whole_area); ++attempt) {
        for (;;) {
            enum { PIECES, AREA, SUMS };
            float gathered[SUMS] = {};
            Bounds grown = kept;
            for (int span = first; span < first + count; ++span) {
                Span& piece = spans[span];
                if (piece.area == 0 || is_another_body(piece)) continue;
                const Bounds b = piece.bounds;
                const float gap_x = max(b.left - kept.right, kept.left - b.right) * step_x;
                const float gap_y = max(b.top - kept.bottom, kept.top - b.bottom) * step_y;
                if (fmaxf(gap_x, gap_y) > reach) continue;
                include(grown, b.left, b.top), include(grown, b.right - 1, b.bottom - 1);
                gathered[PIECES] += 1.0f, gathered[AREA] += piece.area, piece.area = 0;
            }
            block_sums(gathered);
            if (gathered[PIECES] == 0.0f) break;
            kept = block_bounds(grown), kept_area += gathered[AREA];
            if (y == 0) main_share = main_area / kept_area;
            if ((pieces -= gathered[PIECES]) == 1.0f) return;
        }
        reach = SPLIT_REACH * sqrtf(s.whole_area);
    }
    for (int span = first; span < first + count; ++span)
        if (spans[root_of(spans, span)].area)
            for (int x = spans[span].start; x < spans[span].stop; ++x) mask[y * side + x] = 0.0f;
}
