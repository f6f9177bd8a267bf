// Finds the edge between each pixel and its right and lower neighbours, as
// src/render/rasterize/edges/cpu.rs does.

constexpr int NO_EDGE = -1;
constexpr int CROSSING = 0x7fffffff;

struct Tracer {
    const float* __restrict__ verts;
    const int* __restrict__ corners;
    const int* __restrict__ shown;
    const int* __restrict__ neighbors;
};

DEVICE Floats<2> column_and_row(int place, const Params& params) {
    return {{float(place % params.width), float(place / params.width % params.rows)}};
}

DEVICE int follow(const Tracer& tracer, int start, int end, const Params& params) {
    const int first_vertex = start / (params.width * params.rows) * params.vertex_stride;
    int id = tracer.shown[start];
    Shape face = load_shape(tracer.verts, tracer.corners, id, first_vertex, params);
#pragma unroll 1
    for (int step = 0; step < params.max_steps; step++) {
        const int corner = face_exit(face, column_and_row(start, params), column_and_row(end, params), params)[0];
        if (corner == 3) return CROSSING;
        const int link = tracer.neighbors[3 * id + corner];
        if (link < 0) return 3 * id + corner;
        const float facing = face_facing(face, params)[0];
        face = load_shape(tracer.verts, tracer.corners, link / 2, first_vertex, params);
        if (face_facing(face, params)[0] != (link % 2 == 1 ? -facing : facing)) return 3 * id + corner;
        id = link / 2;
        if (id == tracer.shown[end]) break;
    }
    return NO_EDGE;
}

// Depths are read as bits, so that the -1 of an empty pixel is the farthest.
DEVICE int edge_between(const Tracer& tracer, const unsigned* depths, int first, int second, const Params& params) {
    const int near = depths[second] < depths[first] ? second : first, far = first + second - near;
    const int found = follow(tracer, near, far, params);
    if (found != CROSSING) return found;
    return tracer.shown[far] < 0 ? NO_EDGE : follow(tracer, far, near, params);
}

KERNEL(64) find_edges(const float* __restrict__ verts, const int* __restrict__ corners, const int*,
                      const int* __restrict__ shown, const unsigned* __restrict__ depths,
                      const int* __restrict__ neighbors, int* __restrict__ edges, const Params params) {
    const unsigned pair = thread_index();
    if (pair >= unsigned(params.count)) return;
    const bool goes_down = pair % 2 == 1;
    const int own = pair / 2, next = own + (goes_down ? params.width : 1);
    const bool is_inside = (goes_down ? next / params.width % params.rows : next % params.width) != 0;
    const bool differs = is_inside && shown[own] != shown[next];
    edges[pair] = differs ? edge_between({verts, corners, shown, neighbors}, depths, own, next, params) : NO_EDGE;
}
