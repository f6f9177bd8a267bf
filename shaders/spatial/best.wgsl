// Keeps the K best keys so far of this thread's query. With K = 1 there is no list, and `worst` holds the only key.

// One entry for the whole launch, then the saved state of each thread's walk, and then the threads' sorted
// lists, unless those are short. The lists are interleaved, so that neighbouring threads read neighbouring words.
@group(0) @binding(0) var<storage, read_write> scratch: array<vec2<u32>>;
// The results of the queries from `first_row` on.
@group(0) @binding(1) var<storage, read_write> indices: array<u32>;
@group(0) @binding(2) var<storage, read_write> distances: array<u32>;
// The batch elements of the queries, followed by those of the targets.
@group(0) @binding(3) var<storage, read> elements: array<Element>;

var<workgroup> short_lists: array<vec2<u32>, MAX_SHORT_LIST * GROUP>;

// The K-th best key so far, which a key must precede to be kept.
var<private> worst = vec2(NONE, 0u);
// The number of keys so far, up to K.
var<private> found = 0u;

// In a ball query, all targets in the ball tie at 0 and so go by index, and the others can never be kept.
fn key_of(distance: f32, index: u32) -> vec2<u32> {
    if params.is_ball != 0 {
        return vec2(select(NONE, 0u, distance < params.ball), index);
    }
    return vec2(bitcast<u32>(distance), index);
}

// The targets of a batch element. A batch of one target serves every element.
fn targets_of(element: i32) -> Element {
    return elements[params.elements + min(element, params.target_elements - 1)];
}

// Whether a query's results are bound in this launch. Earlier rows wrap around, and fail too.
fn has_results(row: u32) -> bool {
    return row - u32(params.first_row) < u32(params.rows);
}

// The index in `scratch` of one entry of a thread's long list.
fn in_list(thread: u32, rank: u32) -> u32 {
    return 1u + (1u + rank) * u32(params.count) + thread;
}

fn list_entry(thread: u32, rank: u32) -> vec2<u32> {
    if u32(params.k) <= MAX_SHORT_LIST {
        return short_lists[rank * GROUP + thread % GROUP];
    }
    return scratch[in_list(thread, rank)];
}

fn set_list_entry(thread: u32, rank: u32, key: vec2<u32>) {
    if u32(params.k) <= MAX_SHORT_LIST {
        short_lists[rank * GROUP + thread % GROUP] = key;
    } else {
        scratch[in_list(thread, rank)] = key;
    }
}

// Inserts a key into the thread's sorted list, if it is among the K best.
fn offer(thread: u32, key: vec2<u32>) {
    if !precedes(key, worst) {
        return;
    }
    let k = u32(params.k);
    var place = min(found, k - 1u);
    found = place + 1u;
    if k == 1u {
        worst = key;
        return;
    }
    for (; place > 0u && precedes(key, list_entry(thread, place - 1u)); place--) {
        set_list_entry(thread, place, list_entry(thread, place - 1u));
    }
    set_list_entry(thread, place, key);
    if found == k {
        worst = list_entry(thread, k - 1u);
    }
}

// Restores the keys that an earlier launch wrote to the results.
fn read_best(thread: u32, row: u32) {
    let start = (row - u32(params.first_row)) * u32(params.k);
    for (var at = start; at < start + u32(params.k); at++) {
        if indices[at] != NONE {
            offer(thread, vec2(distances[at], indices[at]));
        }
    }
}

// Writes the query's K results. Absent neighbours get index -1 and distance 0.
fn write_best(thread: u32, row: u32) {
    let k = u32(params.k);
    let start = (row - u32(params.first_row)) * k;
    for (var rank = 0u; rank < k; rank++) {
        var key = vec2(0u, NONE);
        if rank < found {
            key = worst;
            if k > 1u {
                key = list_entry(thread, rank);
            }
        }
        distances[start + rank] = key.x;
        indices[start + rank] = key.y;
    }
}
