//! Rays through the images of cameras.

use super::pdf::draw_indices;
use crate::array::{Array, Data, checked_len, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Int, formula};
use crate::math::{Real, Vector3};
use crate::random::uniforms;
use crate::{Cameras, Error, ImageSize, Result, Rng};

formula! {
    /// Each ray's place in the image, and that place at depths 1 and 2.
    static PLACE_RAYS = forward_only("place_rays", |f| {
        let ([given], random, width) = (f.input::<Int, 1>("pixels"), uniforms::<2>(f), f.uniform::<Int>("width"));
        let (_, in_turn) = f.element().div_rem(f.uniform("per_image"));
        let (row, column) = f.flag("is_given").select(given, in_turn).div_rem(width);
        let is_random = f.flag("is_random");
        let [x, y] = [("x", column, random[0]), ("y", row, random[1])].map(|(axis, place, random)| {
            f.uniform::<Float>(&format!("first_{axis}")) + f.uniform::<Float>(&format!("step_{axis}")) * is_random.select(random, place.to_float())
        });
        f.output("xys", [x, y]);
        f.output("planes", [x, y, 1.0.into(), x, y, 2.0.into()]);
    });
}

formula! {
    static AIM_RAYS = differentiable("aim_rays", |f| {
        let planes = f.input::<Float, 6>("planes");
        let [near, far] = [0, 3].map(|at| Vector3::new(planes[at], planes[at + 1], planes[at + 2]));
        f.output("origins", (near * 2.0.into() - far).to_array());
        let direction = Vector3::select(f.flag("is_unit"), (far - near).normalized(), far - near);
        f.output("directions", direction.to_array());
    });
}

formula! {
    static SPACE_STEPS = forward_only("space_ray_steps", |f| {
        let (steps, [random]) = (f.uniform::<Int>("steps"), uniforms(f));
        let (step, last) = (f.element().div_rem(steps).1.to_float(), steps.to_float() - 1.0);
        let (low, high) = ((step - 0.5).max(0.0.into()), (step + 0.5).min(last));
        let share = f.flag("is_stratified").select(low + (high - low) * random, step).div_or_zero(last);
        let length = f.uniform::<Float>("near") + f.uniform::<Float>("span") * share;
        f.output("lengths", [length]);
    });
}

formula! {
    static STEP_ALONG = differentiable("step_along_rays", |f| {
        let (ray, [length]) = (f.element() / f.uniform::<Int>("steps"), f.input::<Float, 1>("lengths"));
        let [origin, direction] = ["origins", "directions"].map(|name| Vector3::from(f.table::<Float, 3>(name).row(ray)));
        f.output("points", (origin + direction * length).to_array());
    });
}

/// Rays in world space, and steps along them. The leading axes are `[N, H, W]` for a whole grid, and else `[N, R]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RayBundle<A: Data = Array> {
    /// `[..., 3]`.
    pub origins: A,
    /// `[..., 3]`. Unless they are unit vectors, a length along one is a depth in view space, or its
    /// negative for the rays of a fisheye that point backward.
    pub directions: A,
    /// `[..., S]`.
    pub lengths: A,
    /// `[..., 2]`: each ray's place in its image, in NDC.
    pub xys: A,
}

impl<A: Data> RayBundle<A> {
    /// Rays of your own.
    pub fn new(origins: &A, directions: &A, lengths: &A, xys: &A) -> Self {
        Self {
            origins: origins.share(),
            directions: directions.share(),
            lengths: lengths.share(),
            xys: xys.share(),
        }
    }

    /// `[..., S, 3]`: `origins + lengths * directions`.
    pub fn points(&self) -> Result<A> {
        let (mut shape, device) = (self.lengths.shape(), self.lengths.location()?);
        let (steps, vectors) =
            (shape.last().copied().unwrap_or(1), [&shape[..shape.len().saturating_sub(1)], &[3]].concat());
        for (argument, given) in [("origins", self.origins.shape()), ("directions", self.directions.shape())]
        {
            ensure!(
                given == vectors,
                argument,
                "expected shape {vectors:?} for lengths {shape:?}, got {given:?}"
            );
        }
        shape.push(3);
        let call = STEP_ALONG
            .call(&device, checked_len(&shape, &device)? / 3)
            .int("steps", steps)
            .data("lengths", &self.lengths);
        call.data("origins", &self.origins).data("directions", &self.directions).run(&shape)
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
    /// `None` for rays anywhere.
    grid: Option<ImageSize>,
    first_xy: [f32; 2],
    last_xy: [f32; 2],
    rays_per_image: Option<usize>,
    steps: usize,
    depths: [f32; 2],
    unit_directions: bool,
    is_stratified: bool,
}

impl Raysampler {
    /// Through the centres of the pixels that the rasterizers draw.
    pub fn ndc_grid(size: impl Into<ImageSize>) -> Self {
        let size = size.into();
        let first = [size.width, size.height]
            .map(|len| (len as f32 - 1.0) / size.width.min(size.height).max(1) as f32);
        Self::grid(size, first, first.map(|value| -value))
    }

