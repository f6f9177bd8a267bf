//! Values at the corners of faces, blended by barycentric coordinates.

use crate::Result;
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};

/// Blends the values at the corners of each fragment's face. `values` has three rows for each face or, if
/// `is_at_vertices`, one row for each vertex.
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

/// Where the values at a face's corners are stored.
#[derive(Clone, Copy)]
pub(crate) enum Corners<'a> {
    /// In three consecutive rows for each face.
    Own,
    /// At the face's vertices. Image `i` reads vertex `v` at row `v + i * stride`.
    Vertices { faces: &'a Array, stride: usize },
}

/// Interpolates `values [rows, C]` at a point on each of `pix_to_face`. The indices are not checked.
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

/// Splits `values [rows, C]` into groups of up to four channels, calls `run` with each group and its width, and joins
/// the results along their last axis.
///
/// A formula has a fixed width, so this lets four versions of it serve any number of channels.
pub(crate) fn by_channels<A: Data>(values: &A, run: impl Fn(&A, usize) -> Result<A>) -> Result<A> {
    const MAX_WIDTH: usize = 4;
    let channels = values.shape()[1];
    ensure!(channels > 0, "attributes", "expected at least one channel");

    let mut results = Vec::new();
    for first in (0..channels).step_by(MAX_WIDTH) {
        let width = MAX_WIDTH.min(channels - first);
        results.push(run(&values.narrow(1, first, width)?, width)?);
    }
    let last_axis = results[0].shape().len() - 1;
    A::concat(&Vec::from_iter(&results), last_axis)
}

/// Interpolates `face_attributes [F, 3, D]` by `barycentric_coords [N, H, W, K, 3]` on the faces
/// `pix_to_face [N, H, W, K]`. The result is `[N, H, W, K, D]`, with 0 where the face is -1.
///
/// Checking the indices makes the host wait for the device. For values at vertices,
/// [`Fragments::interpolate_vertex_attributes`](crate::Fragments::interpolate_vertex_attributes) is faster.
///
/// ```
/// use ferro3d::{Array, Device, interpolate_face_attributes};
///
/// let device = Device::cpu();
/// let face = Array::from_slice::<i32>(&[0], &[1, 1, 1, 1], &device)?;
/// let weights = Array::from_slice(&[0.5, 0.25, 0.25], &[1, 1, 1, 1, 3], &device)?;
/// let corners = Array::from_slice(&[0.0, 4.0, 8.0], &[1, 3, 1], &device)?;
/// assert_eq!(interpolate_face_attributes(&face, &weights, &corners)?.to_vec::<f32>()?, [3.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the shapes do not match, if D is 0, or if `pix_to_face` holds anything but integers from -1 to F - 1.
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

    let corner_values = face_attributes.reshape(&[faces * 3, channels])?;
    interpolate(&pix_to_face, barycentric_coords, Corners::Own, &corner_values)
}
