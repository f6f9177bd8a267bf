//! Projects 3D Gaussians to 2D ones, by the local affine approximation of EWA splatting (Zwicker et al., 2001).

use super::composite::MIN_ALPHA;
use super::sightings::{SeenIn, Sightings};
use super::{ScreenGaussians, Settings, are_sound};
use crate::array::{Array, Data, differentiable};
use crate::cameras::{Camera, CameraBatch};
use crate::error::ensure;
use crate::formula::{Bool, Float, Outputs};
use crate::math::{Real, Vector2, Vector3};
use crate::transforms::Quaternion;
use crate::{Cameras, Gaussians, Result};

/// The projection is linearized at most this share of the image's size beyond its edge. Farther out, its slope would
/// smear a splat across the image.
const MARGIN: f32 = 0.15;
/// No axis of a splat has a greater deviation than this, in pixels, so that determinants stay finite.
const MAX_DEVIATION: f32 = 1e7;
/// A splat whose covariance has a smaller determinant covers nothing.
const MIN_DETERMINANT: f32 = 1e-16;
/// The most standard deviations that a radius spans.
const MAX_REACH: f32 = 3.33;

/// What [`GaussianRenderer::project`](crate::GaussianRenderer::project) gives. It has a row for each splat in each image,
/// and the rows of a splat that is dropped are zeros.
#[derive(Debug)]
#[non_exhaustive]
pub struct ProjectedGaussians<A: Data = Array> {
    /// The ellipses.
    pub screen: ScreenGaussians<A>,
    /// `[M, 2]`: how many pixels each splat reaches from its centre in x and in y, as whole floats without a gradient.
    pub radii: A,
    /// `[M]`: the factor by which the antialiased mode multiplies each opacity. It is given in both modes.
    pub compensations: A,
}

impl<A: Data> Clone for ProjectedGaussians<A> {
    fn clone(&self) -> Self {
        Self {
            screen: self.screen.clone(),
            radii: self.radii.share(),
            compensations: self.compensations.share(),
        }
    }
}

#[apply(differentiable!)]
fn project_gaussians(
    out: &mut Outputs,
    mean: [Float; 3],
    quaternion: [Float; 4],
    scale: [Float; 3],
    opacity: Float,
    seen_in: SeenIn,
    cameras: CameraBatch,
    #[uniform] width: Float,
    #[uniform] height: Float,
    #[uniform] znear: Float,
    #[uniform] zfar: Float,
    #[uniform] blur: Float,
    #[uniform] min_radius: Float,
    #[uniform] is_antialiased: Bool,
) {
    // Unsound values are replaced before they are used. Otherwise they would make the cameras' gradients NaN.
    let is_sound = are_sound(&[&mean[..], &quaternion, &scale, &[opacity]].concat());
    let sound = |value: Float| value.keep_if(is_sound, 0.0);
    let (mean, quaternion, scale, opacity) =
        (mean.map(sound), quaternion.map(sound), scale.map(sound), sound(opacity));

    let size = Vector2::new(width, height);
    let camera = cameras.get(seen_in.image()).in_pixels(size);
    let view = camera.to_view(mean.into());
    let is_in_range = is_sound & znear.at_most(view.z) & view.z.at_most(zfar);
    let view = Vector3::select(is_in_range, view, [0.0, 0.0, 1.0].map(Float::from).into());

    let tangent = Tangent::new(camera, view, size);
    let rotation = Quaternion::from(quaternion).to_matrix();
    let axes = [0, 1, 2].map(|axis| {
        let direction = tangent.project([0, 3, 6].map(|row| rotation[row + axis]).into());
        let longest = Float::from(MAX_DEVIATION) / (direction.x.abs() + direction.y.abs() + 1e-20);
        direction * scale[axis].abs().min(longest.detach())
    });
    let ellipse = Ellipse::new(axes, blur);
    let opacity = opacity * ellipse.compensation.keep_if(is_antialiased, 1.0);

    let center = tangent.center;
    let radii = ellipse.radii(opacity);
    let overlaps = |center: Float, radius: Float, side: Float| {
        (center + radius).is_positive() & (center - radius).less(side)
    };
    let is_kept = is_in_range
        & ellipse.has_area
        & Float::from(MIN_ALPHA).at_most(opacity)
        & min_radius.less(radii.x.max(radii.y))
        & overlaps(center.x, radii.x, width)
        & overlaps(center.y, radii.y, height);

    let kept = |value: Float| value.keep_if(is_kept, 0.0);
    out.store("centers", [center.x, center.y].map(kept));
    out.store("conics", ellipse.conic.map(kept));
    out.store("new_opacities", [kept(opacity)]);
    out.store("depths", [kept(view.z)]);
    out.store("radii", [radii.x, radii.y].map(kept));
    out.store("compensations", [kept(ellipse.compensation)]);
}

