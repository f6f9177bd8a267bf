//! Shading formulas take three channels, so any other number of them goes in groups of three.

use crate::Result;
use crate::array::Data;
use crate::structures::append_zeros;

/// The three consecutive channels, from `first` on, that one pass shades. There are `channels` in all.
#[derive(Clone, Copy)]
pub(super) struct ChannelGroup {
    first: usize,
    pub(super) channels: usize,
}

impl ChannelGroup {
    pub(super) fn all(channels: usize) -> impl Iterator<Item = Self> {
        (0..channels).step_by(3).map(move |first| Self { first, channels })
    }

    pub(super) fn is_last(self) -> bool {
        self.first + 3 >= self.channels
    }

    /// How many of the three channels exist. Only the last group can have fewer.
    pub(super) fn len(self) -> usize {
        (self.channels - self.first).min(3)
    }

    /// Takes this group's channels from `values [..., C]`, and pads them with zeros to `[..., 3]`.
    pub(super) fn extract<A: Data>(self, values: &A) -> Result<A> {
        let axis = values.shape().len() - 1;
        let own = values.narrow(axis, self.first, self.len())?;
        if self.len() == 3 { Ok(own) } else { append_zeros(&own, axis, 3 - self.len()) }
    }
}
