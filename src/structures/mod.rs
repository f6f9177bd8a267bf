//! Batched meshes, point clouds and volumes, with their textures, materials and lights.

mod batch_points;
mod bounds;
mod broadcast;
mod gaussians;
mod index_maps;
mod lights;
mod meshes;
mod padding;
mod pointclouds;
mod positions;
mod ragged;
mod shapes;
mod sides;
mod textures;
mod topology;
mod volumes;

pub(crate) use batch_points::{BatchPoints, batch_points};
pub(crate) use bounds::maxima;
pub(crate) use broadcast::batch_size;
pub use gaussians::{Gaussians, join_gaussians_as_batch, join_gaussians_as_scene};
pub(crate) use gaussians::{HARMONIC_0, MAX_DEGREE, degree_of, harmonics_count, logit_of, opacity_of};
pub(crate) use index_maps::chain_maps;
pub(crate) use lights::{Light, LightKind};
pub use lights::{Lights, Materials};
pub(crate) use meshes::{Edit, Normals};
pub use meshes::{EditedMeshes, Meshes, join_meshes_as_batch, join_meshes_as_scene};
pub(crate) use padding::append_zeros;
pub use padding::{packed_to_padded, padded_to_packed};
pub use pointclouds::{Pointclouds, join_pointclouds_as_batch, join_pointclouds_as_scene};
pub(crate) use ragged::Ragged;
pub use shapes::{checkerboard, ico_sphere, torus};
pub(crate) use sides::{FaceSides, LazySides, Sides, TwinSearch};
pub use textures::{
    AlphaMode, PaddingMode, SamplingMode, Textures, TexturesAtlas, TexturesMixed, TexturesUv, TexturesVertex,
};
pub(crate) use textures::{MapStyle, Pyramid};
pub(crate) use topology::{Topology, split_in_four};
pub use volumes::Volumes;
