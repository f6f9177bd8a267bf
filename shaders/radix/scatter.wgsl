// The words that have one bit for each thread.
const WORDS = DIGITS / 32;

@group(0) @binding(1) var<storage, read> values: array<u32>;
// The running totals of `count_digits`.
@group(0) @binding(2) var<storage, read> ends: array<u32>;
@group(0) @binding(3) var<storage, read_write> sorted_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> sorted_values: array<u32>;

// For each digit, the place of the block's next key.
var<workgroup> places: array<u32, DIGITS>;
// Bit `thread % 32` of word `thread / 32 * DIGITS + digit` is set if that thread's key has that digit.
var<workgroup> holders: array<atomic<u32>, WORDS * DIGITS>;

// The threads take one key each at a time. A key's rank among those of its digit is the number of earlier threads that
// hold the same digit, which keeps the sort stable.
@compute @workgroup_size(GROUP_SIZE)
fn scatter_by_digit(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = i32(group_index(group));
    if block >= params.blocks {
        return;
    }
    let thread = i32(lane);
    let counter = thread * params.blocks + block;
    places[thread] = select(0u, ends[max(counter - 1, 0)], counter > 0);
    for (var word = 0; word < WORDS; word++) {
        atomicStore(&holders[word * DIGITS + thread], 0u);
    }

    let own_bit = 1u << (lane % 32u);
    let end = min((block + 1) * BLOCK_LEN, params.len);
    for (var start = block * BLOCK_LEN; start < end; start += DIGITS) {
        let at = start + thread;
        let key = keys[min(at, end - 1)];
        let digit = digit_of(key);
        workgroupBarrier();
        if at < end {
            atomicOr(&holders[thread / 32 * DIGITS + digit], own_bit);
        }
        workgroupBarrier();
        if at < end {
            var place = places[digit] + countOneBits(atomicLoad(&holders[thread / 32 * DIGITS + digit]) & (own_bit - 1u));
            for (var word = 0; word < thread / 32; word++) {
                place += countOneBits(atomicLoad(&holders[word * DIGITS + digit]));
            }
            sorted_keys[place] = key;
            sorted_values[place] = select(u32(at), values[at], params.has_values != 0);
        }
        workgroupBarrier();

        // Each thread now looks after the digit of its own number.
        for (var word = 0; word < WORDS; word++) {
            places[thread] += countOneBits(atomicExchange(&holders[word * DIGITS + thread], 0u));
        }
    }
}
