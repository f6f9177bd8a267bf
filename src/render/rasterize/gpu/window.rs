//! Splits work on images into windows that fit a launch.

use std::ops::Range;

use super::TILE;
use crate::device::{Arg, Gpu, WINDOW_ALIGNMENT};
use crate::formula::{Entry, Module, Params};
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::{Scene, Shapes};
use crate::{Error, Result};

/// A bound on the scratch memory and the running time of one launch.
const MAX_SCRATCH_WORDS: usize = 64 << 20;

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

    fn halves(&self) -> Option<[Self; 2]> {
        let cut =
            |range: &Range<usize>, len: usize| [range.start..range.start + len, range.start + len..range.end];
        if self.images.len() > 1 {
            return Some(
                cut(&self.images, self.images.len() / 2).map(|images| Self { images, ..self.clone() }),
            );
        }
        let len = (self.rows.len() / 2).next_multiple_of(TILE);
        (self.rows.len() > TILE).then(|| cut(&self.rows, len).map(|rows| Self { rows, ..self.clone() }))
    }
}

/// The scene in one window.
pub(in crate::render::rasterize) struct Part<'a> {
    pub(super) gpu: &'a dyn Gpu,
    pub(super) scene: Scene<'a>,
    window: Window,
    room: usize,
}

/// Calls `run` for windows that cover the images. It gives false for one that is too large, which is
/// then halved.
pub(in crate::render::rasterize) fn for_each_part(
    gpu: &dyn Gpu,
    scene: Scene<'_>,
    run: impl Fn(&Part<'_>) -> Result<bool>,
) -> Result<()> {
    let views = scene.views;
    let room = MAX_SCRATCH_WORDS.min(gpu.features().max_window - WINDOW_ALIGNMENT);
    let mut pending = Vec::from_iter((views.images > 0).then(|| Window::whole(scene)));
    while let Some(window) = pending.pop() {
        let halves = window.halves();
        // A window that cannot be halved is tried at any size, and the device says if it is too large.
        if !run(&Part { gpu, scene, window, room: if halves.is_some() { room } else { usize::MAX } })? {
            let too_many = || Error::out_of_memory(&views.device, "one row of tiles holds too many shapes");
            pending.extend(halves.ok_or_else(too_many)?);
        }
    }
    Ok(())
}

impl<'a> Part<'a> {
    /// All the images, of which there is at least one, at any size.
    pub(in crate::render::rasterize) fn whole(gpu: &'a dyn Gpu, scene: Scene<'a>) -> Self {
        Self { gpu, scene, window: Window::whole(scene), room: usize::MAX }
    }

    pub(in crate::render::rasterize) fn fits(&self, words: usize) -> bool {
        words <= self.room
    }

    pub(in crate::render::rasterize) fn tiles(&self) -> usize {
        self.window.images.len()
            * self.window.rows.len().div_ceil(TILE)
            * self.scene.settings.width.div_ceil(TILE)
    }

    /// An item is one shape in one image. They are numbered image by image.
    pub(in crate::render::rasterize) fn items(&self) -> Range<usize> {
        let (scene, Range { start, end }) = (self.scene, &self.window.images);
        match scene.views.is_shared() {
            true => start * scene.layout().total()..end * scene.layout().total(),
            false => scene.ids(*start).start..scene.ids(end - 1).end,
        }
    }

    /// The window's place in an array of one word per layer.
    pub(in crate::render::rasterize) fn words(&self) -> Range<usize> {
        let (settings, Window { images, rows }) = (self.scene.settings, &self.window);
        let row_len = settings.width * settings.layers;
        let start = (images.start * settings.height + rows.start) * row_len;
        start..start + images.len() * rows.len() * row_len
    }

    /// Launches a kernel whose first three arguments are those of the `items` file.
    pub(in crate::render::rasterize) fn launch(
        &self,
        module: &Module,
        entry: Entry,
        threads: usize,
        args: &[Arg<'_>],
        params: &Params,
    ) -> Result<()> {
        let Scene { verts, shapes, views, .. } = self.scene;
        let corners = match shapes {
            Shapes::Faces(topology) => Some(topology.corners.on(&views.device)?),
            _ => None,
        };
        let starts = self.scene.layout().starts().on(&views.device)?;
        let source = [Some(verts), corners.as_ref(), Some(&starts)];
        let source = source.map(|array| array.map_or(Arg::ABSENT, |array| Arg::read(array.buffer())));
        module.launch(self.gpu, entry, threads, &[&source[..], args].concat(), params)
    }

    pub(in crate::render::rasterize) fn params(&self, module: &'static Module) -> Params {
        let Scene { verts, shapes, views, settings } = self.scene;
        let params = Rules::bind(module.params(), settings)
            .int("first_image", self.window.images.start)
            .int("first_row", self.window.rows.start)
            .int("rows", self.window.rows.len())
            .int("first_item", self.items().start)
            .int("items", self.items().len())
            .int("first_word", self.words().start % WINDOW_ALIGNMENT)
            .int("width", settings.width)
            .int("layers", settings.layers)
            .int("elements", self.scene.layout().len())
            .int("shapes_per_view", if views.is_shared() { self.scene.layout().total() } else { 0 })
            .int("vertex_stride", views.vertex_stride())
            .int("row_len", verts.shape()[1]);
        if matches!(shapes, Shapes::Spheres(_)) { params.flag("is_round", true) } else { params }
    }
}
