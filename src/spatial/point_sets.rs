//! The forms in which searches and losses take batches of points.

use std::fmt;

use super::search::Shapes;
use crate::array::{
    Array, Data, axes, checked_len, ensure_shape, ensure_unresized, forward_only, gather_rows,
};
use crate::error::ensure;
use crate::formula::{Int, Outputs, Table, element_index};
use crate::structures::Ragged;
use crate::{Pointclouds, Result};

/// A batch of sets of points, in any number of dimensions. Functions take `impl Into<PointSets>`, so
/// pass any of these:
///
/// - `&points`, of shape `[N, P, D]`, or `[P, D]` for a batch of one;
/// - `(&points, lengths)`, where only the first `lengths[n]` rows of element `n` are real;
/// - `&Pointclouds`, with its normals;
/// - `&PointIndex`.
///
/// Points are checked to be finite, which makes the host wait for the device.
#[derive(Debug)]
pub struct PointSets<'a, A: Data = Array> {
    source: Storage<'a, A>,
    normals: Option<&'a A>,
}

#[derive(Debug)]
enum Storage<'a, A: Data> {
    Padded(&'a A, Option<&'a [usize]>),
    Clouds(&'a Pointclouds<A>),
    Index(&'a PointIndex<A>),
}

impl<'a, A: Data> PointSets<'a, A> {
    /// Adds normals, shaped like the padded points.
    pub fn with_normals(self, normals: &'a A) -> Self {
        Self { normals: Some(normals), ..self }
    }
}

impl<'a, A: Data> From<&'a A> for PointSets<'a, A> {
    fn from(points: &'a A) -> Self {
        Self { source: Storage::Padded(points, None), normals: None }
    }
}

impl<'a, A: Data, L: AsRef<[usize]> + ?Sized> From<(&'a A, &'a L)> for PointSets<'a, A> {
    fn from((points, lengths): (&'a A, &'a L)) -> Self {
        Self { source: Storage::Padded(points, Some(lengths.as_ref())), normals: None }
    }
}

impl<'a, A: Data> From<&'a Pointclouds<A>> for PointSets<'a, A> {
    fn from(clouds: &'a Pointclouds<A>) -> Self {
        Self { source: Storage::Clouds(clouds), normals: None }
    }
}

impl<'a, A: Data> From<&'a PointIndex<A>> for PointSets<'a, A> {
    fn from(index: &'a PointIndex<A>) -> Self {
        Self { source: Storage::Index(index), normals: None }
    }
}

/// Points that are checked and sorted into a tree once, for many searches. Pass it wherever
/// [`PointSets`] go. It searches the points as they were when it was made, even if their tensor is edited later.
///
/// ```
/// use ferro3d::{Array, Device, PointIndex, Rng, knn_points};
///
/// let (device, mut rng) = (Device::cpu(), Rng::new(0));
/// let index = PointIndex::new(&rng.uniform::<Array>(&[10_000, 3], &device)?)?;
/// for _ in 0..3 {
///     let queries: Array = rng.uniform(&[100, 3], &device)?;
///     assert_eq!(knn_points(&queries, &index, 4)?.idx.shape(), [1, 100, 4]);
/// }
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub struct PointIndex<A: Data = Array>(Points<A>);

