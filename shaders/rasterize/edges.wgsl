// Finds the edge between each pixel and its right and lower neighbours, as
// src/render/rasterize/edges/cpu.rs does.

// The face that each pixel shows, or -1.
@group(0) @binding(3) var<storage, read> shown: array<i32>;
// The bits of each pixel's depth. Compared as integers, the -1 of an empty pixel is the farthest.
@group(0) @binding(4) var<storage, read> depths: array<u32>;
// For each edge of each face: twice the adjacent face, plus 1 if that is wound the other way, or -1 if there is
// none.
@group(0) @binding(5) var<storage, read> neighbors: array<i32>;
@group(0) @binding(6) var<storage, read_write> edges: array<i32>;

struct Pixel {
    // The pixel's index in `shown` and `depths`.
    place: i32,
    column: f32,
    row: f32,
}

// Follows the surface that `start` shows along the segment to `end`. It returns the silhouette edge where that
// surface ends, NO_EDGE if it reaches the face that `end` shows, or CROSSING if it passes behind that face.
fn follow(start: Pixel, end: Pixel, first_vertex: i32) -> i32 {
    var id = shown[start.place];
    var face = load_shape(id, first_vertex).values;
    for (var step = 0; step < params.max_steps; step++) {
        let corner = i32(face_exit(face, array(start.column, start.row), array(end.column, end.row))[0]);
        if corner == 3 {
            return CROSSING;
        }
        let neighbor = neighbors[3 * id + corner];
        if neighbor < 0 {
            return 3 * id + corner;
        }

        // The edge is also a silhouette if the next face turns away.
        let facing = face_facing(face)[0];
        face = load_shape(neighbor / 2, first_vertex).values;
        if face_facing(face)[0] != select(facing, -facing, neighbor % 2 == 1) {
            return 3 * id + corner;
        }
        id = neighbor / 2;
        if id == shown[end.place] {
            break;
        }
    }
    return NO_EDGE;
}

// Finds the edge between two pixels that show different faces. It follows the nearer surface first.
fn edge_between(first: Pixel, second: Pixel, first_vertex: i32) -> i32 {
    var near = first;
    var far = second;
    if depths[second.place] < depths[first.place] {
        near = second;
        far = first;
    }
    let found = follow(near, far, first_vertex);
    if found != CROSSING {
        return found;
    }
    if shown[far.place] < 0 {
        return NO_EDGE;
    }
    return follow(far, near, first_vertex);
}

// Each pixel has two threads: the even one looks right, and the odd one looks down.
@compute @workgroup_size(GROUP_SIZE)
fn find_edges(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let pair = i32(group_index(group) * GROUP_SIZE + lane);
    if pair >= params.count {
        return;
    }

    // Lines count the rows of all the window's images.
    let line = pair / 2 / params.width;
    let own = Pixel(
        params.first_word + pair / 2,
        f32(pair / 2 % params.width),
        f32(params.first_row + line % params.rows),
    );
    var next = Pixel(own.place + 1, own.column + 1.0, own.row);
    if pair % 2 == 1 {
        next = Pixel(own.place + params.width, own.column, own.row + 1.0);
    }

    let first_vertex = (params.first_image + line / params.rows) * params.vertex_stride - params.skipped_vertices;
    var edge = NO_EDGE;
    if next.column <= params.last_column && next.row <= params.last_row && shown[own.place] != shown[next.place] {
        edge = edge_between(own, next, first_vertex);
    }
    edges[2 * params.first_word + pair] = edge;
}
