//! PCD, the format of the Point Cloud Library, as text, binary or compressed.

mod header;
mod lzf;

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::parts::Parts;
use super::rows::Rows;
use super::table::Table;
use super::{Parsed, column_names, problems, text};
use header::{Field, Header, Storage};

/// The channels of a packed colour, from its least significant byte up.
const CHANNELS: [&str; 4] = ["blue", "green", "red", "alpha"];

/// One column of the cloud. A field makes several if it has several values, or is a packed colour.
struct Slot {
    name: String,
    kind: Scalar,
    /// Where the value starts among the bytes of its field.
    offset: usize,
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let (header, data) = header::parse(file)?;
    if header.points == 0 {
        return Err("the file has no vertices".to_owned());
    }
    if header.has_viewpoint {
        context.warn("the VIEWPOINT, which is the sensor's pose, was not applied to the points".to_owned());
    }

    let unpacked;
    let columns = match header.storage {
        Storage::Ascii => from_text(&header, data, context)?,
        Storage::Binary => from_records(&header, data, context)?,
        Storage::Compressed => {
            unpacked = decompress(&header, data, context)?;
            from_planes(&header, &unpacked)?
        }
    };
    let mut names = Vec::from_iter(header.fields.iter().flat_map(slots).map(|slot| slot.name));
    column_names::standardize(&mut names)?;
    let table = Table(names.into_iter().zip(columns).collect());
    if matches!(header.storage, Storage::Compressed) {
        context.ensure_unpacked_values_within_limits(table.value_count())?;
    }
    Parts::from_points(table, context)
}

/// Whether the first line of a file, after its comments, is one that starts a PCD header.
pub(super) fn is_first_line(line: &[u8]) -> bool {
    let (keyword, rest) = text::keyword(line);
    let is_version =
        keyword.eq_ignore_ascii_case(b"VERSION") && text::number(rest).is_ok_and(|version| version < 1.0);
    is_version || keyword == b"FIELDS"
}

fn slots(field: &Field) -> Vec<Slot> {
    if field.is_padding() {
        return Vec::new();
    }
    if let Some(channel_count) = field.packed_channels() {
        let slot = |(offset, name): (usize, &&str)| Slot { name: name.to_string(), kind: Scalar::U8, offset };
        return CHANNELS[..channel_count].iter().enumerate().map(slot).collect();
    }
    let slot = |index: usize| Slot {
        name: if field.count == 1 { field.name.clone() } else { format!("{}_{index}", field.name) },
        kind: field.kind,
        offset: index * field.kind.size(),
    };
    (0..field.count).map(slot).collect()
}

