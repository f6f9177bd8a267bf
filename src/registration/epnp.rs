//! One camera's pose from its points: EPnP (Lepetit, Moreno-Noguer and Fua, 2009), then Levenberg-Marquardt.
//!
//! Few or flat points leave several poses that fit nearly alike, so more starts than EPnP's are refined.

use nalgebra::{DMatrix, DVector, Matrix3, Matrix6, Rotation3, Vector2, Vector3, Vector6};

use super::procrustes::Procrustes;

/// An axis along which points spread by less than this share of the widest is not there.
const LEAST_SPREAD: f64 = 1e-4;
const REFINEMENTS: usize = 20;
const MOST_STEPS: usize = 200;
/// The other starts are tried on at most this many of the points.
const TRIAL_POINTS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) world: Vector3<f64>,
    pub(super) image: Vector2<f64>,
    pub(super) weight: f64,
}

/// From world space to view space, for columns.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    pub(super) rotation: Matrix3<f64>,
    pub(super) translation: Vector3<f64>,
}

impl Pose {
    /// Turned and then moved in view space.
    fn stepped(self, step: Vector6<f64>) -> Self {
        let turn = Rotation3::new(step.xyz());
        Self {
            rotation: turn * self.rotation,
            translation: turn * self.translation + step.fixed_rows::<3>(3),
        }
    }

    /// Half the gradient and half the Gauss-Newton Hessian of the error, with respect to a step.
    fn linearize(self, matches: &[Match]) -> (Vector6<f64>, Matrix6<f64>) {
        let (mut gradient, mut hessian) = (Vector6::zeros(), Matrix6::zeros());
        for Match { world, image, weight } in matches {
            let view = self.rotation * world + self.translation;
            for axis in 0..2 {
                let (seen, mut slope) = (view[axis] / view.z, Vector3::zeros());
                (slope[axis], slope.z) = (1.0 / view.z, -seen / view.z);
                let (row, gap) = (
                    Vector6::from_iterator(view.cross(&slope).iter().chain(&slope).copied()),
                    seen - image[axis],
                );
                gradient += row * (weight * gap);
                hessian += row * row.transpose() * *weight;
            }
        }
        (gradient, hessian)
    }

    /// The weighted squared error. It is infinite if a point is behind the camera, where it projects as its mirror image.
    fn error(self, matches: &[Match]) -> f64 {
        let error = |Match { world, image, weight }: &Match| {
            let view = self.rotation * world + self.translation;
            if view.z > 0.0 { weight * (view.xy() / view.z - image).norm_squared() } else { f64::INFINITY }
        };
        matches.iter().map(error).sum()
    }

    /// The nearest best pose, and its error. Steps turn about `center`, in world space, which keeps turning and
    /// moving apart however far off the points are.
    fn refined(mut self, matches: &[Match], center: Vector3<f64>) -> (f64, Self) {
        let (mut error, mut damping) = (self.error(matches), 1e-6);
        for _ in 0..if error.is_finite() { MOST_STEPS } else { 0 } {
            let pivot = self.rotation * center + self.translation;
            let mut about_pivot = Matrix6::identity();
            about_pivot.fixed_view_mut::<3, 3>(3, 0).copy_from(&pivot.cross_matrix());
            let (gradient, hessian) = self.linearize(matches);
            let (gradient, hessian) =
                (about_pivot.tr_mul(&gradient), about_pivot.tr_mul(&hessian) * about_pivot);

            let attempt = |damping: f64| {
                let step = (hessian + Matrix6::from_diagonal(&hessian.diagonal()) * damping)
                    .lu()
                    .solve(&-gradient)?;
                let rotation = Rotation3::new(step.xyz()) * self.rotation;
                let pose =
                    Self { rotation, translation: pivot + step.fixed_rows::<3>(3) - rotation * center };
                Some((pose.error(matches), pose, damping)).filter(|(new_error, ..)| *new_error < error)
            };
            let dampings = std::iter::successors(Some(damping), |damping| Some(damping * 10.0));
            let Some(better) = dampings.take_while(|&damping| damping < 1e4).find_map(attempt) else { break };
            let has_settled = better.0 > error * (1.0 - 1e-12);
            (error, self, damping) = (better.0, better.1, (better.2 / 10.0).max(1e-12));
            if has_settled {
                break;
            }
        }
        (error, self)
    }

    /// How the best pose steps when the gradient changes: minus the inverse of the true Hessian.
    pub(super) fn response(self, matches: &[Match]) -> Matrix6<f64> {
        let depth = (self.rotation * matches[0].world + self.translation).norm();
        let column = |axis: usize| {
            let size = 1e-6 * if axis < 3 { 1.0 } else { depth };
            let [ahead, behind] =
                [size, -size].map(|size| self.stepped(Vector6::ith(axis, size)).linearize(matches).0);
            (behind - ahead) / (2.0 * size)
        };
        Matrix6::from_columns(&[0, 1, 2, 3, 4, 5].map(column)).try_inverse().unwrap_or_default()
    }
}

