//! Rotations in every common form, and 4x4 transforms. All have gradients.
//!
//! Functions take any leading axes: `[..., 3, 3]` matrices, `[..., 4]` quaternions with the real part
//! first, and `[..., 3]` vectors. Two arguments broadcast over those axes. Angles are in radians.
//! Rotation matrices act on column vectors, while [`Transform3d`] and se(3) matrices act on row vectors.
//!
//! ```
//! use ferro3d::transforms::{axis_angle_to_quaternion, quaternion_apply};
//! use ferro3d::{Array, Device};
//!
//! let vector = |values: [f32; 3]| Array::from_slice(&values, &[3], &Device::cpu());
//! let quarter_turn = axis_angle_to_quaternion(&vector([0.0, 0.0, std::f32::consts::FRAC_PI_2])?)?;
//! let turned = quaternion_apply(&quarter_turn, &vector([1.0, 0.0, 0.0])?)?.to_vec::<f32>()?;
//! assert!(turned[0].abs() < 1e-6 && (turned[1] - 1.0).abs() < 1e-6);
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! # Errors
//!
//! A function fails if an argument's last axes are not those of its form, or if two arguments do not broadcast or are
//! on different devices. It does not check that a matrix is a rotation, or that a quaternion has unit length.

mod conversions;
mod euler;
mod glam_types;
mod lie;
mod rotation;
mod rows;
mod transform3d;
mod unit_fit;

pub use conversions::*;
pub use euler::{euler_angles_to_matrix, matrix_to_euler_angles};
pub use glam_types::{matrices_from_glam, matrices_to_glam, quaternions_from_glam, quaternions_to_glam};
pub use lie::*;
pub(crate) use rotation::Quaternion;
pub use transform3d::Transform3d;