fn from_text(header: &Header, data: &[u8], context: &mut ReadContext<'_>) -> Parsed<Vec<Column<'static>>> {
    let kinds = Vec::from_iter(header.fields.iter().flat_map(slots).map(|slot| slot.kind));
    let is_row = |line: &[u8]| line.first().is_some_and(|&byte| byte != b'#');
    let rows = Rows { text: data, lines_before: header.lines };
    let columns =
        rows.columns(&kinds, context, is_row, |line, _, values| parse_line(&header.fields, line, values))?;

    let count = columns.first().map_or(0, Column::len);
    if count < header.points {
        return Err(format!("the file is truncated: it holds {count} of {} points", header.points));
    }
    if count > header.points {
        context.warn(format!(
            "the header counts {} points, and all {count} in the file were read",
            header.points
        ));
    }
    Ok(columns)
}

fn parse_line(fields: &[Field], line: &[u8], values: &mut [f64]) -> Parsed<()> {
    let mut words = text::words(line);
    let mut values = values.iter_mut();
    for field in fields {
        for _ in 0..field.count {
            let cut_short =
                || format!("the point ends before its {:?}, so the file may be truncated", field.name);
            let word = words.next().ok_or_else(cut_short)?;
            if let Some(channel_count) = field.packed_channels() {
                let channels = packed_color(word)?.to_le_bytes().into_iter().take(channel_count);
                channels.zip(&mut values).for_each(|(channel, value)| *value = channel.into());
            } else if !field.is_padding() {
                *values.next().expect("each value has a slot") = number_of_kind(word, field.kind)?;
            }
        }
    }
    match words.next() {
        None => Ok(()),
        Some(word) => Err(format!("the line has more values than the header gives: {}", text::quote(word))),
    }
}

/// The bits of a colour, which are written either as an integer or as the float that has them.
fn packed_color(word: &[u8]) -> Parsed<u32> {
    let number = text::number(word)?;
    let is_integer = word.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
    if is_integer && (Scalar::U32.holds(number) || Scalar::I32.holds(number)) {
        Ok(number as i64 as u32)
    } else {
        Ok((number as f32).to_bits())
    }
}

fn number_of_kind(word: &[u8], kind: Scalar) -> Parsed<f64> {
    match kind.parse(word) {
        // PCL writes NaN in every field of a point that was not measured. An integer stores that as 0.
        Err(_) if text::number(word).is_ok_and(f64::is_nan) => Ok(f64::NAN),
        parsed => parsed,
    }
}

fn from_records<'a>(
    header: &Header,
    data: &'a [u8],
    context: &mut ReadContext<'_>,
) -> Parsed<Vec<Column<'a>>> {
    let record_len: usize = header.fields.iter().map(Field::size).sum();
    let too_short = || problems::too_short_for(format_args!("{} points", header.points));
    let (records, rest) =
        data.split_at_checked(record_len.saturating_mul(header.points)).ok_or_else(too_short)?;
    // PCL fills its files up with zeros.
    if rest.trim_ascii().iter().any(|&byte| byte != 0) {
        context.warn(problems::bytes_after_last("point", rest.len()));
    }

    let mut columns = Vec::new();
    let mut field_start = 0;
    for field in &header.fields {
        for slot in slots(field) {
            columns.push(Column::of_records(records, record_len, field_start + slot.offset, slot.kind)?);
        }
        field_start += field.size();
    }
    Ok(columns)
}

/// The size of the points without their padding, which PCL leaves out when it compresses them.
fn size_without_padding(header: &Header) -> usize {
    let fields = header.fields.iter().filter(|field| !field.is_padding());
    fields.map(Field::size).sum::<usize>().saturating_mul(header.points)
}

fn decompress(header: &Header, mut data: &[u8], context: &ReadContext<'_>) -> Parsed<Vec<u8>> {
    context.ensure_within_limits(header.points, 0)?;
    let sizes = data.split_off(..8).ok_or_else(problems::truncated)?;
    let [packed_len, len] = [0, 4].map(|at| Scalar::U32.decode(&sizes[at..], false) as usize);

    let size_with_padding =
        header.fields.iter().map(Field::size).sum::<usize>().saturating_mul(header.points);
    if len != size_without_padding(header) && len != size_with_padding {
        return Err(format!(
            "the data unpacks to {len} bytes, and the header's points take {size_with_padding}"
        ));
    }
    context.ensure_unpacked_within_limits(len)?;
    lzf::decompress(data.get(..packed_len).ok_or_else(problems::truncated)?, len)
}

/// Makes columns of data that holds the first field of all points, then the second, and so on.
fn from_planes<'a>(header: &Header, mut data: &'a [u8]) -> Parsed<Vec<Column<'a>>> {
    let has_padding = data.len() != size_without_padding(header);
    let mut columns = Vec::new();
    for field in header.fields.iter().filter(|field| has_padding || !field.is_padding()) {
        let plane = data.split_off(..field.size() * header.points).ok_or_else(problems::truncated)?;
        for slot in slots(field) {
            columns.push(Column::of_records(plane, field.size(), slot.offset, slot.kind)?);
        }
    }
    Ok(columns)
}