/// From matches with weights above 0.
pub(super) fn solve(matches: &[Match]) -> Result<Pose, &'static str> {
    if matches.len() < 4 {
        return Err("has fewer than 4 points with a weight");
    }
    let center = matches.iter().map(|pair| pair.world).sum::<Vector3<f64>>() / matches.len() as f64;
    let spread = matches
        .iter()
        .map(|pair| (pair.world - center) * (pair.world - center).transpose())
        .sum::<Matrix3<f64>>();
    let eigen = (spread / matches.len() as f64).symmetric_eigen();
    let has_extent = |axis: &usize| eigen.eigenvalues[*axis] > LEAST_SPREAD.powi(2) * eigen.eigenvalues.max();
    let axes = Vec::from_iter(
        (0..3)
            .filter(has_extent)
            .map(|axis| eigen.eigenvectors.column(axis) * eigen.eigenvalues[axis].sqrt()),
    );
    if axes.len() < 2 {
        return Err("has its points on one line");
    }

    // The unknowns are the centre and the axes in view space, of which each point is a known sum.
    let shares = |pair: &Match| {
        Vec::from_iter(
            [1.0]
                .into_iter()
                .chain(axes.iter().map(|axis| (pair.world - center).dot(axis) / axis.norm_squared())),
        )
    };
    let mut normal = DMatrix::zeros(3 + 3 * axes.len(), 3 + 3 * axes.len());
    for (pair, axis) in matches.iter().flat_map(|pair| [(pair, 0), (pair, 1)]) {
        let across = Vector3::ith(axis, 1.0) - Vector3::z() * pair.image[axis];
        let row = DVector::from_vec(shares(pair)).kronecker(&across);
        normal.ger(pair.weight, &row, &row, 1.0);
    }
    let basis = normal.svd(true, false).u.expect("it was asked for");
    let last = basis.ncols() - 1;
    let candidates = (1..=axes.len() + 1).flat_map(|count| {
        let vectors = basis.columns(last + 1 - count, count).into_owned();
        (0..count).map(|first| pose_of(&rigid_sum(&vectors, &axes, first), center, &axes)).collect::<Vec<_>>()
    });
    let trial = Vec::from_iter(matches.iter().step_by(matches.len().div_ceil(TRIAL_POINTS)).copied());
    let turned = best_of(turned_starts(matches, center), &trial, center);
    best_of(candidates.flatten().chain(turned), matches, center).ok_or("has no pose that fits")
}

fn best_of(starts: impl Iterator<Item = Pose>, matches: &[Match], center: Vector3<f64>) -> Option<Pose> {
    let refined = starts.map(|pose| pose.refined(matches, center)).filter(|(error, _)| error.is_finite());
    refined.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pose)| pose)
}

/// The 24 turns of a cube, each with the points in front of the camera, about where and as large as they are seen.
fn turned_starts(matches: &[Match], center: Vector3<f64>) -> impl Iterator<Item = Pose> {
    let seen_center = matches.iter().map(|pair| pair.image).sum::<Vector2<f64>>() / matches.len() as f64;
    let radius = matches.iter().map(|pair| (pair.world - center).norm()).fold(0.0, f64::max);
    let seen_radius = matches.iter().map(|pair| (pair.image - seen_center).norm()).fold(1e-9, f64::max);
    let place = seen_center.push(1.0) * (radius / seen_radius).max(1.5 * radius);

    let directions = || (0..6).map(|side| Vector3::ith(side / 2, if side % 2 == 0 { 1.0 } else { -1.0 }));
    let pairs =
        directions().flat_map(move |x| directions().filter(move |y| x.dot(y) == 0.0).map(move |y| (x, y)));
    pairs.map(move |(x, y)| {
        let rotation = Matrix3::from_columns(&[x, y, x.cross(&y)]);
        Pose { rotation, translation: place - rotation * center }
    })
}

/// The sum of the columns of `vectors` in which the axes keep their lengths and angles, searched from one column.
fn rigid_sum(vectors: &DMatrix<f64>, axes: &[Vector3<f64>], first: usize) -> DVector<f64> {
    let pairs = Vec::from_iter((0..axes.len()).flat_map(|i| (0..=i).map(move |j| (i, j))));
    let rows = |axis: usize| vectors.rows(3 + 3 * axis, 3);
    let forms = Vec::from_iter(
        pairs.iter().map(|&(i, j)| rows(i).transpose() * rows(j) + rows(j).transpose() * rows(i)),
    );
    let size: f64 = axes.iter().map(Vector3::norm_squared).sum();
    let mut weights = DVector::zeros(vectors.ncols());
    weights[first] = (size / vectors.view((3, first), (3 * axes.len(), 1)).norm_squared()).sqrt();
    for _ in 0..REFINEMENTS {
        let slopes = DMatrix::from_rows(&Vec::from_iter(forms.iter().map(|form| weights.transpose() * form)));
        let gaps = &slopes * &weights * 0.5
            - DVector::from_iterator(pairs.len(), pairs.iter().map(|&(i, j)| axes[i].dot(&axes[j])));
        let Some(step) = (slopes.transpose() * &slopes).lu().solve(&(slopes.transpose() * gaps)) else {
            break;
        };
        weights -= step;
    }
    vectors * weights
}

/// From the centre and the axes in view space, whose sign is unknown.
fn pose_of(seen: &DVector<f64>, center: Vector3<f64>, axes: &[Vector3<f64>]) -> Option<Pose> {
    let vector = |at: usize| seen.fixed_rows::<3>(3 * at) * seen[2].signum();
    let covariance: Matrix3<f64> =
        axes.iter().enumerate().map(|(at, axis)| vector(at + 1) * axis.transpose()).sum();
    covariance.iter().all(|value| value.is_finite()).then(|| {
        let rotation =
            Procrustes::of(DMatrix::from_column_slice(3, 3, covariance.as_slice()), false).rotation();
        let rotation = Matrix3::from_column_slice(rotation.as_slice());
        Pose { rotation, translation: vector(0) - rotation * center }
    })
}
