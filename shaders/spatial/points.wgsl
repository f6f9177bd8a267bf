// Loads points of any number of dimensions as the 3D positions that trees hold.

const AXES = vec3(0, 1, 2);

@group(0) @binding(0) var<storage, read> coordinates: array<f32>;

// A point's first three coordinates, with zeros for those that it lacks. There is no loop here, because FXC
// cannot compile one that assigns to a vector's components.
fn point_at(row: u32) -> vec3<f32> {
    let at = i32(row) * params.dims + min(AXES, vec3(params.dims - 1));
    return select(vec3(0.0), vec3(coordinates[at.x], coordinates[at.y], coordinates[at.z]), AXES < vec3(params.dims));
}
