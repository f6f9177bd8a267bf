// Sums the gradient of each item's outline over its pixels. `slices` workgroups share an item, and each
// adds to a row of its own.

const OUTLINE = 8u;

@group(0) @binding(3) var<storage, read> weights: array<f32>;
@group(0) @binding(4) var<storage, read> last_depths: array<u32>;
@group(0) @binding(5) var<storage, read> last_faces: array<u32>;
@group(0) @binding(6) var<storage, read_write> pulls: array<f32>;

var<workgroup> shares: array<array<f32, OUTLINE>, GROUP_SIZE>;

@compute @workgroup_size(GROUP_SIZE)
fn sum_pulls(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let row = i32(group_index(group));
    if row >= params.items * params.slices {
        return;
    }
    let item = load_item(row / params.slices);
    let size = max(item.last - item.first + 1, vec2(0));
    var sums = array<f32, OUTLINE>();
    let threads = i32(GROUP_SIZE);
    for (var at = row % params.slices * threads + i32(lane); at < size.x * size.y; at += params.slices * threads) {
        let pixel = item.first + vec2(at % size.x, at / size.x);
        let place = params.first_word + place_of(item.image, pixel);
        let weight = weights[place];
        if weight == 0.0 {
            continue;
        }
        var terms = face_pulls(item.shape, pixel_in_image(pixel));
        if counts(item.id, terms[0], vec2(last_faces[place], last_depths[place])) {
            for (var column = 0u; column < OUTLINE; column++) {
                sums[column] += weight * terms[1u + column];
            }
        }
    }

    shares[lane] = sums;
    workgroupBarrier();
    if lane < OUTLINE {
        var total = 0.0;
        for (var thread = 0u; thread < GROUP_SIZE; thread++) {
            total += shares[thread][lane];
        }
        pulls[u32(params.first_pull + row * i32(OUTLINE)) + lane] += total;
    }
}
