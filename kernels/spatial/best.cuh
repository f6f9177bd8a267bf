// Keeps the K best keys so far of this thread's query. With K = 1 there is no list, and `worst` holds the only key.

// The arguments that both searches start with:
// - `scratch` has one entry for the whole launch, then the saved state of each thread's walk, and then the
//   threads' sorted lists, unless those are short enough for shared memory. The lists are interleaved, so that
//   neighbouring threads read neighbouring words.
// - `indices` and `distances` hold the results of the queries from `first_row` on.
// - `elements` holds the batch elements of the queries, followed by those of the targets.
#define SEARCH_ARGUMENTS                                                                          \
    Key *__restrict__ scratch, unsigned *__restrict__ indices, unsigned *__restrict__ distances, \
        const Element *__restrict__ elements

struct Best {
    Key* list;
    // The distance between two entries of the list.
    unsigned stride;
    // The K-th best key so far, which a key must precede to be kept.
    Key worst = Key(NONE) << 32;
    // The number of keys so far, up to K.
    int found = 0;
};

// This thread's empty list.
DEVICE Best no_best(Key* scratch, Key* short_lists, const Params& params) {
    if (unsigned(params.k) <= MAX_SHORT_LIST) return {short_lists + threadIdx.x, GROUP};
    return {scratch + 1 + params.count + thread_index(), unsigned(params.count)};
}

// The targets of a batch element. A batch of one target serves every element.
DEVICE Element targets_of(const Element* elements, int element, const Params& params) {
    return elements[params.elements + min(element, params.target_elements - 1)];
}

// Whether a query's results are bound in this launch. Earlier rows wrap around, and fail too.
DEVICE bool has_results(unsigned row, const Params& params) { return row - params.first_row < unsigned(params.rows); }

// In a ball query, all targets in the ball tie at 0 and so go by index, and the others can never be kept.
DEVICE Key key_of(float distance, unsigned index, const Params& params) {
    if (params.is_ball) return make_key(distance < params.ball ? 0 : NONE, index);
    return make_key(__float_as_uint(distance), index);
}

// Inserts a key into the thread's sorted list, if it is among the K best.
DEVICE void offer(Best& best, Key key, const Params& params) {
    if (key >= best.worst) return;
    size_t place = min(best.found, params.k - 1);
    best.found = place + 1;
    if (params.k == 1) {
        best.worst = key;
        return;
    }
    const size_t stride = best.stride;
    for (; place > 0 && key < best.list[(place - 1) * stride]; place--) {
        best.list[place * stride] = best.list[(place - 1) * stride];
    }
    best.list[place * stride] = key;
    if (best.found == params.k) best.worst = best.list[(params.k - 1) * stride];
}

// Restores the keys that an earlier launch wrote to the results.
DEVICE void read_best(Best& best, unsigned row, const unsigned* indices, const unsigned* distances,
                      const Params& params) {
    const unsigned start = (row - params.first_row) * params.k;
#pragma unroll 1
    for (unsigned at = start; at < start + params.k; at++) {
        if (indices[at] != NONE) offer(best, make_key(distances[at], indices[at]), params);
    }
}

// Writes the query's K results. Absent neighbours get index -1 and distance 0.
DEVICE void write_best(const Best& best, unsigned row, unsigned* indices, unsigned* distances, const Params& params) {
    const unsigned start = (row - params.first_row) * params.k;
    for (int rank = 0; rank < params.k; rank++) {
        const Key key = rank >= best.found ? NONE : params.k == 1 ? best.worst : best.list[size_t(rank) * best.stride];
        distances[start + rank] = key >> 32;
        indices[start + rank] = unsigned(key);
    }
}
