//! NPZ: a zip archive of named arrays, of which one holds the points and others may hold more values for each.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use zip::{CompressionMethod, ZipArchive};

use super::layout::{self, Element, Layout, MAX_HEADER_LEN};
use super::points::{self, Matrix};
use crate::device::host;
use crate::io::column_names::{self, COLOR, POSITION};
use crate::io::context::ReadContext;
use crate::io::memory::OrNoMemory;
use crate::io::parts::{NORMALS, Parts};
use crate::io::table::Table;
use crate::io::{Parsed, problems};

/// The names that the array of the points usually has.
const POINTS_NAMES: [&str; 12] = [
    "points",
    "xyz",
    "pts",
    "pos",
    "positions",
    "point_cloud",
    "pointcloud",
    "pc",
    "coord",
    "coords",
    "vertices",
    "verts",
];
const NORMALS_NAMES: [&str; 2] = ["normals", "normal"];
const COLORS_NAMES: [&str; 5] = ["colors", "color", "colours", "rgb", "rgba"];
/// The most values for each point that another array may add.
const MAX_ADDED_WIDTH: usize = 256;
/// The most arrays that are examined.
const MAX_ARRAYS: usize = 1024;
/// Deflate cannot make data smaller by more than this factor.
const GREATEST_RATIO: usize = 1032;

/// A file in the archive.
struct Member {
    index: usize,
    /// The name, without `.npy`.
    name: String,
    /// The layout, or why the member is not an array of numbers.
    layout: Parsed<Layout>,
}

/// A member that will be read.
struct Chosen<'a> {
    member: &'a Member,
    layout: &'a Layout,
    matrix: Matrix,
}

struct Archive<'a> {
    file: &'a [u8],
    zip: ZipArchive<Cursor<&'a [u8]>>,
}

/// Whether this is a zip archive whose first member is a NumPy array.
pub(in crate::io) fn has_signature(file: &[u8]) -> bool {
    // A member's header has 30 bytes, with the length of its name 4 bytes before their end, and then comes the name.
    let Some(([b'P', b'K', 3, 4, .., low, high, _, _], rest)) = file.split_first_chunk::<30>() else {
        return false;
    };
    rest.get(..u16::from_le_bytes([*low, *high]).into()).is_some_and(|name| name.ends_with(b".npy"))
}

pub(in crate::io) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let mut archive = Archive { file, zip: ZipArchive::new(Cursor::new(file)).map_err(damaged)? };
    let members = archive.members()?;
    let main = choose_points(&members)?;
    let point_count = main.matrix.points;
    context.ensure_within_limits(point_count, 0)?;

    let mut chosen = vec![main];
    let mut unread = Vec::new();
    for member in &members {
        match with_a_row_for_each(member, point_count) {
            _ if member.index == chosen[0].member.index => {}
            Some(other) => chosen.push(other),
            None => unread.push(&member.name),
        }
    }
    if !unread.is_empty() {
        context.warn(format!("the arrays {unread:?} have no numbers for each point, and were not read"));
    }

    let total_len = chosen.iter().fold(0usize, |total, array| total.saturating_add(array.layout.file_len()));
    context.ensure_unpacked_within_limits(total_len)?;
    let files = chosen.iter().map(|array| archive.unpack(array)).collect::<Parsed<Vec<_>>>()?;
    let table = table(&chosen, &files, context)?;
    context.ensure_unpacked_values_within_limits(table.value_count())?;
    Parts::from_points(table, context)
}

/// The array of the points. Where there is none, it is the array `x` of an archive that also has `y` and `z`.
fn choose_points(members: &[Member]) -> Parsed<Chosen<'_>> {
    let names = Vec::from_iter(members.iter().map(|member| member.name.clone()));
    let as_cloud = |member| view(member, Matrix::of_cloud);
    let named = Vec::from_iter(members.iter().filter(|member| is_among(&member.name, &POINTS_NAMES)));
    if let [member] = named[..] {
        let layout =
            member.layout.as_ref().map_err(|problem| format!("array {:?}: {problem}", member.name))?;
        let misshapen = || {
            format!("a cloud has shape [P, 3] or [3, P], and array {:?} has {:?}", member.name, layout.shape)
        };
        return as_cloud(member).ok_or_else(misshapen);
    }
    if let Some([x, ..]) = column_names::find(&names, POSITION)
        && let Some(x) = view(&members[x], Matrix::of).filter(|x| x.matrix.width == 1 && x.matrix.points > 0)
    {
        return Ok(x);
    }

    let may_be_points = |member: &&Member| match named[..] {
        [] => !is_among(&member.name, &NORMALS_NAMES) && !is_among(&member.name, &COLORS_NAMES),
        _ => is_among(&member.name, &POINTS_NAMES),
    };
    let mut candidates = Vec::from_iter(members.iter().filter(may_be_points).filter_map(as_cloud));
    if candidates.len() > 1 {
        let names = Vec::from_iter(candidates.iter().map(|candidate| &candidate.member.name));
        return Err(format!(
            "any of the arrays {names:?} could be the points; save only those as \"points\""
        ));
    }
    candidates
        .pop()
        .ok_or_else(|| format!("none of the arrays {names:?} has the shape of a cloud, [P, 3] or [3, P]"))
}

fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

fn view(member: &Member, as_matrix: impl Fn(&Layout) -> Option<Matrix>) -> Option<Chosen<'_>> {
    let layout = member.layout.as_ref().ok()?;
    Some(Chosen { member, layout, matrix: as_matrix(layout)? })
}

/// Views an array of numbers with a row for each of `count` points, if one of its axes has that length.
fn with_a_row_for_each(member: &Member, count: usize) -> Option<Chosen<'_>> {
    // A mesh can have as many faces as vertices.
    if is_among(&member.name, &["faces", "triangles"]) {
        return None;
    }
    view(member, |layout| {
        let matrix = Matrix::of(layout).filter(|_| matches!(layout.element, Element::Number(_)))?;
        let fits = |matrix: &Matrix| matrix.points == count && (1..=MAX_ADDED_WIDTH).contains(&matrix.width);
        [matrix, matrix.transposed()].into_iter().find(fits)
    })
}

/// The columns of all the chosen arrays, whose contents are `files`.
fn table<'a>(
    chosen: &[Chosen<'_>],
    files: &'a [Cow<'_, [u8]>],
    context: &mut ReadContext<'_>,
) -> Parsed<Table<'a>> {
    let mut own_columns = Vec::new();
    let mut named_columns = Vec::new();
    for (index, (Chosen { member, layout, matrix }, file)) in chosen.iter().zip(files).enumerate() {
        let data = layout.data(file)?;
        if index == 0 && Matrix::of_cloud(layout).is_some() {
            own_columns = points::table(layout, data, context)?.0;
            continue;
        }
        let name = |column: usize| match (matrix.width, column) {
            (1, _) => member.name.clone(),
            (3, _) if is_among(&member.name, &NORMALS_NAMES) => NORMALS[column].to_owned(),
            (3 | 4, 0..3) if is_among(&member.name, &COLORS_NAMES) => COLOR[column].to_owned(),
            (4, 3) if is_among(&member.name, &COLORS_NAMES) => "alpha".to_owned(),
            _ => format!("{}_{column}", member.name),
        };
        named_columns.extend((0..matrix.width).map(name).zip(matrix.columns(layout, data)?));
    }
    // A table takes the first column of a name. So the position comes first, and then what the archive itself names.
    let later_columns = own_columns.split_off(own_columns.len().min(POSITION.len()));
    Ok(Table(own_columns.into_iter().chain(named_columns).chain(later_columns).collect()))
}

impl<'a> Archive<'a> {
    /// Lists the members, and unpacks only their headers.
    fn members(&mut self) -> Parsed<Vec<Member>> {
        /// The bytes before the text of a header are at most this many.
        const PREFIX_LEN: u64 = 12;

        if self.zip.len() > MAX_ARRAYS {
            return Err(format!(
                "the archive has {} arrays, and a cloud has at most {MAX_ARRAYS}",
                self.zip.len()
            ));
        }
        let mut members = Vec::new();
        for index in 0..self.zip.len() {
            let mut reader = self.zip.by_index(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(reader.name_raw()).trim_end_matches(".npy").to_owned();

            let mut start = Vec::new();
            reader.by_ref().take(PREFIX_LEN).read_to_end(&mut start).map_err(damaged)?;
            let header_len = layout::header_span(&start).map_or(0, |span| span.len().min(MAX_HEADER_LEN));
            reader.take(header_len as u64).read_to_end(&mut start).map_err(damaged)?;
            members.push(Member { index, name, layout: Layout::parse(&start) });
        }
        Ok(members)
    }

    /// The contents of a member, with its checksum verified. One that is not compressed is borrowed from the archive.
    fn unpack(&mut self, array: &Chosen<'_>) -> Parsed<Cow<'a, [u8]>> {
        let len = array.layout.file_len();
        let mut reader = self.zip.by_index(array.member.index).map_err(damaged)?;
        let packed_len = self.file.len().min(reader.compressed_size() as usize);
        if reader.size() != len as u64 || len / GREATEST_RATIO > packed_len {
            let Chosen { member, layout, .. } = array;
            return Err(format!(
                "array {:?} is truncated, or its shape {:?} is wrong",
                member.name, layout.shape
            ));
        }

        let (contents, unverified) = match (reader.compression(), reader.data_start()) {
            (CompressionMethod::Stored, Some(start)) => {
                let stored = self.file.get(start as usize..).and_then(|rest| rest.get(..len));
                (Cow::Borrowed(stored.ok_or_else(problems::truncated)?), len as u64)
            }
            _ => {
                let mut contents = host::zeros(len).or_no_memory()?;
                reader.read_exact(&mut contents).map_err(damaged)?;
                (Cow::Owned(contents), 0)
            }
        };
        // The reader compares the checksum when it is asked for a byte beyond its end.
        match io::copy(&mut reader.take(unverified + 1), &mut io::sink()).map_err(damaged)? {
            verified if verified == unverified => Ok(contents),
            _ => Err(damaged("a member is not of its stated size")),
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the archive is truncated or damaged: {cause}")
}
