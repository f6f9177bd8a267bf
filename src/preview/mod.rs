//! Pictures of any mesh, cloud or scene of splats, with no cameras or lights to set up. `ferro3d render` draws these.
//!
//! ```
//! use ferro3d::preview::{Background, Look, Preview, ViewOptions};
//! use ferro3d::{Device, io};
//!
//! let device = Device::cpu();
//! let model = io::load("assets/knot.obj", &device)?;
//! let options = ViewOptions::new(256).with_turntable(8, 15.0, 0.0);
//! let preview = Preview::new(&model.geometry, &options, &device)?;
//! let picture = preview.picture(3, Look::Phong, Background::Transparent)?;
//! assert_eq!(picture.shape(), [1, 256, 256, 4]);
//! # Ok::<(), ferro3d::Error>(())
//! ```

mod background;
mod clouds;
mod framing;
mod looks;
mod meshes;
mod options;
mod spacing;
mod splats;
mod strays;

pub use background::Background;
pub use framing::Framing;
pub use looks::Look;
pub use options::{UpAxis, ViewOptions};

use crate::error::ensure;
use crate::io::{Geometry, Model};
use crate::{Array, Data, Device, Gaussians, ImageSize, MeshRasterizer, MeshRenderer, Meshes, Result};
use clouds::CloudPainter;
use looks::LookShader;
use splats::SplatPainter;

/// A mesh, a point cloud or a scene of splats that is framed, and ready to be drawn from each of its views.
#[derive(Debug)]
pub struct Preview {
    subject: Subject,
    framing: Framing,
    device: Device,
    size: ImageSize,
    antialiasing: bool,
}

/// The model, in framed space.
#[derive(Debug)]
enum Subject {
    Mesh(Meshes),
    Cloud(CloudPainter),
    Splats(SplatPainter),
}

impl Preview {
    /// Frames a model and copies it to `device`.
    ///
    /// # Errors
    ///
    /// It fails as [`Framing::new`] does, unless `geometry` is one mesh or one cloud, or if memory runs out.
    pub fn new(geometry: &Geometry, options: &ViewOptions, device: &Device) -> Result<Self> {
        let batch = match geometry {
            Geometry::Mesh(mesh) => mesh.len(),
            Geometry::Cloud(cloud) => cloud.len(),
        };
        ensure!(batch == 1, "geometry", "expected one mesh or one cloud, got a batch of {batch}");

        let (framing, framed_points) = Framing::with_points(geometry, 0.0, options)?;
        let points = Array::from_rows(&framed_points, device)?;
        let subject = match geometry {
            Geometry::Mesh(mesh) => Subject::Mesh(meshes::framed(mesh, &points, &framing, options)?),
            Geometry::Cloud(cloud) => {
                let cloud = cloud.to_device(device)?.with_points(&points)?;
                Subject::Cloud(CloudPainter::new(cloud, framed_points, &framing, options)?)
            }
        };
        let ViewOptions { size, antialiasing, .. } = *options;
        Ok(Self { subject, framing, device: device.clone(), size, antialiasing })
    }

    /// As [`new`](Self::new), for one scene of splats. Faint ones and strays do not count in the framing.
    ///
    /// # Errors
    ///
    /// It also fails unless `gaussians` are one scene, with spherical harmonics or three channels.
    pub fn from_gaussians(gaussians: &Gaussians, options: &ViewOptions, device: &Device) -> Result<Self> {
        ensure!(gaussians.len() == 1, "gaussians", "expected one scene, got {}", gaussians.len());
        let shape = gaussians.colors_packed().shape();
        ensure!(
            shape.ends_with(&[3]),
            "gaussians",
            "expected red, green and blue, got colours of shape {shape:?}"
        );
        let (painter, framing) = SplatPainter::new(gaussians, options, device)?;
        let ViewOptions { size, antialiasing, .. } = *options;
        Ok(Self { subject: Subject::Splats(painter), framing, device: device.clone(), size, antialiasing })
    }

    /// Frames what a file holds. Splats are drawn as splats, or as points if the options give those a radius.
    ///
    /// # Errors
    ///
    /// It fails as [`new`](Self::new) does.
    pub fn from_model(model: &Model, options: &ViewOptions, device: &Device) -> Result<Self> {
        match model.gaussians_degree() {
            Some(_) if options.point_radius.is_none() => {
                Self::from_gaussians(&model.gaussians()?, options, device)
            }
            _ => Self::new(&model.geometry, options, device),
        }
    }

    /// Draws one view as `[1, H, W, 4]` on the CPU. Its colours are not premultiplied by alpha, so it can be saved as
    /// it is.
    ///
    /// # Errors
    ///
    /// It fails if there is no such view, for [`Look::Normals`] of splats or of a cloud without normals, if the look
    /// shows colours and the model's are not three channels, if the size is beyond the rasterizer's limit, or if memory
    /// runs out.
    pub fn picture(&self, view: usize, look: Look, background: Background) -> Result<Array> {
        let cameras = self.framing.camera(view, &self.device)?;
        let over_black = match &self.subject {
            Subject::Mesh(mesh) => MeshRenderer::new(self.size, LookShader(look))
                .with_antialiasing(self.antialiasing)
                .render(mesh, &cameras)?,
            Subject::Cloud(painter) => painter.paint(look, &cameras, self.antialiasing)?,
            Subject::Splats(painter) => painter.paint(look, &cameras)?,
        };
        // A mesh is shaded in as many channels as its textures have, and alpha follows them.
        let channels = over_black.shape()[3] - 1;
        ensure!(channels == 3, "textures", "expected red, green and blue, got {channels} channels");

        match (background, look) {
            // A silhouette stays premultiplied, so that its grey equals its alpha and either one serves as a mask.
            (Background::Transparent, Look::Silhouette) => over_black.to_device(&Device::cpu()),
            _ => background.behind(&over_black, look.background_grey()),
        }
    }

    /// Returns the `[1, H, W]` depths of one view, on the CPU. They are measured along the camera's axis in the model's
    /// units, and are 0 where there is nothing.
    ///
    /// # Errors
    ///
    /// It fails if there is no such view, if the size is beyond the rasterizer's limit, or if memory runs out.
    pub fn depths(&self, view: usize) -> Result<Array> {
        let cameras = self.framing.camera(view, &self.device)?;
        let depths = match &self.subject {
            Subject::Mesh(mesh) => MeshRasterizer::new(self.size).rasterize(mesh, &cameras)?.zbuf().clone(),
            Subject::Cloud(painter) => painter.depths(&cameras)?,
            Subject::Splats(painter) => painter.depths(&cameras)?,
        };
        let unit = self.framing.unit().min(f32::MAX.into()) as f32;
        // `relu` turns the background's depth of -1 into 0.
        depths.relu()?.affine(unit, 0.0)?.reshape(&depths.shape()[..3])?.to_device(&Device::cpu())
    }

    /// The cameras of the views.
    pub fn framing(&self) -> &Framing {
        &self.framing
    }
}
