//! Values at the corners of faces, blended by barycentric coordinates.

use crate::Result;
use crate::array::{Array, Data, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Formula, Int, Recorder, formula};

formula! { static INTERPOLATE_1 = differentiable("interpolate_1", interpolation::<1>); }
formula! { static INTERPOLATE_2 = differentiable("interpolate_2", interpolation::<2>); }
formula! { static INTERPOLATE_3 = differentiable("interpolate_3", interpolation::<3>); }
formula! { static INTERPOLATE_4 = differentiable("interpolate_4", interpolation::<4>); }

fn interpolation<const C: usize>(f: &mut Recorder) {
    let (face, weights) = (f.guard("pix_to_face"), f.input::<Float, 3>("bary_coords"));
    let (at_vertices, per_view) = (f.flag("at_vertices"), f.flag("per_view"));
    let first = f.element() / f.uniform::<Int>("fragments_per_image") * f.uniform::<Int>("stride");
    let (vertices, values) = (f.table::<Int, 3>("faces").row(face), f.table::<Float, C>("values"));
    let [a, b, c] = [0, 1, 2].map(|corner| {
        let vertex = vertices[corner] + per_view.select(first, 0.into());
        values.row(at_vertices.select(vertex, face * 3 + corner as i32))
    });
    f.output::<_, C>(
        "blended",
        std::array::from_fn(|at| a[at] * weights[0] + b[at] * weights[1] + c[at] * weights[2]),
    );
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
    by_channels(
        values,
        [&INTERPOLATE_1, &INTERPOLATE_2, &INTERPOLATE_3, &INTERPOLATE_4],
        |formula, values| {
            let mut call = formula
                .call(pix_to_face.device(), pix_to_face.len())
                .constant("pix_to_face", pix_to_face)
                .int("fragments_per_image", pix_to_face.shape()[1..].iter().product());
            if let Corners::Vertices { faces, stride } = corners {
                call = call
                    .flag("at_vertices", true)
                    .constant("faces", faces)
                    .flag("per_view", stride > 0)
                    .int("stride", stride);
            }
            call.data("bary_coords", bary_coords)
                .data("values", values)
                .run(&[pix_to_face.shape(), &values.shape()[1..]].concat())
        },
    )
}

/// Runs formulas for 1 to 4 channels over `values [rows, C]`, a group at a time, and joins the results.
pub(crate) fn by_channels<A: Data>(
    values: &A,
    formulas: [&'static Formula; 4],
    run: impl Fn(&'static Formula, &A) -> Result<A>,
) -> Result<A> {
    let channels = values.shape()[1];
    ensure!(channels > 0, "attributes", "expected at least one channel");
    let group = |first: usize| {
        let width = formulas.len().min(channels - first);
        run(formulas[width - 1], &values.narrow(1, first, width)?)
    };
    let groups = (0..channels).step_by(formulas.len()).map(group).collect::<Result<Vec<_>>>()?;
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
    let [n, h, w, k] =
        ensure_shape("pix_to_face", pix_to_face, ["N", "H", "W", "K"])?.map(|len| len.to_string());
    ensure_shape("barycentric_coords", barycentric_coords, [&n, &h, &w, &k, "3"])?;
    let [faces, _, channels] = ensure_shape("face_attributes", face_attributes, ["F", "3", "D"])?;
    let pix_to_face = pix_to_face.as_array()?;
    pix_to_face.ensure_indices("pix_to_face", faces)?;
    interpolate(
        &pix_to_face,
        barycentric_coords,
        Corners::Own,
        &face_attributes.reshape(&[faces * 3, channels])?,
    )
}
