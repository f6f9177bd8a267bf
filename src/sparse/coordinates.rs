//! Sets of occupied voxels, with caches of the sets and the kernel maps that were derived from them.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::kernel_map::{KernelMap, VoxelPairs};
use super::{PerAxis, rows};
use crate::array::{Array, Data, Engine, pick_rows};
use crate::device::{cached, lock};
use crate::error::ensure;
use crate::primitives::first_at_least;
use crate::primitives::sort;
use crate::structures::Ragged;
use crate::{Device, Error, Result};

/// With the batch index, a row then has the 16 columns that the sort's widest key holds.
const MAX_DIMS: usize = 15;
/// The most kernel maps, and the most derived sets, that a [`Level`] caches. A network uses a handful, but a loop
/// that makes a new kernel at each step would otherwise grow the caches without bound.
const MOST_CACHED: usize = 16;

/// Finds the entry of a least-recently-used cache that `matches`, and moves it to the end, as the most recent.
fn recall<T>(cache: &mut [T], matches: impl Fn(&T) -> bool) -> Option<&T> {
    let place = cache.iter().position(matches)?;
    cache[place..].rotate_left(1);
    cache.last()
}

/// Adds an entry to a least-recently-used cache, and evicts the oldest entry if the cache is full.
fn remember<T>(cache: &mut Vec<T>, entry: T) {
    if cache.len() == MOST_CACHED {
        cache.remove(0);
    }
    cache.push(entry);
}

/// The occupied voxels of a batch. Make them with a [`Voxelization`](super::Voxelization).
///
/// Rows are distinct and **sorted by batch index, then by the first axis, then the second and so
/// on**, on every device. Clones share the rows, and the latest coarser sets and kernel maps that ops
/// have built from them. All of those are freed with the last clone.
#[derive(Clone)]
pub struct Coordinates {
    level: Arc<Level>,
    /// The set that this one was strided from. It is not in `Level`, so that caches form no cycle.
    finer: Option<Arc<Coordinates>>,
}

/// The voxels at one tensor stride, with everything that is cached for them.
struct Level {
    rows: Array,
    stride: Vec<usize>,
    batch_size: usize,
    /// The rows of each batch element.
    layout: OnceLock<Ragged>,
    /// The coarser or generated sets that were made from this one.
    derived: Mutex<Vec<(Derivation, Arc<Level>)>>,
    /// The kernel maps whose neighbours are these voxels, each keyed by the level of its centres.
    maps: Mutex<Vec<(Weak<Level>, Arc<VoxelPairs>)>>,
}

/// How one set of voxels is made from another, which is its key in the cache.
#[derive(PartialEq)]
struct Derivation {
    stride: Vec<usize>,
    /// The offsets that a generative kernel adds to each row. Without them, rows are rounded down to the stride.
    offsets: Option<Vec<i32>>,
}

pub(super) fn ensure_dims(argument: &str, dims: usize) -> Result<()> {
    ensure!((1..=MAX_DIMS).contains(&dims), argument, "expected 1 to {MAX_DIMS} spatial axes, got {dims}");
    Ok(())
}

impl Coordinates {
    /// Wraps rows that the caller knows to be valid, sorted and distinct.
    pub(super) fn assemble(rows: Array, stride: Vec<usize>, batch_size: usize) -> Self {
        let level = Level {
            rows,
            stride,
            batch_size,
            layout: OnceLock::new(),
            derived: Mutex::default(),
            maps: Mutex::default(),
        };
        Self { level: Arc::new(level), finer: None }
    }

    /// `[M, 1 + D]` integers: each voxel's batch index and coordinates.
    pub fn rows(&self) -> &Array {
        &self.level.rows
    }

    /// The number of voxels in the whole batch.
    pub fn len(&self) -> usize {
        self.rows().shape()[0]
    }

    /// Whether there are no voxels.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of spatial axes.
    pub fn dims(&self) -> usize {
        self.level.stride.len()
    }

    /// The side of a voxel along each axis, of which its coordinates are multiples.
    pub fn tensor_stride(&self) -> &[usize] {
        &self.level.stride
    }

