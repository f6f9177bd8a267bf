//! Rays and winding numbers on the CPU.

mod cast;
mod hierarchy;
mod winding;

pub(super) use cast::cast;
pub(super) use hierarchy::Hierarchy;
pub(super) use winding::{Cluster, wind};
