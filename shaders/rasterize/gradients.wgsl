// The backward pass of soft silhouettes, which sums the gradient of each item's outline over its pixels.
//
// `slices` workgroups share an item, and each adds to its own row of `gradients`, so no atomics are needed. A
// launch takes every `item_step`th item from `phase` on, and one share of its pixels. The window's rows start at
// word `first_gradient` of their binding.

// The gradient of each pixel's optical depth.
@group(0) @binding(3) var<storage, read> weights: array<f32>;
@group(0) @binding(4) var<storage, read> last_depths: array<u32>;
@group(0) @binding(5) var<storage, read> last_faces: array<u32>;
@group(0) @binding(6) var<storage, read_write> gradients: array<f32>;

var<workgroup> partial_sums: array<array<f32, OUTLINE>, GROUP_SIZE>;

@compute @workgroup_size(GROUP_SIZE)
fn sum_gradients(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let index = i32(group_index(group)) / params.slices * params.item_step + params.phase;
    let slice = i32(group_index(group)) % params.slices;
    if index >= params.items {
        return;
    }

    let item = load_item(index);
    let size = max(item.last - item.first + 1, vec2(0));
    var sums = array<f32, OUTLINE>();
    let threads = i32(GROUP_SIZE);
    let first = (params.share * params.slices + slice) * threads + i32(lane);
    for (var at = first; at < size.x * size.y; at += params.shares * params.slices * threads) {
        let pixel = item.first + vec2(at % size.x, at / size.x);
        let place = params.first_word + place_of(item.image, pixel);
        let weight = weights[place];
        if is_zero(weight) {
            continue;
        }
        // The first term is the depth, and the others are the gradients.
        var terms = face_gradients(item.shape.values, pixel_in_image(pixel));
        if counts(item.id, terms[0], vec2(last_faces[place], last_depths[place])) {
            for (var column = 0u; column < OUTLINE; column++) {
                sums[column] += weight * terms[1u + column];
            }
        }
    }

    // One thread for each column adds up the workgroup's sums, in a fixed order.
    partial_sums[lane] = sums;
    workgroupBarrier();
    if lane < OUTLINE {
        var total = 0.0;
        for (var thread = 0u; thread < GROUP_SIZE; thread++) {
            total += partial_sums[thread][lane];
        }
        gradients[u32(params.first_gradient + (index * params.slices + slice) * i32(OUTLINE)) + lane] += total;
    }
}
