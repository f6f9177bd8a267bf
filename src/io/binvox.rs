//! Binvox: a text header, and then run lengths of a cube of voxels.

use std::path::Path;

use super::{Parsed, text, whole_file};
use crate::array::checked_len;
use crate::device::host;
use crate::{Array, Device, Error, Result, Volumes};

/// The greatest side that the format's own tools write.
const MAX_SIDE: usize = 1024;

/// Reads a `.binvox` file as one volume with densities of 0 and 1, placed where the file says that its model was.
///
/// # Errors
///
/// It fails if the file cannot be read, is damaged, or is not a cube with sides of at most 1,024, and if memory runs
/// out.
pub fn load_binvox(path: impl AsRef<Path>, device: &Device) -> Result<Volumes> {
    let path = path.as_ref();
    let bytes = whole_file::read(path).map_err(|cause| Error::io(path, cause))?;
    let (header, data) = split_header(&bytes).map_err(|problem| Error::file(path, problem))?;
    let side = header.side;
    let len = side.pow(3);

    // The data is run-length encoded, as pairs of a value and a count.
    let runs: &[[u8; 2]] = data.as_chunks().0;
    let total: usize = runs.iter().map(|&[_, count]| usize::from(count)).sum();
    if total != len {
        return Err(Error::file(
            path,
            format_args!("its runs cover {total} voxels, and its header has {len}"),
        ));
    }

    let shape = [1, 1, side, side, side];
    checked_len(&shape, device)?;
    let mut densities = host::zeros::<f32>(len)?;
    let values = runs.iter().flat_map(|&[value, count]| std::iter::repeat_n(value, count.into()));
    // In the file, y varies fastest, then z, then x.
    for (at, _) in values.enumerate().filter(|(_, value)| *value != 0) {
        let [x, z, y] = [at / side / side, at / side % side, at % side];
        densities[(z * side + y) * side + x] = 1.0;
    }

    Volumes::new(&Array::from_vec(densities, &shape).to_device(device)?)?
        .with_voxel_size(header.scale / side as f32)?
        .with_translation(header.corner.map(|value| -value - header.scale / 2.0))
}

struct Header {
    side: usize,
    /// The least corner of the cube, in the model's coordinates.
    corner: [f32; 3],
    /// The length of the cube's side, in the model's units.
    scale: f32,
}

/// Returns the header, and the bytes after it.
fn split_header(bytes: &[u8]) -> Parsed<(Header, &[u8])> {
    if !bytes.starts_with(b"#binvox") {
        return Err("it does not start with #binvox".into());
    }

    let mut header = Header { side: 0, corner: [0.0; 3], scale: 1.0 };
    let mut start = 0;
    for (line, number) in bytes.split_inclusive(|&byte| byte == b'\n').zip(1..) {
        start += line.len();
        let statement = String::from_utf8_lossy(text::without_comment(line));
        let mut words = statement.split_whitespace();
        let Some(keyword) = words.next() else { continue };
        let values: Option<Vec<f32>> =
            words.map(|word| word.parse().ok().filter(|value: &f32| value.is_finite())).collect();
        match (keyword, values.as_deref()) {
            ("dim", Some(&[a, b, c]))
                if a == b && a == c && a.fract() == 0.0 && (1.0..=MAX_SIDE as f32).contains(&a) =>
            {
                header.side = a as usize
            }
            ("translate", Some(&[x, y, z])) => header.corner = [x, y, z],
            ("scale", Some(&[scale])) if scale > 0.0 => header.scale = scale,
            ("data", _) if header.side > 0 => return Ok((header, &bytes[start..])),
            _ => {
                return Err(format!(
                    "line {number}: expected dim with three equal sides up to {MAX_SIDE}, translate, scale, and then data"
                ));
            }
        }
    }
    Err("the file is truncated in its header".into())
}
