// The step of a merge sort that one thread does. Its twin is shaders/merge.wgsl.

// Merges the sorted runs [start, middle) and [middle, end), but writes only `len` items from `first` on.
// It finds by halving how many of those before come from each run. Equal items keep their order.
template <class Item, class Less>
DEVICE void merge_part(const Item* source, Item* target, int start, int middle, int end, int first, int len, Less less) {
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
