// What both products of a convolution share: the list of a column's pairs, and the product of two tiles.

const TILE_DEPTH = 16;
// Padded, so that threads which store one column use different banks.
const LEFT_PITCH = TILE_HEIGHT + 4;
const RIGHT_PITCH = TILE_WIDTH + 4;

@group(0) @binding(0) var<storage, read> sources: array<i32>;
@group(0) @binding(1) var<storage, read> features: array<f32>;
@group(0) @binding(3) var<storage, read_write> results: array<f32>;

var<workgroup> left: array<f32, TILE_DEPTH * LEFT_PITCH>;
var<workgroup> right: array<f32, TILE_DEPTH * RIGHT_PITCH>;
var<workgroup> has_pair: array<atomic<u32>, GROUP / 32>;
var<workgroup> pair_count: i32;
var<workgroup> pair_sources: array<i32, GROUP>;
var<workgroup> pair_rows: array<i32, GROUP>;
// The place of this thread's row among the pairs, or -1.
var<private> own_pair: i32;

// Lists, in order, the entries of a column in the rows from `first` on, and counts them.
fn list_pairs(first: i32, column: i32, lane: i32) -> i32 {
    var source = -1;
    if first + lane < params.rows {
        source = sources[(first + lane) * params.volume + column];
    }
    if lane < GROUP / 32 {
        atomicStore(&has_pair[lane], 0u);
    }
    workgroupBarrier();
    let bit = 1u << u32(lane % 32);
    if source >= 0 {
        atomicOr(&has_pair[lane / 32], bit);
    }
    workgroupBarrier();
    var place = i32(countOneBits(atomicLoad(&has_pair[lane / 32]) & (bit - 1u)));
    for (var word = 0; word < lane / 32; word++) {
        place += i32(countOneBits(atomicLoad(&has_pair[word])));
    }
    own_pair = select(-1, place, source >= 0);
    if source >= 0 {
        pair_sources[place] = source;
        pair_rows[place] = lane;
    }
    if lane == GROUP - 1 {
        pair_count = place + i32(source >= 0);
    }
    return workgroupUniformLoad(&pair_count);
}

// The first of the 4 rows and of the 4 columns that a thread sums.
fn corner_of(lane: i32) -> vec2<i32> {
    return 4 * vec2(lane / (TILE_WIDTH / 4), lane % (TILE_WIDTH / 4));
}

// Adds the product of the tiles to a thread's sums, of which `sums[i]` is row `i`. Rows from `height` on are idle.
fn multiply_tiles(lane: i32, height: i32, sums: ptr<function, array<vec4<f32>, 4>>) {
    let corner = corner_of(lane);
    workgroupBarrier();
    if corner.x < height {
        for (var depth = 0; depth < TILE_DEPTH; depth++) {
            let a = depth * LEFT_PITCH + corner.x;
            let b = depth * RIGHT_PITCH + corner.y;
            let strip = vec4(right[b], right[b + 1], right[b + 2], right[b + 3]);
            (*sums)[0] = fma(vec4(left[a]), strip, (*sums)[0]);
            (*sums)[1] = fma(vec4(left[a + 1]), strip, (*sums)[1]);
            (*sums)[2] = fma(vec4(left[a + 2]), strip, (*sums)[2]);
            (*sums)[3] = fma(vec4(left[a + 3]), strip, (*sums)[3]);
        }
    }
    workgroupBarrier();
}
