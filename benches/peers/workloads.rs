//! Each workload does what its peer does or more, and times everything that depends on positions.

use ferro3d::{Array, Cameras, Device, Element, MeshRasterizer, Meshes};
use safetensors::SafeTensors;

use crate::Outcome;

pub(crate) type Run = Box<dyn FnMut() -> ferro3d::Result<()>>;
type Setup = fn(&Inputs<'_>) -> Outcome<Run>;

pub(crate) const WORKLOADS: [(&str, Setup); 3] = [
    ("raster_cow", |inputs| raster(inputs, "cow", 512)),
    ("raster_bunny", |inputs| raster(inputs, "bunny", 512)),
    ("raster_dense", |inputs| raster(inputs, "dense", 1024)),
];

pub(crate) struct Inputs<'a> {
    tensors: SafeTensors<'a>,
    device: Device,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(file: &'a [u8], device: &Device) -> Outcome<Self> {
        Ok(Self { tensors: SafeTensors::deserialize(file)?, device: device.clone() })
    }

    fn array<T: Element>(&self, name: &str) -> Outcome<Array> {
        let tensor = self.tensors.tensor(name)?;
        Ok(Array::from_slice(
            &bytemuck::pod_collect_to_vec::<_, T>(tensor.data()),
            tensor.shape(),
            &self.device,
        )?)
    }

    fn mesh(&self, name: &str) -> Outcome<Meshes> {
        Ok(Meshes::new(
            &self.array::<f32>(&format!("{name}_verts"))?,
            &self.array::<i32>(&format!("{name}_faces"))?,
        )?)
    }
}

/// Projects and rasterizes. Beyond llvmpipe's face and depth, it gives barycentrics and distances.
fn raster(inputs: &Inputs<'_>, name: &str, side: usize) -> Outcome<Run> {
    let (mesh, cameras) = (inputs.mesh(name)?, Cameras::orbit(2.7, 0.0, 0.0, &inputs.device)?);
    let rasterizer = MeshRasterizer::new(side);
    Ok(Box::new(move || rasterizer.rasterize(&mesh, &cameras).map(drop)))
}
