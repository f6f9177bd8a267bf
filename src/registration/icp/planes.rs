//! The step of point-to-plane ICP: one Gauss-Newton step in a small rotation and a translation (Low, 2004).

use nalgebra::{DMatrix, DVector, Matrix3, Matrix6, Rotation3, Vector3, Vector6};

use super::fit::Fit;
use crate::array::Data;
use crate::error::ensure;
use crate::registration::{AlignmentOptions, SimilarityTransform, upload};
use crate::spatial::Points;
use crate::{Error, Result};

/// A motion is left out of the step if its curvature is below this share of the greatest, as is sliding along a plane.
const LEAST_CURVATURE: f64 = 1e-9;

/// The unit normals of `y`, after checking that the planes can be used.
pub(super) fn checked_normals<A: Data>(y: &Points<A>, alignment: AlignmentOptions) -> Result<A> {
    let dims = y.shapes.dims();
    ensure!(dims == 3, "point_to_plane", "needs points in 3 dimensions, got {dims}");
    let is_rigid = !alignment.estimate_scale && !alignment.allow_reflection;
    ensure!(is_rigid, "point_to_plane", "cannot scale or mirror");
    let missing = || Error::invalid("y", "has no normals, which point to plane needs; estimate them first");
    let normals = y.normals.as_ref().ok_or_else(missing)?;
    y.layout().ensure_finite("y normals", &normals.as_array()?)?;
    normals.normalize()
}

/// One batch element's step. A motion is six numbers: a rotation vector about `center`, and a translation.
pub(super) struct PlaneStep {
    center: Vector3<f64>,
    /// The pseudo-inverse of the matrix of the normal equations.
    inverse: Matrix6<f64>,
    motion: Vector6<f64>,
    /// The root of the mean squared distance to the planes, before the step.
    rmse: f64,
}

impl PlaneStep {
    /// The step from `fit`, for pairs of an unmoved point and its target, each with the target's normal. There must be at
    /// least one.
    pub(super) fn new<'a>(
        fit: &Fit,
        pairs: impl ExactSizeIterator<Item = ([&'a [f64]; 2], &'a [f64])> + Clone,
    ) -> Self {
        let linear = Matrix3::from_column_slice(fit.rotation.as_slice()) * fit.scale;
        let translation = Vector3::from_column_slice(fit.translation.as_slice());
        let moved = |point: &[f64]| linear * Vector3::from_column_slice(point) + translation;

        // Rotations are about the centroid and in units of the cloud's radius, so they compare with translations.
        let count = pairs.len() as f64;
        let center = pairs.clone().map(|([point, _], _)| moved(point)).sum::<Vector3<f64>>() / count;
        let spread =
            pairs.clone().map(|([point, _], _)| (moved(point) - center).norm_squared()).sum::<f64>() / count;
        let per_radius = if spread > 0.0 { spread.sqrt().recip() } else { 0.0 };
        let units = Matrix6::from_diagonal(&Vector6::new(per_radius, per_radius, per_radius, 1.0, 1.0, 1.0));

        let mut curvature = Matrix6::zeros();
        let mut gradient = Vector6::zeros();
        let mut squared_error = 0.0;
        for ([point, target], normal) in pairs {
            let (point, normal) = (moved(point), Vector3::from_column_slice(normal));
            let height = (point - Vector3::from_column_slice(target)).dot(&normal);
            let torque = (point - center).cross(&normal);
            let slope = Vector6::new(torque.x, torque.y, torque.z, normal.x, normal.y, normal.z);
            curvature += slope * slope.transpose();
            gradient += slope * height;
            squared_error += height * height;
        }

        let eigen = (units * curvature * units).symmetric_eigen();
        let least = LEAST_CURVATURE * eigen.eigenvalues.max();
        let inverted = eigen.eigenvalues.map(|value| if value > least { value.recip() } else { 0.0 });
        let inverse = units
            * eigen.eigenvectors
            * Matrix6::from_diagonal(&inverted)
            * eigen.eigenvectors.transpose()
            * units;
        Self { center, inverse, motion: -inverse * gradient, rmse: (squared_error / count).sqrt() }
    }

    /// `fit`, followed by this step.
    pub(super) fn apply_to(&self, fit: &Fit) -> Fit {
        let turn = Rotation3::new(self.motion.fixed_rows::<3>(0).into_owned()).into_inner();
        let rotation = turn * Matrix3::from_column_slice(fit.rotation.as_slice());
        let from_center = Vector3::from_column_slice(fit.translation.as_slice()) - self.center;
        let translation = turn * from_center + self.center + self.motion.fixed_rows::<3>(3);
        Fit {
            rotation: DMatrix::from_column_slice(3, 3, rotation.as_slice()),
            translation: DVector::from_column_slice(translation.as_slice()),
            scale: fit.scale,
            rmse: self.rmse,
        }
    }
}

/// The last pairs, on the device. Each array has a row for each packed point of `x`.
pub(super) struct Pairs<'a, A> {
    pub(super) x: &'a Points<A>,
    pub(super) partners: &'a A,
    pub(super) normals: &'a A,
    /// It is 1 for the pairs that count.
    pub(super) counts: &'a A,
}

impl<A: Data> Pairs<'_, A> {
    /// Gives the `found` transforms the gradient of one more step from them, and leaves their values as they are. At the
    /// solution that is its own gradient, but for terms as small as the remaining distances.
    pub(super) fn with_gradients(
        &self,
        found: SimilarityTransform<A>,
        steps: &[PlaneStep],
    ) -> Result<SimilarityTransform<A>> {
        let (layout, device) = (self.x.layout(), self.x.shapes.device());
        let (batch, rows) = (layout.len(), layout.total());
        let stacked = |values: fn(&PlaneStep) -> &[f64], shape: &[usize]| {
            A::from_array(&upload(steps.iter().flat_map(values).copied(), shape, device)?)
        };
        let centers = stacked(|step| step.center.as_slice(), &[batch, 3])?;
        let inverses = stacked(|step| step.inverse.as_slice(), &[batch, 6, 6])?;

        let moved = found.transform_packed(&self.x.packed, layout)?;
        let heights = moved.sub(self.partners)?.mul(self.normals)?.sum_axis(1)?.mul(self.counts)?;
        let torques = moved.sub(&layout.spread(&centers)?)?.cross(self.normals)?;
        let slopes = A::concat(&[&torques, self.normals], 1)?;
        let gradients = layout.sums(&slopes.mul(&heights.reshape(&[rows, 1])?)?)?;
        let uphill = gradients.reshape(&[batch, 1, 6])?.matmul(&inverses)?;
        let motion = uphill.detach().sub(&uphill)?;

        // To first order, a rotation vector moves each point, and each row of the rotation, by its cross product with it.
        let (turn, shift) = (motion.narrow(2, 0, 3)?, motion.narrow(2, 3, 3)?);
        let from_center = found.translation.sub(&centers)?.reshape(&[batch, 1, 3])?;
        let change = turn.cross(&from_center)?.add(&shift)?.reshape(&[batch, 3])?;
        Ok(SimilarityTransform {
            rotation: found.rotation.add(&turn.cross(&found.rotation)?)?,
            translation: found.translation.add(&change)?,
            scale: found.scale,
        })
    }
}
