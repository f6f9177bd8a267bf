//! What every parser needs besides its bytes: the limits, the side files and a place for warnings.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

use bstr::BStr;
use glam::DVec3;
use image::{ImageDecoder, ImageReader, RgbaImage};

use super::images::ensure_room_to_decode;
use super::{Parsed, ReadOptions, side_files, text};

/// Further warnings are dropped, since a damaged file can have something wrong in each of a million places.
const MAX_WARNINGS: usize = 100;
/// The most vertices or faces whatever the options say, so that their three values each can be counted in an `i32`.
const MAX_ROWS: usize = i32::MAX as usize / 3;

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
    texture_pixels: usize,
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
        /// This is enough for a Gaussian splat with all its spherical harmonics.
        const BYTES_PER_VERTEX: usize = 256;
        /// However low the limit is set, a few points may have long descriptors.
        const ALWAYS_ALLOWED: usize = 1 << 20;

        let limit = self.options.max_vertices.saturating_mul(BYTES_PER_VERTEX).max(ALWAYS_ALLOWED);
        ensure_within("bytes of unpacked points", bytes, "max_vertices", limit)
    }

    /// Finds and records the side file called `name`. It looks in `folder`, if that is given, and then in the model's.
    pub(super) fn find(&self, name: &[u8], folder: Option<&Path>) -> Option<PathBuf> {
        let path = folder.into_iter().chain(self.folder).find_map(|folder| side_files::find(folder, name))?;
        self.side_files.borrow_mut().insert(path.clone());
        Some(path)
    }

    /// Decodes the texture `name`, which [`Self::find`] found at `path`. If it is missing or damaged, this warns and
    /// returns `None`.
    pub(super) fn image_file(&mut self, name: &[u8], path: Option<&Path>) -> Parsed<Option<RgbaImage>> {
        if !self.options.reads_textures {
            return Ok(None);
        }
        let Some(path) = path else {
            self.warn(format!("texture {:?} was not found", BStr::new(name)));
            return Ok(None);
        };
        let reader = std::fs::File::open(path).map(|file| {
            let mut reader = ImageReader::new(BufReader::new(file));
            // TGA has no signature, so the extension serves where the contents do not tell the format.
            if let Ok(format) = image::ImageFormat::from_path(path) {
                reader.set_format(format);
            }
            reader
        });
        let image = self.image(&path.display().to_string(), reader)?;
        if image.is_some() && !self.texture_files.iter().any(|known| known == path) {
            self.texture_files.push(path.to_owned());
        }
        Ok(image)
    }

    /// As [`Self::image_file`], for an image that gives opacities. It is not counted among the model's textures.
    pub(super) fn mask_file(&mut self, name: &[u8], path: Option<&Path>) -> Parsed<Option<RgbaImage>> {
        let counted = (std::mem::take(&mut self.images), std::mem::take(&mut self.texture_files));
        let image = self.image_file(name, path);
        (self.images, self.texture_files) = counted;
        image
    }

    /// Decodes a texture image. If it is damaged, this warns and returns `None`. Only an image that is over the limit
    /// or too large for memory is an error.
    pub(super) fn image<R: BufRead + Seek>(
        &mut self,
        name: &str,
        reader: std::io::Result<ImageReader<R>>,
    ) -> Parsed<Option<RgbaImage>> {
        if !self.options.reads_textures {
            return Ok(None);
        }
        let decoder =
            reader.and_then(ImageReader::with_guessed_format).map_err(Into::into).and_then(|mut reader| {
                // The limit of the options replaces those of the `image` crate.
                reader.no_limits();
                reader.into_decoder()
            });
        if let Ok(decoder) = &decoder {
            let (width, height) = decoder.dimensions();
            self.spend_texture_pixels(width as usize * height as usize)
                .map_err(|problem| format!("{name} is {width}x{height}: {problem}"))?;
            ensure_room_to_decode(decoder, 4)
                .map_err(|_| format!("{name} is {width}x{height}: {}", text::no_memory()))?;
        }

        match decoder.and_then(image::DynamicImage::from_decoder).map(image::DynamicImage::into_rgba8) {
            Ok(image) if !image.is_empty() => {
                self.images.insert(name.to_owned());
                return Ok(Some(image));
            }
            Ok(_) => self.warn(format!("texture {name} has no pixels")),
            Err(error) => {
                self.warn(format!("texture {name} cannot be read: {}", error.to_string().replace('\n', " ")))
            }
        }
        Ok(None)
    }

    fn spend_texture_pixels(&mut self, pixels: usize) -> Parsed<()> {
        self.texture_pixels = self.texture_pixels.saturating_add(pixels);
        ensure_within(
            "texture pixels",
            self.texture_pixels,
            "max_texture_pixels",
            self.options.max_texture_pixels,
        )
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
