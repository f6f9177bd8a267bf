//! Disjoint sets (union-find) on the host, in which each member also knows whether it is opposite to its root.

use crate::Result;
use crate::device::host;

/// The place of one member in its set.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    /// The lowest member of the set. While sets are stored, it is the member's parent.
    pub(crate) root: u32,
    /// Whether an odd number of opposing links lead there.
    pub(crate) is_opposite: bool,
}

pub(crate) struct DisjointSets(Vec<Member>);

impl DisjointSets {
    /// A set for each of `len` members.
    pub(crate) fn new(len: usize) -> Result<Self> {
        host::collected(len, (0..).map(|root| Member { root, is_opposite: false })).map(Self)
    }

    pub(crate) fn find(&mut self, member: u32) -> Member {
        let mut found = Member { root: member, is_opposite: false };
        loop {
            let parent = self.0[found.root as usize];
            if parent.root == found.root {
                return found;
            }
            // Path halving links each member on the way to its grandparent.
            let grandparent = self.0[parent.root as usize];
            let is_opposite = parent.is_opposite != grandparent.is_opposite;
            self.0[found.root as usize] = Member { root: grandparent.root, is_opposite };
            found = Member { root: grandparent.root, is_opposite: found.is_opposite != is_opposite };
        }
    }

    /// Links two members, unless they are in one set already.
    pub(crate) fn join(&mut self, a: u32, b: u32, are_opposite: bool) {
        let (a, b) = (self.find(a), self.find(b));
        if a.root != b.root {
            let is_opposite = a.is_opposite ^ b.is_opposite ^ are_opposite;
            self.0[a.root.max(b.root) as usize] = Member { root: a.root.min(b.root), is_opposite };
        }
    }
}
