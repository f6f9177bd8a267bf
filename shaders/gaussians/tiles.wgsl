// What the two passes of Gaussian splatting share. A workgroup takes one tile, and loads its splats into workgroup
// memory a batch at a time. src/render/gaussians/composite/gpu launches them.

// The row of each entry's splat.
@group(0) @binding(0) var<storage, read> entries: array<f32>;
// The first entry of each tile.
@group(0) @binding(1) var<storage, read> starts: array<i32>;
// For each pixel of each tile: its transmittance, its `behind`, and its channels.
@group(0) @binding(2) var<storage, read_write> state: array<f32>;

struct Splat {
    shape: array<f32, COLOR>,
    color: array<f32, CHANNELS>,
}

var<workgroup> batch: array<Splat, BATCH>;

// The start and the end of the tile's entries that this launch takes.
fn share_of(tile: i32) -> vec2<i32> {
    let end = starts[params.first_start + tile + 1];
    let start = starts[params.first_start + tile] + params.first_entry;
    return vec2(start, min(start + params.share_len, end));
}

fn tile_corner(tile: i32) -> vec2<f32> {
    let index = params.first_tile + tile;
    return vec2<f32>(vec2(index % params.columns, index / params.columns % params.rows) * TILE_SIDE);
}

fn pixel_center(corner: vec2<f32>, pixel: i32) -> array<f32, 2> {
    return array(corner.x + f32(pixel % TILE_SIDE) + 0.5, corner.y + f32(pixel / TILE_SIDE) + 0.5);
}

// The index in `state` of a pixel's first value.
fn state_of(tile: i32, pixel: i32) -> i32 {
    return (tile * TILE_PIXELS + pixel) * PIXEL_LEN;
}

// Loads `size` entries from `start` on. It ends with a barrier, so every thread must call it.
fn load_batch(start: i32, size: i32, thread: i32) {
    if thread < size {
        let row = (start + thread) * SPLAT_LEN;
        for (var at = 0; at < COLOR; at++) {
            batch[thread].shape[at] = entries[row + at];
        }
        for (var channel = 0; channel < CHANNELS; channel++) {
            batch[thread].color[channel] = entries[row + COLOR + channel];
        }
    }
    workgroupBarrier();
}

fn color_of(slot: i32) -> vec4<f32> {
    return vec4(batch[slot].color[0], batch[slot].color[1], batch[slot].color[2], batch[slot].color[3]);
}

// The channels of the pixel whose state starts at `at`.
fn channels_at(at: i32) -> vec4<f32> {
    return vec4(state[at + 2], state[at + 3], state[at + 4], state[at + 5]);
}
