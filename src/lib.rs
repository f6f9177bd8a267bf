//! Batched meshes and point clouds, a differentiable renderer, neighbour searches, losses and sparse
//! convolution, on the CPU, wgpu and CUDA. Names, conventions and numbers follow PyTorch3D and MinkowskiEngine.
//!
//! ```
//! use ferro3d::prelude::*;
//!
//! let device = Device::best()?;
//! let mesh = io::load_mesh("assets/knot.obj", &device)?;
//! let cameras = Cameras::orbit(2.7, 10.0, 20.0, &device)?;
//! let shader = HardPhongShader::default().with_lights(Lights::point([2.0, 2.0, 3.0]));
//! let image = MeshRenderer::new(512, shader).render(&mesh, &cameras)?;
//! io::save_image(std::env::temp_dir().join("knot.png"), &image)?;
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! - A [`Device`] holds [`Array`]s, which have gradients of their own.
//! - [`Meshes`], [`Pointclouds`] and [`Cameras`] are batches. They hold arrays or, with the `torch`
//!   feature, `tch` tensors: see [`Data`].
//! - A [`MeshRenderer`] rasterizes meshes to [`Fragments`], which a [`Shader`] turns into images.
//! - [`knn_points`], [`chamfer_distance`] and the other losses fit shapes, with [`Adam`] or with tch.
//! - A [`MeshIndex`] finds closest points, casts rays and gives signed distances. Meshes and clouds have methods that
//!   clean them up, such as [`Meshes::weld`], and a [`Tsdf`] fuses depth images.
//! - A [`GaussianRenderer`] draws [`Gaussians`], and a [`GaussianTrainer`] fits them to pictures.
//! - [`Volumes`], [`VolumeRenderer`] and [`ImplicitRenderer`] render along rays, and [`datasets`] reads ShapeNet.
//! - [`transforms`] has rotations in every common form.
//! - [`sparse`] has sparse tensors and their convolutions, and [`distributed`] trains across machines.
//!
//! The [manual] explains each subject with examples. Start at [Getting started](manual::getting_started).
//!
//! # Options
//!
//! Options are structs with `with_` methods. If they all have defaults, a function takes none, and its
//! `_with` twin takes them by reference: [`chamfer_distance`] and [`chamfer_distance_with`]. If one is
//! required, the function takes either that number or the options: `knn_points(x, y, 8)`.

#[macro_use(apply)]
extern crate macro_rules_attribute;

mod array;
mod cameras;
pub mod comparison;
pub mod datasets;
mod device;
pub mod distributed;
mod error;
mod formula;
pub mod interop;
pub mod io;
mod loss;
pub mod low_level;
#[cfg(any(doc, doctest))]
pub mod manual;
mod math;
mod mesh;
mod points;
pub mod prelude;
pub mod preview;
mod primitives;
mod random;
mod registration;
mod render;
mod simd;
pub mod sparse;
mod spatial;
mod structures;
mod texture;
#[cfg(feature = "torch")]
pub mod torch;
mod training;
pub mod transforms;
#[cfg(feature = "vis")]
pub mod vis;
mod volume;

