//! The differentiable renderer: rasterize meshes or points to fragments, then shade those to images.

mod blend;
mod channels;
mod fragments;
mod gaussians;
mod implicit;
mod lighting;
mod needs;
mod phong;
mod points;
mod rasterize;
mod renderer;
mod shaders;
mod transparency;
mod views;

pub use blend::{
    BlendParams, hard_rgb_blend, hard_rgba_blend, sigmoid_alpha, sigmoid_alpha_blend, softmax_rgb_blend,
};
pub use fragments::Fragments;
pub use gaussians::{
    GaussianDepth, GaussianImages, GaussianRenderer, ProjectedGaussians, ScreenGaussians, spherical_harmonics,
};
pub use implicit::{
    HarmonicEmbedding, ImplicitRenderer, PdfOptions, RayBundle, Raymarcher, Raysampler, VolumeRenderer,
    sample_pdf, sample_pdf_at,
};
use needs::{Internal, Needs};
pub use points::{
    Compositor, PointFragments, PointsRasterizationSettings, PointsRasterizer, PointsRenderer,
    SphereRenderer, alpha_composite, norm_weighted_sum, rasterize_points, weighted_sum,
};
pub use rasterize::{RasterizationSettings, SilhouetteRenderer};
pub use renderer::{MeshRasterizer, MeshRenderer, Shader, rasterize_meshes};
pub use shaders::{
    HardDepthShader, HardFlatShader, HardGouraudShader, HardPhongShader, HardUnlitShader, SoftDepthShader,
    SoftGouraudShader, SoftPhongShader, SoftSilhouetteShader, SoftUnlitShader, flat_shading, gouraud_shading,
    phong_shading,
};
