//! Where each value lies in a LAS point record, as versions 1.0 to 1.4 of the specification lay them out.

use ::las::point::Format as PointFormat;
use ::las::raw::Header;

use crate::io::Parsed;
use crate::io::column_names::{COLOR, POSITION};
use crate::io::columns::Scalar::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use crate::io::columns::{Packing, Scalar};
use crate::io::context::ReadContext;

/// The unit of the scan angle in point formats 6 to 10, in degrees.
const SCAN_ANGLE_STEP: f64 = 0.006;
/// The size of the description of one extra value.
const DESCRIPTOR_LEN: usize = 192;
/// The types of extra values, by their numbers from 1. The next ten numbers are pairs of these, and then come triples.
const EXTRA_KINDS: [Scalar; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];

pub(super) struct Field {
    pub(super) name: String,
    pub(super) offset: usize,
    pub(super) kind: Scalar,
    pub(super) packing: Packing,
}

impl Field {
    fn plain(name: &str, offset: usize, kind: Scalar) -> Self {
        Self { name: name.to_owned(), offset, kind, packing: Packing::Plain }
    }

    fn bits(name: &str, offset: usize, first: u32, count: u32) -> Self {
        Self { packing: Packing::Bits { first, count }, ..Self::plain(name, offset, U8) }
    }

    fn scaled(self, scale: f64, offset: f64) -> Self {
        Self { packing: Packing::Scaled { scale, offset }, ..self }
    }

    /// Whether any of this field's bits is set in `record`.
    fn is_set_in(&self, record: &[u8]) -> bool {
        match self.packing {
            Packing::Bits { .. } => self.packing.unpack(record[self.offset].into()) != 0.0,
            _ => record[self.offset..][..self.kind.size()].iter().any(|&byte| byte != 0),
        }
    }
}

/// The fields of a point format. A writer must write them all, and fills those that it has no values for with zeros. So
/// apart from the position, the intensity and the classification, only those with some of the `bits_in_use` are listed.
pub(super) fn standard(header: &Header, format: &PointFormat, bits_in_use: &[u8]) -> Parsed<Vec<Field>> {
    let scales = [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor];
    let offsets = [header.x_offset, header.y_offset, header.z_offset];
    if scales.contains(&0.0) || !scales.iter().chain(&offsets).all(|value| value.is_finite()) {
        return Err(format!("the header's scales {scales:?} and offsets {offsets:?} cannot give positions"));
    }
    let axis = |axis: usize| Field::plain(POSITION[axis], 4 * axis, I32).scaled(scales[axis], offsets[axis]);
    let mut fields = Vec::from([0, 1, 2].map(axis));
    fields.push(Field::plain("intensity", 12, U16));
    fields.push(if format.is_extended {
        Field::plain("classification", 16, U8)
    } else {
        Field::bits("classification", 15, 0, 5)
    });

    let (mut optional, mut end) = if format.is_extended { extended_core() } else { legacy_core() };
    if format.has_gps_time {
        optional.push(Field::plain("gps_time", end, F64));
        end += F64.size();
    }
    if format.has_color {
        let channels = [0, 1, 2].map(|channel| Field::plain(COLOR[channel], end + 2 * channel, U16));
        if channels.iter().any(|channel| channel.is_set_in(bits_in_use)) {
            fields.extend(channels);
        }
        end += 3 * U16.size();
    }
    if format.has_nir {
        optional.push(Field::plain("nir", end, U16));
    }
    fields.extend(optional.into_iter().filter(|field| field.is_set_in(bits_in_use)));
    Ok(fields)
}

/// The other fields that point formats 0 to 5 share, and where they end.
fn legacy_core() -> (Vec<Field>, usize) {
    let fields = vec![
        Field::bits("return_number", 14, 0, 3),
        Field::bits("number_of_returns", 14, 3, 3),
        Field::bits("scan_direction_flag", 14, 6, 1),
        Field::bits("edge_of_flight_line", 14, 7, 1),
        Field::bits("synthetic", 15, 5, 1),
        Field::bits("key_point", 15, 6, 1),
        Field::bits("withheld", 15, 7, 1),
        Field::plain("scan_angle", 16, I8),
        Field::plain("user_data", 17, U8),
        Field::plain("point_source_id", 18, U16),
    ];
    (fields, 20)
}

/// The other fields that point formats 6 to 10 share, and where they end.
fn extended_core() -> (Vec<Field>, usize) {
    let fields = vec![
        Field::bits("return_number", 14, 0, 4),
        Field::bits("number_of_returns", 14, 4, 4),
        Field::bits("synthetic", 15, 0, 1),
        Field::bits("key_point", 15, 1, 1),
        Field::bits("withheld", 15, 2, 1),
        Field::bits("overlap", 15, 3, 1),
        Field::bits("scanner_channel", 15, 4, 2),
        Field::bits("scan_direction_flag", 15, 6, 1),
        Field::bits("edge_of_flight_line", 15, 7, 1),
        Field::plain("user_data", 17, U8),
        Field::plain("scan_angle", 18, I16).scaled(SCAN_ANGLE_STEP, 0.0),
        Field::plain("point_source_id", 20, U16),
    ];
    (fields, 22)
}

/// The fields that `descriptors` give to the bytes of a record from `start` on. It warns of bytes that they leave out.
pub(super) fn extra(
    descriptors: &[u8],
    start: usize,
    record_len: usize,
    context: &mut ReadContext<'_>,
) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut offset = start;
    for descriptor in descriptors.as_chunks::<DESCRIPTOR_LEN>().0 {
        match descriptor[2] {
            // These bytes have no type, and the place of the options holds their number.
            0 => offset += usize::from(descriptor[3]),
            1..=30 => {
                for field in described(descriptor) {
                    let size = field.kind.size();
                    fields.push(Field { offset, ..field });
                    offset += size;
                }
            }
            _ => break,
        }
    }
    fields.retain(|field| field.offset + field.kind.size() <= record_len);

    let unread = record_len - start - fields.iter().map(|field| field.kind.size()).sum::<usize>();
    if unread > 0 {
        context.warn(format!("{unread} extra bytes of each point have no type, and were not read"));
    }
    fields
}

/// The one to three fields of a descriptor that has a type, each with an offset of 0.
fn described(descriptor: &[u8; DESCRIPTOR_LEN]) -> impl Iterator<Item = Field> {
    const HAS_SCALE: u8 = 1 << 3;
    const HAS_OFFSET: u8 = 1 << 4;
    const SCALES_AT: usize = 112;
    const OFFSETS_AT: usize = 136;

    let type_index = usize::from(descriptor[2] - 1);
    let kind = EXTRA_KINDS[type_index % EXTRA_KINDS.len()];
    let count = type_index / EXTRA_KINDS.len() + 1;
    let options = descriptor[3];
    let name = String::from_utf8_lossy(descriptor[4..36].split(|&byte| byte == 0).next().unwrap_or_default());

    (0..count).map(move |index| {
        let name = if count == 1 { name.to_string() } else { format!("{name}_{index}") };
        let number = |flag: u8, at: usize| {
            (options & flag != 0).then(|| F64.decode(&descriptor[at + 8 * index..], false))
        };
        match (number(HAS_SCALE, SCALES_AT), number(HAS_OFFSET, OFFSETS_AT)) {
            (None, None) => Field::plain(&name, 0, kind),
            (scale, offset) => {
                Field::plain(&name, 0, kind).scaled(scale.unwrap_or(1.0), offset.unwrap_or(0.0))
            }
        }
    })
}
