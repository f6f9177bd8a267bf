// Finds the edge between each pixel and its right and lower neighbours, as
// src/render/rasterize/edges/cpu.rs does.

// What a walk across the mesh of one image reads.
struct Tracer {
    const float* __restrict__ verts;
    const int* __restrict__ corners;
    // The face that each pixel shows, or -1.
    const int* __restrict__ shown;
    // For each edge of each face: twice the adjacent face, plus 1 if that is wound the other way, or -1 if there
    // is none.
    const int* __restrict__ neighbors;
    int first_vertex;
};

struct Pixel {
    // The pixel's index in `shown` and `depths`.
    int place;
    float column, row;
};

// Follows the surface that `start` shows along the segment to `end`. It returns the silhouette edge where that
// surface ends, NO_EDGE if it reaches the face that `end` shows, or CROSSING if it passes behind that face.
DEVICE int follow(const Tracer& tracer, Pixel start, Pixel end, const Params& params) {
    int id = tracer.shown[start.place];
    Shape face = load_shape(tracer.verts, tracer.corners, id, tracer.first_vertex, params);
#pragma unroll 1
    for (int step = 0; step < params.max_steps; step++) {
        const int corner = face_exit(face, {{start.column, start.row}}, {{end.column, end.row}}, params)[0];
        if (corner == 3) return CROSSING;
        const int neighbor = tracer.neighbors[3 * id + corner];
        if (neighbor < 0) return 3 * id + corner;

        // The edge is also a silhouette if the next face turns away.
        const float facing = face_facing(face, params)[0];
        face = load_shape(tracer.verts, tracer.corners, neighbor / 2, tracer.first_vertex, params);
        if (face_facing(face, params)[0] != (neighbor % 2 == 1 ? -facing : facing)) return 3 * id + corner;
        id = neighbor / 2;
        if (id == tracer.shown[end.place]) break;
    }
    return NO_EDGE;
}

// Finds the edge between two pixels that show different faces. It follows the nearer surface first. Depths are
// compared as integers, so that the -1 of an empty pixel is the farthest.
DEVICE int edge_between(const Tracer& tracer, const unsigned* depths, Pixel first, Pixel second, const Params& params) {
    const bool swaps = depths[second.place] < depths[first.place];
    const Pixel near = swaps ? second : first, far = swaps ? first : second;
    const int found = follow(tracer, near, far, params);
    if (found != CROSSING) return found;
    return tracer.shown[far.place] < 0 ? NO_EDGE : follow(tracer, far, near, params);
}

// Each pixel has two threads: the even one looks right, and the odd one looks down.
KERNEL(64) find_edges(const float* __restrict__ verts, const int* __restrict__ corners, const int*,
                      const int* __restrict__ shown, const unsigned* __restrict__ depths,
                      const int* __restrict__ neighbors, int* __restrict__ edges, const Params params) {
    if (thread_index() >= unsigned(params.count)) return;
    const int pair = thread_index();

    // Lines count the rows of all the window's images.
    const int line = pair / 2 / params.width;
    const Pixel own = {params.first_word + pair / 2, float(pair / 2 % params.width),
                       float(params.first_row + line % params.rows)};
    const Pixel next = pair % 2 == 1 ? Pixel{own.place + params.width, own.column, own.row + 1.0f}
                                     : Pixel{own.place + 1, own.column + 1.0f, own.row};

    const int first_vertex = (params.first_image + line / params.rows) * params.vertex_stride - params.skipped_vertices;
    const bool differs =
        next.column <= params.last_column && next.row <= params.last_row && shown[own.place] != shown[next.place];
    const Tracer tracer = {verts, corners, shown, neighbors, first_vertex};
    edges[2 * params.first_word + pair] = differs ? edge_between(tracer, depths, own, next, params) : NO_EDGE;
}
