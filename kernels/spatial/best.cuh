// The K best keys so far of this thread's query. With K = 1, only `worst` is used.

// `scratch` has one entry for the whole launch, then one for each thread's walk, and then the sorted
// lists. Those are interleaved, so that threads read neighbours. The results are those of the queries
// from `first_row` on. The elements are those of the queries, and then those of the targets.
#define SEARCH_ARGUMENTS                                                                          \
    Key *__restrict__ scratch, unsigned *__restrict__ indices, unsigned *__restrict__ distances, \
        const Element *__restrict__ elements

struct Best {
    Key* list;
    // What a key must precede.
    Key worst = Key(NONE) << 32;
    int found = 0;
};

DEVICE Best no_best(Key* scratch, const Params& params) { return {scratch + 1 + params.count + thread_index()}; }

DEVICE Element targets_of(const Element* elements, int element, const Params& params) {
    return elements[params.elements + min(element, params.target_elements - 1)];
}

DEVICE bool has_results(unsigned row, const Params& params) { return row - params.first_row < unsigned(params.rows); }

DEVICE Key key_of(float distance, unsigned index, const Params& params) {
    if (params.is_ball) return make_key(distance < params.ball ? 0 : NONE, index);
    return make_key(__float_as_uint(distance), index);
}

DEVICE void offer(Best& best, Key key, const Params& params) {
    if (key >= best.worst) return;
    size_t place = min(best.found, params.k - 1);
    best.found = place + 1;
    if (params.k == 1) {
        best.worst = key;
        return;
    }
    const size_t stride = params.count;
    for (; place > 0 && key < best.list[(place - 1) * stride]; place--) {
        best.list[place * stride] = best.list[(place - 1) * stride];
    }
    best.list[place * stride] = key;
    if (best.found == params.k) best.worst = best.list[(params.k - 1) * stride];
}

// Takes up what an earlier launch found.
DEVICE void read_best(Best& best, unsigned row, const unsigned* indices, const unsigned* distances, const Params& params) {
    const unsigned start = (row - params.first_row) * params.k;
#pragma unroll 1
    for (unsigned at = start; at < start + params.k; at++) {
        if (indices[at] != NONE) offer(best, make_key(distances[at], indices[at]), params);
    }
}

DEVICE void write_best(const Best& best, unsigned row, unsigned* indices, unsigned* distances, const Params& params) {
    const unsigned start = (row - params.first_row) * params.k;
    for (int rank = 0; rank < params.k; rank++) {
        const Key key = rank >= best.found ? NONE : params.k == 1 ? best.worst : best.list[size_t(rank) * params.count];
        distances[start + rank] = key >> 32;
        indices[start + rank] = unsigned(key);
    }
}
