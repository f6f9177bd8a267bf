//! A fisheye lens with radial, tangential and thin-prism distortion (Kannala and Brandt, 2006, as
//! extended by Project Aria's Fisheye624).

use super::Calibrated;
use super::field::Field;
use crate::Result;
use crate::array::{Array, Data, Param, argument_group};
use crate::formula::{Bool, Float, Int, Table};
use crate::math::{Real, Vector2, Vector3};

/// The steps of Newton's method that undo the tangential and thin-prism distortions.
const NEWTON_STEPS: usize = 8;
/// The search for a ray's angle first walks from 0 to 180 degrees in this many equal strides.
const ANGLE_STRIDES: usize = 24;
/// The search then bisects the stride that holds the angle this many times.
const ANGLE_HALVINGS: i32 = 14;
/// A final Newton step that is longer than this, in radians, means that no angle reaches the wanted radius.
const MAX_ANGLE_STEP: f32 = 1e-3;
/// Below this angle, in radians, a series replaces the quotient of an angle and its sine.
const SMALL_ANGLE: f32 = 0.02;

/// The lens of PyTorch3D's `FishEyeCameras`, in NDC.
///
/// A ray at angle θ from the axis lands at radius `θ (1 + k₀θ² + … + k₅θ¹²)`. The other two distortions
/// move that point, and the focal length and the principal point then place it. Projected depth is 1.
#[derive(Debug)]
pub struct Fisheye<A: Data = Array> {
    pub(super) focal_length: Param<A>,
    pub(super) principal_point: Param<A>,
    pub(super) radial_params: Param<A>,
    pub(super) tangential_params: Param<A>,
    pub(super) thin_prism_params: Param<A>,
}

impl<A: Data> Fisheye<A> {
    /// An equidistant lens, from a focal length `[fx, fy]` or one number, and a principal point `[px, py]`.
    pub fn new(focal_length: impl Into<Param<A>>, principal_point: impl Into<Param<A>>) -> Self {
        Self {
            focal_length: focal_length.into(),
            principal_point: principal_point.into(),
            radial_params: [0.0; 6].into(),
            tangential_params: [0.0; 2].into(),
            thin_prism_params: [0.0; 4].into(),
        }
    }

    /// Sets `[k₀, …, k₅]`.
    pub fn with_radial_params(self, k: impl Into<Param<A>>) -> Self {
        Self { radial_params: k.into(), ..self }
    }

    /// Sets `p = [p₀, p₁]`, which moves a point `x` by `2 (x · p) x + |x|² p`.
    pub fn with_tangential_params(self, p: impl Into<Param<A>>) -> Self {
        Self { tangential_params: p.into(), ..self }
    }

    /// Sets `[s₀, …, s₃]`, which move a point at radius `r` by `(s₀r² + s₁r⁴, s₂r² + s₃r⁴)`.
    pub fn with_thin_prism_params(self, s: impl Into<Param<A>>) -> Self {
        Self { thin_prism_params: s.into(), ..self }
    }

    /// The pinhole that has this lens's focal length and principal point.
    pub(crate) fn pinhole(&self) -> Calibrated<A> {
        Calibrated::perspective(self.focal_length.clone(), self.principal_point.clone())
    }

    /// The radial, tangential and thin-prism parameters of each of `count` cameras, on the host.
    pub(crate) fn distortion_rows(&self, count: usize) -> Result<Vec<Vec<f32>>> {
        let mut rows = vec![Vec::new(); count];
        for (_, param, row_shape) in self.distortion_fields() {
            let values = param.to_vec()?;
            for (row, part) in rows.iter_mut().zip(values.chunks(row_shape[0]).cycle()) {
                row.extend(part);
            }
        }
        Ok(rows)
    }

    pub(super) fn distortion_args(&self) -> DistortionsArgs<'_, A> {
        let Self { radial_params, tangential_params, thin_prism_params, .. } = self;
        DistortionsArgs { radial_params, tangential_params, thin_prism_params }
    }

    /// The parameters of the three distortions.
    pub(super) fn distortion_fields(&self) -> [Field<'_, A>; 3] {
        [
            ("radial_params", &self.radial_params, &[6]),
            ("tangential_params", &self.tangential_params, &[2]),
            ("thin_prism_params", &self.thin_prism_params, &[4]),
        ]
    }
}

/// One fisheye lens inside a formula, before its focal length and principal point.
#[derive(Clone, Copy)]
pub(super) struct Distortion {
    radial: [Float; 6],
    tangential: Vector2<Float>,
    thin_prism: [Float; 4],
}

/// The distortions of a batch of fisheye lenses, as arguments of a formula.
#[apply(argument_group!)]
pub(crate) struct Distortions {
    #[param]
    radial_params: Table<Float, 6>,
    #[param]
    tangential_params: Table<Float, 2>,
    #[param]
    thin_prism_params: Table<Float, 4>,
}

impl Distortions {
    pub(super) fn get(self, camera: Int) -> Distortion {
        Distortion {
            radial: self.radial_params.row(camera),
            tangential: self.tangential_params.row(camera).into(),
            thin_prism: self.thin_prism_params.row(camera),
        }
    }
}

