//! Bins shapes by the bands of rows that they touch, and drops those whose bounds hold no pixel centre.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::{PREFETCH_DISTANCE, ShapeReader, View};
use crate::math::{Lanes, MAX_LANES, Real};
use crate::render::rasterize::Shape;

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

/// A shape, with the first and the last band that it touches.
#[derive(Clone, Copy, Default)]
struct Span {
    id: u32,
    first: u16,
    last: u16,
}

/// Bins the shapes `ids` of one image.
pub(super) fn bin<P: ShapeReader>(arch: Arch, view: View<'_, P>, ids: Range<usize>) -> Bins {
    let spans = match view.settings.z_clip {
        Some(_) if P::HAS_EDGES => arch.dispatch(FindSpans::<P, true> { view, ids }),
        _ => arch.dispatch(FindSpans::<P, false> { view, ids }),
    };

    // Only the bands from `low` to `high` get lists.
    let mut low = u16::MAX;
    let mut high = 0;
    for span in &spans {
        low = low.min(span.first);
        high = span.last.max(high);
    }
    let bands = |span: &Span| usize::from(span.first - low)..usize::from(span.last - low) + 1;

    // A counting sort. Each band's count becomes its end, and then its start as it is filled backward.
    let mut starts = vec![0; usize::from(high.saturating_sub(low)) + 2];
    spans.iter().flat_map(bands).for_each(|band| starts[band] += 1);
    let mut total = 0;
    for count in &mut starts {
        total += *count;
        *count = total;
    }
    let mut ids = vec![0; total as usize];
    for span in spans.iter().rev() {
        for band in bands(span) {
            starts[band] -= 1;
            ids[starts[band] as usize] = span.id;
        }
    }
    Bins { first_band: low.into(), starts, ids }
}

/// The SIMD job that finds the [`Span`] of each visible shape among `ids`.
struct FindSpans<'a, P, const CLIPS_NEAR: bool> {
    view: View<'a, P>,
    ids: Range<usize>,
}

impl<P: ShapeReader, const CLIPS_NEAR: bool> WithSimd for FindSpans<'_, P, CLIPS_NEAR> {
    type Output = Vec<Span>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<Span> {
        let Self { view, ids } = self;
        let rules = view.rules::<S, CLIPS_NEAR, false>(simd);
        let mut spans = vec![Span::default(); ids.len() + MAX_LANES];
        let mut count = 0;
        for start in ids.clone().step_by(Lanes::<S>::COUNT) {
            for id in start + PREFETCH_DISTANCE..start + PREFETCH_DISTANCE + Lanes::<S>::COUNT {
                view.reader.prefetch_verts(id);
            }

            // Lanes beyond the end repeat the last shape, and `is_own` masks them out.
            let mut group = [0; MAX_LANES];
            (0..MAX_LANES).for_each(|lane| group[lane] = (start + lane).min(ids.end - 1) as u32);
            let bounds = view.reader.load(simd, &group, &rules).bounds(&rules);
            let (first, last) = (bounds.first.y.to_indices(), bounds.last.y.to_indices());
            let is_own = Lanes::ramp(simd).less(Lanes::splat(simd, (ids.end - start) as i32 as f32));
            let is_seen = (bounds.first.y.at_most(bounds.last.y) & is_own).bits();

            // Branch-free compaction: every lane is written, but only a visible one advances the cursor. A loop
            // over the visible lanes would be mispredicted.
            let room = &mut spans[count..][..Lanes::<S>::COUNT];
            let mut kept = 0;
            for lane in 0..Lanes::<S>::COUNT {
                room[kept % Lanes::<S>::COUNT] = Span {
                    id: (start + lane) as u32,
                    first: (first[lane] >> view.band_shift) as u16,
                    last: (last[lane] >> view.band_shift) as u16,
                };
                kept += (is_seen >> lane & 1) as usize;
            }
            count += kept;
        }
        spans.truncate(count);
        spans
    }
}
