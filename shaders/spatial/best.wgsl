// The K best keys so far of this thread's query. With K = 1, only `worst` is used.

// One entry for the whole launch, then one for each thread's walk, and then the sorted lists. Those are
// interleaved, so that threads read neighbours.
@group(0) @binding(0) var<storage, read_write> scratch: array<vec2<u32>>;
// The results of the queries from `first_row` on.
@group(0) @binding(1) var<storage, read_write> indices: array<u32>;
@group(0) @binding(2) var<storage, read_write> distances: array<u32>;
// Those of the queries, and then those of the targets.
@group(0) @binding(3) var<storage, read> elements: array<Element>;

// What a key must precede.
var<private> worst = vec2(NONE, 0u);
var<private> found = 0u;

fn key_of(distance: f32, index: u32) -> vec2<u32> {
    if params.is_ball != 0 {
        return vec2(select(NONE, 0u, distance < params.ball), index);
    }
    return vec2(bitcast<u32>(distance), index);
}

fn targets_of(element: i32) -> Element {
    return elements[params.elements + min(element, params.target_elements - 1)];
}

fn has_results(row: u32) -> bool {
    return row - u32(params.first_row) < u32(params.rows);
}

fn in_list(thread: u32, rank: u32) -> u32 {
    return 1u + (1u + rank) * u32(params.count) + thread;
}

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
    for (; place > 0u && precedes(key, scratch[in_list(thread, place - 1u)]); place--) {
        scratch[in_list(thread, place)] = scratch[in_list(thread, place - 1u)];
    }
    scratch[in_list(thread, place)] = key;
    if found == k {
        worst = scratch[in_list(thread, k - 1u)];
    }
}

// Takes up what an earlier launch found.
fn read_best(thread: u32, row: u32) {
    let start = (row - u32(params.first_row)) * u32(params.k);
    for (var at = start; at < start + u32(params.k); at++) {
        if indices[at] != NONE {
            offer(thread, vec2(distances[at], indices[at]));
        }
    }
}

fn write_best(thread: u32, row: u32) {
    let k = u32(params.k);
    let start = (row - u32(params.first_row)) * k;
    for (var rank = 0u; rank < k; rank++) {
        var key = vec2(0u, NONE);
        if rank < found {
            key = worst;
            if k > 1u {
                key = scratch[in_list(thread, rank)];
            }
        }
        distances[start + rank] = key.x;
        indices[start + rank] = key.y;
    }
}
