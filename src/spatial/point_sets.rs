//! The forms in which searches and losses take batches of points.

use std::fmt;

use super::search::{Shapes, TREE_DIMS};
use crate::array::{
    Array, Data, Report, axes, checked_len, ensure_shape, ensure_unresized, forward_only, gather_rows,
};
use crate::error::ensure;
use crate::formula::{Int, Outputs, Table, element_index};
use crate::structures::{Ragged, append_zeros};
use crate::{Pointclouds, Result};

/// A batch of sets of points, in any number of dimensions. Functions take `impl Into<PointSets>`, so
/// pass any of these:
///
/// - `&points`, of shape `[N, P, D]`, or `[P, D]` for a batch of one;
/// - `(&points, lengths)`, where only the first `lengths[n]` rows of element `n` are real;
/// - `&Pointclouds`, with its normals;
/// - `&PointIndex`.
///
/// Functions check that the points are finite, which makes the host wait for the device unless the check is
/// [deferred](crate::manual::devices#deferred-checks). They also fail if the points have any other shape or no
/// dimensions, if the lengths are not one for each element and at most `P`, or if the normals differ from the
/// points in shape or device.
#[derive(Debug)]
pub struct PointSets<'a, A: Data = Array> {
    storage: Storage<'a, A>,
    normals: Option<&'a A>,
}

/// Where the points of a [`PointSets`] are kept.
#[derive(Debug)]
enum Storage<'a, A: Data> {
    /// A padded array, and the number of real rows of each element.
    Padded(&'a A, Option<&'a [usize]>),
    Clouds(&'a Pointclouds<A>),
    Index(&'a PointIndex<A>),
}

impl<'a, A: Data> PointSets<'a, A> {
    /// Adds normals, shaped like the padded points.
    pub fn with_normals(self, normals: &'a A) -> Self {
        Self { normals: Some(normals), ..self }
    }

    /// The points, in whichever form they are kept.
    fn data(&self) -> &'a A {
        match self.storage {
            Storage::Padded(points, _) => points,
            Storage::Clouds(clouds) => clouds.points_packed(),
            Storage::Index(index) => &index.0.packed,
        }
    }
}

impl<'a, A: Data> From<&'a A> for PointSets<'a, A> {
    fn from(points: &'a A) -> Self {
        Self { storage: Storage::Padded(points, None), normals: None }
    }
}

impl<'a, A: Data, L: AsRef<[usize]> + ?Sized> From<(&'a A, &'a L)> for PointSets<'a, A> {
    fn from((points, lengths): (&'a A, &'a L)) -> Self {
        Self { storage: Storage::Padded(points, Some(lengths.as_ref())), normals: None }
    }
}

impl<'a, A: Data> From<&'a Pointclouds<A>> for PointSets<'a, A> {
    fn from(clouds: &'a Pointclouds<A>) -> Self {
        Self { storage: Storage::Clouds(clouds), normals: None }
    }
}

impl<'a, A: Data> From<&'a PointIndex<A>> for PointSets<'a, A> {
    fn from(index: &'a PointIndex<A>) -> Self {
        Self { storage: Storage::Index(index), normals: None }
    }
}

/// Points that are checked and sorted into a tree once, for many searches. Pass it wherever
/// [`PointSets`] go. It searches the points as they were when it was made, even if their tensor is edited later.
///
/// ```
/// use ferro3d::{Array, Device, PointIndex, Rng, knn_points};
///
/// let device = Device::cpu();
/// let mut rng = Rng::new(0);
/// let index = PointIndex::new(&rng.uniform::<Array>(&[10_000, 3], &device)?)?;
/// for _ in 0..3 {
///     let queries: Array = rng.uniform(&[100, 3], &device)?;
///     assert_eq!(knn_points(&queries, &index, 4)?.idx.shape(), [1, 100, 4]);
/// }
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub struct PointIndex<A: Data = Array>(Points<A>);

