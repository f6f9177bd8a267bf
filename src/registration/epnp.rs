//! Solves the perspective-n-point problem for one camera, on the host.
//!
//! EPnP (Lepetit, Moreno-Noguer and Fua, 2009) gives initial poses, which Levenberg-Marquardt refines. With few or
//! coplanar points several poses fit almost equally well, so 24 axis-aligned rotations are tried as starts too.

use nalgebra::{DMatrix, DVector, Matrix3, Matrix6, Rotation3, Vector2, Vector3, Vector6};

use super::procrustes::Procrustes;

/// A principal axis is dropped if the points' standard deviation along it is below this fraction of the largest.
const LEAST_SPREAD: f64 = 1e-4;
/// The Gauss-Newton steps that find EPnP's combination of null vectors.
const GAUSS_NEWTON_STEPS: usize = 20;
/// The axis-aligned starts are compared on at most this many of the points.
const TRIAL_POINTS: usize = 16;

/// The most steps of Levenberg-Marquardt.
const MAX_STEPS: usize = 200;
const INITIAL_DAMPING: f64 = 1e-6;
const MIN_DAMPING: f64 = 1e-12;
/// Refinement ends if no damping below this reduces the error.
const MAX_DAMPING: f64 = 1e4;
/// The damping grows by this factor after a failed step, and shrinks by it after a successful one.
const DAMPING_FACTOR: f64 = 10.0;
/// Refinement ends when a step reduces the error by less than this fraction.
const MIN_IMPROVEMENT: f64 = 1e-12;
/// The step of central differences, in radians or as a fraction of the distance to the points.
const DIFFERENCE_STEP: f64 = 1e-6;

/// A point in world space, and the position `(X / Z, Y / Z)` at which the camera sees it.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) world: Vector3<f64>,
    pub(super) image: Vector2<f64>,
    pub(super) weight: f64,
}

/// A rigid transform from world space to view space, for column vectors.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    pub(super) rotation: Matrix3<f64>,
    pub(super) translation: Vector3<f64>,
}

impl Pose {
    /// Applies a step in view space: a rotation vector in the first three values, and then a translation.
    fn stepped(self, step: Vector6<f64>) -> Self {
        let turn = Rotation3::new(step.xyz());
        Self {
            rotation: turn * self.rotation,
            translation: turn * self.translation + step.fixed_rows::<3>(3),
        }
    }

    /// Returns half the gradient and half the Gauss-Newton Hessian of the error, with respect to a step.
    fn linearize(self, matches: &[Match]) -> (Vector6<f64>, Matrix6<f64>) {
        let mut gradient = Vector6::zeros();
        let mut hessian = Matrix6::zeros();
        for Match { world, image, weight } in matches {
            let view = self.rotation * world + self.translation;
            for axis in 0..2 {
                let projected = view[axis] / view.z;
                let residual = projected - image[axis];

                // The derivatives of `projected`, with respect to the point in view space and then to the step.
                let mut slope = Vector3::zeros();
                slope[axis] = 1.0 / view.z;
                slope.z = -projected / view.z;
                let jacobian = Vector6::from_iterator(view.cross(&slope).iter().chain(&slope).copied());

                gradient += jacobian * (weight * residual);
                hessian += jacobian * jacobian.transpose() * *weight;
            }
        }
        (gradient, hessian)
    }

    /// The weighted sum of squared reprojection errors. It is infinite if a point is behind the camera, since such a
    /// point would project as its mirror image does.
    fn error(self, matches: &[Match]) -> f64 {
        let error = |Match { world, image, weight }: &Match| {
            let view = self.rotation * world + self.translation;
            if view.z > 0.0 { weight * (view.xy() / view.z - image).norm_squared() } else { f64::INFINITY }
        };
        matches.iter().map(error).sum()
    }

