//! Rays through the images of cameras.

use super::pdf::draw_indices;
use crate::array::{Array, Data, axes, checked_len, differentiable, ensure_shape, forward_only};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::random::RandomKey;
use crate::{Cameras, Error, ImageSize, Result, Rng};

/// Chooses each ray's position in NDC. `planes` is that position at depths 1 and 2, ready to be unprojected.
///
/// A ray passes through its own pixel of the grid, through the one that `pixels` names, or through a random position.
#[apply(forward_only!)]
fn place_rays(
    out: &mut Outputs,
    #[optional] pixels: Int,
    #[uniform] key: RandomKey,
    #[uniform] width: Int,
    #[uniform] rays_per_image: Int,
    #[uniform] first_xy: [Float; 2],
    #[uniform] spacing: [Float; 2],
    #[uniform] has_pixels: Bool,
    #[uniform] is_random: Bool,
) {
    let (_, ray) = element_index().div_rem(rays_per_image);
    let (row, column) = has_pixels.select(pixels, ray).div_rem(width);
    let random = key.uniforms::<2>();
    let [x, y] = [(0, column), (1, row)].map(|(axis, place)| {
        first_xy[axis] + spacing[axis] * is_random.select(random[axis], place.to_float())
    });
    out.store("xys", [x, y]);
    out.store("planes", [x, y, 1.0.into(), x, y, 2.0.into()]);
}

/// Finds each ray's origin, at depth 0, and its direction. `planes` holds its points at depths 1 and 2 in world space.
#[apply(differentiable!)]
fn aim_rays(out: &mut Outputs, planes: [Float; 6], #[uniform] is_unit: Bool) {
    let [near, far] = [0, 3].map(|at| Vector3::new(planes[at], planes[at + 1], planes[at + 2]));
    out.store("origins", (near * 2.0.into() - far).to_array());
    out.store("directions", Vector3::select(is_unit, (far - near).normalized(), far - near).to_array());
}

/// Spaces the steps of each ray evenly from `near` to `near + span`. Stratified sampling moves each by up to half a
/// step.
#[apply(forward_only!)]
fn space_ray_steps(
    out: &mut Outputs,
    #[uniform] key: RandomKey,
    #[uniform] steps: Int,
    #[uniform] near: Float,
    #[uniform] span: Float,
    #[uniform] is_stratified: Bool,
) {
    let step = element_index().div_rem(steps).1.to_float();
    let last = steps.to_float() - 1.0;
    let low = (step - 0.5).max(0.0.into());
    let high = (step + 0.5).min(last);
    let [random] = key.uniforms();
    let share = is_stratified.select(low + (high - low) * random, step).div_or_zero(last);
    out.store("lengths", [near + span * share]);
}

#[apply(differentiable!)]
fn step_along_rays(
    out: &mut Outputs,
    lengths: Float,
    origins: Table<Float, 3>,
    directions: Table<Float, 3>,
    #[uniform] steps: Int,
) {
    let ray = element_index() / steps;
    let [origin, direction] = [origins, directions].map(|table| Vector3::from(table.row(ray)));
    out.store("points", (origin + direction * lengths).to_array());
}

/// Rays in world space, and steps along them. The leading axes are `[N, H, W]` for a whole grid, and otherwise
/// `[N, R]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RayBundle<A: Data = Array> {
    /// `[..., 3]`: where each ray starts.
    pub origins: A,
    /// `[..., 3]`: where each ray points. Unless these are unit vectors, a length along one is a depth in view space,
    /// or the negative of that depth for the rays of a fisheye that point backward.
    pub directions: A,
    /// `[..., S]`: how far along its ray each step lies, in multiples of the direction.
    pub lengths: A,
    /// `[..., 2]`: each ray's place in its image, in NDC.
    pub xys: A,
}

impl<A: Data> RayBundle<A> {
    /// Bundles rays that were made elsewhere. [`points`](Self::points) checks their shapes.
    pub fn new(origins: &A, directions: &A, lengths: &A, xys: &A) -> Self {
        Self {
            origins: origins.share(),
            directions: directions.share(),
            lengths: lengths.share(),
            xys: xys.share(),
        }
    }

