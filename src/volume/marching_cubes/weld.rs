//! Merges the vertices that meet where a value of the grid is exactly the level.

use std::collections::HashMap;

use super::faces::GridEdge;
use crate::Result;
use crate::device::host;

/// Merges all vertices that lie on the same grid point into the first of them. `grid_points` has the point that each
/// vertex lies on, or -1.
///
/// Faces that this collapses are dropped, and so are vertices that are then unused. The order of the rest is kept.
pub(super) fn at_grid_points(
    grid_points: &[i32],
    edges: &mut Vec<GridEdge>,
    faces: &mut Vec<[u32; 3]>,
) -> Result<()> {
    let on_points = grid_points.iter().filter(|&&point| point >= 0).count();
    if on_points == 0 {
        return Ok(());
    }

    let mut first_on_point = HashMap::new();
    host::reserve_entries(&mut first_on_point, on_points)?;
    let merged = grid_points.iter().zip(0..).map(|(&point, vertex)| match point {
        ..0 => vertex,
        _ => *first_on_point.entry(point).or_insert(vertex),
    });
    let merged: Vec<u32> = host::collected(grid_points.len(), merged)?;
    faces.retain_mut(|face| {
        *face = face.map(|vertex| merged[vertex as usize]);
        face[0] != face[1] && face[1] != face[2] && face[2] != face[0]
    });
    drop_unused_vertices(edges, faces)
}

/// Drops the vertices that no face uses, and keeps the order of the rest.
pub(super) fn drop_unused_vertices(edges: &mut Vec<GridEdge>, faces: &mut [[u32; 3]]) -> Result<()> {
    let mut is_used = host::zeros::<u8>(edges.len())?;
    for &vertex in faces.as_flattened() {
        is_used[vertex as usize] = 1;
    }

    let mut new_indices = host::zeros::<u32>(edges.len())?;
    let mut kept = 0;
    for vertex in (0..edges.len()).filter(|&vertex| is_used[vertex] == 1) {
        edges[kept] = edges[vertex];
        new_indices[vertex] = kept as u32;
        kept += 1;
    }
    edges.truncate(kept);
    for vertex in faces.as_flattened_mut() {
        *vertex = new_indices[*vertex as usize];
    }
    Ok(())
}
