//! Remembers how long the tiles' lists were in recent pictures, so that the host need not wait to learn it again.
//!
//! A forecast only sizes memory and launches. A tile whose list does not fit looks through all the items of its image
//! instead, so a wrong forecast never changes a result. It does make launches longer than they were planned to be, so
//! the host takes one only where even the fullest lists would not outlast the driver's watchdog.

use std::cell::RefCell;
use std::collections::VecDeque;

/// The number of pictures that one measurement serves. The host then measures again, and so follows a scene that changes.
const USES: usize = 63;
/// The number of kinds of picture that a thread remembers.
const MAX_KINDS: usize = 16;

/// The sizes by which pictures count as alike.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kind {
    pub(super) items: usize,
    pub(super) tiles: usize,
    /// The first pixel of the window.
    pub(super) first_pixel: usize,
    pub(super) blur_radius: f32,
}

/// The lengths of the lists of a picture's tiles.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    pub(super) total: usize,
    pub(super) longest: usize,
}

struct Measurement {
    kind: Kind,
    lengths: Lengths,
    uses_left: usize,
}

thread_local! {
    /// The newest measurement comes last. A training loop runs on one thread, so it finds its own steps here.
    static RECENT: RefCell<VecDeque<Measurement>> = RefCell::default();
}

/// Lengths that a picture of this kind is unlikely to exceed, unless it is time to measure them.
pub(super) fn generous_lengths(kind: Kind) -> Option<Lengths> {
    let Lengths { total, longest } = RECENT.with_borrow_mut(|recent| {
        let measurement = recent.iter_mut().find(|measurement| measurement.kind == kind)?;
        measurement.uses_left = measurement.uses_left.checked_sub(1)?;
        Some(measurement.lengths)
    })?;
    // The extra terms allow for shapes that were out of view when the lists were measured.
    Some(Lengths {
        total: 2 * (total + kind.items + kind.tiles),
        longest: (2 * longest).clamp(1, kind.items.max(1)),
    })
}

pub(super) fn record(kind: Kind, lengths: Lengths) {
    RECENT.with_borrow_mut(|recent| {
        recent.retain(|measurement| measurement.kind != kind);
        if recent.len() == MAX_KINDS {
            recent.pop_front();
        }
        recent.push_back(Measurement { kind, lengths, uses_left: USES });
    });
}
