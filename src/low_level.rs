//! Single steps of larger ops, for bindings to other autograd systems.
//!
//! PyTorch3D's compiled module splits some ops into a search and a function of the indices that it found, and lets its
//! caller draw the random numbers. These functions are those steps. Other programs are better served by the whole ops,
//! which each page here names.
//!
//! ```
//! use ferro3d::low_level::knn_distances;
//! use ferro3d::{Array, Device, Norm, Rng, knn_points};
//!
//! let points: Array = Rng::new(0).uniform(&[1, 50, 3], &Device::cpu())?;
//! let found = knn_points(&points, &points, 4)?;
//! let again = knn_distances(&points, &points, &found.idx, None, Norm::L2)?;
//! assert_eq!(again.to_vec::<f32>()?, found.dists.to_vec::<f32>()?);
//! # Ok::<(), ferro3d::Error>(())
//! ```

pub use crate::render::{sample_pdf_at, sigmoid_alpha};
pub use crate::spatial::{knn_distances, point_triangle_distance};
pub use crate::volume::{CubeCases, marching_cubes_by_cases};