/// A camera's projection, linearized at one point.
struct Tangent {
    camera: Camera,
    /// The pixel that the point projects to.
    center: Vector2<Float>,
    /// The pixel at which the slope is taken, measured from the principal point. It is zero for an orthographic lens.
    offset: Vector2<Float>,
    /// 1 over the divisor of the projection.
    magnification: Float,
}

impl Tangent {
    fn new(camera: Camera, view: Vector3<Float>, size: Vector2<Float>) -> Self {
        let (undivided, divisor) = camera.homogeneous(view);
        let magnification = divisor.recip();
        let center = undivided * magnification;

        let clamped = |pixel: Float, side: Float| pixel.max(side * -MARGIN).min(side * (1.0 + MARGIN));
        let (_, principal_point, _) = camera.focal_center_and_skew();
        let offset = Vector2::new(clamped(center.x, size.x), clamped(center.y, size.y)) - principal_point;
        let offset = Vector2::select(camera.is_perspective(), offset, [Float::from(0.0); 2].into());
        Self { camera, center, offset, magnification }
    }

    /// The pixels that a short step in world space moves the point by.
    fn project(&self, step: Vector3<Float>) -> Vector2<Float> {
        let step = self.camera.rotate_to_view(step);
        let (focal, _, skew) = self.camera.focal_center_and_skew();
        let sideways = Vector2::new(focal.x * step.x + skew * step.y, focal.y * step.y);
        (sideways - self.offset * step.z) * self.magnification
    }
}

/// A Gaussian in the image, after blurring.
struct Ellipse {
    variances: Vector2<Float>,
    conic: [Float; 3],
    /// The factor by which the blur would lower the peak, if it kept the integral.
    compensation: Float,
    has_area: Bool,
}

impl Ellipse {
    /// `axes` are the three projected axes of a splat, each as long as its standard deviation.
    fn new(axes: [Vector2<Float>; 3], blur: Float) -> Self {
        let sum = |term: &dyn Fn(usize) -> Float| term(0) + term(1) + term(2);
        let xx = sum(&|axis| axes[axis].x * axes[axis].x);
        let xy = sum(&|axis| axes[axis].x * axes[axis].y);
        let yy = sum(&|axis| axes[axis].y * axes[axis].y);

        // By the Cauchy-Binet formula, the determinant is a sum of squares. `xx * yy - xy * xy` would cancel for a needle.
        let sharp_determinant = sum(&|axis| {
            let (first, second) = (axes[axis], axes[(axis + 1) % 3]);
            let area = first.x * second.y - first.y * second.x;
            area * area
        });
        let determinant = sharp_determinant + blur * (xx + yy + blur);
        let has_area = Float::from(MIN_DETERMINANT).less(determinant);
        let inverse = determinant.keep_if(has_area, 1.0).recip();

        let variances = Vector2::new(xx + blur, yy + blur);
        let conic = [variances.y * inverse, -xy * inverse, variances.x * inverse];
        Self { variances, conic, compensation: (sharp_determinant * inverse).sqrt(), has_area }
    }

    /// The half sides of the box beyond which alpha is too low to be drawn, rounded up.
    fn radii(&self, opacity: Float) -> Vector2<Float> {
        let reach = ((opacity / MIN_ALPHA).max(1.0.into()).ln() * 2.0).sqrt().min(MAX_REACH.into());
        let radius = |variance: Float| -(-reach * variance.sqrt()).floor().detach();
        Vector2::new(radius(self.variances.x), radius(self.variances.y))
    }
}

pub(super) fn project<A: Data>(
    gaussians: &Gaussians<A>,
    cameras: &Cameras<A>,
    sightings: &Sightings<'_>,
    settings: &Settings,
) -> Result<ProjectedGaussians<A>> {
    cameras.ensure_linear("splats cannot be drawn through; undistort the pictures instead")?;
    let Settings { size, near, far, blur, min_radius, .. } = *settings;
    ensure!(
        near > 0.0 || !cameras.is_perspective(),
        "depth_range",
        "must start above 0 for a perspective lens, got {near}"
    );

    let (device, count) = (gaussians.device(), gaussians.layout().total());
    let intrinsics = cameras.ndc_intrinsics()?;
    let [means, conics, opacities, depths, radii, compensations] = sightings.join(|run| {
        let args = ProjectGaussiansArgs {
            mean: gaussians.means_packed(),
            quaternion: gaussians.quaternions_packed(),
            scale: gaussians.scales_packed(),
            opacity: gaussians.opacities_packed(),
            seen_in: run.args(),
            cameras: cameras.args(&intrinsics),
            width: size.width as f32,
            height: size.height as f32,
            znear: near,
            zfar: far,
            blur,
            min_radius,
            is_antialiased: gaussians.is_antialiased(),
        };
        args.call(device, count).run_all([
            &[count, 2],
            &[count, 3],
            &[count],
            &[count],
            &[count, 2],
            &[count],
        ])
    })?;

    let layout = sightings.layout()?;
    let screen =
        ScreenGaussians { means, conics, opacities, depths, probe: None, layout, device: device.clone() };
    Ok(ProjectedGaussians { screen, radii: radii.detach(), compensations })
}
