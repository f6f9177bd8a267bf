//! Making new batches of cameras out of old ones. Gradients follow the cameras.

use super::projection::Pose;
use super::{Cameras, Lens};
use crate::array::{Data, Param, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, formula};
use crate::math::Vector3;
use crate::structures::batch_size;
use crate::{Error, Result};

formula! {
    static ROTATE_ON_SPOT = differentiable("rotate_on_spot", |f| {
        let (pose, matrix) = (Pose::read(f, f.element()), f.table::<Float, 9>("turn").row(f.element()));
        let turn = |view: Vector3<Float>| [0, 3, 6].map(|at| view.dot(Vector3::new(matrix[at], matrix[at + 1], matrix[at + 2]))).into();
        Pose { rows: pose.rows.map(turn), translation: turn(pose.translation) }.output(f);
    });
}

impl<A: Data> Cameras<A> {
    /// One camera of the batch, as a batch of one.
    pub fn get(&self, index: usize) -> Result<Self> {
        self.select(&[index])
    }

    /// The cameras at `indices`, in that order. An index may repeat.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        match indices.iter().find(|&&index| index >= self.len) {
            Some(index) => {
                Err(Error::invalid("indices", format_args!("{index} is outside a batch of {}", self.len)))
            }
            None => pick(std::slice::from_ref(self), indices),
        }
    }

    /// Turns each camera where it stands, so that what it saw at `v` in view space is at `rotation · v`.
    /// `rotation` is `[N, 3, 3]` or `[3, 3]`, for column vectors as [`transforms`](crate::transforms) makes them.
    pub fn rotate_on_spot(&self, rotation: &A) -> Result<Self> {
        let turns = if rotation.shape() == [3, 3] {
            1
        } else {
            ensure_shape("rotation", rotation, ["N", "3", "3"])?[0]
        };
        let count = batch_size([("cameras", self.len), ("rotation", turns)])?;
        let [rotation, translation] = self
            .bind_pose(ROTATE_ON_SPOT.call(&self.device, count))
            .data("turn", rotation)
            .run_all([&[count, 3, 3], &[count, 3]])?;
        self.with_pose(&rotation, &translation)
    }
}

/// One batch of all the cameras in `batches`, which must have the same kind of lens.
pub fn join_cameras_as_batch<A: Data>(batches: &[Cameras<A>]) -> Result<Cameras<A>> {
    ensure!(!batches.is_empty(), "batches", "expected at least one");
    for (index, cameras) in batches.iter().enumerate() {
        let (kind, first) = (cameras.lens.kind(), batches[0].lens.kind());
        ensure!(kind == first, "batches", "batch {index} has {kind}, but batch 0 has {first}");
        cameras.rotation.ensure_on(&format!("batches[{index}]"), &batches[0].device)?;
    }
    pick(batches, &Vec::from_iter(0..batches.iter().map(Cameras::len).sum()))
}

/// The chosen cameras of `batches`, which are counted as one batch.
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
