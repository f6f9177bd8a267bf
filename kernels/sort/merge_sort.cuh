// Sorts the indices of rows by those rows, and equal rows by index.

#define SORT_ARGUMENTS \
    const int *__restrict__ rows, const int *__restrict__ source, int *__restrict__ sorted, const Params params

DEVICE bool comes_before(const int* rows, int a, int b, int width) {
    int column = 0;
    while (column + 1 < width && rows[a * width + column] == rows[b * width + column]) column++;
    return rows[a * width + column] < rows[b * width + column];
}

// One thread per leaf.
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

// Merges pairs of sorted runs, with one thread per leaf.
KERNEL(128) merge_orders(SORT_ARGUMENTS) {
    const int first = thread_index() * LEAF;
    if (first >= params.len) return;
    const int start = first - first % (2 * params.run);
    const int middle = min(start + params.run, params.len), end = min(middle + params.run, params.len);
    merge_part(source, sorted, start, middle, end, first, LEAF, [&](int a, int b) { return comes_before(rows, a, b, params.width); });
}

// 1 at each sorted row that differs from the one before.
KERNEL(128) mark_heads(SORT_ARGUMENTS) {
    const int place = thread_index();
    if (place < params.len) sorted[place] = place == 0 || comes_before(rows, source[place - 1], source[place], params.width);
}