    /// The number of batch elements, empty ones included.
    pub fn batch_size(&self) -> usize {
        self.level.batch_size
    }

    /// The device that holds the rows.
    pub fn device(&self) -> &Device {
        self.rows().device()
    }

    /// The number of voxels of each batch element.
    pub fn num_voxels(&self) -> Result<Vec<usize>> {
        Ok(self.layout()?.lens().collect())
    }

    /// A copy on `device`, with the sets that this one was strided from.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        let finer = self.finer.as_ref().map(|finer| finer.to_device(device).map(Arc::new)).transpose()?;
        Ok(Self { finer, ..self.with_rows(self.rows().to_device(device)?) })
    }

    /// Returns the voxels, `stride` times as large, that contain these. Coordinates are rounded down.
    ///
    /// # Errors
    ///
    /// Fails if `stride` has neither one value nor one for each axis, if a value is 0, or if the new tensor stride
    /// would exceed 2²⁸.
    pub fn strided(&self, stride: impl Into<PerAxis>) -> Result<Self> {
        let stride = self.scaled_stride(&stride.into(), false)?;
        if stride == self.tensor_stride() {
            return Ok(self.clone());
        }
        let level = self.derive(Derivation { stride, offsets: None })?;
        Ok(Self { level, finer: Some(Arc::new(self.clone())) })
    }

    /// `[M]` integers: for each of these voxels, the row of the one in `coarser` that contains it, or -1.
    ///
    /// # Errors
    ///
    /// Fails if `coarser` is on another device, or if its tensor stride is not a multiple of this one.
    pub fn stride_map(&self, coarser: &Self) -> Result<Array> {
        coarser.rows().ensure_on("coarser", self.device())?;
        let (ours, theirs) = (self.tensor_stride(), coarser.tensor_stride());
        let is_multiple =
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(own, other)| other % own == 0);
        ensure!(is_multiple, "coarser", "has the tensor stride {theirs:?}, which is no multiple of {ours:?}");

        let containers = sort::group(&rows::coarsen(self.rows(), theirs)?)?;
        let found = sort::find(coarser.rows(), &containers.rows, &vec![0; 1 + self.dims()])?;
        Ok(pick_rows(&found, &containers.inverse)?.view(&[self.len()]))
    }

    /// Makes a set with the same stride, batch size and finer sets from other rows, which must be sorted and
    /// distinct.
    pub(super) fn with_rows(&self, rows: Array) -> Self {
        Self {
            finer: self.finer.clone(),
            ..Self::assemble(rows, self.level.stride.clone(), self.batch_size())
        }
    }

    /// Which rows belong to each batch element. The first call reads their bounds back from the device.
    pub(super) fn layout(&self) -> Result<&Ragged> {
        cached(&self.level.layout, || {
            let starts = first_at_least(self.rows(), 0, self.batch_size() + 1)?.to_vec::<i32>()?;
            Ragged::new("coordinates", starts.windows(2).map(|pair| (pair[1] - pair[0]) as usize))
        })
    }

    /// Returns every voxel that one of `offsets` reaches from these, on a grid of this stride.
    pub(super) fn generated(&self, stride: Vec<usize>, offsets: Vec<i32>) -> Result<Self> {
        Ok(Self { level: self.derive(Derivation { stride, offsets: Some(offsets) })?, finer: None })
    }

    /// Returns the kernel map that gives each of `centers` the voxels of this set at `offsets` from it. Maps are
    /// cached.
    pub(super) fn kernel_map_to(&self, centers: &Self, offsets: Vec<i32>) -> KernelMap {
        let mut maps = lock(&self.level.maps);
        // A map whose centres have been dropped can never be asked for again.
        maps.retain(|(level, _)| level.strong_count() > 0);

        let key = Arc::downgrade(&centers.level);
        let known = recall(&mut maps, |(level, map)| level.ptr_eq(&key) && map.offsets == offsets);
        if let Some((_, map)) = known {
            return KernelMap::new(Arc::clone(map));
        }

        let is_same_set = Arc::ptr_eq(&self.level, &centers.level);
        let other_centers = if is_same_set { None } else { Some(centers.rows()) };
        let map = Arc::new(VoxelPairs::new(other_centers, self.rows(), offsets));
        remember(&mut maps, (key, Arc::clone(&map)));
        KernelMap::new(map)
    }

    /// Checks that `other` is on this device, and has this stride.
    pub(super) fn ensure_grid(&self, argument: &str, other: &Self, stride: &[usize]) -> Result<()> {
        other.rows().ensure_on(argument, self.device())?;
        let theirs = other.tensor_stride();
        ensure!(theirs == stride, argument, "has the tensor stride {theirs:?}, where {stride:?} is needed");
        Ok(())
    }

    /// Checks that `other` has the same voxels. Sets that were made separately are compared on the host.
    pub(super) fn ensure_same(&self, argument: &str, other: &Self) -> Result<()> {
        self.ensure_grid(argument, other, self.tensor_stride())?;
        let (ours, theirs) = (self.len(), other.len());
        ensure!(
            Arc::ptr_eq(&self.level, &other.level)
                || (ours == theirs && self.rows().values::<i32>()? == other.rows().values::<i32>()?),
            argument,
            "is on different coordinates ({theirs} voxels against {ours}); use `union` or `onto` first"
        );
        Ok(())
    }

    /// Returns the tensor stride multiplied by `factor` or, with `divides`, divided by it.
    pub(super) fn scaled_stride(&self, factor: &PerAxis, divides: bool) -> Result<Vec<usize>> {
        let own = self.tensor_stride();
        let factor = factor.steps("stride", self.dims())?;
        let pairs = || own.iter().zip(&factor);
        if divides {
            ensure!(
                pairs().all(|(own, factor)| own % factor == 0),
                "stride",
                "{factor:?} does not divide the tensor stride {own:?}"
            );
            return Ok(pairs().map(|(own, factor)| own / factor).collect());
        }
        let coarser: Vec<usize> = pairs().map(|(own, factor)| own.saturating_mul(*factor)).collect();
        PerAxis::from(&coarser[..]).steps("tensor stride", self.dims())
    }

    /// Finds the set with this tensor stride among this one and those that it was strided from.
    pub(super) fn ancestor(&self, stride: &[usize]) -> Result<&Self> {
        let mut sets = std::iter::successors(Some(self), |set| set.finer.as_deref());
        sets.find(|set| set.tensor_stride() == stride).ok_or_else(|| {
            let advice = "name the target with `onto`, or make the kernel `generative`";
            Error::invalid(
                "kernel",
                format_args!("the input was not strided from a tensor stride of {stride:?}; {advice}"),
            )
        })
    }

    /// Returns the level that `derivation` makes from this one, from the cache if it is there.
    fn derive(&self, derivation: Derivation) -> Result<Arc<Level>> {
        if let Some((_, level)) = recall(&mut lock(&self.level.derived), |known| known.0 == derivation) {
            return Ok(Arc::clone(level));
        }

        let cells = match &derivation.offsets {
            None => rows::coarsen(self.rows(), &derivation.stride)?,
            Some(offsets) => rows::shift(self.rows(), offsets)?,
        };
        let mut distinct = sort::group(&cells)?.rows;
        if derivation.offsets.is_some() {
            // Offsets count cells of the finer grid, so only some of them reach the voxels of a coarser one.
            if derivation.stride.iter().zip(self.tensor_stride()).any(|(new, own)| new > own) {
                distinct = rows::on_grid(&distinct, &derivation.stride)?;
            }
            rows::ensure_valid("generated coordinates", &distinct, &derivation.stride)?;
        }

        let level = Self::assemble(distinct, derivation.stride.clone(), self.batch_size()).level;
        remember(&mut lock(&self.level.derived), (derivation, Arc::clone(&level)));
        Ok(level)
    }

    /// `[M, 1]`: the batch index of each row.
    pub(super) fn batch_indices(&self) -> Result<Array> {
        self.rows().narrow(1, 0, 1)
    }
}

impl fmt::Debug for Coordinates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.len();
        let batch = self.batch_size();
        let stride = self.tensor_stride();
        write!(f, "Coordinates({len} voxels in a batch of {batch}, stride {stride:?}, on {})", self.device())
    }
}
