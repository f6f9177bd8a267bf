// Loads discs or spheres as the shapes to draw. Their values are laid out as in src/render/rasterize/ball.rs.

using Shape = Floats<12>;

DEVICE Shape load_shape(const float* verts, const int*, int id, int first_vertex, const Params& params) {
    Shape shape;
#pragma unroll
    for (int at = 0; at < 12; at++) {
        shape[at] = at < params.row_len ? verts[(id + first_vertex) * params.row_len + at] : 0.0f;
    }
    return shape;
}
