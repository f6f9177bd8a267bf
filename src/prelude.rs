//! What most programs need, for `use ferro3d::prelude::*`. It leaves out `Error` and `Result`.

pub use crate::{
    Adam, Array, BlendParams, Calibrated, Cameras, Data, Device, FovOrthographic, FovPerspective,
    HardFlatShader, HardPhongShader, ImageSize, LaplacianMethod, Lights, LookAt, Materials, MeshRasterizer,
    MeshRenderer, Meshes, PixelCenter, Pointclouds, PointsRenderer, RasterizationSettings, Rng, Shader,
    SilhouetteRenderer, SoftPhongShader, TexturesUv, TexturesVertex, chamfer_distance, f_score, ico_sphere,
    io, knn_points, l1_loss, mesh_edge_loss, mesh_laplacian_smoothing, mesh_normal_consistency, mse_loss,
    sample_farthest_points, sample_points_from_meshes,
};
