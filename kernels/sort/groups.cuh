// Turns sorted rows into groups of equal rows, with one thread per sorted row. `heads_so_far` counts the rows up to
// and including each one that start a group, so it is the row's group index plus 1.

KERNEL(128) collect_groups(const int* __restrict__ rows, const int* __restrict__ order,
                           const int* __restrict__ heads_so_far, int* __restrict__ distinct, int* __restrict__ inverse,
                           int* __restrict__ spans, const Params params) {
    const int place = thread_index();
    if (place >= params.len) return;

    const int row = order[place];
    const int own = heads_so_far[place] - 1;
    inverse[row] = own;

    // The last row of a group writes where the group ends.
    if (place + 1 == params.len || heads_so_far[place + 1] != own + 1) spans[2 * own + 1] = place + 1;

    // The first row of a group writes where the group starts, and the group's values.
    if (place > 0 && heads_so_far[place - 1] != own) return;
    spans[2 * own] = place;
    for (int column = 0; column < params.width; column++) {
        distinct[own * params.width + column] = rows[row * params.width + column];
    }
}
