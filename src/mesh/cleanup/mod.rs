//! Cleaning up and simplifying meshes. The host works out each change, and the device then gathers the new arrays.

mod components;
mod decimate;
mod orient;
mod removal;
mod report;
mod weld;

pub use components::Components;
pub use decimate::DecimateOptions;
pub use report::MeshReport;
pub use weld::WeldOptions;

use glam::{DVec3, Vec3};

/// The corners of a face, in doubles.
fn triangle(verts: &[[f32; 3]], face: [u32; 3]) -> [DVec3; 3] {
    face.map(|vertex| Vec3::from(verts[vertex as usize]).as_dvec3())
}

/// The vector along a triangle's normal whose length is its area.
fn vector_area([a, b, c]: [DVec3; 3]) -> DVec3 {
    (b - a).cross(c - a) / 2.0
}

/// Whether a face has the same vertex at two of its corners.
fn repeats_a_vertex([a, b, c]: [u32; 3]) -> bool {
    a == b || b == c || c == a
}