    /// Runs Levenberg-Marquardt from this pose, and returns the error and the pose at a local minimum.
    ///
    /// Steps rotate about `center`, a point in world space. That decouples rotation from translation, however far
    /// the points are from the camera.
    fn refined(mut self, matches: &[Match], center: Vector3<f64>) -> (f64, Self) {
        let mut error = self.error(matches);
        if !error.is_finite() {
            return (error, self);
        }

        let mut damping = INITIAL_DAMPING;
        for _ in 0..MAX_STEPS {
            // Change variables from a step about the camera to a step about the pivot.
            let pivot = self.rotation * center + self.translation;
            let mut about_pivot = Matrix6::identity();
            about_pivot.fixed_view_mut::<3, 3>(3, 0).copy_from(&pivot.cross_matrix());
            let (gradient, hessian) = self.linearize(matches);
            let gradient = about_pivot.tr_mul(&gradient);
            let hessian = about_pivot.tr_mul(&hessian) * about_pivot;

            // Raise the damping until a step reduces the error.
            let attempt = |damping: f64| {
                let damped = hessian + Matrix6::from_diagonal(&hessian.diagonal()) * damping;
                let step = damped.lu().solve(&-gradient)?;
                let rotation = Rotation3::new(step.xyz()) * self.rotation;
                let pose =
                    Self { rotation, translation: pivot + step.fixed_rows::<3>(3) - rotation * center };
                let new_error = pose.error(matches);
                (new_error < error).then_some((new_error, pose, damping))
            };
            let dampings = std::iter::successors(Some(damping), |damping| Some(damping * DAMPING_FACTOR));
            let accepted = dampings.take_while(|&damping| damping < MAX_DAMPING).find_map(attempt);
            let Some((new_error, pose, accepted_damping)) = accepted else { break };

            let has_settled = new_error > error * (1.0 - MIN_IMPROVEMENT);
            error = new_error;
            self = pose;
            damping = (accepted_damping / DAMPING_FACTOR).max(MIN_DAMPING);
            if has_settled {
                break;
            }
        }
        (error, self)
    }

    /// The matrix that maps a change of the error's gradient to the step that keeps this pose optimal.
    ///
    /// By the implicit function theorem, it is minus the inverse of the exact Hessian, which is found here by central
    /// differences of the gradient. It is zero if that Hessian is singular.
    pub(super) fn response(self, matches: &[Match]) -> Matrix6<f64> {
        let depth = (self.rotation * matches[0].world + self.translation).norm();
        let column = |axis: usize| {
            let size = DIFFERENCE_STEP * if axis < 3 { 1.0 } else { depth };
            let [ahead, behind] =
                [size, -size].map(|size| self.stepped(Vector6::ith(axis, size)).linearize(matches).0);
            (behind - ahead) / (2.0 * size)
        };
        Matrix6::from_columns(&[0, 1, 2, 3, 4, 5].map(column)).try_inverse().unwrap_or_default()
    }
}

/// Finds the pose with the least error, from matches whose weights are all above 0. An error is the end of a sentence
/// about the batch element.
pub(super) fn solve(matches: &[Match]) -> Result<Pose, &'static str> {
    if matches.len() < 4 {
        return Err("has fewer than 4 points with a weight");
    }
    let center = matches.iter().map(|pair| pair.world).sum::<Vector3<f64>>() / matches.len() as f64;
    let axes = principal_axes(matches, center);
    if axes.len() < 2 {
        return Err("has its points on one line");
    }

    let mut starts = epnp_starts(matches, center, &axes);
    let trial = Vec::from_iter(matches.iter().step_by(matches.len().div_ceil(TRIAL_POINTS)).copied());
    starts.extend(best_of(axis_aligned_starts(matches, center), &trial, center));
    best_of(starts.into_iter(), matches, center).ok_or("has no pose that fits")
}

/// The principal axes along which the points have extent, each scaled by their standard deviation along it.
fn principal_axes(matches: &[Match], center: Vector3<f64>) -> Vec<Vector3<f64>> {
    let outer_product = |pair: &Match| (pair.world - center) * (pair.world - center).transpose();
    let scatter: Matrix3<f64> = matches.iter().map(outer_product).sum();
    let eigen = (scatter / matches.len() as f64).symmetric_eigen();

    let least_variance = LEAST_SPREAD.powi(2) * eigen.eigenvalues.max();
    (0..3)
        .filter(|&axis| eigen.eigenvalues[axis] > least_variance)
        .map(|axis| eigen.eigenvectors.column(axis) * eigen.eigenvalues[axis].sqrt())
        .collect()
}

/// EPnP's candidate poses.
///
/// The centre and the axes take the place of EPnP's control points. Each point is a known linear combination of them,
/// so their coordinates in view space lie near the null space of a linear system.
fn epnp_starts(matches: &[Match], center: Vector3<f64>, axes: &[Vector3<f64>]) -> Vec<Pose> {
    // Each match gives two equations, `X - u * Z = 0` and `Y - v * Z = 0`, which are summed into the normal matrix.
    let unknowns = 3 + 3 * axes.len();
    let mut normal = DMatrix::zeros(unknowns, unknowns);
    for pair in matches {
        let mut coefficients = vec![1.0];
        coefficients.extend(axes.iter().map(|axis| (pair.world - center).dot(axis) / axis.norm_squared()));
        let coefficients = DVector::from_vec(coefficients);
        for axis in 0..2 {
            let equation = Vector3::ith(axis, 1.0) - Vector3::z() * pair.image[axis];
            let row = coefficients.kronecker(&equation);
            normal.ger(pair.weight, &row, &row, 1.0);
        }
    }

    // The dimension of the null space is unknown, so each is tried. The last singular vectors span it.
    let basis = normal.svd(true, false).u.expect("it was asked for");
    let mut starts = Vec::new();
    for dimension in 1..=axes.len() + 1 {
        let null_vectors = basis.columns(basis.ncols() - dimension, dimension).into_owned();
        for first in 0..dimension {
            starts.extend(pose_of(&rigid_combination(&null_vectors, axes, first), center, axes));
        }
    }
    starts
}

