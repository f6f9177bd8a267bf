//! Values at the corners of faces, blended by barycentric coordinates.

use crate::Result;
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};

/// `values` has three rows for each face or, if `is_at_vertices`, one for each vertex.
#[apply(differentiable!)]
fn interpolate_corners<const C: usize>(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    bary_coords: [Float; 3],
    #[optional] faces: Table<Int, 3>,
    values: Table<Float, C>,
    #[uniform] fragments_per_image: Int,
    #[uniform] stride: Int,
    #[uniform] is_at_vertices: Bool,
    #[uniform] is_per_view: Bool,
) {
    let first_vertex = is_per_view.select(element_index() / fragments_per_image * stride, 0.into());
    let vertices = faces.row(pix_to_face);
    let [a, b, c] = [0, 1, 2].map(|corner| {
        values.row(is_at_vertices.select(vertices[corner] + first_vertex, pix_to_face * 3 + corner as i32))
    });
    let [u, v, w] = bary_coords;
    out.store::<_, C>("blended", std::array::from_fn(|at| a[at] * u + b[at] * v + c[at] * w));
}

/// Where the values of a face's corners are.
#[derive(Clone, Copy)]
pub(crate) enum Corners<'a> {
    /// In three rows for each face.
    Own,
    /// At its vertices, which lie `stride` rows further on for each image.
    Vertices { faces: &'a Array, stride: usize },
}

/// `values [rows, C]` at each of `pix_to_face`, whose indices the caller vouches for.
pub(crate) fn interpolate<A: Data>(
    pix_to_face: &Array,
    bary_coords: &A,
    corners: Corners<'_>,
    values: &A,
) -> Result<A> {
    let (faces, stride) = match corners {
        Corners::Own => (None, 0),
        Corners::Vertices { faces, stride } => (Some(faces), stride),
    };
    by_channels(values, |values, channels| {
        let args = InterpolateCornersArgs {
            pix_to_face,
            bary_coords,
            faces,
            values,
            fragments_per_image: pix_to_face.shape()[1..].iter().product(),
            stride,
            is_at_vertices: faces.is_some(),
            is_per_view: stride > 0,
        };
        args.call(channels, pix_to_face.device(), pix_to_face.len())
            .run(&[pix_to_face.shape(), &[channels]].concat())
    })
}

/// Calls `run` on groups of up to four channels of `values [rows, C]`, and their number, and joins the results.
pub(crate) fn by_channels<A: Data>(values: &A, run: impl Fn(&A, usize) -> Result<A>) -> Result<A> {
    const GROUP: usize = 4;
    let channels = values.shape()[1];
    ensure!(channels > 0, "attributes", "expected at least one channel");
    let group = |first: usize| {
        let width = GROUP.min(channels - first);
        run(&values.narrow(1, first, width)?, width)
    };
    let groups = (0..channels).step_by(GROUP).map(group).collect::<Result<Vec<_>>>()?;
    A::concat(&groups.iter().collect::<Vec<_>>(), groups[0].shape().len() - 1)
}

/// `[N, H, W, K, D]`: `face_attributes [F, 3, D]` blended by `barycentric_coords [N, H, W, K, 3]` at
/// the faces `pix_to_face [N, H, W, K]`, with 0 where that is -1.
///
/// Checking the indices makes the host wait for the device. For values at vertices,
/// [`Fragments::interpolate_vertex_attributes`](crate::Fragments::interpolate_vertex_attributes) is faster.
pub fn interpolate_face_attributes<A: Data>(
    pix_to_face: &A,
    barycentric_coords: &A,
    face_attributes: &A,
) -> Result<A> {
    let [n, h, w, k] = ensure_shape("pix_to_face", pix_to_face, axes!["N", "H", "W", "K"])?;
    ensure_shape("barycentric_coords", barycentric_coords, axes![n, h, w, k, 3])?;
    let [faces, _, channels] = ensure_shape("face_attributes", face_attributes, axes!["F", 3, "D"])?;
    let pix_to_face = pix_to_face.as_array()?;
    pix_to_face.ensure_indices("pix_to_face", faces)?;
    interpolate(
        &pix_to_face,
        barycentric_coords,
        Corners::Own,
        &face_attributes.reshape(&[faces * 3, channels])?,
    )
}
