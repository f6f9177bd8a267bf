//! A pinhole lens with OpenCV's radial and tangential distortion (Brown, 1966).

use super::field::Field;
use super::{Calibrated, ImageSize};
use crate::array::{Array, Data, Param, differentiable};
use crate::formula::{Float, Outputs, Table, element_index};
use crate::math::{Real, Vector2, Vector3};
use crate::{Device, Result};

/// The number of values that [`Distortion::from_row`] reads.
pub(crate) const DISTORTION_LEN: usize = 9;
/// The distortion is held from this angle off the axis at the latest, since its polynomials grow without bound.
const MAX_DEGREES: f32 = 80.0;
/// The search for a lens's reach first walks out to [`MAX_DEGREES`] in this many equal strides.
const REACH_STRIDES: usize = 32;
/// The number of times that a search for a radius bisects its interval.
const HALVINGS: i32 = 10;
/// A lens's reach ends where the distorted radius grows more slowly than this, so that its inverse is well conditioned.
const LEAST_SLOPE: f32 = 0.02;
/// The steps of Newton's method that undo the distortion.
const NEWTON_STEPS: usize = 6;

/// A perspective lens with OpenCV's radial and tangential distortion, as COLMAP and most calibration tools fit it.
///
/// The coefficients are OpenCV's own, with no change of sign. In its axes, a point at `(x, y) = (X / Z, Y / Z)`, with
/// `r² = x² + y²`, is scaled by `(1 + k₁r² + k₂r⁴ + k₃r⁶) / (1 + k₄r² + k₅r⁴ + k₆r⁶)` and then moved by
/// `(2p₁xy + p₂(r² + 2x²), p₁(r² + 2y²) + 2p₂xy)`. It is then projected as by [`Calibrated::perspective`].
///
/// Far from the axis those polynomials can turn back, which would bring points from outside the field of view into the
/// image. So the distortion stays as it is from the radius at which it would turn, or from 80 degrees off the axis.
///
/// ```
/// use ferro3d::Distorted;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let sizes = [ImageSize { width: 640, height: 480 }];
/// let lens = Distorted::new(500.0, [320.0, 240.0]).with_radial_params([-0.2, 0.0, 0.0, 0.0, 0.0, 0.0]);
/// let cameras = Cameras::look_at(&LookAt::from_eye([0.0, 0.0, 2.0]), lens.in_pixels(&sizes), &device)?;
/// let pixel = cameras.transform_points_screen(&Array::from_rows(&[[0.8, 0.0, 0.0]], &device)?, &sizes)?;
/// // Without the distortion it would be 520.
/// assert_eq!(pixel.to_vec::<f32>()?[0].round(), 514.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Distorted<A: Data = Array> {
    pub(super) focal_length: Param<A>,
    pub(super) principal_point: Param<A>,
    pub(super) skew: Param<A>,
    pub(super) radial_params: Param<A>,
    pub(super) tangential_params: Param<A>,
    pub(super) image_sizes: Option<Vec<ImageSize>>,
}

impl<A: Data> Distorted<A> {
    /// A lens with no distortion yet, from a focal length `[fx, fy]` or one number, and a principal point `[px, py]`.
    /// Both are in NDC unless [`in_pixels`](Self::in_pixels) is called.
    pub fn new(focal_length: impl Into<Param<A>>, principal_point: impl Into<Param<A>>) -> Self {
        Self::from_pinhole(Calibrated::perspective(focal_length, principal_point))
    }

    /// Sets `[k₁, …, k₆]`: `[6]` for all cameras, or `[N, 6]`. The default is zeros.
    pub fn with_radial_params(self, k: impl Into<Param<A>>) -> Self {
        Self { radial_params: k.into(), ..self }
    }

    /// Sets `[p₁, p₂]`: `[2]` for all cameras, or `[N, 2]`. The default is zeros.
    pub fn with_tangential_params(self, p: impl Into<Param<A>>) -> Self {
        Self { tangential_params: p.into(), ..self }
    }

    /// Interprets the focal length and the principal point as pixels, as [`Calibrated::in_pixels`] does.
    pub fn in_pixels(self, image_sizes: &[ImageSize]) -> Self {
        Self { image_sizes: Some(image_sizes.to_vec()), ..self }
    }

