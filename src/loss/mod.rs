//! Losses and metrics between shapes and between images, and regularizers of meshes.

mod chamfer;
mod images;
mod metrics;
mod point_mesh;
mod regularizers;

pub use chamfer::{
    BatchReduction, Chamfer, ChamferOptions, PointReduction, chamfer_distance, chamfer_distance_with,
};
pub use images::{psnr, ssim, ssim_loss};
pub(crate) use metrics::{Distances, square_roots};
pub use metrics::{FScore, chamfer_l1_distance, f_score, hausdorff_distance, l1_loss, mse_loss};
pub use point_mesh::{point_mesh_edge_distance, point_mesh_face_distance, point_mesh_face_distance_with};
pub use regularizers::{
    EdgeLossOptions, LaplacianMethod, mesh_edge_loss, mesh_edge_loss_with, mesh_laplacian_smoothing,
    mesh_normal_consistency,
};
