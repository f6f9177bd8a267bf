//! What every parser needs besides its bytes: the limits, the side files and a place for warnings.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

use bstr::BStr;
use glam::DVec3;
use image::{ImageDecoder, ImageReader, RgbImage};

use super::images::ensure_room_to_decode;
use super::{Parsed, ReadOptions, side_files, text};

/// A damaged file can have something wrong in each of a million places.
const MAX_WARNINGS: usize = 100;

pub(super) struct ReadContext<'a> {
    pub(super) options: &'a ReadOptions,
    folder: Option<&'a Path>,
    /// What parsers subtract from each position.
    pub(super) origin: DVec3,
    pub(super) warnings: Vec<String>,
    /// The texture images that were read, by their file or by their place in the model.
    pub(super) images: HashSet<String>,
    pub(super) texture_files: Vec<PathBuf>,
    /// Whatever [`Self::find`] has found.
    pub(super) side_files: RefCell<BTreeSet<PathBuf>>,
    texture_pixels: usize,
}

impl<'a> ReadContext<'a> {
    pub(super) fn new(options: &'a ReadOptions, folder: Option<&'a Path>, origin: DVec3) -> Self {
        let (warnings, images, texture_files, side_files) = Default::default();
        Self {
            options,
            folder: options.folder.as_deref().or(folder),
            origin,
            warnings,
            images,
            texture_files,
            side_files,
            texture_pixels: 0,
        }
    }

    pub(super) fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn allow(&self, vertices: usize, faces: usize) -> Parsed<()> {
        within("vertices", vertices, "max_vertices", self.options.max_vertices.min(i32::MAX as usize / 3))?;
        within("faces", faces, "max_faces", self.options.max_faces.min(i32::MAX as usize / 3))
    }

    /// The regular file that `name` means, seen from `folder` if that is given and then from the model's.
    pub(super) fn find(&self, name: &[u8], folder: Option<&Path>) -> Option<PathBuf> {
        let path = folder.into_iter().chain(self.folder).find_map(|folder| side_files::find(folder, name))?;
        self.side_files.borrow_mut().insert(path.clone());
        Some(path)
    }

    /// The image in a side file. One that is missing or damaged is a warning.
    pub(super) fn image_file(&mut self, name: &[u8], path: Option<&Path>) -> Parsed<Option<RgbImage>> {
        let Some(path) = path else {
            self.warn(format!("texture {:?} was not found", BStr::new(name)));
            return Ok(None);
        };
        let reader = std::fs::File::open(path).map(BufReader::new).map(ImageReader::new).map(|mut reader| {
            // TGA has no signature.
            image::ImageFormat::from_path(path).into_iter().for_each(|format| reader.set_format(format));
            reader
        });
        let image = self.image(&path.display().to_string(), reader)?;
        if image.is_some() && !self.texture_files.iter().any(|known| known == path) {
            self.texture_files.push(path.to_owned());
        }
        Ok(image)
    }

    /// Decodes an image if it is within the limit. One that is damaged is a warning.
    pub(super) fn image<R: BufRead + Seek>(
        &mut self,
        name: &str,
        reader: std::io::Result<ImageReader<R>>,
    ) -> Parsed<Option<RgbImage>> {
        let decoder =
            reader.and_then(ImageReader::with_guessed_format).map_err(Into::into).and_then(|mut reader| {
                reader.no_limits();
                reader.into_decoder()
            });
        if let Ok(decoder) = &decoder {
            let (width, height) = decoder.dimensions();
            self.spend_texture_pixels(width as usize * height as usize)
                .map_err(|problem| format!("{name} is {width}x{height}: {problem}"))?;
            ensure_room_to_decode(decoder, 3)
                .map_err(|_| format!("{name} is {width}x{height}: {}", text::no_memory()))?;
        }
        match decoder.and_then(image::DynamicImage::from_decoder).map(image::DynamicImage::into_rgb8) {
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
        within("texture pixels", self.texture_pixels, "max_texture_pixels", self.options.max_texture_pixels)
    }
}

pub(super) fn within(things: &str, count: usize, option: &str, limit: usize) -> Parsed<()> {
    if count <= limit {
        Ok(())
    } else {
        Err(format!("{count} {things} are over the limit of {limit}; {option} raises it"))
    }
}
