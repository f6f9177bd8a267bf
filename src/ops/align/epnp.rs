//! One camera's pose from its points: EPnP (Lepetit, Moreno-Noguer and Fua, 2009), then Gauss-Newton.

use nalgebra::{DMatrix, DVector, Matrix3, Matrix6, Rotation3, Vector2, Vector3, Vector6};

use super::procrustes::Procrustes;

/// An axis along which points spread by less than this share of the widest is not there.
const LEAST_SPREAD: f64 = 1e-4;
const REFINEMENTS: usize = 20;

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

    /// The weighted squared error, and half its gradient and its Gauss-Newton Hessian with respect to a step.
    fn linearize(self, matches: &[Match]) -> (f64, Vector6<f64>, Matrix6<f64>) {
        let (mut error, mut gradient, mut hessian) = (0.0, Vector6::zeros(), Matrix6::zeros());
        for Match { world, image, weight } in matches {
            let view = self.rotation * world + self.translation;
            for axis in 0..2 {
                let (seen, mut slope) = (view[axis] / view.z, Vector3::zeros());
                (slope[axis], slope.z) = (1.0 / view.z, -seen / view.z);
                let (row, gap) = (
                    Vector6::from_iterator(view.cross(&slope).iter().chain(&slope).copied()),
                    seen - image[axis],
                );
                error += weight * gap * gap;
                gradient += row * (weight * gap);
                hessian += row * row.transpose() * *weight;
            }
        }
        (error, gradient, hessian)
    }

    fn refined(mut self, matches: &[Match]) -> (f64, Self) {
        for _ in 0..REFINEMENTS {
            let (error, gradient, hessian) = self.linearize(matches);
            let Some(step) = hessian.lu().solve(&-gradient) else { break };
            let mut tries = [1.0, 0.3, 0.1].into_iter().map(|share| self.stepped(step * share));
            let Some(better) = tries.find(|pose| pose.linearize(matches).0 < error) else { break };
            self = better;
        }
        (self.linearize(matches).0, self)
    }

    /// How the best pose steps when the gradient changes: minus the inverse of the true Hessian.
    pub(super) fn response(self, matches: &[Match]) -> Matrix6<f64> {
        let depth = (self.rotation * matches[0].world + self.translation).norm();
        let column = |axis: usize| {
            let size = 1e-6 * if axis < 3 { 1.0 } else { depth };
            let [ahead, behind] =
                [size, -size].map(|size| self.stepped(Vector6::ith(axis, size)).linearize(matches).1);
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
    let refined =
        candidates.flatten().map(|pose| pose.refined(matches)).filter(|(error, _)| error.is_finite());
    refined.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1).ok_or("has no pose that fits")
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
