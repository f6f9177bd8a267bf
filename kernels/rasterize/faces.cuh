// Loads faces as the shapes to draw. `face_setup` is generated from src/render/rasterize/face.rs.

using Shape = Floats<28>;

DEVICE Shape load_shape(const float* verts, const int* corners, int id, int first_vertex, const Params& params) {
    // The first index of a single-sided face has its bits inverted, which makes it negative.
    const int marked = corners[id * 3];
    const int face[3] = {marked < 0 ? ~marked : marked, corners[id * 3 + 1], corners[id * 3 + 2]};
    Floats<1> single_sided;
    single_sided[0] = marked < 0 ? 1.0f : 0.0f;

    Floats<9> xyz;
#pragma unroll
    for (int at = 0; at < 9; at++) xyz[at] = verts[(face[at / 3] + first_vertex) * 3 + at % 3];
    return face_setup(xyz, single_sided, params);
}