    pub(super) fn from_pinhole(pinhole: Calibrated<A>) -> Self {
        let Calibrated { focal_length, principal_point, skew, image_sizes, .. } = pinhole;
        let radial_params = [0.0; 6].into();
        let tangential_params = [0.0; 2].into();
        Self { focal_length, principal_point, skew, radial_params, tangential_params, image_sizes }
    }

    /// The same lens without its distortion.
    pub(super) fn pinhole(&self) -> Calibrated<A> {
        let Self { focal_length, principal_point, skew, image_sizes, .. } = self.clone();
        Calibrated { focal_length, principal_point, skew, perspective: true, image_sizes }
    }

    /// The parameters of the two distortions.
    pub(super) fn distortion_fields(&self) -> [Field<'_, A>; 2] {
        [("radial_params", &self.radial_params, &[6]), ("tangential_params", &self.tangential_params, &[2])]
    }

    /// Computes the `count` rows that [`Distortion::from_row`] reads. Each starts with the eight coefficients in
    /// OpenCV's order.
    pub(super) fn distortion_table(&self, count: usize, device: &Device) -> Result<A> {
        let Self { radial_params, tangential_params, .. } = self;
        LensDistortionArgs { radial_params, tangential_params }
            .call(device, count)
            .run(&[count, DISTORTION_LEN])
    }
}

/// Each lens's coefficients and its reach, which is found here so that it is not found again for every point.
#[apply(differentiable!)]
fn lens_distortion(
    out: &mut Outputs,
    #[param] radial_params: Table<Float, 6>,
    #[param] tangential_params: Table<Float, 2>,
) {
    let [k1, k2, k3, k4, k5, k6] = radial_params.row(element_index());
    let [p1, p2] = tangential_params.row(element_index());
    let mut row = [k1, k2, p1, p2, k3, k4, k5, k6, 0.0.into()];
    row[DISTORTION_LEN - 1] = Distortion::from_row(row).find_reach();
    out.store("result", row);
}

/// One lens's distortion inside a formula. It moves points of the plane at depth 1.
#[derive(Clone, Copy)]
pub(super) struct Distortion {
    numerator: [Float; 3],
    denominator: [Float; 3],
    /// The vector `p`, in this crate's axes, that moves a point `x` by `2 (x · p) x + |x|² p`.
    tangential: Vector2<Float>,
    /// The radius beyond which the distortion is held: there, a point twice as far out lands twice as far out.
    reach: Float,
}

/// The radial distortion at one radius.
struct Radial {
    /// The factor that scales a point.
    scale: Float,
    /// The derivative of that factor with respect to the squared radius.
    derivative: Float,
    denominator: Float,
}

impl Distortion {
    pub(super) fn from_row([k1, k2, p1, p2, k3, k4, k5, k6, reach]: [Float; DISTORTION_LEN]) -> Self {
        // OpenCV's x and y point the other way, which changes the sign of the tangential terms alone.
        let tangential = Vector2::new(-p2, -p1);
        Self { numerator: [k1, k2, k3], denominator: [k4, k5, k6], tangential, reach: reach.detach() }
    }

    /// The x and y that a point of view space would need for a pinhole to project it as this lens does. They are finite
    /// even in the camera's plane, so the rasterizer can clip faces that cross it.
    pub(super) fn project(self, view: Vector3<Float>) -> Vector2<Float> {
        let off_axis = Vector3::new(view.x, view.y, 0.0.into()).length();
        let least_depth = off_axis.div_or_zero(self.reach);
        let is_held = view.z.abs().less(least_depth);
        let held_depth = view.z.less(0.0.into()).select(-least_depth, least_depth);
        let depth = is_held.select(held_depth, view.z);
        self.distort(Vector2::new(view.x.div_or_zero(depth), view.y.div_or_zero(depth))) * depth
    }

    /// Inverts [`Self::project`] at depth 1.
    ///
    /// Only the last step carries a gradient. At convergence, that is the gradient of the exact solution.
    pub(super) fn unproject(self, point: Vector2<Float>) -> Vector2<Float> {
        // Undoing the radial part by bisection puts Newton's method close enough to converge.
        let radius = self.radius_below(point.dot(point).sqrt());
        let mut ray = point * Float::from(1.0).div_or_zero(self.radial(radius * radius).scale);
        for _ in 0..NEWTON_STEPS {
            let guess = Vector2::new(ray.x.detach(), ray.y.detach());
            let residual = self.project(Vector3::new(guess.x, guess.y, 1.0.into())) - point;
            let [a, b, c, d] = self.jacobian(guess).map(Real::detach);
            let scaled_step = Vector2::new(d * residual.x - b * residual.y, a * residual.y - c * residual.x);
            ray = guess - scaled_step * Float::from(1.0).div_or_zero(a * d - b * c);
        }
        ray
    }