    /// The position of each step, `origins + lengths * directions`, as `[..., S, 3]`.
    ///
    /// # Errors
    ///
    /// Fails if the origins or the directions are not `[..., 3]` with the leading axes of the lengths.
    pub fn points(&self) -> Result<A> {
        let mut shape = self.lengths.shape();
        let device = self.lengths.location()?;
        let steps = shape.last().copied().unwrap_or(1);
        let leading = &shape[..shape.len().saturating_sub(1)];
        let vectors = [leading, &[3]].concat();
        for (argument, given) in [("origins", self.origins.shape()), ("directions", self.directions.shape())]
        {
            ensure!(
                given == vectors,
                argument,
                "expected shape {vectors:?} for lengths {shape:?}, got {given:?}"
            );
        }
        shape.push(3);
        let Self { origins, directions, lengths, .. } = self;
        StepAlongRaysArgs { lengths, origins, directions, steps }
            .call(&device, checked_len(&shape, &device)? / 3)
            .run(&shape)
    }
}

/// Makes rays for each camera, with gradients to the cameras.
///
/// ```
/// use ferro3d::{Cameras, Device, Raysampler, Rng};
///
/// let cameras: Cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], &Device::cpu())?;
/// let rays = Raysampler::ndc_grid(32).with_steps(16, 2.0, 4.0).sample(&cameras, &mut Rng::new(0))?;
/// assert_eq!(rays.points()?.shape(), [2, 32, 32, 16, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Raysampler {
    /// `None` for Monte Carlo rays, which may pass anywhere between `first_xy` and `last_xy`.
    grid: Option<ImageSize>,
    first_xy: [f32; 2],
    last_xy: [f32; 2],
    /// `None` for one ray through every pixel of the grid.
    rays_per_image: Option<usize>,
    steps: usize,
    depths: [f32; 2],
    unit_directions: bool,
    is_stratified: bool,
}

impl Raysampler {
    /// Casts rays through the centres of the pixels that the rasterizers draw.
    pub fn ndc_grid(size: impl Into<ImageSize>) -> Self {
        let size = size.into();
        let first = [size.width, size.height]
            .map(|len| (len as f32 - 1.0) / size.width.min(size.height).max(1) as f32);
        Self::grid(size, first, first.map(|value| -value))
    }

    /// Casts rays through a regular grid, from the NDC position of its first pixel to that of its last.
    pub fn grid(size: impl Into<ImageSize>, first_xy: [f32; 2], last_xy: [f32; 2]) -> Self {
        Self { grid: Some(size.into()), rays_per_image: None, ..Self::monte_carlo(0, first_xy, last_xy) }
    }

    /// Casts rays through uniformly random positions in a rectangle of NDC.
    pub fn monte_carlo(rays_per_image: usize, min_xy: [f32; 2], max_xy: [f32; 2]) -> Self {
        Self {
            grid: None,
            first_xy: min_xy,
            last_xy: max_xy,
            rays_per_image: Some(rays_per_image),
            steps: 64,
            depths: [0.1, 10.0],
            unit_directions: false,
            is_stratified: false,
        }
    }

    /// Sets the number of steps along each ray, and the first and last length. The defaults are 64, 0.1 and 10.
    pub fn with_steps(self, steps: usize, min_depth: f32, max_depth: f32) -> Self {
        Self { steps, depths: [min_depth, max_depth], ..self }
    }

    /// Draws this many pixels of a grid for each camera, in place of all. A pixel may repeat.
    pub fn with_rays_per_image(self, rays_per_image: usize) -> Self {
        Self { rays_per_image: Some(rays_per_image), ..self }
    }

    /// Sets whether directions have a length of 1. The default is false.
    pub fn with_unit_directions(self, unit_directions: bool) -> Self {
        Self { unit_directions, ..self }
    }

    /// Sets whether each step moves at random, up to halfway to the next. The default is false.
    pub fn with_stratified_sampling(self, is_stratified: bool) -> Self {
        Self { is_stratified, ..self }
    }

