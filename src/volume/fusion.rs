//! Fusing depth images into a truncated signed distance function, or TSDF (Curless and Levoy, 1996).

use glam::Vec3;

use super::{MarchingCubesOptions, marching_cubes_masked};
use crate::array::{Array, Data, argument_group, checked_len, forward_only};
use crate::cameras::{CameraBatch, DepthImages};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index, uniform_group};
use crate::math::{Real, Vector3};
use crate::{Cameras, Device, Meshes, Result, TexturesVertex};

/// The default truncation, in voxels.
const DEFAULT_TRUNCATION: f32 = 2.5;
/// The share of the truncation over which the weight of a sample fades out.
const FADING: f32 = 0.5;

/// A dense grid into which depth images are fused, and from which their surface is taken.
///
/// Each voxel holds the mean, over the images that saw it, of its distance in front of the surface. That distance is
/// measured along the ray, and is cut off at the *truncation*. An image's weight is 1, and fades to 0 from half the
/// truncation behind the surface to all of it. Fusion has no gradients.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let cameras = Cameras::orbit(3.0, vec![50.0, -50.0, 50.0, -50.0], vec![0.0, 90.0, 180.0, 270.0], &device)?;
/// let depths = MeshRasterizer::new(128).rasterize(&ico_sphere(3, &device)?, &cameras)?.zbuf().clone();
///
/// let mut tsdf = ferro3d::Tsdf::new([-1.2; 3], [1.2; 3], 0.05, &device)?;
/// tsdf.integrate(&depths, None, &cameras)?;
/// let radii = tsdf.mesh()?.verts_packed().square()?.sum_axis(1)?.sqrt()?;
/// assert!((radii.mean()?.item()? - 1.0).abs() < 0.01);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tsdf {
    /// The centre of the first voxel.
    origin: Vec3,
    voxel_size: f32,
    truncation: f32,
    /// `[1, D, H, W]`: the mean distances.
    distances: Array,
    /// `[1, D, H, W]`: the sum of the weights in each mean.
    weights: Array,
    /// `[D * H * W, 4]`: the sum of the colours that were seen near the surface, and their number.
    colors: Option<Array>,
}

/// Where the voxels are.
#[apply(uniform_group!)]
struct Grid {
    origin: [Float; 3],
    voxel_size: Float,
    grid_width: Int,
    grid_height: Int,
}

/// The arguments of a formula that has one element for each voxel, and reads one of some depth images.
#[apply(argument_group!)]
struct Observation {
    cameras: CameraBatch,
    /// They are 0 where there is no depth.
    depths: Table<Float, 1>,
    #[uniform]
    grid: Grid,
    #[uniform]
    image: Int,
    #[uniform]
    image_size: [Int; 2],
    #[uniform]
    truncation: Float,
    #[uniform]
    is_perspective: Bool,
}

/// What an image says about a voxel.
struct Sample {
    /// Whether the voxel is in front of the surface, or less than the truncation behind it.
    is_seen: Bool,
    /// The distance in front of the surface.
    distance: Float,
    /// The pixel among those of all images.
    pixel: Int,
}

impl Observation {
    fn sample(self) -> Sample {
        let Self { cameras, depths, grid, image, image_size: [width, height], truncation, is_perspective } =
            self;
        let (row, x) = element_index().div_rem(grid.grid_width);
        let (z, y) = row.div_rem(grid.grid_height);
        let center =
            Vector3::from(grid.origin) + Vector3::from([x, y, z].map(Int::to_float)) * grid.voxel_size;

        let camera = cameras.get(image);
        let view = camera.to_view(center);
        let (xy, w) = camera.homogeneous(view);
        let sides = [width, height].map(Int::to_float);
        let pixels_per_unit = sides[0].min(sides[1]) * 0.5;
        let column = sides[0] * 0.5 - xy.x.div_or_zero(w) * pixels_per_unit;
        let row = sides[1] * 0.5 - xy.y.div_or_zero(w) * pixels_per_unit;

        let within = |place: Float, side: Float| Float::from(0.0).at_most(place) & place.less(side);
        let is_in_image = view.z.is_positive() & within(column, sides[0]) & within(row, sides[1]);
        let [column, row] = [column, row].map(|place| place.keep_if(is_in_image, 0.0).to_int());
        let pixel = (image * height + row) * width + column;

        let depth = depths.at(pixel);
        let length_per_depth = view.length().div_or_zero(view.z).keep_if(is_perspective, 1.0);
        let distance = (depth - view.z) * length_per_depth;
        Sample { is_seen: is_in_image & depth.is_positive() & (-truncation).less(distance), distance, pixel }
    }
}

