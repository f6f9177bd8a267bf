// Reads a corner of a face from `mesh`, which holds the bits of the vertices and then the indices of the corners.
fn corner_at(face: u32, corner: u32) -> vec3<f32> {
    let at = 3u * mesh[u32(params.first_corner) + 3u * face + corner];
    return bitcast<vec3<f32>>(vec3(mesh[at], mesh[at + 1u], mesh[at + 2u]));
}