impl Distortion {
    /// Where the ray through a point of view space lands, after all three distortions.
    pub(super) fn project(self, view: Vector3<Float>) -> Vector2<Float> {
        let ray = view.normalized();
        let sine = ray.xy().dot(ray.xy()).sqrt();
        let angle = sine.atan2(ray.z);
        let angle_over_sine = angle_sine_ratio(angle, sine, 1.0 / 6.0);
        let (stretch, _) = self.stretch(angle);
        self.add_shifts(ray.xy() * (angle_over_sine * stretch))
    }

    /// Inverts [`Self::project`]. Returns the x and y at which the line of the ray crosses depth 1, and whether the ray
    /// itself points behind the camera.
    ///
    /// Only the last step of each search carries a gradient. At convergence, that is the gradient of the exact
    /// solution.
    pub(super) fn unproject(self, point: Vector2<Float>) -> (Vector2<Float>, Bool) {
        // Newton's method undoes the tangential and thin-prism shifts. Cramer's rule solves each 2x2 system.
        let mut radial = point;
        for _ in 0..NEWTON_STEPS {
            let guess = Vector2::new(radial.x.detach(), radial.y.detach());
            let residual = self.add_shifts(guess) - point;
            let [a, b, c, d] = self.shift_jacobian(guess).map(Real::detach);
            let scaled_step = Vector2::new(d * residual.x - b * residual.y, a * residual.y - c * residual.x);
            let inverse_determinant = Float::from(1.0).div_or_zero(a * d - b * c);
            radial = guess - scaled_step * inverse_determinant;
        }

        // A search and one Newton step undo the radial polynomial.
        let radius = radial.dot(radial).sqrt();
        let guess = self.angle_below(radius.detach());
        let (stretch, slope) = self.stretch(guess);
        // Beyond the lens's reach there is no solution to step to, and the ray stays at its rim.
        let step = (radius - guess * stretch).div_or_zero(slope.detach());
        let angle = guess + step.keep_if(!Float::from(MAX_ANGLE_STEP).less(step.abs()), 0.0);

        // The scale is tan(angle) / radius, in a form that is finite on the axis.
        let (sine, cosine) = angle.sin_cos();
        let scale = angle_sine_ratio(sine, angle, -1.0 / 6.0).div_or_zero(cosine * self.stretch(angle).0);
        (radial * scale, (-cosine).is_positive())
    }

    /// An angle just below the least one that lands at `radius`. It has no gradient.
    ///
    /// Newton's method alone could jump to another branch of the polynomial, which a calibration does not constrain
    /// beyond the lens's field of view. So this walks outward from the axis, and stops where the polynomial passes
    /// `radius` or starts to fall.
    fn angle_below(self, radius: Float) -> Float {
        let stride = std::f32::consts::PI / ANGLE_STRIDES as f32;
        let halves = (1..=ANGLE_HALVINGS).map(|halving| stride * 0.5f32.powi(halving));
        let steps = std::iter::repeat_n(stride, ANGLE_STRIDES - 1).chain(halves);

        let mut angle = Float::from(0.0);
        for step in steps {
            let further = angle + step;
            let (stretch, slope) = self.stretch(further);
            let is_still_below = (further * stretch).at_most(radius) & slope.is_positive();
            angle = is_still_below.select(further, angle);
        }
        angle.detach()
    }

    /// Evaluates the radial polynomial. Returns the radius divided by the angle, and the derivative of the radius with
    /// respect to the angle.
    fn stretch(self, angle: Float) -> (Float, Float) {
        // This is Horner's method in the squared angle, with each coefficient multiplied by `factor`.
        let series = |factor: fn(usize) -> f32| {
            let mut sum = Float::from(0.0);
            for (power, k) in self.radial.into_iter().enumerate().rev() {
                sum = (sum + k * factor(power)) * (angle * angle);
            }
            sum + 1.0
        };
        (series(|_| 1.0), series(|power| (2 * power + 3) as f32))
    }

    /// Applies the tangential and thin-prism distortions to a point.
    fn add_shifts(self, point: Vector2<Float>) -> Vector2<Float> {
        let square = point.dot(point);
        let [s0, s1, s2, s3] = self.thin_prism;
        let prism = Vector2::new(s0 + s1 * square, s2 + s3 * square);
        point * (point.dot(self.tangential) * 2.0 + 1.0) + (self.tangential + prism) * square
    }

    /// The Jacobian of [`Self::add_shifts`], row by row.
    fn shift_jacobian(self, point: Vector2<Float>) -> [Float; 4] {
        let square = point.dot(point);
        let [s0, s1, s2, s3] = self.thin_prism;
        let p = self.tangential;
        let outward = p + Vector2::new(s0 + s1 * square * 2.0, s2 + s3 * square * 2.0);
        let [x, y] = [(point.x, outward.x), (point.y, outward.y)]
            .map(|(own, outward)| (p * own + point * outward) * Float::from(2.0));
        let scale = point.dot(p) * 2.0 + 1.0;
        [x.x + scale, x.y, y.x, y.y + scale]
    }
}

/// Divides an angle by its sine, or a sine by its angle. Near 0 it uses the series `1 + curvature * denominator²`.
fn angle_sine_ratio(numerator: Float, denominator: Float, curvature: f32) -> Float {
    let is_small = numerator.abs().max(denominator.abs()).less(SMALL_ANGLE.into());
    is_small.select(denominator * denominator * curvature + 1.0, numerator.div_or_zero(denominator))
}
