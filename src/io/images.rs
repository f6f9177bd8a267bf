//! Images as `[H, W, C]` floats from 0 to 1. Values are stored as they are, with no gamma applied.

use std::io::Cursor;
use std::path::Path;
use std::time::Duration;

use image::codecs::gif::{GifEncoder, Repeat};
use image::metadata::Orientation;
use image::{Delay, DynamicImage, Frame, ImageBuffer, ImageDecoder, ImageFormat, ImageReader};

use super::pixels::Pixels;
use super::{extension, save_bytes};
use crate::array::{Array, Data, checked_len};
use crate::device::host;
use crate::error::ensure;
use crate::{Device, Error, ImageSize, Result};

/// The speed of the GIF encoder's colour quantization, from 1 for the best palette to 30 for the fastest.
const GIF_SPEED: i32 = 10;

/// How images are read.
#[derive(Clone, Debug)]
pub struct ImageOptions {
    has_alpha: bool,
    follows_exif: bool,
    max_side: usize,
}

impl Default for ImageOptions {
    fn default() -> Self {
        Self { has_alpha: false, follows_exif: true, max_side: usize::MAX }
    }
}

impl ImageOptions {
    /// Sets whether there is a fourth channel with the alpha, which is 1 if the file has none. Colours are not
    /// multiplied by it. The default is RGB alone.
    pub fn with_alpha(self, has_alpha: bool) -> Self {
        Self { has_alpha, ..self }
    }

    /// Sets whether the image is turned and mirrored as its EXIF orientation says, as viewers do. That is the default.
    pub fn with_exif_orientation(self, follows_exif: bool) -> Self {
        Self { follows_exif, ..self }
    }

    /// Shrinks an image whose longer side is above this many pixels. Each new pixel is the mean of the area it covers.
    pub fn with_max_side(self, max_side: usize) -> Self {
        Self { max_side, ..self }
    }
}

/// Reads a PNG, JPEG, WebP, BMP, GIF or TGA file as `[H, W, 3]` RGB, turned upright by its EXIF orientation.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let image = io::load_image("assets/knot.png", &Device::cpu())?;
/// assert_eq!(image.shape()[2], 3);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if the file cannot be read or decoded, or if the image is too large for memory.
pub fn load_image(path: impl AsRef<Path>, device: &Device) -> Result<Array> {
    load_image_with(path, &ImageOptions::default(), device)
}

/// As [`load_image`], with options. With alpha, the result is `[H, W, 4]`.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let options = io::ImageOptions::default().with_alpha(true).with_max_side(16);
/// let image = io::load_image_with("assets/knot.png", &options, &Device::cpu())?;
/// assert_eq!(image.shape()[1..], [16, 4]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails as [`load_image`] does, and if `max_side` is 0.
pub fn load_image_with(path: impl AsRef<Path>, options: &ImageOptions, device: &Device) -> Result<Array> {
    let file = ImageFile::open(path.as_ref())?;
    file.decode(options.follows_exif, options)?.into_array(device)
}

/// An image file whose header has been read.
pub(super) struct ImageFile<'a> {
    path: &'a Path,
    decoder: Box<dyn ImageDecoder>,
    orientation: Orientation,
}

impl<'a> ImageFile<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
        let decoder = reader.map_err(|cause| Error::io(path, cause))?.into_decoder();
        let mut decoder = decoder.map_err(|error| Error::file(path, error))?;
        // Damaged metadata is no reason to refuse the pixels.
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        Ok(Self { path, decoder: Box::new(decoder), orientation })
    }

    /// The size of the pixels as they are stored.
    pub(super) fn stored_size(&self) -> ImageSize {
        let (width, height) = self.decoder.dimensions();
        ImageSize { width: width as usize, height: height as usize }
    }

    /// The size once the EXIF orientation is applied.
    pub(super) fn upright_size(&self) -> ImageSize {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        let ImageSize { width, height } = self.stored_size();
        match self.orientation {
            Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => {
                ImageSize { width: height, height: width }
            }
            _ => ImageSize { width, height },
        }
    }

    /// Decodes the pixels. The caller decides by `turns_upright` whether the EXIF orientation is applied.
    pub(super) fn decode(self, turns_upright: bool, options: &ImageOptions) -> Result<Pixels> {
        ensure!(options.max_side > 0, "max_side", "expected at least 1");
        let size = if turns_upright { self.upright_size() } else { self.stored_size() };
        let channels = if options.has_alpha { 4 } else { 3 };
        checked_len(&[size.height, size.width, channels], &Device::cpu())?;
        ensure_room_to_decode(&self.decoder, channels * size_of::<f32>())?;

        let mut image =
            DynamicImage::from_decoder(self.decoder).map_err(|error| Error::file(self.path, error))?;
        if turns_upright {
            image.apply_orientation(self.orientation);
        }
        let values =
            if options.has_alpha { image.into_rgba32f().into_raw() } else { image.into_rgb32f().into_raw() };
        Pixels { values, size, channels }.shrunk_to(options.max_side)
    }
}

