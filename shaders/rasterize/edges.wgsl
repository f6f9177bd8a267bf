// Finds the edge between each pixel and its right and lower neighbours, as
// src/render/rasterize/edges/cpu.rs does.

const NO_EDGE = -1;
const CROSSING = 0x7fffffff;

@group(0) @binding(3) var<storage, read> shown: array<i32>;
// As bits, so that the -1 of an empty pixel is the farthest.
@group(0) @binding(4) var<storage, read> depths: array<u32>;
@group(0) @binding(5) var<storage, read> neighbors: array<i32>;
@group(0) @binding(6) var<storage, read_write> edges: array<i32>;

fn column_and_row(place: i32) -> array<f32, 2> {
    return array(f32(place % params.width), f32(place / params.width % params.rows));
}

fn follow(start: i32, end: i32) -> i32 {
    let first_vertex = start / (params.width * params.rows) * params.vertex_stride;
    var id = shown[start];
    var face = load_shape(id, first_vertex);
    for (var step = 0; step < params.max_steps; step++) {
        let corner = i32(face_exit(face, column_and_row(start), column_and_row(end))[0]);
        if corner == 3 {
            return CROSSING;
        }
        let link = neighbors[3 * id + corner];
        if link < 0 {
            return 3 * id + corner;
        }
        let facing = face_facing(face)[0];
        face = load_shape(link / 2, first_vertex);
        if face_facing(face)[0] != select(facing, -facing, link % 2 == 1) {
            return 3 * id + corner;
        }
        id = link / 2;
        if id == shown[end] {
            break;
        }
    }
    return NO_EDGE;
}

fn edge_between(first: i32, second: i32) -> i32 {
    let near = select(first, second, depths[second] < depths[first]);
    let far = first + second - near;
    let found = follow(near, far);
    if found != CROSSING {
        return found;
    }
    if shown[far] < 0 {
        return NO_EDGE;
    }
    return follow(far, near);
}

@compute @workgroup_size(GROUP_SIZE)
fn find_edges(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = group_index(group) * GROUP_SIZE + lane;
    if pair >= u32(params.count) {
        return;
    }
    let own = i32(pair / 2u);
    let goes_down = pair % 2u == 1u;
    let next = own + select(1, params.width, goes_down);
    let is_inside = select(next % params.width, next / params.width % params.rows, goes_down) != 0;
    var edge = NO_EDGE;
    if is_inside && shown[own] != shown[next] {
        edge = edge_between(own, next);
    }
    edges[pair] = edge;
}
