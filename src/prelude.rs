//! What most programs need, for `use ferro3d::prelude::*`. It leaves out `Error` and `Result`.

pub use crate::{
    Adam, Array, BlendParams, Calibrated, Cameras, Data, Device, FovOrthographic, FovPerspective,
    GaussianRenderer, Gaussians, HardFlatShader, HardPhongShader, ImageSize, LaplacianMethod, LargeSteps,
    Lights, LookAt, Materials, MeshIndex, MeshRasterizer, MeshRenderer, Meshes, PixelCenter, Pointclouds,
    PointsRenderer, RasterizationSettings, Rng, Shader, SilhouetteRenderer, SoftPhongShader, TexturesUv,
    TexturesVertex, chamfer_distance, f_score, ico_sphere, io, knn_points, l1_loss, mesh_edge_loss,
    mesh_laplacian_smoothing, mesh_normal_consistency, mse_loss, psnr, sample_farthest_points,
    sample_points_from_meshes, ssim, ssim_loss,
};
