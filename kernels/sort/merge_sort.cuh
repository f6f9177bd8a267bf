// A stable bottom-up merge sort of the indices of rows. Rows are compared lexicographically, and never move.

#define SORT_ARGUMENTS \
    const int *__restrict__ rows, const int *__restrict__ source, int *__restrict__ sorted, const Params params

// Whether row `a` is strictly less than row `b`.
DEVICE bool comes_before(const int* rows, int a, int b, int width) {
    int column = 0;
    while (column + 1 < width && rows[a * width + column] == rows[b * width + column]) column++;
    return rows[a * width + column] < rows[b * width + column];
}

// The first pass: each thread sorts one leaf of LEAF consecutive rows by insertion sort.
KERNEL(128) sort_few(SORT_ARGUMENTS) {
    const int start = thread_index() * LEAF;
    for (int row = start; row < min(start + LEAF, params.len); row++) {
        int place = row;
        for (; place > start && comes_before(rows, row, sorted[place - 1], params.width); place--) {
            sorted[place] = sorted[place - 1];
        }
        sorted[place] = row;
    }
}

// Merges pairs of sorted runs of `params.run` indices. Each thread writes LEAF indices of the result.
KERNEL(128) merge_orders(SORT_ARGUMENTS) {
    const int first = thread_index() * LEAF;
    if (first >= params.len) return;
    const int start = first - first % (2 * params.run);
    const int middle = min(start + params.run, params.len);
    const int end = min(middle + params.run, params.len);
    merge_part(source, sorted, start, middle, end, first, LEAF,
               [&](int a, int b) { return comes_before(rows, a, b, params.width); });
}

// Writes 1 for each sorted row that starts a group of equal rows, and 0 for the others. `source` is the sorted
// order.
KERNEL(128) mark_heads(SORT_ARGUMENTS) {
    const int place = thread_index();
    if (place < params.len) sorted[place] = place == 0 || comes_before(rows, source[place - 1], source[place], params.width);
}
