//! Pictures of any mesh or cloud, with no cameras or lights to set up. `ferro3d render` draws these.
//!
//! ```
//! use ferro3d::preview::{Background, Look, Preview, ViewOptions};
//! use ferro3d::{Device, io};
//!
//! let device = Device::best()?;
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
mod options;

pub use background::Background;
pub use framing::Framing;
pub use looks::Look;
pub use options::{UpAxis, ViewOptions};

use crate::io::Geometry;
use crate::{
    Array, Data, Device, ImageSize, MeshRasterizer, MeshRenderer, Meshes, Result, SamplingMode, Textures,
};
use clouds::CloudPainter;

/// A mesh or a point cloud that is framed, and ready to be drawn from each of its views.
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
}

impl Preview {
    /// Frames a model and copies it to `device`. It fails as [`Framing::new`] does, or if memory runs out.
    pub fn new(geometry: &Geometry, options: &ViewOptions, device: &Device) -> Result<Self> {
        let (framing, framed_points) = Framing::with_points(geometry, options)?;
        let points = Array::from_rows(&framed_points, device)?;
        let subject = match geometry {
            Geometry::Mesh(mesh) => {
                let mesh = mesh.to_device(device)?.with_verts(&points)?;
                Subject::Mesh(match mesh.textures() {
                    Some(Textures::Uv(maps)) if options.antialiasing => {
                        mesh.with_textures(maps.clone().with_sampling(SamplingMode::Trilinear))?
                    }
                    _ => mesh,
                })
            }
            Geometry::Cloud(cloud) => {
                let cloud = cloud.to_device(device)?.with_points(&points)?;
                Subject::Cloud(CloudPainter::new(cloud, &framed_points, &framing, options)?)
            }
        };
        let ViewOptions { size, antialiasing, .. } = *options;
        Ok(Self { subject, framing, device: device.clone(), size, antialiasing })
    }

    /// `[1, H, W, 4]`: one view as an image file wants it, with colours that are not multiplied by alpha.
    ///
    /// It fails if there is no such view, and for [`Look::Normals`] of a cloud.
    pub fn picture(&self, view: usize, look: Look, background: Background) -> Result<Array> {
        let cameras = self.framing.camera(view, &self.device)?;
        let over_black = match &self.subject {
            Subject::Mesh(mesh) => MeshRenderer::new(self.size, look)
                .with_antialiasing(self.antialiasing)
                .render(mesh, &cameras)?,
            Subject::Cloud(painter) => painter.paint(look, &cameras, self.antialiasing)?,
        };
        match (background, look) {
            // The grey of a silhouette is its coverage too, so that it serves as a mask with or without alpha.
            (Background::Transparent, Look::Silhouette) => over_black.to_device(&Device::cpu()),
            _ => background.behind(&over_black, look.backdrop()),
        }
    }

    /// `[1, H, W]`: depths along the camera's axis in the model's units, and 0 where there is nothing.
    ///
    /// Like pictures, they are on the CPU. It fails if there is no such view.
    pub fn depths(&self, view: usize) -> Result<Array> {
        let cameras = self.framing.camera(view, &self.device)?;
        let depths = match &self.subject {
            Subject::Mesh(mesh) => MeshRasterizer::new(self.size).rasterize(mesh, &cameras)?.zbuf().clone(),
            Subject::Cloud(painter) => painter.depths(&cameras)?,
        };
        let unit = self.framing.unit().min(f32::MAX.into()) as f32;
        depths.relu()?.affine(unit, 0.0)?.reshape(&depths.shape()[..3])?.to_device(&Device::cpu())
    }

    /// The cameras of the views.
    pub fn framing(&self) -> &Framing {
        &self.framing
    }
}
