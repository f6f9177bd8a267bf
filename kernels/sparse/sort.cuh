// Sorts the indices of rows by those rows, and equal rows by index.

constexpr int LEAF = 8;

#define SORT_ARGUMENTS \
    const int *__restrict__ rows, const int *__restrict__ order, int *__restrict__ results, const Params params

DEVICE bool is_less(const int* rows, int a, int b, int width) {
    int column = 0;
    while (column + 1 < width && rows[a * width + column] == rows[b * width + column]) column++;
    return rows[a * width + column] < rows[b * width + column];
}

// One thread per leaf.
KERNEL(128) sort_few(SORT_ARGUMENTS) {
    const int start = thread_index() * LEAF;
    for (int row = start; row < min(start + LEAF, params.len); row++) {
        int place = row;
        for (; place > start && is_less(rows, row, results[place - 1], params.width); place--) {
            results[place] = results[place - 1];
        }
        results[place] = row;
    }
}

// Merges pairs of sorted runs. A thread finds where its leaf starts in both, and merges that far.
KERNEL(128) merge_orders(SORT_ARGUMENTS) {
    const int first = thread_index() * LEAF;
    if (first >= params.len) return;
    const int done = first % (2 * params.run), start = first - done;
    const int middle = min(start + params.run, params.len), end = min(middle + params.run, params.len);

    int low = max(done - (end - middle), 0), high = min(done, middle - start);
    while (low < high) {
        const int taken = (low + high) / 2;
        if (is_less(rows, order[middle + done - taken - 1], order[start + taken], params.width)) high = taken;
        else low = taken + 1;
    }
    int left = start + low, right = middle + done - low;
    for (int place = first; place < min(first + LEAF, end); place++) {
        const bool takes_left =
            right == end || (left < middle && !is_less(rows, order[right], order[left], params.width));
        results[place] = order[takes_left ? left : right];
        left += takes_left;
        right += !takes_left;
    }
}

// 1 at each sorted row that differs from the one before.
KERNEL(128) mark_heads(SORT_ARGUMENTS) {
    const int place = thread_index();
    if (place < params.len) results[place] = place == 0 || is_less(rows, order[place - 1], order[place], params.width);
}
