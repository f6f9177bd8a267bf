//! Making new batches of cameras out of old ones. Gradients follow the cameras.

use super::recorded::{Pose, Poses};
use super::{Cameras, Lens};
use crate::array::{Data, Param, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs, Table, element_index};
use crate::math::Vector3;
use crate::structures::batch_size;
use crate::{Error, Result};

/// Applies `turn` to view space, which rotates each row of the pose and its translation alike.
#[apply(differentiable!)]
fn rotate_on_spot(out: &mut Outputs, poses: Poses, turn: Table<Float, 9>) {
    let pose = poses.get(element_index());
    let matrix = turn.row(element_index());
    let turned = |view: Vector3<Float>| {
        Vector3::from([0, 3, 6].map(|at| view.dot(Vector3::new(matrix[at], matrix[at + 1], matrix[at + 2]))))
    };
    Pose { rows: pose.rows.map(turned), translation: turned(pose.translation) }.store(out);
}

impl<A: Data> Cameras<A> {
    /// One camera of the batch, as a batch of one.
    ///
    /// # Errors
    ///
    /// Fails if `index` is outside the batch.
    pub fn get(&self, index: usize) -> Result<Self> {
        self.select(&[index])
    }

    /// The cameras at `indices`, in that order. An index may repeat.
    ///
    /// # Errors
    ///
    /// Fails if an index is outside the batch.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        if let Some(index) = indices.iter().find(|&&index| index >= self.len) {
            return Err(Error::invalid(
                "indices",
                format_args!("{index} is outside a batch of {}", self.len),
            ));
        }
        pick(std::slice::from_ref(self), indices)
    }

    /// Turns each camera where it stands, so that what it saw at `v` in view space is at `rotation · v`.
    /// `rotation` is `[N, 3, 3]` or `[3, 3]`, for column vectors as [`transforms`](crate::transforms) makes them.
    ///
    /// # Errors
    ///
    /// Fails if `rotation` has another shape, or if the batch sizes differ and neither is 1.
    pub fn rotate_on_spot(&self, rotation: &A) -> Result<Self> {
        let turns = if rotation.shape() == [3, 3] {
            1
        } else {
            ensure_shape("rotation", rotation, axes!["N", 3, 3])?[0]
        };
        let count = batch_size([("cameras", self.len), ("rotation", turns)])?;
        let args = RotateOnSpotArgs { poses: self.pose_args(), turn: rotation };
        let [rotation, translation] =
            args.call(&self.device, count).run_all([&[count, 3, 3], &[count, 3]])?;
        self.with_pose(&rotation, &translation)
    }
}

/// Joins all the cameras in `batches` into one batch.
///
/// ```
/// use ferro3d::{Cameras, Device, join_cameras_as_batch};
///
/// let front: Cameras = Cameras::orbit(3.0, 0.0, 0.0, &Device::cpu())?;
/// let sides = Cameras::orbit(3.0, 0.0, vec![90.0, 270.0], &Device::cpu())?;
/// assert_eq!(join_cameras_as_batch(&[front, sides])?.len(), 3);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `batches` is empty, or if they differ in their device or their kind of lens.
pub fn join_cameras_as_batch<A: Data>(batches: &[Cameras<A>]) -> Result<Cameras<A>> {
    ensure!(!batches.is_empty(), "batches", "expected at least one");
    for (index, cameras) in batches.iter().enumerate() {
        let kind = cameras.lens.kind();
        let first = batches[0].lens.kind();
        ensure!(kind == first, "batches", "batch {index} has {kind}, but batch 0 has {first}");
        cameras.rotation.ensure_on(&format!("batches[{index}]"), &batches[0].device)?;
    }

    let total = batches.iter().map(Cameras::len).sum();
    pick(batches, &Vec::from_iter(0..total))
}

/// Gathers the cameras at `indices`, which count through all of `batches` as if they were one batch.
fn pick<A: Data>(batches: &[Cameras<A>], indices: &[usize]) -> Result<Cameras<A>> {
    let device = &batches[0].device;
    let pose = |field: fn(&Cameras<A>) -> &A, row: &[usize]| {
        let parts = Vec::from_iter(batches.iter().map(|cameras| (Param::from(field(cameras)), cameras.len)));
        Param::pick(&parts, row, indices, device)?.on(device)
    };
    let lenses = Vec::from_iter(batches.iter().map(|cameras| (&cameras.lens, cameras.len)));
    Cameras::new(
        &pose(Cameras::rotation, &[3, 3])?,
        &pose(Cameras::translation, &[3])?,
        Lens::pick(&lenses, indices, device)?,
    )
}
