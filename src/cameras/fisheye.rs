//! A fisheye lens with radial, tangential and thin-prism distortion (Kannala and Brandt, 2006, as
//! extended by Project Aria's Fisheye624).

use crate::array::{Array, Data, Param, argument_group};
use crate::formula::{Bool, Float, Int, Table};
use crate::math::{Real, Vector2, Vector3};

/// The steps of Newton's method that undo the tangential and thin-prism distortions.
const NEWTON_STEPS: usize = 8;
/// The angle of a ray is first looked for in this many even steps up to 180 degrees.
const ANGLE_STRIDES: usize = 24;
/// The stride that holds it is then halved this often.
const ANGLE_HALVINGS: i32 = 14;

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

    pub(super) fn distortion_args(&self) -> DistortionsArgs<'_, A> {
        let Self { radial_params, tangential_params, thin_prism_params, .. } = self;
        DistortionsArgs { radial_params, tangential_params, thin_prism_params }
    }

    /// The fields of the distortion, with the shape of each for one camera.
    pub(super) fn distortion(&self) -> [(&'static str, &Param<A>, &'static [usize]); 3] {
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
    pub(super) fn project(self, view: Vector3<Float>) -> Vector2<Float> {
        let ray = view.normalized();
        let sine = ray.xy().dot(ray.xy()).sqrt();
        let angle = sine.atan2(ray.z);
        self.shifted(ray.xy() * (ratio(angle, sine, 1.0 / 6.0) * self.stretch(angle).0))
    }

    /// The x and y, at depth 1, of the line through the ray that lands at `point`, and whether that ray
    /// points behind the camera.
    pub(super) fn unproject(self, point: Vector2<Float>) -> (Vector2<Float>, Bool) {
        // Only the last step of each search has a gradient, which is that of the exact solution.
        let mut radial = point;
        for _ in 0..NEWTON_STEPS {
            let guess = Vector2::new(radial.x.detach(), radial.y.detach());
            let (miss, [a, b, c, d]) =
                (self.shifted(guess) - point, self.shift_slopes(guess).map(Real::detach));
            radial = guess
                - Vector2::new(d * miss.x - b * miss.y, a * miss.y - c * miss.x)
                    * Float::from(1.0).div_or_zero(a * d - b * c);
        }
        let radius = radial.dot(radial).sqrt();
        let guess = self.angle_below(radius.detach());
        let (stretch, slope) = self.stretch(guess);
        // Beyond the lens's reach there is no solution to step to, and the ray stays at its rim.
        let step = (radius - guess * stretch).div_or_zero(slope.detach());
        let angle = guess + step.keep_if(!Float::from(1e-3).less(step.abs()), 0.0);
        let (sine, cosine) = angle.sin_cos();
        let scale = ratio(sine, angle, -1.0 / 6.0).div_or_zero(cosine * self.stretch(angle).0);
        (radial * scale, (-cosine).is_positive())
    }

    /// An angle just below the first that lands at `radius`. It has no gradient.
    ///
    /// Newton's method alone would leap between the branches of the polynomial, which a calibration leaves free
    /// beyond the lens's field. This walks out from the axis, and stops where the radius is passed or turns back.
    fn angle_below(self, radius: Float) -> Float {
        let stride = std::f32::consts::PI / ANGLE_STRIDES as f32;
        let halves = (1..=ANGLE_HALVINGS).map(|halving| stride * 0.5f32.powi(halving));
        let steps = std::iter::repeat_n(stride, ANGLE_STRIDES - 1).chain(halves);
        let angle = steps.fold(Float::from(0.0), |angle, step| {
            let (further, (stretch, slope)) = (angle + step, self.stretch(angle + step));
            ((further * stretch).at_most(radius) & slope.is_positive()).select(further, angle)
        });
        angle.detach()
    }

    /// The radius over the angle, and the radius's slope in the angle.
    fn stretch(self, angle: Float) -> (Float, Float) {
        let series = |factor: fn(usize) -> f32| {
            let terms = self.radial.into_iter().enumerate();
            terms.rfold(Float::from(0.0), |sum, (power, k)| (sum + k * factor(power)) * (angle * angle)) + 1.0
        };
        (series(|_| 1.0), series(|power| (2 * power + 3) as f32))
    }

    fn shifted(self, point: Vector2<Float>) -> Vector2<Float> {
        let (square, [s0, s1, s2, s3]) = (point.dot(point), self.thin_prism);
        let prism = Vector2::new(s0 + s1 * square, s2 + s3 * square);
        point * (point.dot(self.tangential) * 2.0 + 1.0) + (self.tangential + prism) * square
    }

    /// The Jacobian of [`Self::shifted`], row by row.
    fn shift_slopes(self, point: Vector2<Float>) -> [Float; 4] {
        let (square, [s0, s1, s2, s3], p) = (point.dot(point), self.thin_prism, self.tangential);
        let outward = p + Vector2::new(s0 + s1 * square * 2.0, s2 + s3 * square * 2.0);
        let [x, y] = [(point.x, outward.x), (point.y, outward.y)]
            .map(|(own, outward)| (p * own + point * outward) * Float::from(2.0));
        let scale = point.dot(p) * 2.0 + 1.0;
        [x.x + scale, x.y, y.x, y.y + scale]
    }
}

/// The ratio of an angle and its sine, either way up, by its series where both are small.
fn ratio(above: Float, below: Float, curvature: f32) -> Float {
    let is_small = above.abs().max(below.abs()).less(0.02.into());
    is_small.select(below * below * curvature + 1.0, above.div_or_zero(below))
}
