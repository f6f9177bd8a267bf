// The K best keys so far of this thread's query. The sorted lists are interleaved, so that threads
// read neighbours. With K = 1, only `worst` is used.

@group(0) @binding(0) var<storage, read_write> lists: array<vec2<u32>>;
@group(0) @binding(1) var<storage, read_write> indices: array<u32>;
@group(0) @binding(2) var<storage, read_write> distances: array<u32>;
@group(0) @binding(3) var<storage, read> query_elements: array<Element>;
@group(0) @binding(4) var<storage, read> target_elements: array<Element>;

// What a key must precede.
var<private> worst = vec2(NONE, 0u);
var<private> found = 0u;

fn key_of(distance: f32, index: u32) -> vec2<u32> {
    if params.is_ball != 0 {
        return vec2(select(NONE, 0u, distance < params.ball), index);
    }
    return vec2(bitcast<u32>(distance), index);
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
    let stride = u32(params.count);
    for (; place > 0u && precedes(key, lists[(place - 1u) * stride + thread]); place--) {
        lists[place * stride + thread] = lists[(place - 1u) * stride + thread];
    }
    lists[place * stride + thread] = key;
    if found == k {
        worst = lists[(k - 1u) * stride + thread];
    }
}

fn write_best(thread: u32, row: u32) {
    let k = u32(params.k);
    for (var rank = 0u; rank < k; rank++) {
        var key = vec2(0u, NONE);
        if rank < found {
            key = worst;
            if k > 1u {
                key = lists[rank * u32(params.count) + thread];
            }
        }
        distances[row * k + rank] = key.x;
        indices[row * k + rank] = key.y;
    }
}
