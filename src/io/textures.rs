//! Decodes the texture images of a model, within the limit on their pixels.

use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use bstr::BStr;
use image::{ImageDecoder, ImageReader, Limits, RgbaImage};

use super::Parsed;
use super::context::{ReadContext, ensure_within};
use super::images::ensure_room_to_decode;
use super::memory::no_memory;

impl ReadContext<'_> {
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
                reader.limits(decoder_limits(self.options.max_texture_pixels));
                reader.into_decoder()
            });
        if let Ok(decoder) = &decoder {
            let (width, height) = decoder.dimensions();
            self.spend_texture_pixels(width as usize * height as usize)
                .map_err(|problem| format!("{name} is {width}x{height}: {problem}"))?;
            ensure_room_to_decode(decoder, 4)
                .map_err(|_| format!("{name} is {width}x{height}: {}", no_memory()))?;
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

/// Bounds what a decoder allocates for itself, which the size of an image does not: a PNG's colour profile is
/// compressed, and a GIF's frame may be larger than its canvas.
fn decoder_limits(max_pixels: usize) -> Limits {
    const BYTES_PER_PIXEL: u64 = 4;
    const MAX_METADATA_LEN: u64 = 1 << 26;

    let for_pixels = (max_pixels as u64).saturating_mul(BYTES_PER_PIXEL);
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(for_pixels.saturating_add(MAX_METADATA_LEN));
    limits
}
