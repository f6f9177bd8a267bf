//! Builds the faces of the crossed cells, on the host.

use super::cells::Cell;
use super::table;
use crate::Result;
use crate::device::{host, parallel};

const CELLS_PER_TASK: usize = 1 << 13;

/// A grid point in the whole batch, and the axis along which an edge leaves it.
pub(super) type GridEdge = [i32; 2];

/// Which of the three edges that leave a cell's first corner are crossed, with one bit for each axis.
fn crossed_axes(case: u8) -> u8 {
    (0..3).map(|axis| ((case ^ case >> (1 << axis)) & 1) << axis).sum()
}

/// Numbers the vertices, and builds the faces of the crossed `cells`. Returns the edge that each vertex lies on, and
/// the faces.
///
/// A cell owns the vertices on the three edges that leave its first corner. So a face finds each of its vertices in the
/// cell that starts where the vertex's edge does, and needs no hash table.
pub(super) fn triangulate_cells(
    cells: &[Cell],
    triangles: &[Vec<[table::Edge; 3]>],
    [depth, height, width]: [usize; 3],
    unobserved: Option<&[f32]>,
) -> Result<(Vec<GridEdge>, Vec<[u32; 3]>)> {
    let mut edges = Vec::new();
    let mut first_vertices = Vec::new();
    host::reserve(&mut edges, cells.iter().map(|&(_, case)| crossed_axes(case).count_ones() as usize).sum())?;
    host::reserve(&mut first_vertices, cells.len())?;
    for &(at, case) in cells {
        first_vertices.push(edges.len() as u32);
        edges.extend((0..3).filter(|axis| crossed_axes(case) >> axis & 1 == 1).map(|axis| [at as i32, axis]));
    }

    let corner_offsets: [usize; 8] = std::array::from_fn(|corner| {
        (corner & 1) + (corner >> 1 & 1) * width + (corner >> 2) * width * height
    });
    let is_unobserved = |at: usize| {
        unobserved.is_some_and(|marks| corner_offsets.iter().any(|offset| marks[at + offset] != 0.0))
    };

    // A point on a far side of the grid has edges, but is no cell's first corner.
    let triangles_of = |&(at, case): &Cell| {
        let at = at as usize;
        let is_last = at % width + 1 == width
            || at / width % height + 1 == height
            || at / width / height % depth + 1 == depth;
        if is_last || is_unobserved(at) { &[][..] } else { &triangles[usize::from(case)][..] }
    };

    let pieces = Vec::from_iter(cells.chunks(CELLS_PER_TASK));
    let fill = |piece: usize, faces: &mut [[u32; 3]]| {
        // Cells are sorted, so a cursor for each corner finds the cell that starts there by only moving forward.
        let first_at = pieces[piece][0].0 as usize;
        let mut cursors =
            corner_offsets.map(|offset| cells.partition_point(|cell| (cell.0 as usize) < first_at + offset));
        let mut faces = faces.iter_mut();
        for cell in pieces[piece] {
            let mut vertex = |edge: table::Edge| {
                let corner = usize::from(edge.corner);
                let cursor = &mut cursors[corner];
                while (cells[*cursor].0 as usize) < cell.0 as usize + corner_offsets[corner] {
                    *cursor += 1;
                }
                let earlier_axes = crossed_axes(cells[*cursor].1) & ((1 << edge.axis) - 1);
                first_vertices[*cursor] + earlier_axes.count_ones()
            };
            for (triangle, face) in triangles_of(cell).iter().zip(&mut faces) {
                *face = triangle.map(&mut vertex);
            }
        }
    };

    let face_counts = parallel::map(&pieces, |piece| piece.iter().map(|cell| triangles_of(cell).len()).sum());
    let no_room = || host::refused(face_counts.iter().sum::<usize>() * size_of::<[u32; 3]>());
    let (faces, _) = host::filled(&face_counts, fill).ok_or_else(no_room)?;
    Ok((edges, faces))
}