/// Checks that there is memory for the decoded pixels and for a converted copy with `bytes_per_pixel`, since the
/// `image` crate aborts if it cannot allocate them.
pub(super) fn ensure_room_to_decode(decoder: &impl ImageDecoder, bytes_per_pixel: usize) -> Result<()> {
    let (width, height) = decoder.dimensions();
    let converted = (width as usize * height as usize).saturating_mul(bytes_per_pixel);
    // The decoded size counts twice, because some decoders fill a buffer of their own first.
    host::ensure_room((decoder.total_bytes() as usize).saturating_mul(2).saturating_add(converted))
}

/// Writes `[H, W, C]` or `[1, H, W, C]` as an 8-bit PNG: grey, grey with alpha, RGB or RGBA for 1 to 4 channels. Values
/// are clamped to the range from 0 to 1.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let grey = Array::full(&[64, 64, 3], 0.5, &Device::cpu())?;
/// io::save_image("grey.png", &grey)?;
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if `path` does not end in `.png`, if the image is empty, has another shape or holds a NaN, or if the file
/// cannot be written.
pub fn save_image(path: impl AsRef<Path>, image: &impl Data) -> Result<()> {
    let path = path.as_ref();
    ensure!(extension(path) == "png", "path", "{} must end in .png", path.display());

    let mut png = Cursor::new(Vec::new());
    to_8_bits(image)?.write_to(&mut png, ImageFormat::Png).map_err(|error| Error::file(path, error))?;
    save_bytes(path, png.get_ref())
}

/// Writes a looping GIF from frames of one size, each an image that [`save_image`] would take.
///
/// Frames are taken from the iterator one at a time, so they need not all be in memory. Only an alpha of 0 is
/// transparent.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let frames = (0..10).map(|frame| Array::full(&[64, 64, 3], frame as f32 / 9.0, &Device::cpu()));
/// io::save_gif("fade.gif", frames, 10.0)?;
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if `path` does not end in `.gif`, if the frame rate is not from 0.01 to 50, if there are no frames, if a
/// frame is an error, is not such an image or differs in size from the first, or if the file cannot be written. Nothing
/// is written then.
pub fn save_gif<A: Data>(
    path: impl AsRef<Path>,
    frames: impl IntoIterator<Item = Result<A>>,
    frames_per_second: f32,
) -> Result<()> {
    let path = path.as_ref();
    ensure!(extension(path) == "gif", "path", "{} must end in .gif", path.display());
    ensure!(
        (0.01..=50.0).contains(&frames_per_second),
        "frames_per_second",
        "must be from 0.01 to 50, got {frames_per_second}"
    );

    // A GIF counts time in hundredths of a second.
    let centiseconds = (100.0 / frames_per_second).round() as u64;
    let delay = Delay::from_saturating_duration(Duration::from_millis(10 * centiseconds));

    let mut gif = Vec::new();
    let mut size = None;
    let mut encoder = GifEncoder::new_with_speed(&mut gif, GIF_SPEED);
    encoder.set_repeat(Repeat::Infinite).map_err(|error| Error::file(path, error))?;
    for (index, frame) in frames.into_iter().enumerate() {
        let frame = to_8_bits(&frame?)?.into_rgba8();
        let (width, height) = frame.dimensions();
        let (first_width, first_height) = *size.get_or_insert((width, height));
        ensure!(
            (width, height) == (first_width, first_height),
            "frames",
            "frame {index} is {width}x{height}, and frame 0 is {first_width}x{first_height}"
        );
        encoder
            .encode_frame(Frame::from_parts(frame, 0, 0, delay))
            .map_err(|error| Error::file(path, error))?;
    }
    drop(encoder);
    ensure!(size.is_some(), "frames", "expected at least one");
    save_bytes(path, &gif)
}

/// Checks an image, and rounds it to 8 bits a channel on the host.
fn to_8_bits(image: &impl Data) -> Result<DynamicImage> {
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

    let bytes = host::collected(values.len(), values.iter().map(|value| (value * 255.0 + 0.5) as u8))?;
    let (width, height) = (width as u32, height as u32);
    let image = match channels {
        1 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLuma8),
        2 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLumaA8),
        3 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgb8),
        _ => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgba8),
    };
    Ok(image.expect("there is a byte for each value"))
}
