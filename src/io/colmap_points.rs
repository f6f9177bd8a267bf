//! The points of a COLMAP model: `points3D.txt` and `points3D.bin`.
//!
//! A point has an id, a position, a colour, a reprojection error, and a track of the images that saw it.

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::parts::Parts;
use super::rows::Rows;
use super::table::Table;
use super::{Parsed, memory, problems, text};

/// The values of a point before its track, and the track's length, in the order and the types of the binary form.
const FIELDS: [(&str, Scalar); 9] = [
    ("id", Scalar::U64),
    ("x", Scalar::F64),
    ("y", Scalar::F64),
    ("z", Scalar::F64),
    ("red", Scalar::U8),
    ("green", Scalar::U8),
    ("blue", Scalar::U8),
    ("error", Scalar::F64),
    ("track_length", Scalar::U64),
];
/// The size of [`FIELDS`].
const RECORD_LEN: usize = 51;
/// The size of an entry of a track, which is the id of an image and the index of a keypoint in it.
const OBSERVATION_LEN: usize = 8;

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let records;
    let columns = if is_binary(file) {
        records = without_tracks(file, context)?;
        columns_of(&records)?
    } else {
        let rows = Rows { text: &text::without_bom(file), lines_before: 0 };
        let is_row = |line: &[u8]| line.first().is_some_and(|&byte| byte != b'#');
        rows.columns(&FIELDS.map(|(_, kind)| kind), context, is_row, |line, _, values| {
            parse_line(line, values)
        })?
    };
    let names = FIELDS.map(|(name, _)| name.to_owned());
    Parts::from_points(Table(names.into_iter().zip(columns).collect()), context)
}

/// Whether the file starts with a 64-bit count, whose upper half is zeros that no text has.
pub(super) fn is_binary(file: &[u8]) -> bool {
    file.get(4..8) == Some(&[0; 4])
}

/// Whether a line of text is a point with its id, colour and error.
pub(super) fn is_point(line: &[u8]) -> bool {
    parse_line(line, &mut [0.0; FIELDS.len()]).is_ok()
}

fn parse_line(line: &[u8], values: &mut [f64]) -> Parsed<()> {
    let (track_length, values) = values.split_last_mut().expect("there are several fields");
    let mut words = text::words(line);
    for (value, (name, kind)) in values.iter_mut().zip(FIELDS) {
        let word = words
            .next()
            .ok_or_else(|| format!("the point ends before its {name}, so the file may be truncated"))?;
        *value = text::number(word)?;
        if !kind.holds(*value) {
            return Err(format!("{} cannot be the {name} of a COLMAP point", text::quote(word)));
        }
    }

    let track_values = words.count();
    if track_values % 2 == 1 {
        return Err("the point's track ends in half a pair, so the file may be truncated".to_owned());
    }
    *track_length = (track_values / 2) as f64;
    Ok(())
}

/// Copies the points of a binary file into records of one length.
fn without_tracks(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Vec<u8>> {
    let (count, mut rest) = file.split_first_chunk().ok_or_else(problems::truncated)?;
    let count = u64::from_le_bytes(*count) as usize;
    if count > rest.len() / RECORD_LEN {
        return Err(problems::too_short_for(format_args!("{count} points")));
    }
    context.ensure_within_limits(count, 0)?;

    let mut records = Vec::new();
    memory::reserve(&mut records, count * RECORD_LEN)?;
    for point in 0..count {
        let cut_short = || format!("point {point}: {}", problems::truncated());
        let (record, track) = rest.split_first_chunk::<RECORD_LEN>().ok_or_else(cut_short)?;
        let track_length = Scalar::U64.decode(&record[RECORD_LEN - size_of::<u64>()..], false) as usize;
        rest = track.get(track_length.saturating_mul(OBSERVATION_LEN)..).ok_or_else(cut_short)?;
        records.extend_from_slice(record);
    }
    if !rest.is_empty() {
        return Err(format!(
            "{} bytes follow its {count} points, so it is not a whole points3D.bin",
            rest.len()
        ));
    }
    Ok(records)
}

fn columns_of(records: &[u8]) -> Parsed<Vec<Column<'_>>> {
    let mut offset = 0;
    let column = |(_, kind): (&str, Scalar)| {
        let column = Column::of_records(records, RECORD_LEN, offset, kind);
        offset += kind.size();
        column
    };
    FIELDS.into_iter().map(column).collect()
}
