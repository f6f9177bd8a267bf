//! Turning the depth maps of a capture back into a mesh.

use glam::Vec3;

use super::{Capture, CaptureView};
use crate::error::ensure;
use crate::io::{Geometry, Model, load_image, load_npy};
use crate::{Array, DType, Data, Device, Error, ImageSize, Pointclouds, Result, Tsdf};

/// The options of [`Capture::fuse`].
#[derive(Clone, Copy, Debug)]
pub struct FusionOptions {
    voxels: Voxels,
    truncation: f32,
    colors: bool,
}

#[derive(Clone, Copy, Debug)]
enum Voxels {
    AlongLongestSide(usize),
    OfSize(f32),
}

impl Default for FusionOptions {
    fn default() -> Self {
        Self { voxels: Voxels::AlongLongestSide(128), truncation: 2.5, colors: true }
    }
}

impl FusionOptions {
    /// Sets the number of voxels along the longest side of what the depth maps show. The default is 128.
    pub fn with_resolution(self, resolution: usize) -> Self {
        Self { voxels: Voxels::AlongLongestSide(resolution), ..self }
    }

    /// Sets the side of a voxel in the capture's units, in place of a resolution.
    pub fn with_voxel_size(self, voxel_size: f32) -> Self {
        Self { voxels: Voxels::OfSize(voxel_size), ..self }
    }

    /// Sets the [truncation](Tsdf) in voxels. The default is 2.5.
    pub fn with_truncation_in_voxels(self, truncation: f32) -> Self {
        Self { truncation, ..self }
    }

    /// Sets whether the pictures colour the vertices, which is the default.
    pub fn with_colors(self, colors: bool) -> Self {
        Self { colors, ..self }
    }
}

impl Capture {
    /// Fuses the depth maps of all views that have one into a mesh, on a [`Tsdf`] around everything that they show. This
    /// is `ferro3d fuse`. A depth map is an `[H, W]` `.npy` file of floats, as `ferro3d render` writes for a folder.
    ///
    /// ```no_run
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::best()?;
    /// let capture = io::load_capture("views/bunny.obj", &device)?;
    /// io::save("bunny.ply", &capture.fuse(&device)?)?;
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if no view has a depth map, if they show no surface, if a file cannot be read or does not fit its view,
    /// if a lens distorts, or if the device cannot hold the grid.
    pub fn fuse(&self, device: &Device) -> Result<Model> {
        self.fuse_with(&FusionOptions::default(), device)
    }

    /// As [`fuse`](Self::fuse), with options.
    ///
    /// # Errors
    ///
    /// It also fails if an option is not above 0.
    pub fn fuse_with(&self, options: &FusionOptions, device: &Device) -> Result<Model> {
        let views = Vec::from_iter(self.views.iter().filter(|view| view.depth_path.is_some()));
        ensure!(!views.is_empty(), "capture", "has no depth maps");
        let mut tsdf = empty_grid(&views, options, device)?;

        for view in views {
            let depths = view.load_depths(device)?;
            let has_colors = options.colors && !view.image_path.as_os_str().is_empty();
            let image = has_colors.then(|| load_colors(view, &depths)).transpose()?;
            tsdf.integrate(&depths, image.as_ref(), &view.camera(device)?)?;
        }

        let mesh = tsdf.mesh()?;
        ensure!(
            mesh.num_faces_per_mesh() != [0],
            "capture",
            "its depth maps give no surface at this voxel size"
        );
        Ok(Model {
            origin: self.origin,
            has_colors: mesh.textures().is_some(),
            ..Model::new(Geometry::Mesh(mesh))
        })
    }
}

impl CaptureView {
    /// Reads the view's depth map as `[1, H, W]`. It may be a scaled copy, as the picture may.
    fn load_depths(&self, device: &Device) -> Result<Array> {
        let path = self.depth_path.as_ref().expect("only views with a depth map are fused");
        let depths = load_npy(path, device)?;
        let (&[height, width] | &[height, width, 1]) = depths.shape() else {
            return Err(Error::file(
                path,
                format_args!("expected a depth map [H, W], got shape {:?}", depths.shape()),
            ));
        };
        if depths.dtype() != DType::F32 {
            return Err(Error::file(
                path,
                "holds integers, and a depth map must hold floats in the cameras' units",
            ));
        }
        if !super::picture::is_scaled_copy(ImageSize { width, height }, self.size) {
            let ImageSize { width: own_width, height: own_height } = self.size;
            let problem = format_args!(
                "it is {width}x{height}, which is no scaled copy of its camera's {own_width}x{own_height}"
            );
            return Err(Error::file(path, problem));
        }
        depths.reshape(&[1, height, width])
    }
}

/// The view's picture as `[1, H, W, 3]`, which must have the size of its `depths`.
fn load_colors(view: &CaptureView, depths: &Array) -> Result<Array> {
    let image = load_image(&view.image_path, depths.device())?;
    if image.shape()[..2] != depths.shape()[1..] {
        return Err(Error::file(
            &view.image_path,
            "the picture and its depth map differ in size; fuse without colours",
        ));
    }
    image.reshape(&[depths.shape(), &[3]].concat())
}

/// A grid around all that the views show. Each depth map is read once for this and once more to be fused, so that only
/// one is in memory at a time.
fn empty_grid(views: &[&CaptureView], options: &FusionOptions, device: &Device) -> Result<Tsdf> {
    let (mut low, mut high) = (Vec3::MAX, Vec3::MIN);
    for view in views {
        let cloud = Pointclouds::from_depths(&view.load_depths(device)?, None, &view.camera(device)?)?;
        if !cloud.points_packed().is_empty() {
            let ends = cloud.bounding_boxes()?.to_rows::<f32, 2>()?;
            low = low.min(Vec3::new(ends[0][0], ends[1][0], ends[2][0]));
            high = high.max(Vec3::new(ends[0][1], ends[1][1], ends[2][1]));
        }
    }
    ensure!(low.cmplt(high).any(), "capture", "its depth maps show no surface");

    let voxel_size = match options.voxels {
        Voxels::OfSize(size) => size,
        Voxels::AlongLongestSide(resolution) => {
            ensure!(resolution > 0, "resolution", "must be at least 1");
            (high - low).max_element() / resolution as f32
        }
    };
    // The odd margin keeps the flat sides of a box, which lie on its bounds, off the centres of the voxels.
    let margin = 2.5 * voxel_size.abs();
    Tsdf::new(low - margin, high + margin, voxel_size, device)?
        .with_truncation(options.truncation * voxel_size)
}
