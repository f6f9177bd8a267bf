//! Bringing one reconstruction's cameras into the world of another.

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
    /// Only where the cameras are.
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

/// The cameras of `source`, after the one similarity of their world that best matches them to those of `target`.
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
    let all = Vec::from_iter(0..len);
    let (source, target) = (source.select(&all)?, target.select(&all)?);
    let mean = |rows: &A| rows.sum_axis(0)?.affine(1.0 / len as f32, 0.0);
    let (turn, shift, scale) = match mode {
        CameraAlignment::Centers => {
            let options = AlignmentOptions::default().with_estimate_scale(estimate_scale);
            let found =
                corresponding_points_alignment_with(&source.centers()?, &target.centers()?, None, &options)?;
            let turn = transposed(&found.rotation.reshape(&[3, 3])?)?;
            (turn.share(), found.translation.matmul(&turn)?.affine(-1.0, 0.0)?, found.scale)
        }
        CameraAlignment::Extrinsics => {
            let products = mean(&target.rotation().matmul(&transposed(source.rotation())?)?)?;
            let turn =
                nearest_rotations("rotations", &products.reshape(&[1, 3, 3])?, false)?.reshape(&[3, 3])?;
            let turned_back = |cameras: &Cameras<A>| {
                source.rotation().matmul(&cameras.translation().reshape(&[len, 3, 1])?)?.reshape(&[len, 3])
            };
            let (ours, theirs) = (turned_back(&source)?, turned_back(&target)?);
            let (our_offsets, their_offsets) = (ours.sub(&mean(&ours)?)?, theirs.sub(&mean(&theirs)?)?);
            let spread = our_offsets.square()?.sum()?.affine(estimate_scale.into(), 0.0)?;
            let scale = ratio_or(&our_offsets.mul(&their_offsets)?.sum()?, &spread, 1.0)?;
            (turn, mean(&theirs)?.sub(&mean(&ours)?.mul(&scale)?)?, scale)
        }
    };
    let rotation = transposed(&transposed(source.rotation())?.matmul(&transposed(&turn)?)?)?;
    let moved = source.rotation().mul(&shift.reshape(&[3, 1])?)?.sum_axis(1)?;
    source.with_pose(&rotation, &moved.add(&source.translation().mul(&scale)?)?)
}
