//! Aligns the cameras of one reconstruction with those of another, by a similarity transform of the world.

use super::points::ratio_or;
use super::procrustes::nearest_rotations;
use super::{AlignmentOptions, corresponding_points_alignment_with};
use crate::array::{Data, transposed};
use crate::error::ensure;
use crate::{Cameras, Result};

/// What [`corresponding_cameras_alignment`] matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CameraAlignment {
    /// The rotations, and then the translations. One camera is enough.
    #[default]
    Extrinsics,
    /// Only the positions of the cameras.
    Centers,
}

/// The options of [`corresponding_cameras_alignment_with`].
#[derive(Clone, Copy, Debug)]
pub struct CameraAlignmentOptions {
    mode: CameraAlignment,
    estimate_scale: bool,
}

impl Default for CameraAlignmentOptions {
    fn default() -> Self {
        Self { mode: CameraAlignment::default(), estimate_scale: true }
    }
}

impl CameraAlignmentOptions {
    /// Sets what is matched.
    pub fn with_mode(self, mode: CameraAlignment) -> Self {
        Self { mode, ..self }
    }

    /// Sets whether the world may be scaled. The default is true.
    pub fn with_estimate_scale(self, estimate_scale: bool) -> Self {
        Self { estimate_scale, ..self }
    }
}

/// Returns the cameras of `source`, moved by the one similarity transform of their world that best matches them to
/// the cameras of `target`.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let source: Cameras = Cameras::orbit(3.0, 0.0, 0.0, &device)?;
/// let target: Cameras = Cameras::orbit(3.0, 20.0, 90.0, &device)?;
///
/// let aligned = ferro3d::corresponding_cameras_alignment(&source, &target)?;
/// assert!(l1_loss(&aligned.centers()?, &target.centers()?)?.item()? < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the batches are empty, differ in size or are on different devices, or if a rotation is not finite.
pub fn corresponding_cameras_alignment<A: Data>(
    source: &Cameras<A>,
    target: &Cameras<A>,
) -> Result<Cameras<A>> {
    corresponding_cameras_alignment_with(source, target, &CameraAlignmentOptions::default())
}

/// As [`corresponding_cameras_alignment`], with options.
pub fn corresponding_cameras_alignment_with<A: Data>(
    source: &Cameras<A>,
    target: &Cameras<A>,
    options: &CameraAlignmentOptions,
) -> Result<Cameras<A>> {
    let CameraAlignmentOptions { mode, estimate_scale } = *options;
    let len = source.len();
    ensure!(
        len == target.len() && len > 0,
        "target",
        "has {} cameras, and source {len}; at least one pair is needed",
        target.len()
    );

    // Selecting every camera gives each its own pose, even where a batch shares one.
    let all = Vec::from_iter(0..len);
    let (source, target) = (source.select(&all)?, target.select(&all)?);
    let WorldChange { rotation, translation, scale } = match mode {
        CameraAlignment::Centers => align_centers(&source, &target, estimate_scale)?,
        CameraAlignment::Extrinsics => align_extrinsics(&source, &target, estimate_scale)?,
    };

    let new_rotation = transposed(&transposed(source.rotation())?.matmul(&transposed(&rotation)?)?)?;
    let translation_in_view = source.rotation().mul(&translation.reshape(&[3, 1])?)?.sum_axis(1)?;
    let new_translation = translation_in_view.add(&source.translation().mul(&scale)?)?;
    source.with_pose(&new_rotation, &new_translation)
}

/// A similarity transform of the world, which takes a camera's pose `(R, T)` to
/// `(rotation · R, translation · R + scale * T)`.
struct WorldChange<A> {
    rotation: A,
    translation: A,
    scale: A,
}

/// Fits the change to the positions of the cameras alone, as an alignment of points.
fn align_centers<A: Data>(
    source: &Cameras<A>,
    target: &Cameras<A>,
    estimate_scale: bool,
) -> Result<WorldChange<A>> {
    let options = AlignmentOptions::default().with_estimate_scale(estimate_scale);
    let found = corresponding_points_alignment_with(&source.centers()?, &target.centers()?, None, &options)?;

    let rotation = transposed(&found.rotation.reshape(&[3, 3])?)?;
    let translation = found.translation.matmul(&rotation)?.affine(-1.0, 0.0)?;
    Ok(WorldChange { rotation, translation, scale: found.scale })
}

/// Fits the rotation to the cameras' rotations, and then the scale and the translation by least squares.
fn align_extrinsics<A: Data>(
    source: &Cameras<A>,
    target: &Cameras<A>,
    estimate_scale: bool,
) -> Result<WorldChange<A>> {
    let len = source.len();
    let mean = |rows: &A| rows.sum_axis(0)?.affine(1.0 / len as f32, 0.0);

    let mean_relative = mean(&target.rotation().matmul(&transposed(source.rotation())?)?)?;
    let rotation =
        nearest_rotations("rotations", &mean_relative.reshape(&[1, 3, 3])?, false)?.reshape(&[3, 3])?;

    // The translations of both batches, rotated from view space into the axes of the source's world.
    let in_world_axes = |cameras: &Cameras<A>| {
        source.rotation().matmul(&cameras.translation().reshape(&[len, 3, 1])?)?.reshape(&[len, 3])
    };
    let (from, to) = (in_world_axes(source)?, in_world_axes(target)?);
    let from_centered = from.sub(&mean(&from)?)?;
    let to_centered = to.sub(&mean(&to)?)?;

    // Without `estimate_scale` the spread is multiplied by 0, so the scale falls back to 1.
    let spread = from_centered.square()?.sum()?.affine(estimate_scale.into(), 0.0)?;
    let scale = ratio_or(&from_centered.mul(&to_centered)?.sum()?, &spread, 1.0)?;
    let translation = mean(&to)?.sub(&mean(&from)?.mul(&scale)?)?;
    Ok(WorldChange { rotation, translation, scale })
}
