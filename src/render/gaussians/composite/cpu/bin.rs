//! Sorts splats into tiles, and each tile's splats by depth.

use std::ops::Range;

use super::{BLOCK_SIDE, Entry, Grid, Layout, Row, TILE_SIDE, blocks_within};
use crate::Result;
use crate::device::{host, parallel};
use crate::render::gaussians::composite::MIN_ALPHA;

/// About the most entries that exist at once. It bounds the memory for splats that each cover the whole image.
const MAX_BAND_ENTRIES: usize = 1 << 22;
/// Fewer splats than this are not worth a task of their own.
const MIN_SPLATS_PER_TASK: usize = 4096;
/// A shorter list is sorted by comparisons.
const MIN_RADIX_SORT: usize = 64;
/// A splat whose box has more pixels than this is worth the work of finding which blocks its ellipse leaves out.
const MAX_BOXED_PIXELS: usize = 256;

/// Some rows of tiles in one image.
pub(super) struct Band {
    image: usize,
    rows: Range<usize>,
}

/// A splat's box, as the first and the last of its columns and of its rows.
#[derive(Clone, Copy)]
struct Bounds {
    columns: [usize; 2],
    rows: [usize; 2],
}

impl Bounds {
    /// The box in pixels, unless it is empty.
    fn new([left, top, right, bottom]: [i32; 4]) -> Option<Self> {
        (left <= right).then_some(Self {
            columns: [left as usize, right as usize],
            rows: [top as usize, bottom as usize],
        })
    }

    /// The columns of tiles that it touches, and those of the `rows` of tiles that it touches.
    fn tiles(self, rows: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let [columns, own] =
            [self.columns, self.rows].map(|[first, last]| first / TILE_SIDE..last / TILE_SIDE + 1);
        (columns, own.start.max(rows.start)..own.end.min(rows.end))
    }

    fn pixels(self) -> usize {
        (self.columns[1] - self.columns[0] + 1) * (self.rows[1] - self.rows[0] + 1)
    }
}

/// Cuts the images into bands, in the order of their tiles.
pub(super) fn bands(layout: &Layout<'_>, grid: Grid) -> Vec<Band> {
    let mut bands = Vec::new();
    for (image, splats) in layout.splats.ranges().enumerate() {
        let counts = parallel::map(tasks(splats), |splats| {
            let mut counts = vec![0; grid.rows];
            for bounds in
                layout.bounds.host::<[i32; 4]>()[splats].iter().filter_map(|&bounds| Bounds::new(bounds))
            {
                let (columns, rows) = bounds.tiles(&(0..grid.rows));
                counts[rows].iter_mut().for_each(|count| *count += columns.len());
            }
            counts
        });

        let (mut start, mut entries) = (0, 0);
        for row in 0..grid.rows {
            entries += counts.iter().map(|counts| counts[row]).sum::<usize>();
            if entries >= MAX_BAND_ENTRIES || row + 1 == grid.rows {
                bands.push(Band { image, rows: start..row + 1 });
                (start, entries) = (row + 1, 0);
            }
        }
    }
    bands
}

/// Splits some splats among the threads.
fn tasks(splats: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let share = splats.len().div_ceil(2 * parallel::threads()).max(MIN_SPLATS_PER_TASK);
    splats.clone().step_by(share).map(move |start| start..splats.end.min(start + share))
}

/// The entries of one band, by tile and then by splat.
pub(super) struct Binned {
    tiles: Range<usize>,
    /// What each task found among its own splats.
    parts: Vec<Part>,
}

struct Part {
    entries: Vec<Entry>,
    /// Where each tile of the band is in `entries`.
    spans: Vec<Range<usize>>,
}

impl Binned {
    pub(super) fn new(layout: &Layout<'_>, rows: &[Row], grid: Grid, band: Band) -> Result<Self> {
        let tile_at = |row: usize| (band.image * grid.rows + row) * grid.columns;
        let bin = |splats| Part::new(layout, rows, splats, grid.columns, &band.rows);
        let parts = parallel::map(tasks(layout.splats.range(band.image)), bin);
        Ok(Self {
            tiles: tile_at(band.rows.start)..tile_at(band.rows.end),
            parts: parts.into_iter().collect::<Result<_>>()?,
        })
    }

    pub(super) fn tiles(&self) -> Range<usize> {
        self.tiles.clone()
    }
}

impl Part {
    /// A counting sort of `splats` into the tiles of the `band` of rows.
    fn new(
        layout: &Layout<'_>,
        rows: &[Row],
        splats: Range<usize>,
        columns: usize,
        band: &Range<usize>,
    ) -> Result<Self> {
        let (bounds, keys) = (layout.bounds.host::<[i32; 4]>(), layout.keys.host::<u32>());
        let seen = || splats.clone().filter_map(|splat| Some((splat, Bounds::new(bounds[splat])?)));
        let tile_at = |column: usize, row: usize| (row - band.start) * columns + column;

        let mut counts = host::zeros::<usize>(columns * band.len())?;
        for (_, bounds) in seen() {
            let (columns, rows) = bounds.tiles(band);
            rows.for_each(|row| columns.clone().for_each(|column| counts[tile_at(column, row)] += 1));
        }
        let mut total = 0;
        let mut spans = host::collected(
            counts.len(),
            counts.iter().map(|count| {
                total += count;
                total - count..total - count
            }),
        )?;

        let mut entries = host::zeros(total)?;
        for (splat, bounds) in seen() {
            let (columns, tile_rows) = bounds.tiles(band);
            let outline = (bounds.pixels() > MAX_BOXED_PIXELS).then(|| Outline::new(&rows[splat])).flatten();
            for row in tile_rows {
                let strips = outline.map(|outline| outline.strips(row));
                for column in columns.clone() {
                    let mut blocks =
                        blocks_within(within_tile(bounds.columns, column), within_tile(bounds.rows, row));
                    if let Some(strips) = &strips {
                        blocks &= strips.blocks(column);
                    }
                    let span = &mut spans[tile_at(column, row)];
                    entries[span.end] = Entry { blocks, key: keys[splat], splat: splat as u32 };
                    span.end += usize::from(blocks != 0);
                }
            }
        }
        Ok(Self { entries, spans })
    }
}