impl<A: Data> PointIndex<A> {
    /// Builds the index. Beyond three dimensions there is no tree, so it saves only the check of the points.
    ///
    /// # Errors
    ///
    /// Fails if the points are invalid, as [`PointSets`] describes, or if memory runs out.
    pub fn new<'a>(points: impl Into<PointSets<'a, A>>) -> Result<Self> {
        let mut points = Points::new("points", points.into())?;
        points.shapes.coordinates = points.shapes.coordinates.kept()?;
        if points.shapes.dims() <= TREE_DIMS {
            Shapes::index(&[&points.shapes])?;
        }
        Ok(Self(points))
    }
}

impl<A: Data> Clone for PointIndex<A> {
    fn clone(&self) -> Self {
        Self(self.0.share())
    }
}

impl<A: Data> fmt::Debug for PointIndex<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PointIndex({:?})", self.0.shapes.coordinates)
    }
}

/// Point sets that are packed and checked.
pub(crate) struct Points<A> {
    /// `[total, D]`: the points of all elements, through which gradients flow.
    pub(crate) packed: A,
    pub(crate) normals: Option<A>,
    /// The number of rows of each element in padded results.
    pub(crate) width: usize,
    /// The same points as the search sees them.
    pub(crate) shapes: Shapes,
}

/// See [`Points::local_indices`]. `rows` holds each batch element's first row in `packed`, and its number of rows.
#[apply(forward_only!)]
fn local_indices(
    out: &mut Outputs,
    rows: Table<Int, 2>,
    packed: Table<Int, 1>,
    #[mirrored] target_starts: Table<Int, 1>,
    #[uniform] k: Int,
    #[uniform] width: Int,
    #[uniform] padding: Int,
) {
    let (padded_row, rank) = element_index().div_rem(k);
    let (element, place) = padded_row.div_rem(width);
    let [start, len] = rows.row(element);
    let index = packed.at((start + place) * k + rank);
    let is_real = place.less(len) & !index.less(0);
    out.store("local", [is_real.select(index - target_starts.at(element), padding)]);
}

impl<A: Data> Points<A> {
    /// Packs and checks point sets. Errors call them `argument`.
    pub(crate) fn new(argument: &str, sets: PointSets<'_, A>) -> Result<Self> {
        Self::reporting(argument, sets, Report::AtOnce)
    }

    /// As [`Self::new`], for the two sides of a search. If either has gradients, neither check waits for the device.
    pub(crate) fn pair(
        arguments: [&str; 2],
        first: PointSets<'_, A>,
        second: PointSets<'_, A>,
    ) -> Result<[Self; 2]> {
        let report = Report::for_inputs(&[first.data(), second.data()]);
        Ok([Self::reporting(arguments[0], first, report)?, Self::reporting(arguments[1], second, report)?])
    }

    pub(super) fn reporting(argument: &str, sets: PointSets<'_, A>, report: Report) -> Result<Self> {
        let PointSets { storage, normals } = sets;
        let mut points = match storage {
            Storage::Index(PointIndex(points)) => {
                // A tensor may have been resized since the index was built.
                let shape = points.shapes.coordinates.shape();
                for data in [&points.packed].into_iter().chain(&points.normals) {
                    ensure_unresized(argument, data, shape, points.shapes.device())?;
                }
                points.share()
            }
            Storage::Clouds(clouds) => {
                let normals = clouds.normals_packed().map(A::share);
                let packed = clouds.checked_points()?.share();
                let layout = clouds.layout();
                Self { normals, ..Self::checked(argument, packed, layout.clone(), layout.max_len(), report)? }
            }
            Storage::Padded(points, lengths) => {
                let points = with_batch_axis(points)?;
                let [batch, width, dims] = ensure_shape(argument, &points, axes!["N", "P", "D"])?;
                ensure!(dims > 0, argument, "expected at least one dimension");
                let layout = Ragged::of_padded(&format!("{argument} lengths"), lengths, batch, width)?;
                Self::checked(argument, layout.unpad(&points, &points.location()?)?, layout, width, report)?
            }
        };

        if let Some(normals) = normals {
            let argument = format!("{argument} normals");
            let normals = with_batch_axis(normals)?;
            let [batch, width, dims] = [points.layout().len(), points.width, points.shapes.dims()];
            ensure_shape(&argument, &normals, axes![batch, width, dims])?;
            normals.ensure_on(&argument, points.shapes.device())?;
            points.normals = Some(points.layout().unpad(&normals, points.shapes.device())?);
        }
        Ok(points)
    }

