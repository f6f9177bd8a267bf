//! LAS, the format of airborne and terrestrial lidar, and LAZ, its compressed form.
//!
//! The `las` crate reads the header. The points are read as columns over their records, and not one by one.

mod compressed;
mod fields;

use ::las::point::Format as PointFormat;
use ::las::raw::{Header, Vlr};

use super::columns::Column;
use super::context::ReadContext;
use super::parts::Parts;
use super::table::Table;
use super::{Parsed, column_names, problems};
use crate::device::parallel;

pub(super) const MAGIC: &[u8] = b"LASF";
/// The bits of the header's point format that mark the points as compressed.
const COMPRESSED_BITS: u8 = 0xc0;

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    if !file.starts_with(MAGIC) {
        return Err("not a LAS file: it does not start with LASF".to_owned());
    }
    let header = Header::read_from(file).map_err(|_| "the file is truncated in its header")?;
    let format_number = header.point_data_record_format & !COMPRESSED_BITS;
    let format =
        PointFormat::new(format_number).map_err(|_| format!("point format {format_number} is not known"))?;
    let record_len = usize::from(header.point_data_record_length);
    if record_len < format.len().into() {
        return Err(format!(
            "the header gives points {record_len} bytes, too few for point format {format_number}"
        ));
    }
    let descriptions = Descriptions::read(file, &header)?;

    let unpacked;
    let count = point_count(&header)?;
    let start = header.offset_to_point_data as usize;
    let is_compressed = header.point_data_record_format & COMPRESSED_BITS != 0;
    let records = if is_compressed {
        let description =
            descriptions.compression.ok_or("the points are compressed, and no record says how")?;
        unpacked = compressed::records(file, start, &description, count, record_len, context)?;
        &unpacked
    } else {
        plain_records(&file[start..], &header, count, context)?
    };

    let mut fields = fields::standard(&header, &format, &bits_in_use(records, record_len))?;
    fields.extend(fields::extra(&descriptions.extra_bytes, format.len().into(), record_len, context));
    if format.has_waveform {
        context.warn("the waveforms of the points were not read".to_owned());
    }

    let mut names = Vec::new();
    let mut columns = Vec::new();
    for field in fields {
        columns.push(
            Column::of_records(records, record_len, field.offset, field.kind)?.with_packing(field.packing),
        );
        names.push(field.name);
    }
    column_names::standardize(&mut names)?;
    let table = Table(names.into_iter().zip(columns).collect());
    if is_compressed {
        context.ensure_unpacked_values_within_limits(table.value_count())?;
    }
    Parts::from_points(table, context)
}

/// The contents of those variable-length records that are needed to read the points.
#[derive(Default)]
struct Descriptions {
    compression: Option<Vec<u8>>,
    extra_bytes: Vec<u8>,
}

impl Descriptions {
    /// Reads the records between the header and the points, which it checks to start within the file.
    fn read(file: &[u8], header: &Header) -> Parsed<Self> {
        let mut rest = file
            .get(header.header_size.into()..header.offset_to_point_data as usize)
            .ok_or("the file is truncated, or its header is wrong about where the points start")?;
        let mut descriptions = Self::default();
        for _ in 0..header.number_of_variable_length_records {
            // Some writers count more records than they write, which does the points no harm.
            let Ok(record) = Vlr::read_from(&mut rest, false) else { break };
            match record.record_id {
                22204 if record.user_id.starts_with(b"laszip encoded") => {
                    descriptions.compression = Some(record.data)
                }
                4 if record.user_id.starts_with(b"LASF_Spec") => descriptions.extra_bytes = record.data,
                _ => {}
            }
        }
        Ok(descriptions)
    }
}

fn point_count(header: &Header) -> Parsed<usize> {
    // Version 1.4 has a second, wider count. The specification prefers the first unless it is 0.
    match (header.number_of_point_records, header.large_file) {
        (count @ 1.., _) => Ok(count as usize),
        (0, Some(wide)) if wide.number_of_point_records > 0 => Ok(wide.number_of_point_records as usize),
        _ => Err("the file has no vertices: its header counts 0 points".to_owned()),
    }
}

fn plain_records<'a>(
    data: &'a [u8],
    header: &Header,
    count: usize,
    context: &mut ReadContext<'_>,
) -> Parsed<&'a [u8]> {
    let record_len = usize::from(header.point_data_record_length);
    let too_short = || problems::too_short_for(format_args!("{count} points"));
    let (records, rest) = data.split_at_checked(count.saturating_mul(record_len)).ok_or_else(too_short)?;

    let has_later_sections = header.evlr.is_some() || header.start_of_waveform_data_packet_record.is_some();
    if rest.len() >= record_len && !has_later_sections {
        context.warn(problems::bytes_after_last("point", rest.len()));
    }
    Ok(records)
}

/// A record in which a bit is set if any of `records` has it set.
fn bits_in_use(records: &[u8], record_len: usize) -> Vec<u8> {
    /// Records are first merged this many at a time, which fills whole SIMD registers whatever their length.
    const GROUP: usize = 32;
    const GROUPS_PER_TASK: usize = 512;

    let merged = |bytes: &[u8], len: usize| {
        let mut bits = vec![0; len];
        for piece in bytes.chunks(len) {
            bits.iter_mut().zip(piece).for_each(|(bits, byte)| *bits |= byte);
        }
        bits
    };
    let group_len = GROUP * record_len;
    let groups =
        parallel::map(records.chunks(GROUPS_PER_TASK * group_len), |records| merged(records, group_len));
    merged(&groups.concat(), record_len)
}
