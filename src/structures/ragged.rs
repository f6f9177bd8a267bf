//! The layout of a batch whose elements differ in length.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::array::{
    Array, Axis, Data, Mirrored, Op, axes, checked_len, ensure_shape, forward_only, gather_rows,
};
use crate::device::{cached, host};
use crate::error::ensure;
use crate::formula::{Int, Outputs, element_index};
use crate::primitives::SegmentTree;
use crate::{Device, Error, Result};

/// The most packed rows of a batch. Kernels index with `i32`, and must reach each of a row's three coordinates.
const MAX_ROWS: usize = i32::MAX as usize / 3;

/// Where each element of a batch lies among the packed rows. Index maps are made on first use, and
/// clones share them.
#[derive(Clone, Debug)]
pub(crate) struct Ragged(Arc<Layout>);

#[derive(Debug, Default)]
struct Layout {
    /// The first packed row of each element, and then the total number of rows.
    offsets: Vec<usize>,
    max_len: usize,
    starts: OnceLock<Mirrored>,
    owners: OnceLock<Mirrored>,
    padded_places: OnceLock<Mirrored>,
    /// The packed row at each padded position, or -1 for padding.
    padded_sources: OnceLock<Mirrored>,
    /// One over each element's length.
    inverse_lens: OnceLock<Mirrored>,
    tree: OnceLock<SegmentTree>,
}

/// Stores the batch element of each packed row, where every element has `len` rows.
#[apply(forward_only!)]
fn even_owners(out: &mut Outputs, #[uniform] len: Int) {
    out.store("owners", [element_index() / len]);
}

impl Ragged {
    /// The layout of elements with these lengths. `argument` names them in the error if there are too many rows.
    pub(crate) fn new(argument: &str, lens: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut offsets = vec![0];
        let mut total = 0usize;
        let mut max_len = 0;
        for len in lens {
            total = total.saturating_add(len);
            max_len = max_len.max(len);
            ensure!(total <= MAX_ROWS, argument, "the batch has too many rows to index");
            host::reserve(&mut offsets, 1)?;
            offsets.push(total);
        }
        Ok(Self(Arc::new(Layout { offsets, max_len, ..Layout::default() })))
    }

    /// The layout of `rows` packed rows, after checking that `lens` add up to that.
    pub(crate) fn of_packed(argument: &str, lens: &[usize], rows: usize) -> Result<Self> {
        let layout = Self::new(argument, lens.iter().copied())?;
        ensure!(layout.total() == rows, argument, "adds up to {}, but there are {rows} rows", layout.total());
        Ok(layout)
    }

    /// Packs a list of `[len, width]` arrays, and returns their layout too. An empty list gives `[0, 3]` on the CPU.
    pub(crate) fn pack<A: Data>(
        argument: &str,
        list: &[A],
        width: impl Into<Axis> + Copy,
    ) -> Result<(Self, A)> {
        let mut lens = Vec::with_capacity(list.len());
        for (index, part) in list.iter().enumerate() {
            let [len, _] = ensure_shape(&format!("{argument}[{index}]"), part, axes!["len", width])?;
            lens.push(len);
        }
        let layout = Self::new(argument, lens)?;

        let packed = match list {
            [] => A::from_array(&Array::zeros(&[0, 3], &Device::cpu())?)?,
            _ => A::concat(&Vec::from_iter(list), 0)?,
        };
        Ok((layout, packed))
    }

    /// The layout of `batch` elements that are padded to `width` rows. `lens` gives the real rows of each, and
    /// without it all rows are real.
    pub(crate) fn of_padded(
        argument: &str,
        lens: Option<&[usize]>,
        batch: usize,
        width: usize,
    ) -> Result<Self> {
        let Some(lens) = lens else { return Self::new(argument, std::iter::repeat_n(width, batch)) };
        ensure!(lens.len() == batch, argument, "expected {batch} lengths, got {}", lens.len());
        if let Some(index) = lens.iter().position(|&len| len > width) {
            let problem =
                format_args!("batch element {index} has length {}, but only {width} rows", lens[index]);
            return Err(Error::invalid(argument, problem));
        }
        Self::new(argument, lens.iter().copied())
    }

