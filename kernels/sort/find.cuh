// A binary search with one thread per query and offset. It writes the index of the row `query + offset` among the
// sorted rows, or -1 if that row is absent.

// Compares a row with `query + offset` lexicographically. Returns -1 if the row is less, 0 if equal and 1 if
// greater.
DEVICE int compare(const int* row, const int* query, const int* offset, int width) {
    for (int column = 0; column < width; column++) {
        const int value = row[column], wanted = query[column] + offset[column];
        if (value != wanted) return value < wanted ? -1 : 1;
    }
    return 0;
}

KERNEL(128) find_rows(const int* __restrict__ sorted, const int* __restrict__ queries, const int* __restrict__ offsets,
                      int* __restrict__ table, const Params params) {
    const unsigned thread = thread_index();
    if (thread >= unsigned(params.count)) return;

    const int* query = queries + thread / params.volume * params.width;
    const int* offset = offsets + thread % params.volume * params.width;
    int low = 0, high = params.len, found = -1;
    while (low < high && found < 0) {
        const int middle = (low + high) / 2;
        const int side = compare(sorted + middle * params.width, query, offset, params.width);
        if (side == 0) found = middle;
        else if (side < 0) low = middle + 1;
        else high = middle;
    }
    table[thread] = found;
}
