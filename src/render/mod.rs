//! The differentiable renderer: rasterize meshes to fragments, then shade those to images.

mod fragments;
mod interpolate;
mod lighting;
mod rasterize;
mod renderer;
mod sample_uv;
mod shaders;
mod views;

pub use fragments::Fragments;
pub use interpolate::interpolate_face_attributes;
pub use rasterize::{RasterizationSettings, rasterize_meshes};
pub use renderer::{MeshRasterizer, MeshRenderer, Shader};
pub use shaders::{
    BlendParams, HardDepthShader, HardFlatShader, HardGouraudShader, HardPhongShader, hard_rgb_blend,
};
