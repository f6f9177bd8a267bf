//! Makes meshes on a GPU without reading their faces back, for training steps in which the faces change.

use std::sync::Arc;

use super::Meshes;
use crate::array::{Array, DType, Data, Mirrored, Report, defer_index_check, forward_only};
use crate::formula::{Int, Outputs};
use crate::structures::{Ragged, Topology};
use crate::{Error, Result};

/// Turns an index into one mesh's `len` vertices into a packed one. An index that is out of range becomes the mesh's
/// first, so that kernels stay within their arrays until the deferred check is reported.
#[apply(forward_only!)]
fn pack_corners(out: &mut Outputs, corners: Int, #[uniform] start: Int, #[uniform] len: Int) {
    let is_in_range = !corners.less(0) & corners.less(len);
    out.store("packed", [is_in_range.select(corners + start, start)]);
}

impl<A: Data> Meshes<A> {
    /// A batch from the vertices and the faces of each mesh, with deferred checks of their values.
    ///
    /// Returns `None` unless the vertices have gradients, and all arrays are on one GPU and have the right forms. The
    /// usual constructors then do the work, or say what is wrong.
    pub(super) fn without_waiting(verts: &[&A], faces: &[&A]) -> Result<Option<Self>> {
        if Report::for_inputs(verts) == Report::AtOnce || verts.len() != faces.len() {
            return Ok(None);
        }
        let device = &verts[0].location()?;
        let Some(gpu) = device.gpu() else { return Ok(None) };
        let rows_of = |part: &&A, is_indices: bool| {
            let is_here = part.location().is_ok_and(|location| location == *device);
            let fits = is_here && (part.element_type() == DType::I32) == is_indices;
            match fits.then(|| part.shape())?[..] {
                [rows, 3] if rows > 0 => Some(rows),
                _ => None,
            }
        };
        let vert_counts: Option<Vec<_>> = verts.iter().map(|part| rows_of(part, false)).collect();
        let face_counts: Option<Vec<_>> = faces.iter().map(|part| rows_of(part, true)).collect();
        let (Some(vert_counts), Some(face_counts)) = (vert_counts, face_counts) else { return Ok(None) };
        let vert_layout = Ragged::new("verts", vert_counts)?;
        let face_layout = Ragged::new("faces", face_counts)?;

        let verts = A::concat(verts, 0)?;
        vert_layout.check_finite("verts", &verts.as_array()?, Report::AtNextWait)?;

        let mut packed = Vec::new();
        for (mesh, (corners, rows)) in faces.iter().zip(vert_layout.ranges()).enumerate() {
            let corners = &corners.as_array()?;
            let len = rows.len();
            let problem = format_args!(
                "mesh {mesh} had an index out of range for {len} vertices, in an earlier call with gradients"
            );
            defer_index_check(gpu, corners, len, Error::invalid("faces", problem))?;
            let args = PackCornersArgs::<Array> { corners, start: rows.start, len };
            packed.push(args.call(device, corners.len()).run(corners.shape())?);
        }
        let corners = Mirrored::of_gpu(Array::concat(&Vec::from_iter(&packed), 0)?);
        Self::assemble(verts, Arc::new(Topology::of_corners(vert_layout, face_layout, corners)), None)
            .map(Some)
    }
}
