// Loads faces as the shapes to draw. `face_setup` is generated from src/render/rasterize/face.rs.

using Shape = Floats<28>;

DEVICE Shape load_shape(const float* verts, const int* corners, int id, int first_vertex, const Params& params) {
    Floats<9> xyz;
#pragma unroll
    for (int at = 0; at < 9; at++) xyz[at] = verts[(corners[id * 3 + at / 3] + first_vertex) * 3 + at % 3];
    return face_setup(xyz, params);
}