    /// Wraps packed points without normals, after checking that they are finite.
    fn checked(argument: &str, packed: A, layout: Ragged, width: usize, report: Report) -> Result<Self> {
        let coordinates = packed.as_array()?;
        layout.check_finite(argument, &coordinates, report)?;
        Ok(Self { packed, normals: None, width, shapes: Shapes::new(coordinates, None, layout) })
    }

    /// Checks that `other`, called `argument`, can be searched for these points' neighbours.
    pub(crate) fn ensure_comparable(&self, argument: &str, other: &Self) -> Result<()> {
        other.packed.ensure_on(argument, self.shapes.device())?;
        let (ours, theirs) = (self.shapes.dims(), other.shapes.dims());
        ensure!(ours == theirs, argument, "has {theirs} dimensions, but the other points have {ours}");

        let (ours, theirs) = (self.layout().len(), other.layout().len());
        ensure!(
            ours == theirs || theirs == 1,
            argument,
            "has batch size {theirs}, but the other points have {ours}"
        );
        Ok(())
    }

    /// Repeats a batch of one `batch` times. Other batches stay as they are.
    pub(crate) fn broadcast(self, batch: usize) -> Result<Self> {
        if self.layout().len() != 1 || batch == 1 {
            return Ok(self);
        }
        let (layout, rows) = self.layout().select(&self.layout().repeated(batch)?)?;
        let repeat = |data: &A| gather_rows(data, &rows.on(self.shapes.device())?);
        let packed = repeat(&self.packed)?;
        let shapes = Shapes::new(packed.as_array()?, None, layout);
        let normals = self.normals.as_ref().map(repeat).transpose()?;
        Ok(Self { packed, normals, width: self.width, shapes })
    }

    pub(crate) fn layout(&self) -> &Ragged {
        &self.shapes.layout
    }

    /// Turns `[total, ...]` into `[N, width, ...]`, padded with zeros.
    pub(crate) fn pad(&self, packed: &A) -> Result<A> {
        let padded = self.layout().pad(packed, self.shapes.device())?;

        // The layout pads only to its longest element, and the caller's own padding may have been wider.
        let missing = self.width - self.layout().max_len();
        if missing == 0 { Ok(padded) } else { append_zeros(&padded, 1, missing) }
    }

    /// Turns packed indices of these points into indices within each batch element, with `padding` in place of -1.
    ///
    /// `packed` has one row for each of `queries`, or without them one for each element. The result has `shape`,
    /// and its rows beyond an element's queries are filled with `padding` too.
    pub(crate) fn local_indices(
        &self,
        packed: &Array,
        queries: Option<&Self>,
        shape: &[usize],
        padding: i32,
    ) -> Result<A> {
        let device = self.shapes.device();
        let k = packed.shape()[1];
        let rows: Vec<[i32; 2]> = match queries {
            Some(queries) => {
                queries.layout().ranges().map(|rows| [rows.start as i32, rows.len() as i32]).collect()
            }
            None => (0..shape[0] as i32).map(|element| [element, 1]).collect(),
        };
        let args = LocalIndicesArgs {
            rows: &Array::from_rows(&rows, device)?,
            packed,
            target_starts: self.layout().starts()?,
            k,
            width: queries.map_or(1, |queries| queries.width),
            // Integer uniforms travel as 32 bits, so a negative one survives this cast.
            padding: padding.cast_unsigned() as usize,
        };
        args.call(device, checked_len(shape, device)?).run(shape)
    }

    fn share(&self) -> Self {
        Self {
            packed: self.packed.share(),
            normals: self.normals.as_ref().map(A::share),
            width: self.width,
            shapes: self.shapes.clone(),
        }
    }
}

/// Reshapes `[P, D]` to `[1, P, D]`, and leaves other shapes as they are.
fn with_batch_axis<A: Data>(points: &A) -> Result<A> {
    match points.shape()[..] {
        [count, dims] => points.reshape(&[1, count, dims]),
        _ => Ok(points.share()),
    }
}
