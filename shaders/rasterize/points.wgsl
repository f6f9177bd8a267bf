// Discs or spheres as the shapes to draw, with the values of src/render/rasterize/ball.rs.

struct Shape {
    values: array<f32, 8>,
}

@group(0) @binding(0) var<storage, read> verts: array<f32>;

fn load_shape(id: i32, first_vertex: i32) -> Shape {
    var shape = Shape();
    for (var at = 0; at < params.row_len; at++) {
        shape.values[at] = verts[(id + first_vertex) * params.row_len + at];
    }
    return shape;
}
