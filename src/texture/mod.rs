//! Reading vertex values, UV maps, mipmaps and atlases at points on faces.

mod atlas;
mod interpolate;
mod mipmaps;
mod sample;
mod srgb;
mod taps;
mod uv;

pub(crate) use atlas::split_atlas;
pub use interpolate::interpolate_face_attributes;
pub(crate) use interpolate::{Corners, by_channels, interpolate};
pub(crate) use sample::{face_colors, sample_textures, sample_transparency};
pub(crate) use taps::Sampler;