pub use array::{Adam, Array, DType, Data, Element, Gradients, HostOp, Param, apply_host_op};
pub use cameras::{
    Calibrated, Cameras, Distorted, Fisheye, FovOrthographic, FovPerspective, ImageSize, Lens, LookAt,
    OpenCvCameras, PixelCenter, Projective, join_cameras_as_batch, look_at_view_transform,
};
pub use device::{Activity, Backend, Device, DeviceInfo};
pub use error::{Error, Result};
pub use glam;
pub use loss::{
    BatchReduction, Chamfer, ChamferOptions, EdgeLossOptions, FScore, LaplacianMethod, PointReduction,
    chamfer_distance, chamfer_distance_with, chamfer_l1_distance, f_score, hausdorff_distance, l1_loss,
    mesh_edge_loss, mesh_edge_loss_with, mesh_laplacian_smoothing, mesh_normal_consistency, mse_loss,
    point_mesh_edge_distance, point_mesh_face_distance, point_mesh_face_distance_with, psnr, ssim, ssim_loss,
};
pub use mesh::{
    Components, DecimateOptions, GraphConv, LargeSteps, MeshReport, SampleOptions, SparseMatrix,
    SubdivideMeshes, TaubinOptions, WeldOptions, cot_laplacian, laplacian, norm_laplacian,
    sample_points_from_meshes, taubin_smoothing, taubin_smoothing_with,
};
pub use points::{
    EditedClouds, LocalFrames, NormalsOptions, estimate_pointcloud_local_coord_frames,
    estimate_pointcloud_normals,
};
pub use random::Rng;
pub use registration::{
    AlignmentOptions, BoxOverlap, CameraAlignment, CameraAlignmentOptions, IcpOptions, IcpSolution,
    PnpSolution, SimilarityTransform, box3d_overlap, corresponding_cameras_alignment,
    corresponding_cameras_alignment_with, corresponding_points_alignment,
    corresponding_points_alignment_with, efficient_pnp, iterative_closest_point,
    iterative_closest_point_with,
};
pub use render::{
    BlendParams, Compositor, Fragments, GaussianDepth, GaussianImages, GaussianRenderer, HardDepthShader,
    HardFlatShader, HardGouraudShader, HardPhongShader, HardUnlitShader, HarmonicEmbedding, ImplicitRenderer,
    MeshRasterizer, MeshRenderer, PdfOptions, PointFragments, PointsRasterizationSettings, PointsRasterizer,
    PointsRenderer, ProjectedGaussians, RasterizationSettings, RayBundle, Raymarcher, Raysampler,
    ScreenGaussians, Shader, SilhouetteRenderer, SoftDepthShader, SoftGouraudShader, SoftPhongShader,
    SoftSilhouetteShader, SoftUnlitShader, SphereRenderer, VolumeRenderer, alpha_composite, flat_shading,
    gouraud_shading, hard_rgb_blend, hard_rgba_blend, norm_weighted_sum, phong_shading, rasterize_meshes,
    rasterize_points, sample_pdf, sigmoid_alpha_blend, softmax_rgb_blend, spherical_harmonics, weighted_sum,
};
pub use spatial::{
    ClosestPoints, FarthestOptions, FarthestPoints, KnnOptions, MeshIndex, Neighbors, Norm, PointIndex,
    PointMeshOptions, PointSets, RayHits, RayOptions, ball_query, edge_point_distance, face_point_distance,
    face_point_distance_with, knn_gather, knn_points, point_edge_distance, point_face_distance,
    point_face_distance_with, sample_farthest_points,
};
pub use structures::{
    AlphaMode, EditedMeshes, Gaussians, Lights, Materials, Meshes, PaddingMode, Pointclouds, SamplingMode,
    Textures, TexturesAtlas, TexturesMixed, TexturesUv, TexturesVertex, Volumes, checkerboard, ico_sphere,
    join_gaussians_as_batch, join_gaussians_as_scene, join_meshes_as_batch, join_meshes_as_scene,
    join_pointclouds_as_batch, join_pointclouds_as_scene, packed_to_padded, padded_to_packed, torus,
};
pub use texture::interpolate_face_attributes;
pub use training::{
    DefaultStrategy, GaussianStrategy, GaussianTrainer, GaussianTrainingOptions, McmcStrategy,
};
pub use volume::{
    CubifyAlign, CubifyOptions, GridSampling, MarchingCubesOptions, SplatOptions, Tsdf, VoxelFill,
    VoxelizeOptions, add_pointclouds_to_volumes, add_pointclouds_to_volumes_with, cubify, marching_cubes,
    marching_cubes_masked, ndc_grid_sample, ndc_grid_sample_with, vert_align, vert_align_with,
    volumetric_iou, voxelize_meshes,
};
