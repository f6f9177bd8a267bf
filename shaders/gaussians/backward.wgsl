// The backward pass of Gaussian splatting, which sums each entry's moments over its tile without atomics.
//
// The tile is taken in strips with a pixel for each thread. First each thread blends the batch into its pixel, and leaves
// two numbers for each splat in workgroup memory. Then the threads change roles: PARTS of them share each splat, and sum
// those numbers over the strip.

const BATCH = 16;
const STRIP = i32(GROUP_SIZE);
const PARTS = STRIP / BATCH;
// A splat's terms start this far after those of the one before, which keeps the threads that sum them on different banks.
const STRIDE = STRIP + PARTS;

@group(0) @binding(3) var<storage, read_write> moments: array<f32>;

// The transmittance and the `behind` of each pixel.
var<workgroup> progress: array<vec2<f32>, TILE_PIXELS>;
// The gradients of the channels of the strip's pixels.
var<workgroup> gradients: array<vec4<f32>, STRIP>;
// The weight and the gradient of the falloff, for each splat and each pixel of the strip.
var<workgroup> terms: array<vec2<f32>, BATCH * STRIDE>;
// Each thread's share of the moments of its splat.
var<workgroup> shares: array<f32, STRIP * SPLAT_LEN>;

// The moments of a splat, in the order of their row.
struct Moments {
    first: vec2<f32>,
    second: vec3<f32>,
    total: f32,
    color: vec4<f32>,
    absolute: vec2<f32>,
}

// Blends the batch into one pixel, and leaves its terms at `place` of the strip.
fn find_terms(tile: i32, pixel: i32, place: i32, size: i32) {
    let center = pixel_center(tile_corner(tile), pixel);
    let gradient = channels_at(state_of(tile, pixel));
    var own = progress[pixel];
    for (var slot = 0; slot < size; slot++) {
        let influence = dot(gradient, color_of(slot));
        let blend = differentiate_splat(batch[slot].shape, center, array(own.x, own.y, influence));
        terms[slot * STRIDE + place] = vec2(blend[0], blend[1]);
        own = vec2(blend[2], blend[3]);
    }
    progress[pixel] = own;
    gradients[place] = gradient;
}

// Adds every PARTSth pixel of the strip, from `part` on, to the moments of one splat.
fn add_terms(before: Moments, corner: vec2<f32>, first_pixel: i32, slot: i32, part: i32) -> Moments {
    var sums = before;
    let shape = batch[slot].shape;
    for (var place = part; place < STRIP; place += PARTS) {
        let term = terms[slot * STRIDE + place];
        if term.x > 0.0 {
            let center = pixel_center(corner, first_pixel + place);
            let offset = vec2(shape[0] - center[0], shape[1] - center[1]);
            let along = term.y * offset;
            sums.first += along;
            sums.second += vec3(along.x * offset.x, along.x * offset.y, along.y * offset.y);
            sums.total += term.y;
            sums.color += term.x * gradients[place];
            sums.absolute += abs(along.x * vec2(shape[2], shape[3]) + along.y * vec2(shape[3], shape[4]));
        }
    }
    return sums;
}

// Adds up the threads' moments, and writes those of `size` entries from `start` on. Every thread must call it.
fn write_moments(own: Moments, start: i32, size: i32, thread: i32) {
    var row = array(
        own.first.x, own.first.y, own.second.x, own.second.y, own.second.z, own.total,
        own.color.x, own.color.y, own.color.z, own.color.w, own.absolute.x, own.absolute.y,
    );
    for (var column = 0; column < SPLAT_LEN; column++) {
        shares[thread * SPLAT_LEN + column] = row[column];
    }
    workgroupBarrier();
    for (var at = thread; at < size * SPLAT_LEN; at += STRIP) {
        var total = 0.0;
        for (var part = 0; part < PARTS; part++) {
            total += shares[(at / SPLAT_LEN * PARTS + part) * SPLAT_LEN + at % SPLAT_LEN];
        }
        moments[start * SPLAT_LEN + at] = total;
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn sum_moments(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let tile = i32(group_index(group));
    if tile >= params.count / STRIP {
        return;
    }
    let share = share_of(tile);
    if share.x >= share.y {
        return;
    }
    let thread = i32(lane);
    for (var pixel = thread; pixel < TILE_PIXELS; pixel += STRIP) {
        progress[pixel] = vec2(state[state_of(tile, pixel)], state[state_of(tile, pixel) + 1]);
    }

    for (var start = share.x; start < share.y; start += BATCH) {
        var is_open = false;
        for (var pixel = thread; pixel < TILE_PIXELS; pixel += STRIP) {
            is_open = is_open || progress[pixel].x > 0.0;
        }
        if !any_in_group(lane, is_open) {
            break;
        }
        let size = min(BATCH, share.y - start);
        load_batch(start, size, thread);

        var sums = Moments();
        for (var first_pixel = 0; first_pixel < TILE_PIXELS; first_pixel += STRIP) {
            find_terms(tile, first_pixel + thread, thread, size);
            workgroupBarrier();
            if thread / PARTS < size {
                sums = add_terms(sums, tile_corner(tile), first_pixel, thread / PARTS, thread % PARTS);
            }
            workgroupBarrier();
        }
        write_moments(sums, start, size, thread);
    }

    for (var pixel = thread; pixel < TILE_PIXELS; pixel += STRIP) {
        state[state_of(tile, pixel)] = progress[pixel].x;
        state[state_of(tile, pixel) + 1] = progress[pixel].y;
    }
}
