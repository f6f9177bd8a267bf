//! The search on wgpu and CUDA.
//!
//! With one layer and no blur, faces are drawn straight into a depth buffer with atomics, and nothing
//! is read back. Otherwise faces are counted per tile, the one total is read back, the tiles' lists
//! are filled, and a workgroup sorts each tile's faces into its pixels' layers. No list has a capacity.

use std::ops::Range;

use super::Scene;
use super::face::{FACE_LEN, Face};
use super::rules::Rules;
use crate::Result;
use crate::device::{Arg, Buffer, Gpu, GpuFeatures, WINDOW_ALIGNMENT};
use crate::formula::{Entry, Float, Int, Params, kernel_module};
use crate::math::{Real, Vector3};

/// The side of a tile, in pixels.
const TILE: usize = 16;
/// A bound on the scratch memory and the running time of one launch.
const MAX_SCRATCH_WORDS: usize = 64 << 20;
/// The workgroups that share a large face, and the most such teams that are launched.
const SLICES: usize = 64;
const MAX_TEAMS: usize = 32;

kernel_module! {
    static RASTERIZE = ("rasterize_meshes", |f| {
        let window = ["first_image", "first_row", "rows", "first_item", "items", "first_word"];
        let scene = ["width", "layers", "meshes", "faces_per_view", "vertex_stride"];
        for name in window.into_iter().chain(scene).chain(["phase"]) {
            f.uniform::<Int>(name);
        }
        let rules = Rules::read(f);
        f.function("face_setup", [("xyz", 9)], |[xyz]| {
            Face::new([0, 3, 6].map(|at| Vector3::new(xyz[at], xyz[at + 1], xyz[at + 2])), &rules).to_array()
        });
        f.function("face_bounds", [("face", FACE_LEN)], |[face]| {
            let bounds = Face::from_values(|at| face[at], &rules).bounds(&rules);
            [bounds.first.x, bounds.first.y, bounds.last.x, bounds.last.y]
        });
        // Each gives the depth, or -1 if the face is not kept. The first is for when there is no blur.
        for (name, rules) in [("sharp_depth", Rules { blurs: false.into(), ..rules }), ("face_depth", rules)] {
            f.function(name, [("face", FACE_LEN), ("pixel", 2)], |[face, pixel]| -> [Float; 1] {
                let sample = Face::from_values(|at| face[at], &rules).sample(rules.pixel_center(pixel[0], pixel[1]), &rules);
                [sample.depth.keep_if(sample.is_kept, -1.0)]
            });
        }
    });
}

macro_rules! shader {
    ($name:literal) => {
        include_str!(concat!("../../../shaders/rasterize_meshes/", $name, ".wgsl"))
    };
}

fn depth_shaders(features: GpuFeatures) -> Vec<&'static str> {
    let keys = if features.wide_atomics { shader!("keys_wide") } else { shader!("keys_narrow") };
    vec![shader!("items"), shader!("walk"), shader!("depth"), keys]
}

fn bin_shaders(_: GpuFeatures) -> Vec<&'static str> {
    vec![shader!("items"), shader!("walk"), shader!("bin")]
}

/// The two kernels that visit every cell in the bounds of every face.
struct Walk {
    small: Entry,
    queued: Entry,
}

const DEPTH: Walk = Walk {
    small: Entry { name: "depth_small", group_size: 64, wgsl: depth_shaders },
    queued: Entry { name: "depth_queued", group_size: 64, wgsl: depth_shaders },
};
const BIN: Walk = Walk {
    small: Entry { name: "bin_small", group_size: 64, wgsl: bin_shaders },
    queued: Entry { name: "bin_queued", group_size: 64, wgsl: bin_shaders },
};
const RESOLVE_DEPTH: Entry =
    Entry { name: "resolve_depth", group_size: 256, wgsl: |_| vec![shader!("resolve")] };
const RESERVE_LISTS: Entry =
    Entry { name: "reserve_lists", group_size: 256, wgsl: |_| vec![shader!("reserve")] };
const DRAW_TILES: Entry =
    Entry { name: "draw_tiles", group_size: TILE * TILE, wgsl: |_| vec![shader!("items"), shader!("tiles")] };

/// A part of the output: whole images, or some rows of one.
#[derive(Clone)]
struct Window {
    images: Range<usize>,
    rows: Range<usize>,
}

impl Window {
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

pub(super) fn search(gpu: &dyn Gpu, scene: Scene<'_>, nearest: &Buffer) -> Result<()> {
    let Scene { views, settings, .. } = scene;
    let room = MAX_SCRATCH_WORDS.min(gpu.features().max_window);
    let whole = Window { images: 0..views.images, rows: 0..settings.height };
    let mut pending = Vec::from_iter((views.images > 0).then_some(whole));
    while let Some(window) = pending.pop() {
        let halves = window.halves();
        // A window that cannot be halved is tried at any size, and the device says if it is too large.
        let part =
            Part { gpu, scene, nearest, window, room: if halves.is_some() { room } else { usize::MAX } };
        let is_sharp = settings.layers == 1 && settings.blur_radius == 0.0;
        if !(if is_sharp { part.draw_depths()? } else { part.draw_layers()? }) {
            let too_many =
                || crate::Error::out_of_memory(views.device, "one row of tiles holds too many faces");
            pending.extend(halves.ok_or_else(too_many)?);
        }
    }
    Ok(())
}

/// The search in one window. Its methods return false if the window needs more than `room` words.
struct Part<'a> {
    gpu: &'a dyn Gpu,
    scene: Scene<'a>,
    nearest: &'a Buffer,
    window: Window,
    room: usize,
}