#[apply(forward_only!)]
fn fuse_depths(out: &mut Outputs, observation: Observation, distances: Float, weights: Float) {
    let truncation = observation.truncation;
    let Sample { is_seen, distance, .. } = observation.sample();
    // What lies behind a surface is only a guess, so its weight fades toward the truncation (Bylow et al., 2013).
    let weight = ((distance / truncation + 1.0) * FADING.recip()).clamp(0.0, 1.0).keep_if(is_seen, 0.0);
    let new_weight = weights + weight;
    let change = ((distance.min(truncation) - distances) * weight).div_or_zero(new_weight);
    out.store("new_distances", [distances + change.keep_if(is_seen, 0.0)]);
    out.store("new_weights", [new_weight]);
}

/// Only voxels near the surface take its colour. Those farther in front may be near another surface.
#[apply(forward_only!)]
fn fuse_colors(
    out: &mut Outputs,
    observation: Observation,
    images: Table<Float, 3>,
    #[optional] sums: [Float; 4],
) {
    let truncation = observation.truncation;
    let Sample { is_seen, distance, pixel } = observation.sample();
    let [red, green, blue] = images.row(pixel);
    let terms =
        [red, green, blue, 1.0.into()].map(|term| term.keep_if(is_seen & distance.less(truncation), 0.0));
    out.store("new_sums", [0, 1, 2, 3].map(|channel| sums[channel] + terms[channel]));
}

/// The colour of each vertex, from the two voxels between which it lies. `verts` count voxels.
#[apply(forward_only!)]
fn colors_on_edges(out: &mut Outputs, verts: [Float; 3], sums: Table<Float, 4>, #[uniform] grid: Grid) {
    let voxel_at = |[x, y, z]: [Int; 3]| sums.row((z * grid.grid_height + y) * grid.grid_width + x);
    let before = voxel_at(verts.map(Float::to_int));
    let after = voxel_at(verts.map(|place| (-(-place).floor()).to_int()));

    // Only one of the three coordinates has a fraction.
    let [x, y, z] = verts.map(|place| place - place.floor());
    let blend = |channel: usize| before[channel] + (after[channel] - before[channel]) * (x + y + z);
    out.store("colors", [0, 1, 2].map(|channel| blend(channel).div_or_zero(blend(3))));
}

impl Tsdf {
    /// An empty grid of cubic voxels, whose centres run from `low` to at least `high`. Leave a margin of a few voxels
    /// around the surface. A voxel takes 8 bytes, or 24 with colours, and twice that while an image is fused.
    ///
    /// # Errors
    ///
    /// Fails unless the corners are finite, `low` is below `high` along each axis, and `voxel_size` is finite and above 0.
    /// It also fails if the device cannot hold the grid.
    pub fn new(
        low: impl Into<[f32; 3]>,
        high: impl Into<[f32; 3]>,
        voxel_size: f32,
        device: &Device,
    ) -> Result<Self> {
        let (low, high) = (Vec3::from(low.into()), Vec3::from(high.into()));
        ensure!(
            (high - low).is_finite() && low.cmplt(high).all(),
            "low",
            "must be finite and below high, got {low} and {high}"
        );
        ensure!(
            voxel_size > 0.0 && voxel_size.is_finite(),
            "voxel_size",
            "must be finite and above 0, got {voxel_size}"
        );

        let [width, height, depth] = ((high - low) / voxel_size)
            .to_array()
            .map(|steps| (steps.ceil() as usize).max(1).saturating_add(1));
        let shape = [1, depth, height, width];
        checked_len(&shape, device)?;
        let zeros = Array::zeros(&shape, device)?;
        let truncation = DEFAULT_TRUNCATION * voxel_size;
        Ok(Self {
            origin: low,
            voxel_size,
            truncation,
            distances: zeros.clone(),
            weights: zeros,
            colors: None,
        })
    }

