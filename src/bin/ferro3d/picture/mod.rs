//! A mesh or a point cloud, ready to be drawn from any side.

mod background;
mod clouds;
mod framing;
mod looks;
mod view;

use ferro3d::io::Geometry;
use ferro3d::{
    Array, Cameras, Data, Device, ImageSize, MeshRasterizer, MeshRenderer, Meshes, Result, SamplingMode,
    Textures,
};

pub(crate) use background::Background;
use clouds::Painter;
use framing::Viewpoint;
pub(crate) use framing::{Stage, Up};
pub(crate) use looks::Look;
pub(crate) use view::View;

pub(crate) struct Subject {
    kind: Kind,
    stage: Stage,
    device: Device,
    size: ImageSize,
    antialiases: bool,
}

enum Kind {
    Mesh(Meshes),
    Cloud(Painter),
}

impl Subject {
    pub(crate) fn new(geometry: Geometry, view: &View, viewpoint: Viewpoint, device: Device) -> Result<Self> {
        let (size, antialiases, radius) = (view.size, !view.no_antialias, viewpoint.radius);
        let stage = Stage::new(geometry.points_packed(), viewpoint, size)?;
        let verts = Array::from_rows(&stage.verts, &device)?;
        let kind = match geometry {
            Geometry::Mesh(mesh) => {
                let mesh = mesh.to_device(&device)?.with_verts(&verts)?;
                Kind::Mesh(match mesh.textures() {
                    Some(Textures::Uv(maps)) if antialiases => {
                        mesh.with_textures(maps.clone().with_sampling(SamplingMode::Trilinear))?
                    }
                    _ => mesh,
                })
            }
            other => {
                let cloud = other.into_pointcloud()?.to_device(&device)?.with_points(&verts)?;
                Kind::Cloud(Painter::new(cloud, &stage, radius, size)?)
            }
        };
        Ok(Self { kind, stage, device, size, antialiases })
    }

    /// `[1, H, W, 4]`, over black.
    pub(crate) fn picture(&self, look: Look, frame: usize) -> Result<Array> {
        let cameras = self.cameras(frame)?;
        match &self.kind {
            Kind::Mesh(mesh) => {
                MeshRenderer::new(self.size, look).with_antialiasing(self.antialiases).render(mesh, &cameras)
            }
            Kind::Cloud(painter) => painter.paint(look, &cameras, self.antialiases),
        }
    }

    /// `[1, H, W]` on the CPU, along the camera's axis in the model's units, and 0 where there is nothing.
    pub(crate) fn depths(&self, frame: usize) -> Result<Array> {
        let depths = match &self.kind {
            Kind::Mesh(mesh) => {
                MeshRasterizer::new(self.size).rasterize(mesh, &self.cameras(frame)?)?.zbuf().clone()
            }
            Kind::Cloud(painter) => painter.depths(&self.cameras(frame)?)?,
        };
        let scaled = depths.relu()?.affine(self.stage.unit.min(f32::MAX.into()) as f32, 0.0)?;
        scaled.reshape(&depths.shape()[..3])?.to_device(&Device::cpu())
    }

    pub(crate) fn stage(&self) -> &Stage {
        &self.stage
    }

    fn cameras(&self, frame: usize) -> Result<Cameras> {
        self.stage.camera(frame, &self.device)
    }
}
