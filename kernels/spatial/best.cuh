// The K best keys so far of this thread's query. The sorted lists are interleaved, so that threads
// read neighbours. With K = 1, only `worst` is used.

#define SEARCH_ARGUMENTS                                                                          \
    Key *__restrict__ lists, unsigned *__restrict__ indices, unsigned *__restrict__ distances, \
        const Element *__restrict__ query_elements, const Element *__restrict__ target_elements

struct Best {
    Key* list;
    // What a key must precede.
    Key worst = Key(NONE) << 32;
    int found = 0;
};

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

DEVICE void write_best(const Best& best, unsigned row, unsigned* indices, unsigned* distances, const Params& params) {
    for (int rank = 0; rank < params.k; rank++) {
        const Key key = rank >= best.found ? NONE : params.k == 1 ? best.worst : best.list[size_t(rank) * params.count];
        distances[row * params.k + rank] = key >> 32;
        indices[row * params.k + rank] = unsigned(key);
    }
}