    /// Sets the truncation for later images. The default is 2.5 voxels. Noisy depths need more, and thin parts less.
    ///
    /// # Errors
    ///
    /// Fails unless it is finite and above 0.
    pub fn with_truncation(self, truncation: f32) -> Result<Self> {
        ensure!(
            truncation > 0.0 && truncation.is_finite(),
            "truncation",
            "must be finite and above 0, got {truncation}"
        );
        Ok(Self { truncation, ..self })
    }

    /// Adds `depths [N, H, W]` or `[N, H, W, 1]`, and the colours of `images [N, H, W, 3]` if they are given. Depths are
    /// those of [`Pointclouds::from_depths`](crate::Pointclouds::from_depths), and a pixel without one says nothing.
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if an argument is on another device, unless there is one camera for each image or one
    /// for all, or if the lens distorts. The grid is then unchanged.
    pub fn integrate<A: Data>(&mut self, depths: &A, images: Option<&A>, cameras: &Cameras<A>) -> Result<()> {
        let input = DepthImages::new(depths, cameras)?;
        let device = self.distances.device();
        depths.ensure_on("depths", device)?;
        cameras.ensure_linear("fusion cannot use; undistort the images first")?;
        if let Some(images) = images {
            let channels = input.channels_of(images)?;
            ensure!(channels == 3, "images", "expected 3 channels, got {channels}");
        }

        let depths = &input.is_measured.select(&input.depths.as_array()?, 0.0)?;
        let images = images.map(A::as_array).transpose()?;
        let cameras = cameras.convert::<Array>()?;
        let intrinsics = cameras.ndc_intrinsics()?;

        let mut fused = self.clone();
        let (count, shape) = (self.distances.len(), self.distances.shape());
        for image in 0..input.len() {
            let observation = ObservationArgs {
                cameras: cameras.args(&intrinsics),
                depths,
                grid: self.grid(),
                image,
                image_size: [input.size.width, input.size.height],
                truncation: self.truncation,
                is_perspective: cameras.is_perspective(),
            };
            let args = FuseDepthsArgs { observation, distances: &fused.distances, weights: &fused.weights };
            let [distances, weights] = args.call(device, count).run_all([shape; 2])?;
            let mut colors = fused.colors.clone();
            if let Some(images) = &images {
                let args = FuseColorsArgs { observation, images, sums: fused.colors.as_ref() };
                colors = Some(args.call(device, count).run(&[count, 4])?);
            }
            fused = Self { distances, weights, colors, ..fused };
        }
        *self = fused;
        Ok(())
    }

    /// The surface, with vertex colours if any images were given. It has holes where the images saw nothing, and is empty
    /// if they saw no surface. For tensors, call [`Meshes::convert`] on it.
    pub fn mesh(&self) -> Result<Meshes> {
        let options = MarchingCubesOptions::from(0.0).with_local_coords(false);
        let mut mesh = marching_cubes_masked(&self.distances, &self.weights, options)?;
        if let Some(sums) = &self.colors {
            let verts = mesh.verts_packed();
            let args = ColorsOnEdgesArgs { verts, sums, grid: self.grid() };
            let colors = args.call(verts.device(), verts.shape()[0]).run(verts.shape())?;
            mesh = mesh.with_textures(TexturesVertex::new(&colors)?)?;
        }
        mesh.scale_verts(self.voxel_size)?.offset_verts(self.origin)
    }

    /// `[1, D, H, W]`: each voxel's mean distance, whose axes are z, y and x. It is 0 where the weight is.
    pub fn distances(&self) -> &Array {
        &self.distances
    }

    /// `[1, D, H, W]`: the sum of the weights of the images that saw each voxel.
    pub fn weights(&self) -> &Array {
        &self.weights
    }

    fn grid(&self) -> GridArgs {
        let shape = self.distances.shape();
        GridArgs {
            origin: self.origin.into(),
            voxel_size: self.voxel_size,
            grid_width: shape[3],
            grid_height: shape[2],
        }
    }
}
