//! Farthest point sampling. Each point keeps its distance to the nearest sample so far. The result is exact, but
//! a tree lets each new sample skip the boxes whose distances it cannot lower.

mod cpu;
mod gpu;

use super::{PointSets, Points};
use crate::array::{Array, DType, Data, checked_len, gather_rows};
use crate::device::{Buffer, host};
use crate::error::ensure;
use crate::{Result, Rng};

/// The options of [`sample_farthest_points`]. A number, or a slice with one for each cloud, converts to them.
#[derive(Clone, Debug)]
pub struct FarthestOptions {
    counts: Vec<usize>,
    starts: Starts,
}

/// The first point that is taken from each cloud.
#[derive(Clone, Debug)]
enum Starts {
    First,
    Random(Rng),
    Given(Vec<usize>),
}

impl FarthestOptions {
    /// Takes `count` points from each cloud, starting at its first.
    pub fn new(count: usize) -> Self {
        Self { counts: vec![count], starts: Starts::First }
    }

    /// Starts each cloud at a random point instead.
    pub fn with_random_start(self, rng: &mut Rng) -> Self {
        Self { starts: Starts::Random(Rng::new(rng.next_key())), ..self }
    }

    /// Starts each cloud at the point with its index in `starts` instead.
    pub fn with_starts(self, starts: &[usize]) -> Self {
        Self { starts: Starts::Given(starts.to_vec()), ..self }
    }
}

impl From<usize> for FarthestOptions {
    fn from(count: usize) -> Self {
        Self::new(count)
    }
}

impl From<&[usize]> for FarthestOptions {
    fn from(counts: &[usize]) -> Self {
        Self { counts: counts.to_vec(), starts: Starts::First }
    }
}

/// The result of [`sample_farthest_points`]. K is the largest count that was asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FarthestPoints<A: Data = Array> {
    /// `[N, K, D]` sampled points, padded with 0. They have gradients to the clouds.
    pub points: A,
    /// `[N, K]` indices into each cloud, padded with -1.
    pub idx: A,
    /// How many of each cloud's samples are real.
    pub counts: Vec<usize>,
}

/// What to sample from one cloud. Kernels read it with this layout.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Plan {
    /// The number of samples.
    count: u32,
    /// The index of the first sample within the cloud.
    start: u32,
}

/// Picks points one by one, each the farthest from those picked before. Ties go to the lowest index,
/// and no point is picked twice.
///
/// ```
/// use ferro3d::{Array, Device, sample_farthest_points};
///
/// let line = Array::from_rows(&[[0.0], [1.0], [4.0], [9.0]], &Device::cpu())?;
/// assert_eq!(sample_farthest_points(&line, 3)?.idx.to_vec::<i32>()?, [0, 3, 2]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the points are invalid as [`PointSets`] describes, if there is neither one count nor one for each
/// cloud, if a cloud lacks its start, or if memory runs out. A count above a cloud's size is not an error: the result is padded.
pub fn sample_farthest_points<'a, A: Data>(
    points: impl Into<PointSets<'a, A>>,
    options: impl Into<FarthestOptions>,
) -> Result<FarthestPoints<A>> {
    let points = Points::new("points", points.into())?;
    let FarthestOptions { counts, mut starts } = options.into();
    let device = points.shapes.device();
    let layout = points.layout();
    ensure!(
        counts.len() == 1 || counts.len() == layout.len(),
        "counts",
        "expected 1 or {}, got {}",
        layout.len(),
        counts.len()
    );

    let shape = [layout.len(), counts.iter().copied().max().unwrap_or(0)];
    let len = checked_len(&shape, device)?;

    let mut plans = Vec::with_capacity(layout.len());
    for (cloud, (cloud_len, &count)) in layout.lens().zip(counts.iter().cycle()).enumerate() {
        let start = match &mut starts {
            Starts::First => 0,
            Starts::Random(rng) => (rng.next_key() % cloud_len.max(1) as u64) as usize,
            Starts::Given(starts) => {
                ensure!(
                    starts.len() == layout.len(),
                    "starts",
                    "expected {}, got {}",
                    layout.len(),
                    starts.len()
                );
                starts[cloud]
            }
        };
        ensure!(start < cloud_len.max(1), "starts", "cloud {cloud} has no point {start}");
        plans.push(Plan { count: count.min(cloud_len) as u32, start: start as u32 });
    }

    let samples = match device.gpu() {
        _ if len == 0 || layout.total() == 0 => {
            Buffer::from_host(device, &host::generated(len, |_| u32::MAX)?)?
        }
        Some(gpu) => gpu::sample(gpu, &points.shapes, &plans, shape[1])?,
        None => cpu::sample(&points.shapes, &plans, shape[1])?,
    };
    let samples = Array::new(samples, &shape, DType::I32);
    Ok(FarthestPoints {
        points: gather_rows(&points.packed, &samples)?,
        idx: points.local_indices(&samples, None, &shape, -1)?,
        counts: plans.iter().map(|plan| plan.count as usize).collect(),
    })
}