    /// The number of elements.
    pub(crate) fn len(&self) -> usize {
        self.0.offsets.len() - 1
    }

    /// The number of packed rows.
    pub(crate) fn total(&self) -> usize {
        self.0.offsets[self.len()]
    }

    pub(crate) fn max_len(&self) -> usize {
        self.0.max_len
    }

    /// The packed rows of one element.
    pub(crate) fn range(&self, element: usize) -> Range<usize> {
        self.0.offsets[element]..self.0.offsets[element + 1]
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        (0..self.len()).map(|element| self.range(element))
    }

    pub(crate) fn lens(&self) -> impl Iterator<Item = usize> + '_ {
        self.ranges().map(|range| range.len())
    }

    /// The element that a packed row belongs to, and the row's index in it.
    pub(crate) fn locate(&self, row: usize) -> (usize, usize) {
        let element = self.0.offsets.partition_point(|&start| start <= row) - 1;
        (element, row - self.0.offsets[element])
    }

    /// The first packed row of each element.
    pub(crate) fn starts(&self) -> Result<&Mirrored> {
        cached(&self.0.starts, || Mirrored::indices(self.ranges().map(|range| range.start)))
    }

    /// The element of each packed row.
    pub(crate) fn owners(&self) -> Result<&Mirrored> {
        let owners = self.lens().enumerate().flat_map(|(element, len)| std::iter::repeat_n(element, len));
        cached(&self.0.owners, || Mirrored::indices(owners))
    }

    /// As [`Self::owners`], on a device. If all elements have one length, the device computes them, so a layout that
    /// is used only once uploads nothing.
    pub(crate) fn owners_on(&self, device: &Device) -> Result<Array> {
        if self.is_uniform() {
            EvenOwnersArgs { len: self.max_len() }.call(device, self.total()).run(&[self.total()])
        } else {
            self.owners()?.on(device)
        }
    }

    /// The length of every element, if they all have one.
    pub(crate) fn even_len(&self) -> Option<usize> {
        self.is_uniform().then(|| self.max_len())
    }

    /// The tree by which each element's rows are reduced.
    pub(crate) fn tree(&self) -> &SegmentTree {
        self.0.tree.get_or_init(|| SegmentTree::new(self.lens().collect()))
    }

    /// `[N, ...]`: the sum of each element's rows of `values [total, ...]`.
    pub(crate) fn sums<A: Data>(&self, values: &A) -> Result<A> {
        if self.is_uniform() {
            return self.pad(values, &values.location()?)?.sum_axis(1);
        }
        Ok(A::apply(Box::new(ElementSums(self.clone())), &[values])?.remove(0))
    }

    /// `[total, ...]`: each element's row of `values [N, ...]`, repeated for each of the element's packed rows.
    pub(crate) fn spread<A: Data>(&self, values: &A) -> Result<A> {
        gather_rows(values, &self.owners_on(&values.location()?)?)
    }

    /// `[N]`: the mean of each element's `values [total]`, or 0 if it has none.
    pub(crate) fn means<A: Data>(&self, values: &A) -> Result<A> {
        let inverse = |len: usize| 1.0 / len.max(1) as f32;
        if self.is_uniform() {
            return self.pad(values, &values.location()?)?.summed(1, inverse(self.max_len()));
        }
        let inverse_lens = self
            .0
            .inverse_lens
            .get_or_init(|| Mirrored::new(self.lens().map(inverse).collect(), &[self.len()]));
        self.sums(values)?.mul(&A::from_array(&inverse_lens.on(&values.location()?)?)?)
    }

    /// The mean of [`Self::means`].
    pub(crate) fn mean_of_means<A: Data>(&self, values: &A) -> Result<A> {
        if self.is_uniform() { values.mean() } else { self.means(values)?.mean() }
    }

    /// Whether all elements have one length.
    fn is_uniform(&self) -> bool {
        self.len() * self.max_len() == self.total()
    }

    /// The place of each packed row among the flattened padded rows.
    pub(crate) fn padded_places(&self) -> Result<&Mirrored> {
        checked_len(&[self.len(), self.max_len()], &Device::cpu())?;
        cached(&self.0.padded_places, || self.places_at(self.max_len()))
    }

    /// As [`Self::padded_places`], where elements are padded to `width` rows.
    fn places_at(&self, width: usize) -> Result<Mirrored> {
        Mirrored::indices(
            self.lens().enumerate().flat_map(|(element, len)| element * width..element * width + len),
        )
    }

    /// `[total, ...]` as `[N, max_len, ...]`, padded with zeros.
    pub(crate) fn pad<A: Data>(&self, packed: &A, device: &Device) -> Result<A> {
        let shape = [&[self.len(), self.max_len()], &packed.shape()[1..]].concat();
        checked_len(&shape, device)?;
        if self.is_uniform() {
            return packed.reshape(&shape);
        }

        let sources = cached(&self.0.padded_sources, || {
            let row = |range: Range<usize>| {
                range.map(|row| row as i32).chain(std::iter::repeat(-1)).take(self.max_len())
            };
            Ok(Mirrored::new(host::collected(shape[0] * shape[1], self.ranges().flat_map(row))?, &shape[..2]))
        })?;
        gather_rows(packed, &sources.on(device)?)
    }

    /// `[N, width, ...]` as `[total, ...]`, where `width` is at least `max_len`.
    pub(crate) fn unpad<A: Data>(&self, padded: &A, device: &Device) -> Result<A> {
        let shape = padded.shape();
        let rows = padded.reshape(&[&[shape[0] * shape[1]], &shape[2..]].concat())?;
        match shape[1] {
            width if self.len() * width == self.total() => Ok(rows),
            width if width == self.max_len() => gather_rows(&rows, &self.padded_places()?.on(device)?),
            width => gather_rows(&rows, &self.places_at(width)?.on(device)?),
        }
    }

    /// Cuts `[total, ...]` into one array for each element.
    pub(crate) fn split<A: Data>(&self, packed: &A) -> Result<Vec<A>> {
        packed.parted(&Vec::from_iter(self.lens()))
    }

    /// Returns the layout of the elements at `indices`, and the old packed row that each new row comes from.
    pub(crate) fn select(&self, indices: &[usize]) -> Result<(Self, Mirrored)> {
        if let Some(index) = indices.iter().find(|&&index| index >= self.len()) {
            return Err(Error::invalid(
                "indices",
                format_args!("{index} is outside a batch of {}", self.len()),
            ));
        }
        let layout = Self::new("indices", indices.iter().map(|&index| self.range(index).len()))?;
        let rows = indices.iter().flat_map(|&index| self.range(index)).map(|row| row as i32);
        let rows = Mirrored::new(host::collected(layout.total(), rows)?, &[layout.total()]);
        Ok((layout, rows))
    }

    /// The layout of new rows whose `sources` are packed rows of this one, and are grouped by its elements in order.
    pub(crate) fn of_subset(&self, sources: &Mirrored) -> Result<Self> {
        let below = |row: usize| sources.host::<u32>().partition_point(|&source| (source as usize) < row);
        Self::new("rows", self.ranges().map(|rows| below(rows.end) - below(rows.start)))
    }

    /// The indices that repeat each element `times` times.
    pub(crate) fn repeated(&self, times: usize) -> Result<Vec<usize>> {
        let rows = self.total().max(self.len()).saturating_mul(times);
        ensure!(rows <= MAX_ROWS, "times", "{times} copies have too many rows to index");
        host::collected(
            self.len() * times,
            (0..self.len()).flat_map(|index| std::iter::repeat_n(index, times)),
        )
    }

    /// The layouts of consecutive groups of elements of these sizes, which must cover the batch.
    pub(crate) fn groups(&self, sizes: &[usize]) -> Result<Vec<Self>> {
        let groups = Self::new("sizes", sizes.iter().copied())?;
        ensure!(
            groups.total() == self.len(),
            "sizes",
            "add up to {}, but the batch has {}",
            groups.total(),
            self.len()
        );
        let layout =
            |elements: Range<usize>| Self::new("sizes", elements.map(|element| self.range(element).len()));
        groups.ranges().map(layout).collect()
    }
}

/// The op behind [`Ragged::sums`].
struct ElementSums(Ragged);

impl Op for ElementSums {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.0.tree().sums(&inputs[0])?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| self.0.spread(grad)).transpose()?])
    }
}
