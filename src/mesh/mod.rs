//! Operators on meshes: clean-up, Laplacians, smoothing, subdivision, sampling and graph convolution.

mod cleanup;
mod graph_conv;
mod laplacian;
mod large_steps;
mod sample_points;
mod smoothing;
mod subdivide;

pub use cleanup::{Components, DecimateOptions, MeshReport, WeldOptions};
pub use graph_conv::GraphConv;
pub(crate) use laplacian::cotangents;
pub use laplacian::{SparseMatrix, cot_laplacian, laplacian, norm_laplacian};
pub use large_steps::LargeSteps;
pub use sample_points::{SampleOptions, sample_points_from_meshes};
pub use smoothing::{TaubinOptions, taubin_smoothing, taubin_smoothing_with};
pub use subdivide::SubdivideMeshes;
