//! From the convention of OpenGL: column vectors, with +x right, +y up and the camera looking along -z.

use super::image_size::{ImageSize, Screen, size_table};
use super::recorded::Pose;
use super::{Cameras, Projective};
use crate::Result;
use crate::array::{Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs, Table, element_index};
use crate::math::Vector3;
use crate::structures::batch_size;

/// The signs that take a homogeneous point between OpenGL's view space and this crate's.
const HALF_TURN: [f32; 4] = [-1.0, 1.0, -1.0, 1.0];

/// Converts OpenGL's two matrices to row vectors, this crate's axes and its NDC.
#[apply(differentiable!)]
fn cameras_from_opengl(
    out: &mut Outputs,
    view: Table<Float, 16>,
    projection: Table<Float, 16>,
    #[mirrored] image_sizes: Table<Float, 2>,
) {
    let camera = element_index();
    let view = view.row(camera);
    let column = |column: usize| Vector3::from([0, 1, 2].map(|row| view[4 * row + column] * HALF_TURN[row]));
    Pose { rows: [0, 1, 2].map(column), translation: column(3) }.store(out);

    // OpenGL's NDC spans -1 to 1 along both sides of the image, with +x to the right.
    let screen = Screen::new(image_sizes.row(camera));
    let scales = [-screen.center.x / screen.scale, screen.center.y / screen.scale, 1.0.into(), 1.0.into()];
    let projection = projection.row(camera);
    let entry = |row: usize, column: usize| projection[4 * column + row] * HALF_TURN[row] * scales[column];
    out.store::<_, 16>("matrix", std::array::from_fn(|at| entry(at / 4, at % 4)));
}

impl<A: Data> Cameras<A> {
    /// Cameras from OpenGL's `view [N, 4, 4]` and `projection [N, 4, 4]`, for images of these sizes. Any of them may
    /// have a batch size of 1 instead.
    ///
    /// The matrices take column vectors and are indexed by row first, as textbooks and NumPy write them. Transpose one
    /// that is stored column by column, as in glam and GLM. The projection may be perspective or orthographic, and off
    /// centre. Points get the depth that it gives them, but its near and far planes clip nothing.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let matrix = |rows: [[f32; 4]; 4]| Array::from_rows(&rows, &Device::cpu())?.reshape(&[1, 4, 4]);
    /// let view = matrix([[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., -2.], [0., 0., 0., 1.]])?;
    /// let projection = matrix([[1., 0., 0., 0.], [0., 2., 0., 0.], [0., 0., -2., -3.], [0., 0., -1., 0.]])?;
    /// let sizes = [ImageSize { width: 200, height: 100 }];
    /// let cameras = Cameras::from_opengl(&view, &projection, &sizes)?;
    /// let point = Array::from_rows(&[[1.0, 0.5, 0.0]], &Device::cpu())?;
    /// assert_eq!(cameras.transform_points_screen(&point, &sizes)?.to_vec::<f32>()?, [150.0, 25.0, 0.5]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if two batch sizes differ and neither is 1, if an image size has no pixels, if the last
    /// row of a view matrix is not `[0, 0, 0, 1]`, or if the projections are not all of one of those kinds.
    pub fn from_opengl(view: &A, projection: &A, image_sizes: &[ImageSize]) -> Result<Self> {
        let count = batch_size([
            ("view", ensure_shape("view", view, axes!["N", 4, 4])?[0]),
            ("projection", ensure_shape("projection", projection, axes!["N", 4, 4])?[0]),
            ("image_sizes", image_sizes.len()),
        ])?;
        for (index, matrix) in view.as_array()?.to_vec::<f32>()?.as_chunks::<16>().0.iter().enumerate() {
            let last_row = &matrix[12..];
            ensure!(
                last_row.iter().zip([0.0, 0.0, 0.0, 1.0]).all(|(got, want)| (got - want).abs() < 1e-4),
                "view",
                "matrix {index} ends in the row {last_row:?}, not [0, 0, 0, 1]; it may be transposed"
            );
        }

        let sizes = size_table(image_sizes)?;
        let [rotation, translation, matrix] = CamerasFromOpenglArgs { view, projection, image_sizes: &sizes }
            .call(&view.location()?, count)
            .run_all([&[count, 3, 3], &[count, 3], &[count, 4, 4]])?;
        let expected = "a perspective or orthographic projection of column vectors along -z";
        Self::new(&rotation, &translation, Projective::from_argument("projection", &matrix, expected)?)
    }
}
