//! Parses `cameras.bin` and `images.bin`, which are little-endian.

use super::records::{CameraModel, CameraRecord, ImageRecord};
use crate::ImageSize;
use crate::io::context::ensure_within;
use crate::io::{Parsed, memory, problems};

/// An observation is two doubles and the id of a point.
const OBSERVATION_BYTES: usize = 24;

pub(super) fn cameras(bytes: &[u8], limit: usize) -> Parsed<Vec<CameraRecord>> {
    records(bytes, "cameras", limit, |reader| {
        let id = reader.id()?;
        let model = reader.id()?;
        let model =
            CameraModel::with_id(model).ok_or_else(|| format!("the camera model {model} is not known"))?;
        let size = ImageSize { width: reader.count()?, height: reader.count()? };
        let params = (0..model.params).map(|_| reader.double()).collect::<Parsed<_>>()?;
        Ok(CameraRecord { id, model, size, params })
    })
}

pub(super) fn images(bytes: &[u8], limit: usize) -> Parsed<Vec<ImageRecord>> {
    records(bytes, "images", limit, |reader| {
        let id = reader.id()?;
        let mut pose = [0.0; 7];
        for value in &mut pose {
            *value = reader.double()?;
        }
        let camera_id = reader.id()?;

        let name_len = memchr::memchr(0, reader.0).ok_or_else(problems::truncated)?;
        let name = reader.take(name_len + 1)?[..name_len].to_vec();
        let observations = reader.count()?;
        reader.take(observations.saturating_mul(OBSERVATION_BYTES))?;
        Ok(ImageRecord { id, pose, camera_id, name })
    })
}

/// Reads a count and that many records, which must fill the file.
fn records<T>(
    bytes: &[u8],
    things: &str,
    limit: usize,
    read: impl Fn(&mut Reader<'_>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let mut reader = Reader(bytes);
    let count = reader.count()?;
    ensure_within(things, count, "max_views", limit)?;
    // The list grows with what is really read, so a false count takes no memory.
    let mut records = Vec::new();
    for index in 0..count {
        memory::reserve(&mut records, 1)?;
        records.push(read(&mut reader).map_err(|problem| format!("record {index} of {count}: {problem}"))?);
    }
    if !reader.0.is_empty() {
        return Err(format!("{} bytes are left over after its {count} {things}", reader.0.len()));
    }
    Ok(records)
}

/// The bytes that are still to be read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(problems::truncated)
    }

    fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(problems::truncated)?;
        self.0 = rest;
        Ok(*first)
    }

    fn id(&mut self) -> Parsed<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn count(&mut self) -> Parsed<usize> {
        Ok(usize::try_from(u64::from_le_bytes(self.array()?)).unwrap_or(usize::MAX))
    }

    fn double(&mut self) -> Parsed<f64> {
        self.array().map(f64::from_le_bytes)
    }
}
