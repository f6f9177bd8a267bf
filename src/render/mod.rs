//! The differentiable renderer: rasterize meshes to fragments, then shade those to images.

mod fragments;
mod lighting;
mod rasterize;
mod renderer;
mod shaders;
mod views;

pub use fragments::Fragments;
pub use rasterize::{RasterizationSettings, rasterize_meshes};
pub use renderer::{MeshRasterizer, MeshRenderer, Shader};
pub use shaders::{
    BlendParams, HardDepthShader, HardFlatShader, HardGouraudShader, HardPhongShader, hard_rgb_blend,
};
