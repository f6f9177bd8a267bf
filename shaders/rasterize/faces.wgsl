// Loads faces as the shapes to draw. `face_setup` is generated from src/render/rasterize/face.rs.

// This is a struct because naga translates an alias of an array as a distinct type, which SPIR-V and Metal refuse.
struct Shape {
    values: array<f32, 28>,
}

@group(0) @binding(0) var<storage, read> verts: array<f32>;
@group(0) @binding(1) var<storage, read> corners: array<i32>;

fn load_shape(id: i32, first_vertex: i32) -> Shape {
    // The first index of a single-sided face has its bits inverted, which makes it negative.
    let marked = corners[id * 3];
    let at = (vec3(max(marked, ~marked), corners[id * 3 + 1], corners[id * 3 + 2]) + first_vertex) * 3;
    return Shape(face_setup(array(
        verts[at.x], verts[at.x + 1], verts[at.x + 2],
        verts[at.y], verts[at.y + 1], verts[at.y + 2],
        verts[at.z], verts[at.z + 1], verts[at.z + 2],
    ), array(f32(marked < 0))));
}
