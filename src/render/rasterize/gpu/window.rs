//! Splits the images into windows, each small enough for the device's limits on buffer size and launch time.

use std::ops::Range;

use super::TILE;
use crate::device::{Arg, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Entry, Float, Int, Params, uniform_group};
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::{Scene, Shapes};
use crate::{Error, Result};

/// A bound on the scratch memory of one launch.
const MAX_SCRATCH_WORDS: usize = 64 << 20;
/// About how many operations one thread spends on an item that it sets up and walks by itself.
const ITEM_OPERATIONS: usize = 1024;

/// Whole images, or some rows of one.
#[derive(Clone)]
struct Window {
    images: Range<usize>,
    rows: Range<usize>,
}

impl Window {
    fn whole(scene: Scene<'_>) -> Self {
        Self { images: 0..scene.views.images, rows: 0..scene.settings.height }
    }

    /// Splits the images in two, or else the rows at a tile's boundary. A single row of tiles cannot be split.
    fn halves(&self) -> Option<[Self; 2]> {
        let split =
            |range: &Range<usize>, len: usize| [range.start..range.start + len, range.start + len..range.end];
        if self.images.len() > 1 {
            let halves = split(&self.images, self.images.len() / 2);
            Some(halves.map(|images| Self { images, ..self.clone() }))
        } else if self.rows.len() > TILE {
            let halves = split(&self.rows, (self.rows.len() / 2).next_multiple_of(TILE));
            Some(halves.map(|rows| Self { rows, ..self.clone() }))
        } else {
            None
        }
    }
}

/// The uniforms that describe a [`Part`] to every kernel that works on it.
#[apply(uniform_group!)]
pub(in crate::render::rasterize) struct Viewport {
    first_image: Int,
    first_row: Int,
    rows: Int,
    first_item: Int,
    items: Int,
    /// The offset of the window within its per-pixel bindings, which must start at an aligned address.
    first_word: Int,
    /// The number of rows of vertices before the start of their binding.
    skipped_vertices: Int,
    width: Int,
    layers: Int,
    /// The number of meshes or clouds.
    elements: Int,
    /// The number of shapes, if all images show the same mesh or cloud, and otherwise 0.
    shapes_per_view: Int,
    /// The rows of vertices from one image to the next. It is 0 unless all images show the same mesh or cloud.
    vertex_stride: Int,
    /// Which pass this is, of a kernel that makes several.
    phase: Int,
    /// Which launch this is, of the `shares` that the phase is divided among.
    share: Int,
    shares: Int,
    pub(in crate::render::rasterize) rules: Rules<Float>,
}

/// The part of a scene that one window shows.
pub(in crate::render::rasterize) struct Part<'a> {
    pub(super) gpu: &'a dyn Gpu,
    pub(super) scene: Scene<'a>,
    window: Window,
    /// A window that cannot be halved is tried whatever its size, and the device reports if it is too large.
    can_be_halved: bool,
}