impl Part<'_> {
    fn draw_depths(&self) -> Result<bool> {
        let (device, pixels) = (self.scene.views.device, self.words().len());
        if (2 * pixels).max(self.items().len()) > self.room {
            return Ok(false);
        }
        let (keys, queue) = (Buffer::zeroed(device, 2 * pixels)?, self.queue()?);
        // Without 64-bit atomics, one phase finds each pixel's depth and the next finds its face.
        for phase in 0..if self.gpu.features().wide_atomics { 1 } else { 2 } {
            self.walk(&DEPTH, phase, &queue, &[Arg::write(&keys)])?;
        }
        RASTERIZE.launch(
            self.gpu,
            RESOLVE_DEPTH,
            pixels,
            &[Arg::read(&keys), self.output()],
            &self.params(),
        )?;
        Ok(true)
    }

    fn draw_layers(&self) -> Result<bool> {
        let (device, settings) = (self.scene.views.device, self.scene.settings);
        let tiles =
            self.window.images.len() * self.window.rows.len().div_ceil(TILE) * settings.width.div_ceil(TILE);
        let key_words = 2 * tiles * TILE * TILE * settings.layers;
        if key_words.max(self.items().len()) > self.room {
            return Ok(false);
        }
        let (lists, totals, queue) =
            (Buffer::zeroed(device, 2 * tiles)?, Buffer::zeroed(device, 2)?, self.queue()?);
        self.walk(&BIN, 0, &queue, &[Arg::write(&lists), Arg::write(&totals)])?;
        RASTERIZE.launch(
            self.gpu,
            RESERVE_LISTS,
            tiles,
            &[Arg::write(&lists), Arg::write(&totals)],
            &self.params(),
        )?;
        let mut counted = [0; 2];
        totals.read_into(&mut counted)?;
        let [entries, overflowed] = counted.map(|word| word as usize);
        if overflowed != 0 || entries > self.room.min(i32::MAX as usize) {
            return Ok(false);
        }

        let (entries, keys) = (Buffer::new(device, entries)?, Buffer::new(device, key_words)?);
        self.walk(&BIN, 1, &queue, &[Arg::write(&lists), Arg::write(&entries)])?;
        let args = [Arg::read(&lists), Arg::read(&entries), Arg::write(&keys), self.output()];
        self.launch_with_faces(DRAW_TILES, tiles * TILE * TILE, &args, &self.params())?;
        Ok(true)
    }

    fn walk(&self, walk: &Walk, phase: usize, queue: &Buffer, targets: &[Arg<'_>]) -> Result<()> {
        let (items, params) = (self.items().len(), self.params().int("phase", phase));
        let args = [&[Arg::write(queue)], targets].concat();
        self.launch_with_faces(walk.small, items, &args, &params)?;
        self.launch_with_faces(
            walk.queued,
            items.min(MAX_TEAMS) * SLICES * walk.queued.group_size,
            &args,
            &params,
        )
    }

    fn launch_with_faces(
        &self,
        entry: Entry,
        threads: usize,
        args: &[Arg<'_>],
        params: &Params,
    ) -> Result<()> {
        let Scene { verts, views, .. } = self.scene;
        let (corners, starts) =
            (views.topology.corners.on(views.device)?, views.topology.faces.starts().on(views.device)?);
        let faces = [verts, &corners, &starts].map(|array| Arg::read(array.buffer()));
        RASTERIZE.launch(self.gpu, entry, threads, &[&faces[..], args].concat(), params)
    }

    /// Room for two counts and every item. Only the counts need to start as zero.
    fn queue(&self) -> Result<Buffer> {
        let queue = Buffer::new(self.scene.views.device, 2 + self.items().len())?;
        self.gpu.clear(queue.memory(), 2)?;
        Ok(queue)
    }

    /// An item is one face in one image. They are numbered image by image.
    fn items(&self) -> Range<usize> {
        let (views, Range { start, end }) = (self.scene.views, &self.window.images);
        match views.is_shared() {
            true => 0..(end - start) * views.topology.faces.total(),
            false => views.faces(*start).start..views.faces(end - 1).end,
        }
    }

    /// The window's place in the output.
    fn words(&self) -> Range<usize> {
        let (settings, Window { images, rows }) = (self.scene.settings, &self.window);
        let row_len = settings.width * settings.layers;
        let start = (images.start * settings.height + rows.start) * row_len;
        start..start + images.len() * rows.len() * row_len
    }

    fn output(&self) -> Arg<'_> {
        Arg::write(self.nearest).window(self.words())
    }

    fn params(&self) -> Params {
        let Scene { views, settings, .. } = self.scene;
        Rules::bind(RASTERIZE.params(), settings)
            .int("first_image", self.window.images.start)
            .int("first_row", self.window.rows.start)
            .int("rows", self.window.rows.len())
            .int("first_item", self.items().start)
            .int("items", self.items().len())
            .int("first_word", self.words().start % WINDOW_ALIGNMENT)
            .int("width", settings.width)
            .int("layers", settings.layers)
            .int("meshes", views.topology.faces.len())
            .int("faces_per_view", if views.is_shared() { views.topology.faces.total() } else { 0 })
            .int("vertex_stride", views.vertex_stride())
    }
}