    /// Through a grid from the x and y of the first pixel to those of the last.
    pub fn grid(size: impl Into<ImageSize>, first_xy: [f32; 2], last_xy: [f32; 2]) -> Self {
        Self { grid: Some(size.into()), rays_per_image: None, ..Self::monte_carlo(0, first_xy, last_xy) }
    }

    /// Through random places in a rectangle of NDC.
    pub fn monte_carlo(rays_per_image: usize, min_xy: [f32; 2], max_xy: [f32; 2]) -> Self {
        let (rays_per_image, first_xy, last_xy) = (Some(rays_per_image), min_xy, max_xy);
        Self {
            grid: None,
            first_xy,
            last_xy,
            rays_per_image,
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

    /// The rays of `cameras`. Only random rays and steps depend on `rng`.
    pub fn sample<A: Data>(&self, cameras: &Cameras<A>, rng: &mut Rng) -> Result<RayBundle<A>> {
        match (self.grid, self.rays_per_image) {
            (Some(size), Some(_)) => self.sample_weighted(
                cameras,
                &Array::full(&[cameras.len(), size.height, size.width], 1.0, cameras.device())?,
                rng,
            ),
            _ => self.rays(cameras, None, rng),
        }
    }

    /// Draws the rays per image of a grid, with each pixel as likely as its value in `mask [N, H, W]`.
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
        let (size, rays) = self
            .grid
            .zip(self.rays_per_image)
            .ok_or_else(|| Error::invalid("mask", "needs a grid, and `with_rays_per_image`"))?;
        let [batch, height, width] = [cameras.len(), size.height, size.width].map(|len| len.to_string());
        ensure_shape("mask", mask, [&batch, &height, &width])?;
        let pixels = draw_indices("mask", &mask.view(&[cameras.len(), size.height * size.width]), rays, rng)?;
        self.rays(cameras, Some(&pixels), rng)
    }

    fn rays<A: Data>(
        &self,
        cameras: &Cameras<A>,
        pixels: Option<&Array>,
        rng: &mut Rng,
    ) -> Result<RayBundle<A>> {
        let (device, ImageSize { width, height }) = (cameras.device(), self.grid.unwrap_or(2.into()));
        ensure!(width > 0 && height > 0, "size", "must be at least 1 by 1");
        let is_finite =
            [self.first_xy, self.last_xy, self.depths].as_flattened().iter().all(|value| value.is_finite());
        ensure!(is_finite, "raysampler", "its bounds and depths must be finite");
        let leading =
            self.rays_per_image.map_or(vec![cameras.len(), height, width], |rays| vec![cameras.len(), rays]);
        let (count, shaped) =
            (checked_len(&leading, device)?, |last: usize| [&leading[..], &[last]].concat());
        let per_image = leading[1..].iter().product::<usize>();

        let mut call = rng
            .bind(PLACE_RAYS.call(device, count))
            .int("width", width)
            .int("per_image", per_image)
            .flag("is_random", self.grid.is_none());
        for (axis, (name, len)) in [("x", width), ("y", height)].into_iter().enumerate() {
            let step = (self.last_xy[axis] - self.first_xy[axis]) / (len - 1).max(1) as f32;
            call = call
                .float(&format!("first_{name}"), self.first_xy[axis])
                .float(&format!("step_{name}"), step);
        }
        let call = pixels
            .into_iter()
            .fold(call, |call, pixels| call.flag("is_given", true).constant("pixels", pixels));
        let [xys, planes] = call.run_all([&shaped(2), &[cameras.len(), 2 * per_image, 3]])?;
        let planes = cameras.points_on_rays(&planes)?;
        let [origins, directions] = AIM_RAYS
            .call(device, count)
            .flag("is_unit", self.unit_directions)
            .data("planes", &planes)
            .run_all([&shaped(3), &shaped(3)])?;

        let call = rng
            .bind(SPACE_STEPS.call(device, checked_len(&shaped(self.steps), device)?))
            .int("steps", self.steps);
        let call = call.float("near", self.depths[0]).float("span", self.depths[1] - self.depths[0]);
        Ok(RayBundle {
            origins,
            directions,
            lengths: call.flag("is_stratified", self.is_stratified).run(&shaped(self.steps))?,
            xys,
        })
    }
}
