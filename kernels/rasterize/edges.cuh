// Finds the edge between each pixel and its right and lower neighbours, as
// src/render/rasterize/edges/cpu.rs does.

struct Tracer {
    const float* __restrict__ verts;
    const int* __restrict__ corners;
    const int* __restrict__ shown;
    const int* __restrict__ neighbors;
    int first_vertex;
};

struct Pixel {
    // Its place in `shown` and `depths`.
    int place;
    float column, row;
};

DEVICE int follow(const Tracer& tracer, Pixel start, Pixel end, const Params& params) {
    int id = tracer.shown[start.place];
    Shape face = load_shape(tracer.verts, tracer.corners, id, tracer.first_vertex, params);
#pragma unroll 1
    for (int step = 0; step < params.max_steps; step++) {
        const int corner = face_exit(face, {{start.column, start.row}}, {{end.column, end.row}}, params)[0];
        if (corner == 3) return CROSSING;
        const int link = tracer.neighbors[3 * id + corner];
        if (link < 0) return 3 * id + corner;
        const float facing = face_facing(face, params)[0];
        face = load_shape(tracer.verts, tracer.corners, link / 2, tracer.first_vertex, params);
        if (face_facing(face, params)[0] != (link % 2 == 1 ? -facing : facing)) return 3 * id + corner;
        id = link / 2;
        if (id == tracer.shown[end.place]) break;
    }
    return NO_EDGE;
}

// Depths are read as bits, so that the -1 of an empty pixel is the farthest.
DEVICE int edge_between(const Tracer& tracer, const unsigned* depths, Pixel first, Pixel second, const Params& params) {
    const bool swaps = depths[second.place] < depths[first.place];
    const Pixel near = swaps ? second : first, far = swaps ? first : second;
    const int found = follow(tracer, near, far, params);
    if (found != CROSSING) return found;
    return tracer.shown[far.place] < 0 ? NO_EDGE : follow(tracer, far, near, params);
}

KERNEL(64) find_edges(const float* __restrict__ verts, const int* __restrict__ corners, const int*,
                      const int* __restrict__ shown, const unsigned* __restrict__ depths,
                      const int* __restrict__ neighbors, int* __restrict__ edges, const Params params) {
    if (thread_index() >= unsigned(params.count)) return;
    const int pair = thread_index(), line = pair / 2 / params.width;
    const Pixel own = {params.first_word + pair / 2, float(pair / 2 % params.width), float(params.first_row + line % params.rows)};
    const Pixel next = pair % 2 == 1 ? Pixel{own.place + params.width, own.column, own.row + 1.0f}
                                     : Pixel{own.place + 1, own.column + 1.0f, own.row};
    const int first_vertex = (params.first_image + line / params.rows) * params.vertex_stride - params.skipped_vertices;
    const bool differs = next.column <= params.last_column && next.row <= params.last_row && shown[own.place] != shown[next.place];
    const Tracer tracer = {verts, corners, shown, neighbors, first_vertex};
    edges[2 * params.first_word + pair] = differs ? edge_between(tracer, depths, own, next, params) : NO_EDGE;
}