    /// Casts the rays of each of `cameras`. Only random rays and stratified steps depend on `rng`.
    ///
    /// # Errors
    ///
    /// Fails if the grid has no pixels, or if its bounds or the depths are not finite.
    pub fn sample<A: Data>(&self, cameras: &Cameras<A>, rng: &mut Rng) -> Result<RayBundle<A>> {
        if let (Some(size), Some(_)) = (self.grid, self.rays_per_image) {
            let uniform = Array::full(&[cameras.len(), size.height, size.width], 1.0, cameras.device())?;
            return self.sample_weighted(cameras, &uniform, rng);
        }
        self.rays(cameras, None, rng)
    }

    /// Casts rays through random pixels of the grid, each with a probability in proportion to its value in
    /// `mask [N, H, W]`.
    ///
    /// # Errors
    ///
    /// Fails as [`sample`](Self::sample) does, and also if the sampler lacks a grid or
    /// [`with_rays_per_image`](Self::with_rays_per_image). The mask must have the right shape and device, finite values
    /// of at least 0, and some value above 0 in each image.
    pub fn sample_masked<A: Data>(
        &self,
        cameras: &Cameras<A>,
        mask: &A,
        rng: &mut Rng,
    ) -> Result<RayBundle<A>> {
        mask.ensure_on("mask", cameras.device())?;
        self.sample_weighted(cameras, &mask.as_array()?, rng)
    }

    fn sample_weighted<A: Data>(
        &self,
        cameras: &Cameras<A>,
        mask: &Array,
        rng: &mut Rng,
    ) -> Result<RayBundle<A>> {
        let (Some(size), Some(rays)) = (self.grid, self.rays_per_image) else {
            return Err(Error::invalid("mask", "needs a grid, and `with_rays_per_image`"));
        };
        let [batch, height, width] = [cameras.len(), size.height, size.width];
        ensure_shape("mask", mask, axes![batch, height, width])?;
        let pixels = draw_indices("mask", &mask.view(&[batch, height * width]), rays, rng)?;
        self.rays(cameras, Some(&pixels), rng)
    }

    /// Casts rays through `pixels [N, R]` of the grid. Without those, it uses every pixel, or random positions if there
    /// is no grid.
    fn rays<A: Data>(
        &self,
        cameras: &Cameras<A>,
        pixels: Option<&Array>,
        rng: &mut Rng,
    ) -> Result<RayBundle<A>> {
        let device = cameras.device();
        // Monte Carlo rays use a 2 by 2 grid, whose one spacing spans the whole rectangle.
        let ImageSize { width, height } = self.grid.unwrap_or(2.into());
        ensure!(width > 0 && height > 0, "size", "must be at least 1 by 1");
        let is_finite =
            [self.first_xy, self.last_xy, self.depths].as_flattened().iter().all(|value| value.is_finite());
        ensure!(is_finite, "raysampler", "its bounds and depths must be finite");

        let leading = match self.rays_per_image {
            Some(rays) => vec![cameras.len(), rays],
            None => vec![cameras.len(), height, width],
        };
        let count = checked_len(&leading, device)?;
        let shaped = |last: usize| [&leading[..], &[last]].concat();
        let per_image = leading[1..].iter().product::<usize>();

        let spacing = [(0, width), (1, height)]
            .map(|(axis, len)| (self.last_xy[axis] - self.first_xy[axis]) / (len - 1).max(1) as f32);
        let args = PlaceRaysArgs {
            pixels,
            key: rng.next_key(),
            width,
            rays_per_image: per_image,
            first_xy: self.first_xy,
            spacing,
            has_pixels: pixels.is_some(),
            is_random: self.grid.is_none(),
        };
        let [xys, planes] =
            args.call(device, count).run_all([&shaped(2), &[cameras.len(), 2 * per_image, 3]])?;
        let args = AimRaysArgs { planes: &cameras.points_on_rays(&planes)?, is_unit: self.unit_directions };
        let [origins, directions] = args.call(device, count).run_all([&shaped(3), &shaped(3)])?;

        let [near, far] = self.depths;
        let shape = shaped(self.steps);
        let args = SpaceRayStepsArgs {
            key: rng.next_key(),
            steps: self.steps,
            near,
            span: far - near,
            is_stratified: self.is_stratified,
        };
        let lengths = args.call(device, checked_len(&shape, device)?).run(&shape)?;
        Ok(RayBundle { origins, directions, lengths, xys })
    }
}
