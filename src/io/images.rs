//! Images as `[H, W, C]` floats from 0 to 1. Values are stored as they are, with no gamma applied.

use std::io::Cursor;
use std::path::Path;
use std::time::Duration;

use image::codecs::gif::{GifEncoder, Repeat};
use image::{Delay, DynamicImage, Frame, ImageBuffer, ImageFormat, ImageReader};

use super::{extension, save_bytes};
use crate::array::{Array, Data};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// From 1 for the best palette to 30 for the fastest.
const GIF_SPEED: i32 = 10;

/// Reads a PNG, JPEG, BMP, GIF or TGA file as `[H, W, 3]` RGB.
pub fn load_image(path: impl AsRef<Path>, device: &Device) -> Result<Array> {
    let image = decode(path.as_ref())?.into_rgb32f();
    Array::from_slice(image.as_raw(), &[image.height() as usize, image.width() as usize, 3], device)
}

fn decode(path: &Path) -> Result<DynamicImage> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    reader.map_err(|cause| Error::io(path, cause))?.decode().map_err(|error| Error::file(path, error))
}

/// Writes `[H, W, C]` or `[1, H, W, C]` as an 8-bit PNG: grey, grey with alpha, RGB or RGBA for 1 to
/// 4 channels. Values are clamped to 0 to 1, and NaN is an error.
pub fn save_image(path: impl AsRef<Path>, image: &impl Data) -> Result<()> {
    let (path, mut png) = (path.as_ref(), Cursor::new(Vec::new()));
    ensure!(extension(path) == "png", "path", "{} must end in .png", path.display());
    to_bytes(image)?.write_to(&mut png, ImageFormat::Png).map_err(|error| Error::file(path, error))?;
    save_bytes(path, png.get_ref())
}

/// Writes a GIF that loops, from frames of one size that [`save_image`] would take. They are made one at
/// a time, and if one fails, nothing is written. Only an alpha of 0 is transparent.
pub fn save_gif<A: Data>(
    path: impl AsRef<Path>,
    frames: impl IntoIterator<Item = Result<A>>,
    frames_per_second: f32,
) -> Result<()> {
    let (path, mut gif, mut size) = (path.as_ref(), Vec::new(), None);
    ensure!(extension(path) == "gif", "path", "{} must end in .gif", path.display());
    ensure!(
        (0.01..=50.0).contains(&frames_per_second),
        "frames_per_second",
        "must be from 0.01 to 50, got {frames_per_second}"
    );
    // A GIF counts hundredths of a second.
    let delay = Delay::from_saturating_duration(Duration::from_millis(
        10 * (100.0 / frames_per_second).round() as u64,
    ));
    let mut encoder = GifEncoder::new_with_speed(&mut gif, GIF_SPEED);
    encoder.set_repeat(Repeat::Infinite).map_err(|error| Error::file(path, error))?;
    for (index, frame) in frames.into_iter().enumerate() {
        let frame = to_bytes(&frame?)?.into_rgba8();
        let (own, first) = (frame.dimensions(), *size.get_or_insert(frame.dimensions()));
        ensure!(
            own == first,
            "frames",
            "frame {index} is {}x{}, and frame 0 is {}x{}",
            own.0,
            own.1,
            first.0,
            first.1
        );
        encoder
            .encode_frame(Frame::from_parts(frame, 0, 0, delay))
            .map_err(|error| Error::file(path, error))?;
    }
    drop(encoder);
    ensure!(size.is_some(), "frames", "expected at least one");
    save_bytes(path, &gif)
}

fn to_bytes(image: &impl Data) -> Result<DynamicImage> {
    let shape = image.shape();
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
    let (width, height) = (width as u32, height as u32);
    let image = match channels {
        1 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLuma8),
        2 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLumaA8),
        3 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgb8),
        _ => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgba8),
    };
    Ok(image.expect("there is a byte for each value"))
}
