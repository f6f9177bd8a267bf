//! What a binding to another tensor library needs: its memory, its allocator and stream, and its autograd.
//!
//! The `tch` bridge and the Python package are both built on this module. A binding runs an op in four steps:
//!
//! 1. It makes a device that allocates through the other library, with [`cpu_with`] or [`cuda_with`].
//! 2. It wraps the inputs as arrays, with [`borrow`] or [`from_dlpack`], and calls the op on them.
//! 3. It keeps a [`Pullback`], which will turn the gradients of the results into those of the inputs.
//! 4. It gives the results away, with [`to_dlpack`], or with [`exclusive`] and then [`owner`].
//!
//! ```
//! use ferro3d::interop::{self, Pullback};
//! use ferro3d::prelude::*;
//!
//! let device = Device::cpu();
//! let foreign = interop::to_dlpack(Array::from_slice(&[1.0, 2.0], &[2], &device)?)?;
//! // SAFETY: the tensor is valid, and nothing else refers to it.
//! let x = unsafe { interop::from_dlpack(foreign, &device) }?.tracked();
//!
//! let pullback = Pullback::new(&[&x], &[&x.square()?]);
//! let cotangent = Array::from_slice(&[10.0, 1.0], &[2], &device)?;
//! let gradient = pullback.run(&[Some(&cotangent)])?.remove(0).expect("the result depends on x");
//! assert_eq!(gradient.to_vec::<f32>()?, [20.0, 4.0]);
//! # Ok::<(), ferro3d::Error>(())
//! ```

mod allocator;
mod dlpack;
mod memory;

pub use allocator::{Allocator, ForeignError, cpu_with, cuda_with};
pub use dlpack::{from_dlpack, release_dlpack, to_dlpack};
pub use memory::{ForeignMemory, address, adopt, borrow, exclusive, owner};

pub use crate::array::Pullback;
