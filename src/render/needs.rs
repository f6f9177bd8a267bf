//! How a built-in shader tells the rasterizer which values to compute.

/// What a shader reads of its fragments. Only the built-in shaders can name this type, so any other gets everything.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub(super) depths: bool,
    pub(super) distances: bool,
    /// Whether the fragments must have the shape `[N, H, W, K]`. Otherwise the empty layers may be left out.
    pub(super) grid: bool,
}

impl Needs {
    pub(super) const EVERYTHING: Self = Self { depths: true, distances: true, grid: true };
    /// Enough to colour the fragments and to lay them over each other.
    pub(super) const HARD: Self = Self { depths: false, distances: false, grid: true };
    pub(super) const SOFT: Self = Self { grid: false, ..Self::EVERYTHING };
}

/// The argument of [`Shader::__needs`](super::Shader::__needs). No other crate can make one, and so none can call that.
#[derive(Clone, Copy, Debug)]
pub struct Internal(pub(super) ());
