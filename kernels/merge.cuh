// One thread's part of a parallel merge, by the merge path method. Its twin is shaders/merge.wgsl.

// Merges the sorted runs [start, middle) and [middle, end), but writes only `len` items from `first` on. Equal
// items keep their order.
template <class Item, class Less>
DEVICE void merge_part(const Item* source, Item* target, int start, int middle, int end, int first, int len,
                       Less less) {
    // Find by binary search how many of the `done` items before `first` come from the left run.
    const int done = first - start;
    int low = max(done - (end - middle), 0), high = min(done, middle - start);
    while (low < high) {
        const int taken = (low + high) / 2;
        if (less(source[middle + done - taken - 1], source[start + taken])) high = taken;
        else low = taken + 1;
    }

    int left = start + low, right = middle + done - low;
    for (int place = first; place < min(first + len, end); place++) {
        const bool takes_left = right == end || (left < middle && !less(source[right], source[left]));
        target[place] = source[takes_left ? left : right];
        left += takes_left;
        right += !takes_left;
    }
}
