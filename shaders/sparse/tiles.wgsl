// The steps that convolve.wgsl and outer_products.wgsl share: listing pairs, and multiplying two tiles.
//
// A pair is an entry of the kernel map that is not -1. It links a source row to a result row at one kernel offset.

// The length of the axis that a product of two tiles sums over.
const TILE_DEPTH = 16;
// Rows are padded to avoid bank conflicts when threads store down a column.
const LEFT_PITCH = TILE_HEIGHT + 4;
const RIGHT_PITCH = TILE_WIDTH + 4;

@group(0) @binding(0) var<storage, read> sources: array<i32>;
@group(0) @binding(1) var<storage, read> features: array<f32>;
@group(0) @binding(3) var<storage, read_write> results: array<f32>;

var<workgroup> left: array<f32, TILE_DEPTH * LEFT_PITCH>;
var<workgroup> right: array<f32, TILE_DEPTH * RIGHT_PITCH>;
// One bit for each thread, set if its row has a pair.
var<workgroup> has_pair: array<atomic<u32>, GROUP / 32>;
var<workgroup> pair_count: i32;
// The source row of each pair, and its result row counted from the workgroup's first.
var<workgroup> pair_sources: array<i32, GROUP>;
var<workgroup> pair_rows: array<i32, GROUP>;
// The place of this thread's row among the pairs, or -1.
var<private> own_pair: i32;

// Compacts the pairs in one column of the table, for the GROUP rows from `first` on, and returns their number. The
// pairs keep the order of their rows.
fn list_pairs(first: i32, column: i32, lane: i32) -> i32 {
    var source = -1;
    if first + lane < params.rows {
        source = sources[(first + lane) * params.volume + column];
    }

    // Build the bit mask with atomics, where the CUDA twin uses a warp ballot.
    if lane < GROUP / 32 {
        atomicStore(&has_pair[lane], 0u);
    }
    workgroupBarrier();
    let bit = 1u << u32(lane % 32);
    if source >= 0 {
        atomicOr(&has_pair[lane / 32], bit);
    }
    workgroupBarrier();

    // A pair's place in the list is the number of pairs that lower threads have.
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

// Each thread computes a 4 by 4 patch of the product. This gives the patch's first row and first column.
fn corner_of(lane: i32) -> vec2<i32> {
    return 4 * vec2(lane / (TILE_WIDTH / 4), lane % (TILE_WIDTH / 4));
}

// Adds this thread's patch of the product of the two tiles to `sums`, of which `sums[i]` is row `i`. Patches from
// row `height` on are skipped.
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