/// Calls `run` for windows that together cover the images. It starts with one window for everything, and halves
/// any for which `run` returns false.
pub(in crate::render::rasterize) fn for_each_part(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    mut run: impl FnMut(&Part<'_>) -> Result<bool>,
) -> Result<()> {
    let views = scene.views;
    let mut pending = Vec::from_iter((views.images > 0).then(|| Window::whole(scene)));
    while let Some(window) = pending.pop() {
        let halves = window.halves();
        let part = Part { gpu, scene, window, can_be_halved: halves.is_some() };
        if part.has_too_many_images() || !run(&part)? {
            let too_many = || Error::out_of_memory(&views.device, "one row of tiles holds too many shapes");
            pending.extend(halves.ok_or_else(too_many)?);
        }
    }
    Ok(())
}

impl Part<'_> {
    /// Whether the window has several images, and too many vertices or items. A window of one image is never
    /// halved for that reason, because fewer rows would have the same vertices and items.
    fn has_too_many_images(&self) -> bool {
        let vertex_words = self.vertex_rows().len() * self.scene.verts.shape()[1];
        let items = self.items().len();
        let is_small = self.fits(vertex_words.max(items + 2)) && self.has_time_for(items * ITEM_OPERATIONS);
        self.window.images.len() > 1 && !is_small
    }

    /// The rows of the vertices that these images show, with the start rounded down to the bindings' alignment.
    fn vertex_rows(&self) -> Range<usize> {
        let rows = self.scene.views.vertex_rows_of(&self.window.images);
        rows.start - rows.start % WINDOW_ALIGNMENT..rows.end
    }

    /// Whether a buffer of `words` fits one binding, or must be tried because the window cannot shrink.
    pub(in crate::render::rasterize) fn fits(&self, words: usize) -> bool {
        !self.can_be_halved
            || words <= MAX_SCRATCH_WORDS.min(self.gpu.features().max_window - WINDOW_ALIGNMENT)
    }

    /// Whether a launch of `operations` is short enough, or must be tried because the window cannot shrink.
    pub(in crate::render::rasterize) fn has_time_for(&self, operations: usize) -> bool {
        !self.can_be_halved || operations <= self.gpu.features().max_operations
    }

    pub(in crate::render::rasterize) fn images(&self) -> usize {
        self.window.images.len()
    }

    pub(in crate::render::rasterize) fn tiles(&self) -> usize {
        self.window.images.len() * self.cells_per_image(TILE)
    }

    /// The number of square cells of this side that cover the window in one image.
    pub(super) fn cells_per_image(&self, side: usize) -> usize {
        self.window.rows.len().div_ceil(side) * self.scene.settings.width.div_ceil(side)
    }

    /// The window's items. An item is one shape in one image, and they are numbered image by image.
    pub(in crate::render::rasterize) fn items(&self) -> Range<usize> {
        let scene = self.scene;
        let Range { start, end } = &self.window.images;
        match scene.views.is_shared() {
            true => start * scene.layout().total()..end * scene.layout().total(),
            false => scene.ids(*start).start..scene.ids(end - 1).end,
        }
    }

    /// The window's range among the pixels of all images.
    pub(in crate::render::rasterize) fn pixels(&self) -> Range<usize> {
        let settings = self.scene.settings;
        let Window { images, rows } = &self.window;
        let start = (images.start * settings.height + rows.start) * settings.width;
        start..start + images.len() * rows.len() * settings.width
    }

    /// The window's range in an `[N, H, W, K]` array.
    pub(in crate::render::rasterize) fn words(&self) -> Range<usize> {
        let pixels = self.pixels();
        let layers = self.scene.settings.layers;
        pixels.start * layers..pixels.end * layers
    }

    /// Launches a kernel, with the vertices, the faces' corners and the start of each batch element bound before
    /// `args`.
    pub(in crate::render::rasterize) fn launch(
        &self,
        entry: &Entry,
        threads: usize,
        args: &[Arg<'_>],
        params: &Params,
    ) -> Result<()> {
        let Scene { verts, shapes, views, .. } = self.scene;
        let corners = match shapes {
            Shapes::Faces(_, Some(sides)) => Some(sides.marked_corners.on(&views.device)?),
            Shapes::Faces(topology, None) => Some(topology.corners.on(&views.device)?),
            _ => None,
        };
        let starts = self.scene.layout().starts()?.on(&views.device)?;
        let reader = [
            Arg::read(verts.buffer()).rows(&self.vertex_rows(), verts.shape()[1]),
            corners.as_ref().map_or(Arg::ABSENT, |corners| Arg::read(corners.buffer())),
            Arg::read(starts.buffer()),
        ];
        entry.launch(self.gpu, threads, &[&reader[..], args].concat(), params)
    }

    /// The uniforms for phase 0 in a single share.
    pub(in crate::render::rasterize) fn viewport(&self) -> ViewportArgs {
        let Scene { views, settings, .. } = self.scene;
        ViewportArgs {
            first_image: self.window.images.start,
            first_row: self.window.rows.start,
            rows: self.window.rows.len(),
            first_item: self.items().start,
            items: self.items().len(),
            first_word: self.words().start % WINDOW_ALIGNMENT,
            skipped_vertices: self.vertex_rows().start,
            width: settings.width,
            layers: settings.layers,
            elements: self.scene.layout().len(),
            shapes_per_view: if views.is_shared() { self.scene.layout().total() } else { 0 },
            vertex_stride: views.vertex_stride(),
            phase: 0,
            share: 0,
            shares: 1,
            rules: Rules::plain(settings),
        }
    }

    /// The uniforms of each launch of a phase that is divided into `shares`.
    pub(in crate::render::rasterize) fn viewports(
        &self,
        phase: usize,
        shares: usize,
    ) -> impl Iterator<Item = ViewportArgs> {
        (0..shares).map(move |share| ViewportArgs { phase, share, shares, ..self.viewport() })
    }
}
