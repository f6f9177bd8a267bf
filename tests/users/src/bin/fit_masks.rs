//! Fits a mesh to masks from OpenCV cameras, with tch: `fit_masks FOLDER`, for a folder from `ferro3d render`.

use std::path::PathBuf;

use ferro3d::prelude::*;
use serde_json::Value;
use tch::nn::{self, OptimizerConfig};
use tch::{Kind, Reduction, Tensor};

/// Every number in a JSON value, in order.
fn numbers(value: &Value) -> Vec<f32> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        other => other.as_f64().map(|number| number as f32).into_iter().collect(),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("usage: fit_masks FOLDER")?);
    let manifest: Value = serde_json::from_slice(&std::fs::read(folder.join("cameras.json"))?)?;
    let views = manifest["views"].as_array().ok_or("no views")?;
    let column = |name: &str| Tensor::from_slice(&Vec::from_iter(views.iter().flat_map(|view| numbers(&view[name]))));
    let device = Device::from_tch(tch::Device::Cpu)?;
    let load = |view: &Value| Tensor::from_array(&io::load_image(folder.join(view["mask"].as_str().unwrap_or("")), &device)?);
    let masks = Tensor::stack(&views.iter().map(load).collect::<Result<Vec<_>, _>>()?, 0).select(3, 0);
    let size = ImageSize { width: masks.size()[2] as usize, height: masks.size()[1] as usize };
    let [rotation, matrix] = ["rotation", "camera_matrix"].map(|name| column(name).view([-1, 3, 3]));
    let cameras = Cameras::from_opencv(&rotation, &column("tvec").view([-1, 3]), &matrix, &[size], PixelCenter::Integer)?;

    let sphere = ico_sphere(3, &device)?.scale_verts(0.6)?.convert::<Tensor>()?;
    let store = nn::VarStore::new(tch::Device::Cpu);
    let offsets = store.root().zeros("offsets", &sphere.verts_packed().size());
    let (mut adam, renderer) = (nn::Adam::default().build(&store, 0.01)?, SilhouetteRenderer::new(size).with_sigma(2e-5));
    for _ in 0..300 {
        let mesh = sphere.offset_verts(&offsets)?;
        let smoothness = mesh_laplacian_smoothing(&mesh, LaplacianMethod::Uniform)? * 0.1 + mesh_edge_loss(&mesh)? * 0.1;
        adam.backward_step(&(renderer.render(&mesh, &cameras)?.mse_loss(&masks, Reduction::Mean) + smoothness));
    }
    let fitted = sphere.offset_verts(&offsets)?;
    let (got, want) = (renderer.render(&fitted, &cameras)?.gt(0.5), masks.gt(0.5));
    let iou = (got.logical_and(&want).sum(Kind::Float) / got.logical_or(&want).sum(Kind::Float)).double_value(&[]);
    println!("IoU {iou:.3} over {} masks of {}x{}", views.len(), size.width, size.height);
    io::save(folder.join("fitted.ply"), &fitted)?;
    assert!(iou > 0.9);
    Ok(())
}
