//! Images as `[H, W, C]` floats from 0 to 1. Values are stored as they are, with no gamma applied.

use std::io::Cursor;
use std::path::Path;

use image::{ColorType, DynamicImage, ImageFormat, ImageReader};

use super::{extension, write_atomically};
use crate::array::{Array, Data};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// Reads a PNG, JPEG, BMP or TGA file as `[H, W, 3]` RGB.
pub fn load_image(path: impl AsRef<Path>, device: &Device) -> Result<Array> {
    let image = decode(path.as_ref())?.into_rgb32f();
    Array::from_slice(image.as_raw(), &[image.height() as usize, image.width() as usize, 3], device)
}

pub(super) fn decode(path: &Path) -> Result<DynamicImage> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    reader.map_err(|cause| Error::io(path, cause))?.decode().map_err(|error| Error::file(path, error))
}

/// Writes `[H, W, C]` or `[1, H, W, C]` as an 8-bit PNG: grey, grey with alpha, RGB or RGBA for 1 to
/// 4 channels. Values are clamped to 0 to 1, and NaN is an error.
pub fn save_image(path: impl AsRef<Path>, image: &impl Data) -> Result<()> {
    let (path, shape) = (path.as_ref(), image.shape());
    ensure!(extension(path) == "png", "path", "{} must end in .png", path.display());
    let (height, width, channels) = match shape[..] {
        [height, width, channels @ 1..=4] | [1, height, width, channels @ 1..=4] if height * width > 0 => {
            (height, width, channels)
        }
        _ => {
            let problem =
                format_args!("expected shape [H, W, C] or [1, H, W, C] with 1 to 4 channels, got {shape:?}");
            return Err(Error::invalid("image", problem));
        }
    };
    let image = image.as_array()?;
    let values = image.values::<f32>()?;
    if let Some(pixel) = values.iter().position(|value| value.is_nan()).map(|at| at / channels) {
        return Err(Error::invalid(
            "image",
            format_args!("row {}, column {} is NaN", pixel / width, pixel % width),
        ));
    }
    let bytes: Vec<u8> = values.iter().map(|value| (value * 255.0 + 0.5) as u8).collect();
    let color = [ColorType::L8, ColorType::La8, ColorType::Rgb8, ColorType::Rgba8][channels - 1];
    let mut png = Cursor::new(Vec::new());
    image::write_buffer_with_format(&mut png, &bytes, width as u32, height as u32, color, ImageFormat::Png)
        .map_err(|error| Error::file(path, error))?;
    write_atomically(path, png.get_ref())
}