/// Refines every start, and returns the pose with the least finite error.
fn best_of(starts: impl Iterator<Item = Pose>, matches: &[Match], center: Vector3<f64>) -> Option<Pose> {
    let refined = starts.map(|pose| pose.refined(matches, center)).filter(|(error, _)| error.is_finite());
    refined.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pose)| pose)
}

/// Poses with the 24 rotations of a cube. Each puts the points in front of the camera, at about the position and the
/// size at which they are seen.
fn axis_aligned_starts(matches: &[Match], center: Vector3<f64>) -> impl Iterator<Item = Pose> {
    let image_center = matches.iter().map(|pair| pair.image).sum::<Vector2<f64>>() / matches.len() as f64;
    let radius = matches.iter().map(|pair| (pair.world - center).norm()).fold(0.0, f64::max);
    let image_radius = matches.iter().map(|pair| (pair.image - image_center).norm()).fold(1e-9, f64::max);
    // A depth above the radius keeps every point in front of the camera.
    let depth = (radius / image_radius).max(1.5 * radius);
    let view_center = image_center.push(1.0) * depth;

    let directions = || (0..6).map(|side| Vector3::ith(side / 2, if side % 2 == 0 { 1.0 } else { -1.0 }));
    let perpendicular_pairs =
        directions().flat_map(move |x| directions().filter(move |y| x.dot(y) == 0.0).map(move |y| (x, y)));
    perpendicular_pairs.map(move |(x, y)| {
        let rotation = Matrix3::from_columns(&[x, y, x.cross(&y)]);
        Pose { rotation, translation: view_center - rotation * center }
    })
}

/// The linear combination of the columns of `vectors` in which the axes keep their lengths and angles.
///
/// Gauss-Newton finds its weights, which are EPnP's betas, starting from the column `first` alone.
fn rigid_combination(vectors: &DMatrix<f64>, axes: &[Vector3<f64>], first: usize) -> DVector<f64> {
    // Twice the dot product of axes `i` and `j` in view space is a quadratic form of the weights.
    let pairs = Vec::from_iter((0..axes.len()).flat_map(|i| (0..=i).map(move |j| (i, j))));
    let rows = |axis: usize| vectors.rows(3 + 3 * axis, 3);
    let form = |&(i, j): &(usize, usize)| rows(i).transpose() * rows(j) + rows(j).transpose() * rows(i);
    let forms = Vec::from_iter(pairs.iter().map(form));
    let world_dots = DVector::from_iterator(pairs.len(), pairs.iter().map(|&(i, j)| axes[i].dot(&axes[j])));

    // Scale the first column so that its axes have the right total size.
    let size: f64 = axes.iter().map(Vector3::norm_squared).sum();
    let mut weights = DVector::zeros(vectors.ncols());
    weights[first] = (size / vectors.view((3, first), (3 * axes.len(), 1)).norm_squared()).sqrt();

    for _ in 0..GAUSS_NEWTON_STEPS {
        let jacobian =
            DMatrix::from_rows(&Vec::from_iter(forms.iter().map(|form| weights.transpose() * form)));
        let residuals = &jacobian * &weights * 0.5 - &world_dots;
        let normal = jacobian.transpose() * &jacobian;
        let Some(step) = normal.lu().solve(&(jacobian.transpose() * residuals)) else { break };
        weights -= step;
    }
    vectors * weights
}

/// The pose that takes `center` and `axes` nearest to `in_view`, which holds their coordinates in view space.
fn pose_of(in_view: &DVector<f64>, center: Vector3<f64>, axes: &[Vector3<f64>]) -> Option<Pose> {
    // A null vector has no sign of its own, so take the sign that puts the centre in front of the camera.
    let vector = |at: usize| in_view.fixed_rows::<3>(3 * at) * in_view[2].signum();
    let covariance: Matrix3<f64> =
        axes.iter().enumerate().map(|(at, axis)| vector(at + 1) * axis.transpose()).sum();
    if !covariance.iter().all(|value| value.is_finite()) {
        return None;
    }

    let rotation = Procrustes::of(DMatrix::from_column_slice(3, 3, covariance.as_slice()), false).rotation();
    let rotation = Matrix3::from_column_slice(rotation.as_slice());
    Some(Pose { rotation, translation: vector(0) - rotation * center })
}