    /// OpenCV's distortion of a point within the reach.
    fn distort(self, point: Vector2<Float>) -> Vector2<Float> {
        let square = point.dot(point);
        point * (self.radial(square).scale + point.dot(self.tangential) * 2.0) + self.tangential * square
    }

    fn radial(self, square: Float) -> Radial {
        let value = |[a, b, c]: [Float; 3]| ((c * square + b) * square + a) * square + 1.0;
        let slope = |[a, b, c]: [Float; 3]| (c * square * 3.0 + b * 2.0) * square + a;
        let denominator = value(self.denominator);
        let scale = value(self.numerator).div_or_zero(denominator);
        let derivative = (slope(self.numerator) - scale * slope(self.denominator)).div_or_zero(denominator);
        Radial { scale, derivative, denominator }
    }

    /// The Jacobian of [`Self::project`] at depth 1, row by row.
    fn jacobian(self, ray: Vector2<Float>) -> [Float; 4] {
        let radius = ray.dot(ray).sqrt();
        let is_held = self.reach.less(radius);
        let point = ray * self.reach.div_or_zero(radius).keep_if(is_held, 1.0);
        let square = point.dot(point);
        let Radial { scale, derivative, .. } = self.radial(square);

        let p = self.tangential;
        let diagonal = scale + point.dot(p) * 2.0;
        let xx = diagonal + (point.x * derivative + p.x * 2.0) * point.x * 2.0;
        let yy = diagonal + (point.y * derivative + p.y * 2.0) * point.y * 2.0;
        let xy = (point.x * point.y * derivative + p.x * point.y + p.y * point.x) * 2.0;

        // Where the distortion is held, the derivative along the radius is that of a plain scaling.
        let along_radius = Vector2::new(xx * point.x + xy * point.y, xy * point.x + yy * point.y);
        let weight = Float::from(1.0).div_or_zero(square).keep_if(is_held, 0.0);
        let change = (self.distort(point) - along_radius) * weight;
        [xx + change.x * point.x, xy + change.x * point.y, xy + change.y * point.x, yy + change.y * point.y]
    }

    /// A radius within the reach, just below the one that the radial distortion takes to `distorted`.
    fn radius_below(self, distorted: Float) -> Float {
        let mut radius = Float::from(0.0);
        for halving in 1..=HALVINGS {
            let further = radius + self.reach * 0.5f32.powi(halving);
            let is_still_below = (further * self.radial(further * further).scale).at_most(distorted);
            radius = is_still_below.select(further, radius);
        }
        radius.detach()
    }

    /// Walks outward from the axis, and returns the radius up to which the distortion is one to one.
    fn find_reach(self) -> Float {
        // Along a radius r, the tangential terms take at most 6 |p| r from the slope.
        let tangential_slope = self.tangential.dot(self.tangential).sqrt() * 6.0;
        let is_growing = |radius: Float| {
            let Radial { scale, derivative, denominator } = self.radial(radius * radius);
            let slope = scale + derivative * radius * radius * 2.0;
            (tangential_slope * radius + LEAST_SLOPE).less(slope) & denominator.is_positive()
        };

        let mut reach = Float::from(0.0);
        let mut stride = Float::from(0.0);
        let mut is_walking = reach.at_most(stride);
        for index in 1..=REACH_STRIDES {
            let angle = MAX_DEGREES.to_radians() * index as f32 / REACH_STRIDES as f32;
            // Doubles make the constant the same on every platform, and so keep the generated kernels the same.
            let further = Float::from(f64::from(angle).tan() as f32);
            stride = is_walking.select(further - reach, stride);
            is_walking = is_walking & is_growing(further);
            reach = is_walking.select(further, reach);
        }

        // Bisection finds the end within the stride at which the walk stopped.
        for halving in 1..=HALVINGS {
            let further = reach + stride * 0.5f32.powi(halving);
            reach = (is_growing(further) & !is_walking).select(further, reach);
        }
        reach.detach()
    }
}
