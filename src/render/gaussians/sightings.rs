//! Which splats each image shows.

use crate::array::{Data, Mirrored, argument_group};
use crate::error::ensure;
use crate::formula::Int;
use crate::render::views::Views;
use crate::structures::Ragged;
use crate::{Cameras, Gaussians, Result};

/// Pairs each splat with each image that shows it.
///
/// A scene that several cameras share is neither copied nor read through a table. Its formulas run once for each camera,
/// so their gradients need no atomics.
pub(super) struct Sightings<'a> {
    scenes: &'a Ragged,
    views: Views,
}

/// The image in which each splat of one run of a formula is seen.
#[apply(argument_group!)]
pub(super) struct SeenIn {
    /// The scene of each splat. It is left out, and so reads as 0, if there is only one.
    #[optional]
    #[mirrored]
    scene: Int,
    #[uniform]
    first_image: Int,
}

impl SeenIn {
    pub(super) fn image(self) -> Int {
        self.first_image + self.scene
    }
}

/// The images of one run of a formula.
#[derive(Clone, Copy, Default)]
pub(super) struct Run<'a> {
    scene: Option<&'a Mirrored>,
    first_image: usize,
}

impl Run<'_> {
    pub(super) fn args<A: Data>(&self) -> SeenInArgs<'_, A> {
        SeenInArgs { scene: self.scene, first_image: self.first_image }
    }
}

impl<'a> Sightings<'a> {
    pub(super) fn new<A: Data>(gaussians: &'a Gaussians<A>, cameras: &Cameras<A>) -> Result<Self> {
        let scenes = gaussians.checked()?.layout();
        let views = Views::new(scenes, gaussians.device()).through("gaussians", cameras)?;
        views.vertex_rows()?;
        Ok(Self { scenes, views })
    }

    /// The rows of each image in the results.
    pub(super) fn layout(&self) -> Result<Ragged> {
        let len = |image| self.scenes.range(self.views.element(image)).len();
        Ragged::new("gaussians", (0..self.views.images).map(len))
    }

    /// Calls `run`, which gives a row for each packed splat, until every image is covered, and joins its results.
    pub(super) fn join<A: Data, const N: usize>(
        &self,
        run: impl Fn(Run<'_>) -> Result<[A; N]>,
    ) -> Result<[A; N]> {
        if !self.views.is_shared() {
            let scene = (self.scenes.len() > 1).then(|| self.scenes.owners()).transpose()?;
            return run(Run { scene, first_image: 0 });
        }
        ensure!(self.views.images > 0, "cameras", "expected at least one");
        let runs = (0..self.views.images).map(|first_image| run(Run { scene: None, first_image }));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let joined = (0..N).map(|output| A::concat(&Vec::from_iter(runs.iter().map(|run| &run[output])), 0));
        Ok(joined.collect::<Result<Vec<_>>>()?.try_into().expect("there are N outputs"))
    }
}
