//! What every parser needs besides its bytes: the limits, the side files and a place for warnings.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use glam::DVec3;

use super::{Parsed, ReadOptions, side_files};

/// Further warnings are dropped, since a damaged file can have something wrong in each of a million places.
const MAX_WARNINGS: usize = 100;
/// The most vertices or faces whatever the options say, so that their three values each can be counted in an `i32`.
const MAX_ROWS: usize = i32::MAX as usize / 3;
/// The most bytes that compressed data may unpack to for each vertex that the limits allow. It is enough for a Gaussian
/// splat with all its spherical harmonics, or for a skinned vertex with some morph targets.
pub(super) const MAX_BYTES_PER_VERTEX: usize = 256;

/// The state of reading one model.
pub(super) struct ReadContext<'a> {
    pub(super) options: &'a ReadOptions,
    /// Where side files are looked for. A stream has no such folder unless the options name one.
    folder: Option<&'a Path>,
    /// What parsers subtract from each position.
    pub(super) origin: DVec3,
    /// Whether the parser has itself checked that the origin suits the positions.
    pub(super) is_origin_settled: bool,
    pub(super) warnings: Vec<String>,
    /// The texture images that were read, each by its path or, if it is embedded, by its number in the model.
    pub(super) images: HashSet<String>,
    pub(super) texture_files: Vec<PathBuf>,
    /// Every file that [`Self::find`] has found.
    pub(super) side_files: RefCell<BTreeSet<PathBuf>>,
    /// The pixels of all images so far, which count toward one limit.
    pub(super) texture_pixels: usize,
}

impl<'a> ReadContext<'a> {
    pub(super) fn new(options: &'a ReadOptions, folder: Option<&'a Path>, origin: DVec3) -> Self {
        Self {
            options,
            folder: options.folder.as_deref().or(folder),
            origin,
            is_origin_settled: false,
            warnings: Vec::new(),
            images: HashSet::new(),
            texture_files: Vec::new(),
            side_files: RefCell::default(),
            texture_pixels: 0,
        }
    }

    /// Records a warning, unless the same one is there already.
    pub(super) fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Refuses a model with more vertices or faces than the options allow.
    pub(super) fn ensure_within_limits(&self, vertices: usize, faces: usize) -> Parsed<()> {
        ensure_within("vertices", vertices, "max_vertices", self.options.max_vertices.min(MAX_ROWS))?;
        ensure_within("faces", faces, "max_faces", self.options.max_faces.min(MAX_ROWS))
    }

    /// Refuses compressed points that would unpack to more bytes than the limit on vertices stands for.
    pub(super) fn ensure_unpacked_within_limits(&self, bytes: usize) -> Parsed<()> {
        ensure_within("bytes of unpacked points", bytes, "max_vertices", self.max_unpacked_bytes())
    }

    /// Refuses unpacked points that have more values than there is room for floats in that limit. Each value of a
    /// property becomes a double, so single bytes would otherwise take eight times the limit.
    pub(super) fn ensure_unpacked_values_within_limits(&self, values: usize) -> Parsed<()> {
        let limit = self.max_unpacked_bytes() / size_of::<f32>();
        ensure_within("values of unpacked points", values, "max_vertices", limit)
    }

    fn max_unpacked_bytes(&self) -> usize {
        /// However low the limit is set, a few points may have long descriptors.
        const ALWAYS_ALLOWED: usize = 1 << 20;

        self.options.max_vertices.saturating_mul(MAX_BYTES_PER_VERTEX).max(ALWAYS_ALLOWED)
    }

    /// Finds and records the side file called `name`. It looks in `folder`, if that is given, and then in the model's.
    pub(super) fn find(&self, name: &[u8], folder: Option<&Path>) -> Option<PathBuf> {
        let path = folder.into_iter().chain(self.folder).find_map(|folder| side_files::find(folder, name))?;
        self.side_files.borrow_mut().insert(path.clone());
        Some(path)
    }
}

/// Checks a count of `things` against a limit, and names the option that raises it.
pub(super) fn ensure_within(things: &str, count: usize, option: &str, limit: usize) -> Parsed<()> {
    if count <= limit {
        Ok(())
    } else {
        Err(format!("{count} {things} are over the limit of {limit}; {option} raises it"))
    }
}
