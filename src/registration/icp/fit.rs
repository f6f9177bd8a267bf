//! The transforms that ICP iterates on, on the host and in doubles.

use nalgebra::{DMatrix, DMatrixView, DVector};

use crate::array::{Data, axes, ensure_shape};
use crate::registration::procrustes::Procrustes;
use crate::registration::{AlignmentOptions, SimilarityTransform, doubles, upload};
use crate::{Device, Result};

/// One batch element's transform on the host, for column vectors, and its error.
pub(super) struct Fit {
    pub(super) rotation: DMatrix<f64>,
    pub(super) translation: DVector<f64>,
    pub(super) scale: f64,
    pub(super) rmse: f64,
}

impl Fit {
    /// Transforms points whose coordinates are stored one point after another.
    pub(super) fn apply<'a>(&self, points: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let dims = self.translation.len();
        let mut moved =
            (&self.rotation * self.scale) * DMatrixView::from_slice(points, dims, points.len() / dims);
        for point in moved.as_mut_slice().chunks_mut(dims) {
            for (value, shift) in point.iter_mut().zip(self.translation.as_slice()) {
                *value += shift;
            }
        }
        Vec::from(moved.data).into_iter()
    }

    /// The least-squares transform from the first point of each pair to the second, by Umeyama's method. There must
    /// be at least one pair.
    pub(super) fn of<'a>(
        pairs: impl ExactSizeIterator<Item = [&'a [f64]; 2]> + Clone,
        dims: usize,
        options: AlignmentOptions,
    ) -> Self {
        let count = pairs.len() as f64;
        let mut sums = [vec![0.0; dims], vec![0.0; dims]];
        for pair in pairs.clone() {
            for (sums, point) in sums.iter_mut().zip(pair) {
                sums.iter_mut().zip(point).for_each(|(sum, value)| *sum += value);
            }
        }
        let [x_mean, y_mean] = sums.map(|sums| DVector::from_vec(sums) / count);

        // The cross-covariance, and each side's sum of squared distances from its mean.
        let mut products = vec![0.0; dims * dims];
        let (mut x_spread, mut y_spread) = (0.0, 0.0);
        for [x, y] in pairs {
            for (axis, column) in products.chunks_exact_mut(dims).enumerate() {
                let (along_x, along_y) = (x[axis] - x_mean[axis], y[axis] - y_mean[axis]);
                for (sum, (y, mean)) in column.iter_mut().zip(y.iter().zip(y_mean.as_slice())) {
                    *sum += along_x * (y - mean);
                }
                x_spread += along_x * along_x;
                y_spread += along_y * along_y;
            }
        }
        let covariance = DMatrix::from_vec(dims, dims, products);

        let rotation = Procrustes::of(covariance.clone(), options.allow_reflection).rotation();
        let agreement = rotation.dot(&covariance);
        let scale = if options.estimate_scale && x_spread > 0.0 { agreement / x_spread } else { 1.0 };

        // The squared error follows from the sums above, without another pass over the points.
        let squared_error = scale * scale * x_spread - 2.0 * scale * agreement + y_spread;
        let rmse = (squared_error.max(0.0) / count).sqrt();
        Self { translation: y_mean - &rotation * x_mean * scale, rotation, scale, rmse }
    }
}

/// Copies the transforms of a batch to the device. Read in row-major order, nalgebra's column-major rotation is its
/// transpose, which is the rotation for row vectors.
pub(super) fn upload_fits<A: Data>(
    fits: &[Fit],
    dims: usize,
    device: &Device,
) -> Result<SimilarityTransform<A>> {
    let batch = fits.len();
    let stacked = |values: fn(&Fit) -> &[f64], shape: &[usize]| {
        A::from_array(&upload(fits.iter().flat_map(values).copied(), shape, device)?)
    };
    Ok(SimilarityTransform {
        rotation: stacked(|fit| fit.rotation.as_slice(), &[batch, dims, dims])?,
        translation: stacked(|fit| fit.translation.as_slice(), &[batch, dims])?,
        scale: stacked(|fit| std::slice::from_ref(&fit.scale), &[batch])?,
    })
}

/// Returns each batch element's initial transform, which is `start` or the identity, with an infinite error.
pub(super) fn first_fits<A: Data>(
    start: Option<&SimilarityTransform<A>>,
    batch: usize,
    dims: usize,
) -> Result<Vec<Fit>> {
    let identity = || Fit {
        rotation: DMatrix::identity(dims, dims),
        translation: DVector::zeros(dims),
        scale: 1.0,
        rmse: f64::INFINITY,
    };
    let Some(SimilarityTransform { rotation, translation, scale }) = start else {
        return Ok((0..batch).map(|_| identity()).collect());
    };

    // The fields are public, so their shapes are checked again.
    SimilarityTransform::new(rotation, translation, scale)?;
    ensure_shape("init_transform's translation", translation, axes![batch, dims])?;

    let (rotations, translations) = (doubles(rotation)?, doubles(translation)?);
    let fit = |((rotation, translation), scale)| Fit {
        rotation: DMatrix::from_column_slice(dims, dims, rotation),
        translation: DVector::from_column_slice(translation),
        scale,
        ..identity()
    };
    Ok(rotations.chunks(dims * dims).zip(translations.chunks(dims)).zip(doubles(scale)?).map(fit).collect())
}
