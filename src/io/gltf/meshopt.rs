//! Buffer views that are compressed by `EXT_meshopt_compression` or `KHR_meshopt_compression`.

use bytemuck::cast_slice_mut;
use optimesh::{indexcodec, vertexcodec, vertexfilter};

use super::schema::Meshopt;
use crate::device::host;
use crate::io::Parsed;
use crate::io::memory::OrNoMemory;

/// The best that the codecs can do: two bits stand for one byte of each of the 256 elements in a block.
const MAX_RATIO: usize = 1024;

/// The number of bytes that a view decompresses to, after checking its layout, which the decoders take on trust.
pub(super) fn decoded_len(view: &Meshopt) -> Parsed<usize> {
    let Meshopt { count, byte_stride: stride, ref mode, .. } = *view;
    let filter = filter_of(view);
    let is_valid = match (mode.as_str(), filter) {
        ("ATTRIBUTES", "NONE" | "EXPONENTIAL") => matches!(stride, 4..=256) && stride % 4 == 0,
        ("ATTRIBUTES", "OCTAHEDRAL" | "COLOR") => matches!(stride, 4 | 8),
        ("ATTRIBUTES", "QUATERNION") => stride == 8,
        ("TRIANGLES", "NONE") => matches!(stride, 2 | 4) && count % 3 == 0,
        ("INDICES", "NONE") => matches!(stride, 2 | 4),
        _ => false,
    };
    if !is_valid {
        return Err(format!(
            "meshopt has no mode {mode:?} with the filter {filter:?} for {count} elements of {stride} bytes"
        ));
    }

    let len = count.checked_mul(stride).filter(|len| len / MAX_RATIO <= view.byte_length);
    len.ok_or_else(|| format!("{} bytes of meshopt data cannot hold {count} elements", view.byte_length))
}

/// Decompresses a view, and undoes its filter. The result is in words so that it is aligned for every type of value.
pub(super) fn decode(view: &Meshopt, stored: &[u8]) -> Parsed<Vec<u32>> {
    let len = decoded_len(view)?;
    let mut words = host::zeros::<u32>(len.div_ceil(4)).or_no_memory()?;

    let is_whole = match (view.mode.as_str(), view.byte_stride) {
        ("ATTRIBUTES", stride) => {
            vertexcodec::decode_vertex_buffer(cast_slice_mut(&mut words), view.count, stride, stored).is_ok()
        }
        (mode, 2) => decode_indices(mode, &mut cast_slice_mut::<_, u16>(&mut words)[..view.count], stored),
        (mode, _) => decode_indices(mode, &mut words, stored),
    };
    if !is_whole {
        return Err("its meshopt data is damaged".to_owned());
    }

    match (filter_of(view), view.byte_stride) {
        ("OCTAHEDRAL", 4) => vertexfilter::decode_filter_oct8(cast_slice_mut(&mut words)),
        ("OCTAHEDRAL", _) => vertexfilter::decode_filter_oct16(cast_slice_mut(&mut words)),
        ("COLOR", 4) => vertexfilter::decode_filter_color8(cast_slice_mut(&mut words)),
        ("COLOR", _) => vertexfilter::decode_filter_color16(cast_slice_mut(&mut words)),
        ("QUATERNION", _) => vertexfilter::decode_filter_quat(cast_slice_mut(&mut words)),
        ("EXPONENTIAL", _) => vertexfilter::decode_filter_exp(&mut words),
        _ => {}
    }
    Ok(words)
}

/// Fills `indices`, and returns whether `stored` held exactly those.
fn decode_indices(mode: &str, indices: &mut [impl indexcodec::IndexWrite], stored: &[u8]) -> bool {
    match mode {
        "TRIANGLES" => indexcodec::decode_index_buffer(indices, stored).is_ok(),
        _ => indexcodec::decode_index_sequence(indices, stored).is_ok(),
    }
}

fn filter_of(view: &Meshopt) -> &str {
    view.filter.as_deref().unwrap_or("NONE")
}
