// Loads discs or spheres as the shapes to draw. Their values are laid out as in src/render/rasterize/ball.rs.

struct Shape {
    values: array<f32, 12>,
}

@group(0) @binding(0) var<storage, read> verts: array<f32>;

fn four_from(at: i32) -> vec4<f32> {
    return vec4(verts[at], verts[at + 1], verts[at + 2], verts[at + 3]);
}

// A disc has only the first four values. There is no loop here, because FXC cannot store to a local array at a
// dynamic index.
fn load_shape(id: i32, first_vertex: i32) -> Shape {
    let start = (id + first_vertex) * params.row_len;
    let ball = four_from(start);
    var lens = vec4(0.0);
    var skew = 0.0;
    if params.row_len > 4 {
        lens = four_from(start + 4);
        skew = verts[start + 8];
    }
    return Shape(array(ball.x, ball.y, ball.z, ball.w, lens.x, lens.y, lens.z, lens.w, skew, 0.0, 0.0, 0.0));
}
