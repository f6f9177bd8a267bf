// One thread's part of a parallel merge, by the merge path method. Its twin is kernels/merge.cuh.
// The kernel that includes it declares the arrays `source` and `sorted`, and the order `comes_before`.

// Merges the sorted runs [start, middle) and [middle, end), but writes only `len` items from `first` on. Equal
// items keep their order.
fn merge_part(start: i32, middle: i32, end: i32, first: i32, len: i32) {
    // Find by binary search how many of the `done` items before `first` come from the left run.
    let done = first - start;
    var low = max(done - (end - middle), 0);
    var high = min(done, middle - start);
    while low < high {
        let taken = (low + high) / 2;
        if comes_before(source[middle + done - taken - 1], source[start + taken]) {
            high = taken;
        } else {
            low = taken + 1;
        }
    }

    var left = start + low;
    var right = middle + done - low;
    for (var place = first; place < min(first + len, end); place++) {
        let takes_left = right == end || (left < middle && !comes_before(source[right], source[left]));
        sorted[place] = source[select(right, left, takes_left)];
        left += i32(takes_left);
        right += i32(!takes_left);
    }
}