impl<A: Data> PointIndex<A> {
    /// Builds the index. Beyond three dimensions there is no tree, and only the check is saved.
    pub fn new<'a>(points: impl Into<PointSets<'a, A>>) -> Result<Self> {
        let mut points = Points::new("points", points.into())?;
        points.shapes.coordinates = points.shapes.coordinates.kept()?;
        if points.shapes.dims() <= 3 {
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
    /// `[total, D]`.
    pub(crate) packed: A,
    pub(crate) normals: Option<A>,
    /// The number of rows of each element in padded results.
    pub(crate) width: usize,
    pub(crate) shapes: Shapes,
}

/// `rows` has each batch element's first row in `packed`, and its number of rows.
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
    pub(crate) fn new(argument: &str, PointSets { source, normals }: PointSets<'_, A>) -> Result<Self> {
        let mut points = match source {
            Storage::Index(PointIndex(points)) => {
                for data in [&points.packed].into_iter().chain(&points.normals) {
                    ensure_unresized(
                        argument,
                        data,
                        points.shapes.coordinates.shape(),
                        points.shapes.device(),
                    )?;
                }
                points.share()
            }
            Storage::Clouds(clouds) => Self {
                normals: clouds.normals_packed().map(A::share),
                ..Self::checked(
                    argument,
                    clouds.checked_points()?.share(),
                    clouds.layout().clone(),
                    clouds.layout().max_len(),
                )?
            },
            Storage::Padded(points, lengths) => {
                let points = with_batch_axis(points)?;
                let [batch, width, dims] = ensure_shape(argument, &points, axes!["N", "P", "D"])?;
                ensure!(dims > 0, argument, "expected at least one dimension");
                let layout = Ragged::of_padded(&format!("{argument} lengths"), lengths, batch, width)?;
                Self::checked(argument, layout.unpad(&points, &points.location()?)?, layout, width)?
            }
        };
        if let Some(normals) = normals {
            let (argument, normals) = (format!("{argument} normals"), with_batch_axis(normals)?);
            let [batch, width, dims] = [points.layout().len(), points.width, points.shapes.dims()];
            ensure_shape(&argument, &normals, axes![batch, width, dims])?;
            normals.ensure_on(&argument, points.shapes.device())?;
            points.normals = Some(points.layout().unpad(&normals, points.shapes.device())?);
        }
        Ok(points)
    }

    fn checked(argument: &str, packed: A, layout: Ragged, width: usize) -> Result<Self> {
        let coordinates = packed.as_array()?;
        layout.ensure_finite(argument, &coordinates)?;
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

    /// A batch of one, repeated `batch` times. Other batches stay as they are.
    pub(crate) fn broadcast(self, batch: usize) -> Result<Self> {
        if self.layout().len() != 1 || batch == 1 {
            return Ok(self);
        }
        let (layout, rows) = self.layout().select(&self.layout().repeated(batch)?)?;
        let repeat = |data: &A| gather_rows(data, &rows.on(self.shapes.device())?);
        let packed = repeat(&self.packed)?;
        let shapes = Shapes::new(packed.as_array()?, None, layout);
        Ok(Self {
            packed,
            normals: self.normals.as_ref().map(repeat).transpose()?,
            width: self.width,
            shapes,
        })
    }

    pub(crate) fn layout(&self) -> &Ragged {
        &self.shapes.layout
    }

    /// `[total, ...]` as `[N, P, ...]`, padded with zeros.
    pub(crate) fn pad(&self, packed: &A) -> Result<A> {
        let padded = self.layout().pad(packed, self.shapes.device())?;
        let mut rest = padded.shape();
        rest[1] = self.width - rest[1];
        if rest[1] == 0 {
            return Ok(padded);
        }
        A::concat(&[&padded, &A::from_array(&Array::zeros(&rest, self.shapes.device())?)?], 1)
    }

    /// Turns packed indices of these points into each element's own, with `padding` for -1.
    ///
    /// `packed` has a row for each of `queries`, and the result is padded. Without queries, it has a
    /// row for each element.
    pub(crate) fn local_indices(
        &self,
        packed: &Array,
        queries: Option<&Self>,
        shape: &[usize],
        padding: i32,
    ) -> Result<A> {
        let (device, k) = (self.shapes.device(), packed.shape()[1]);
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

fn with_batch_axis<A: Data>(points: &A) -> Result<A> {
    match points.shape()[..] {
        [count, dims] => points.reshape(&[1, count, dims]),
        _ => Ok(points.share()),
    }
}