/// The first and the last block of the tile at this position that a span of pixels touches.
fn within_tile(pixels: [usize; 2], tile: usize) -> [usize; 2] {
    pixels.map(|pixel| pixel.saturating_sub(tile * TILE_SIDE).min(TILE_SIDE - 1) / BLOCK_SIDE)
}

/// The ellipse beyond which a splat's alpha is too low to be drawn. At `dy` below its centre, it spans
/// `slope * dy ± sqrt(squared_width - narrowing * dy²)`.
#[derive(Clone, Copy)]
struct Outline {
    center: [f32; 2],
    slope: f32,
    squared_width: f32,
    narrowing: f32,
    /// The `dy` of its rightmost point. That of its leftmost is the opposite.
    rightmost: f32,
}

/// The first and the last column of blocks that an outline touches in each of a tile's eight rows of blocks.
struct Strips([[f32; 8]; 2]);

impl Outline {
    /// Returns `None` for a conic that is so thin that rounding would decide its outline.
    fn new(&[x, y, a, b, c, opacity, ..]: &Row) -> Option<Self> {
        let determinant = a * c - b * b;
        // The margin covers the rounding errors that the test below allows.
        let limit = 2.02 * (opacity / MIN_ALPHA).ln() + 0.01;
        (a > 0.0 && determinant > 1e-4 * a * c).then(|| Self {
            center: [x, y],
            slope: -b / a,
            squared_width: limit / a,
            narrowing: determinant / (a * a),
            rightmost: -b * (limit / (c * determinant)).sqrt(),
        })
    }

    fn strips(self, tile_row: usize) -> Strips {
        let [x, y] = self.center;
        // An edge of the outline is convex, so within a strip it reaches farthest at the row nearest to its extreme point.
        let edge = |side: f32| {
            std::array::from_fn(|strip| {
                let top = (tile_row * TILE_SIDE + strip * BLOCK_SIDE) as f32 + 0.5 - y;
                let dy = (side * self.rightmost).max(top).min(top + (BLOCK_SIDE - 1) as f32);
                let half_width = (self.squared_width - self.narrowing * dy * dy).max(0.0).sqrt();
                (x + self.slope * dy + side * half_width) / BLOCK_SIDE as f32
            })
        };
        Strips([edge(-1.0), edge(1.0)])
    }
}

impl Strips {
    /// The blocks of the tile in this column that the outline touches.
    fn blocks(&self, tile_column: usize) -> u64 {
        let [lefts, rights] = &self.0;
        let first_block = (8 * tile_column) as f32;
        u64::from_le_bytes(std::array::from_fn(|strip| {
            // The casts round down, and turn negative numbers into 0.
            let start = ((lefts[strip] - first_block) as u8).min(8);
            let end = ((rights[strip] - first_block + 1.0) as u8).min(8);
            ((1u32 << end) - 1) as u8 & (0xff << start) as u8
        }))
    }
}

/// The space in which a thread sorts one tile after another.
#[derive(Default)]
pub(super) struct Sorter {
    list: Vec<Entry>,
    spare: Vec<Entry>,
}

impl Sorter {
    /// The entries of one tile, from front to back. Those of equal depth stay in the order of their splats.
    pub(super) fn sorted(&mut self, binned: &Binned, tile: usize) -> Result<&mut [Entry]> {
        self.list.clear();
        for part in &binned.parts {
            let entries = &part.entries[part.spans[tile - binned.tiles.start].clone()];
            host::reserve(&mut self.list, entries.len())?;
            self.list.extend_from_slice(entries);
        }
        if self.list.len() < MIN_RADIX_SORT {
            self.list.sort_unstable_by_key(|entry| u64::from(entry.key) << 32 | u64::from(entry.splat));
        } else {
            self.radix_sort()?;
        }
        Ok(&mut self.list)
    }

    /// Sorts by one byte of the keys after another, from the lowest.
    fn radix_sort(&mut self) -> Result<()> {
        let Self { list, spare } = self;
        spare.clear();
        host::reserve(spare, list.len())?;
        spare.extend_from_slice(list);

        // The depths of one tile are close together, so after the least is subtracted the top byte is mostly zero.
        let (least, greatest) =
            list.iter().fold((u32::MAX, 0), |(low, high), entry| (low.min(entry.key), high.max(entry.key)));
        let bits = u32::BITS - (greatest - least).leading_zeros();
        for shift in (0..bits).step_by(8) {
            let digit = |entry: &Entry| usize::from(((entry.key - least) >> shift) as u8);
            let mut places = [0u32; 256];
            list.iter().for_each(|entry| places[digit(entry)] += 1);
            let mut total = 0;
            for place in &mut places {
                total += std::mem::replace(place, total);
            }
            for entry in list.iter() {
                let place = &mut places[digit(entry)];
                spare[*place as usize] = *entry;
                *place += 1;
            }
            std::mem::swap(list, spare);
        }
        Ok(())
    }
}
