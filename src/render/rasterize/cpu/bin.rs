//! Bins shapes by the bands of rows that they touch, and drops those whose bounds hold no pixel centre.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::{GROUPS_PER_BATCH, ShapeReader, View, no_values};
use crate::math::{Lanes, MAX_LANES, Real};
use crate::render::rasterize::Shape;
use crate::simd::octets::{self, OCTET};

/// A list of shapes for each band, in compressed sparse row form.
pub(super) struct Bins {
    first_band: usize,
    /// Where each band from `first_band` on starts in `ids`, and then the end.
    starts: Vec<u32>,
    ids: Vec<u32>,
}

impl Bins {
    /// The shapes that touch a band, in ascending order.
    pub(super) fn shapes_in(&self, band: usize) -> &[u32] {
        match band.checked_sub(self.first_band).and_then(|index| self.starts.get(index..index + 2)) {
            Some(&[start, end]) => &self.ids[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// The visible shapes of one task, in ascending order.
struct Spans {
    ids: Vec<u32>,
    /// The first band that each shape touches, with the last one in the high 16 bits.
    bands: Vec<u32>,
}

/// Visits the bands of one of [`Spans::bands`]. Most shapes have only one, for which a range's loop is slow to start.
#[inline(always)]
fn for_each_band(bands: u32, mut visit: impl FnMut(usize)) {
    let (first, last) = ((bands & 0xffff) as usize, (bands >> 16) as usize);
    visit(first);
    if last > first {
        std::hint::cold_path();
        (first + 1..=last).for_each(visit);
    }
}

/// Bins the shapes `ids` of one image.
pub(super) fn bin<P: ShapeReader>(arch: Arch, view: View<'_, P>, ids: Range<usize>) -> Bins {
    let spans = match view.settings.z_clip {
        Some(_) if P::HAS_EDGES => arch.dispatch(FindSpans::<P, true> { view, ids }),
        _ => arch.dispatch(FindSpans::<P, false> { view, ids }),
    };

    // Only the bands from `low` to `high` get lists.
    let low = spans.bands.iter().map(|&bands| bands as u16).min().map_or(0, usize::from);
    let high = spans.bands.iter().copied().max().map_or(0, |bands| (bands >> 16) as usize);

    // A counting sort. Each band's count becomes its end, and then its start as it is filled backward.
    let mut starts = vec![0; high - low + 2];
    for &bands in &spans.bands {
        for_each_band(bands, |band| starts[band - low] += 1);
    }
    let mut total = 0;
    for count in &mut starts {
        total += *count;
        *count = total;
    }
    let mut ids = vec![0; total as usize];
    for (&id, &bands) in spans.ids.iter().zip(&spans.bands).rev() {
        for_each_band(bands, |band| {
            starts[band - low] -= 1;
            ids[starts[band - low] as usize] = id;
        });
    }
    Bins { first_band: low, starts, ids }
}

/// The SIMD job that finds the [`Spans`] of the shapes `ids`.
struct FindSpans<'a, P, const CLIPS_NEAR: bool> {
    view: View<'a, P>,
    ids: Range<usize>,
}

impl<P: ShapeReader, const CLIPS_NEAR: bool> WithSimd for FindSpans<'_, P, CLIPS_NEAR> {
    type Output = Spans;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Spans {
        let Self { view, ids } = self;
        let rules = view.rules::<S, CLIPS_NEAR, false>(simd);
        let room = ids.len() + MAX_LANES;
        let mut spans = Spans { ids: vec![0; room], bands: vec![0; room] };
        let mut count = 0;
        let mut gathered = [no_values(simd); GROUPS_PER_BATCH];
        for batch_start in ids.clone().step_by(GROUPS_PER_BATCH * Lanes::<S>::COUNT) {
            let starts = (batch_start..ids.end).step_by(Lanes::<S>::COUNT);
            for (values, start) in gathered.iter_mut().zip(starts.clone()) {
                view.reader.gather(simd, &group_from(start, ids.end), values);
            }

            for (values, start) in gathered.iter().zip(starts) {
                let bounds = P::set_up(values, &rules).bounds(&rules);
                let is_own = Lanes::ramp(simd).less(Lanes::splat(simd, (ids.end - start) as i32 as f32));
                let is_seen = (bounds.first.y.at_most(bounds.last.y) & is_own).bits();

                let (first, last) = (bounds.first.y.to_indices(), bounds.last.y.to_indices());
                let mut bands = [0; MAX_LANES];
                for lane in 0..Lanes::<S>::COUNT {
                    bands[lane] = first[lane] >> view.band_shift | last[lane] >> view.band_shift << 16;
                }

                // Every lane is written, but only the visible ones advance the cursor.
                let group = group_from(start, ids.end);
                for octet in 0..Lanes::<S>::COUNT.div_ceil(OCTET) {
                    let mask = (is_seen >> (OCTET * octet)) as u8;
                    let kept_ids = octets::compress(simd, group.as_chunks().0[octet], mask);
                    let kept_bands = octets::compress(simd, bands.as_chunks().0[octet], mask);
                    spans.ids[count..][..OCTET].copy_from_slice(&kept_ids);
                    spans.bands[count..][..OCTET].copy_from_slice(&kept_bands);
                    count += mask.count_ones() as usize;
                }
            }
        }
        spans.ids.truncate(count);
        spans.bands.truncate(count);
        spans
    }
}

/// The shapes from `start` on, one for each lane. Lanes beyond the `end` repeat the last shape.
#[inline(always)]
fn group_from(start: usize, end: usize) -> [u32; MAX_LANES] {
    let mut group = [0; MAX_LANES];
    (0..MAX_LANES).for_each(|lane| group[lane] = (start as u32 + lane as u32).min(end as u32 - 1));
    group
}
