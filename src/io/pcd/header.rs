//! The header of a PCD file, from version 0.5 to 0.7.

use crate::io::columns::Scalar;
use crate::io::{Parsed, text};

/// The most values in a point. The longest descriptors of PCL have about 2,000.
const MAX_VALUES: usize = 1 << 14;
/// A `VIEWPOINT` that neither moves nor turns.
const NO_VIEWPOINT: [f64; 7] = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0];

pub(super) struct Header {
    pub(super) fields: Vec<Field>,
    pub(super) points: usize,
    pub(super) storage: Storage,
    /// Whether the file gives its sensor a pose.
    pub(super) has_viewpoint: bool,
    /// The number of lines in the header.
    pub(super) lines: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Storage {
    Ascii,
    /// One point after another.
    Binary,
    /// One field after another, compressed with LZF.
    Compressed,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) kind: Scalar,
    /// The number of values that each point has in this field.
    pub(super) count: usize,
}

impl Field {
    /// The bytes that the field takes in each point.
    pub(super) fn size(&self) -> usize {
        self.count * self.kind.size()
    }

    pub(super) fn is_padding(&self) -> bool {
        self.name == "_"
    }

    /// The number of channels, if the field's 32 bits are the bytes blue, green, red and perhaps alpha. That is so
    /// whatever type it is said to have.
    pub(super) fn packed_channels(&self) -> Option<usize> {
        let is_one_word = self.count == 1 && self.kind.size() == 4;
        let known =
            [("rgb", 3), ("rgba", 4)].into_iter().find(|(name, _)| self.name.eq_ignore_ascii_case(name));
        known.filter(|_| is_one_word).map(|(_, channels)| channels)
    }
}

/// The words after each keyword that describes the fields, and the numbers after the others.
#[derive(Default)]
struct Statements<'a> {
    names: Vec<&'a [u8]>,
    sizes: Option<Vec<&'a [u8]>>,
    types: Option<Vec<&'a [u8]>>,
    counts: Option<Vec<&'a [u8]>>,
    width: Option<usize>,
    height: Option<usize>,
    points: Option<usize>,
}

/// Returns the header, and the bytes after it.
pub(super) fn parse(mut file: &[u8]) -> Parsed<(Header, &[u8])> {
    let mut statements = Statements::default();
    let mut has_viewpoint = false;
    let mut lines = 0;
    let storage = loop {
        let (keyword, rest) = text::keyword(text::without_comment(text::take_line(&mut file)));
        lines += 1;
        let words = || text::words(rest).take(MAX_VALUES + 1);
        let count = || whole_number(rest).map_err(text::at_line(lines));
        match &keyword.to_ascii_uppercase()[..] {
            b"DATA" => break storage(rest).map_err(text::at_line(lines))?,
            _ if file.is_empty() => {
                return Err("the file is truncated: its header has no DATA line".to_owned());
            }
            b"FIELDS" | b"COLUMNS" => statements.names = words().collect(),
            b"SIZE" => statements.sizes = Some(words().collect()),
            b"TYPE" => statements.types = Some(words().collect()),
            b"COUNT" => statements.counts = Some(words().collect()),
            b"WIDTH" => statements.width = Some(count()?),
            b"HEIGHT" => statements.height = Some(count()?),
            b"POINTS" => statements.points = Some(count()?),
            b"VIEWPOINT" => has_viewpoint = !words().map(text::number).eq(NO_VIEWPOINT.map(Ok)),
            b"" | b"VERSION" => {}
            _ => {
                return Err(format!(
                    "line {lines}: {} is not a keyword of a PCD header",
                    text::quote(keyword)
                ));
            }
        }
    };
    let header = Header {
        fields: statements.fields()?,
        points: statements.point_count()?,
        storage,
        has_viewpoint,
        lines,
    };
    Ok((header, file))
}

impl Statements<'_> {
    fn fields(&self) -> Parsed<Vec<Field>> {
        let len = self.names.len();
        if len == 0 {
            return Err("the header has no FIELDS".to_owned());
        }
        // Early versions leave these out, and have one float in each field.
        let sizes = one_for_each_field("SIZE", &self.sizes, len, b"4")?;
        let types = one_for_each_field("TYPE", &self.types, len, b"F")?;
        let counts = one_for_each_field("COUNT", &self.counts, len, b"1")?;

        let field = |index: usize| {
            let name = String::from_utf8_lossy(self.names[index]).into_owned();
            let in_field = |problem: String| format!("in the header, field {name:?}: {problem}");
            let kind = scalar(types[index], sizes[index]).map_err(in_field)?;
            let count = whole_number(counts[index]).map_err(in_field)?;
            Ok(Field { name, kind, count })
        };
        let mut fields = (0..len).map(field).collect::<Parsed<Vec<_>>>()?;
        fields.retain(|field| field.count > 0);

        let values = fields.iter().fold(0usize, |values, field| values.saturating_add(field.count));
        if !(1..=MAX_VALUES).contains(&values) {
            return Err(format!(
                "the header gives a point {values} values, and from 1 to {MAX_VALUES} can be read"
            ));
        }
        Ok(fields)
    }

    fn point_count(&self) -> Parsed<usize> {
        let in_grid = self.width.map(|width| width.saturating_mul(self.height.unwrap_or(1)));
        match (self.points, in_grid) {
            (Some(points), Some(in_grid)) if points != in_grid => {
                Err(format!("the header has {points} POINTS, and its WIDTH and HEIGHT make {in_grid}"))
            }
            (points, in_grid) => points.or(in_grid).ok_or_else(|| "the header has no POINTS".to_owned()),
        }
    }
}

fn one_for_each_field<'a>(
    keyword: &str,
    words: &Option<Vec<&'a [u8]>>,
    field_count: usize,
    default: &'a [u8],
) -> Parsed<Vec<&'a [u8]>> {
    match words {
        None => Ok(vec![default; field_count]),
        Some(words) if words.len() == field_count => Ok(words.clone()),
        Some(words) => {
            Err(format!("the header has {field_count} FIELDS, and its {keyword} has {}", words.len()))
        }
    }
}

fn whole_number(word: &[u8]) -> Parsed<usize> {
    match text::number(word) {
        Ok(number) if Scalar::U32.holds(number) => Ok(number as usize),
        _ => Err(format!("{} is not a count", text::quote(word))),
    }
}

fn storage(name: &[u8]) -> Parsed<Storage> {
    match &name.to_ascii_lowercase()[..] {
        b"ascii" => Ok(Storage::Ascii),
        b"binary" => Ok(Storage::Binary),
        b"binary_compressed" => Ok(Storage::Compressed),
        _ => Err(format!("DATA is {}, and not ascii, binary or binary_compressed", text::quote(name))),
    }
}

fn scalar(letter: &[u8], size: &[u8]) -> Parsed<Scalar> {
    Ok(match (&letter.to_ascii_uppercase()[..], size) {
        (b"I", b"1") => Scalar::I8,
        (b"I", b"2") => Scalar::I16,
        (b"I", b"4") => Scalar::I32,
        (b"I", b"8") => Scalar::I64,
        (b"U" | b"B", b"1") => Scalar::U8,
        (b"U", b"2") => Scalar::U16,
        (b"U", b"4") => Scalar::U32,
        (b"U", b"8") => Scalar::U64,
        (b"F", b"4") => Scalar::F32,
        (b"F", b"8") => Scalar::F64,
        _ => {
            return Err(format!("no number has TYPE {} and SIZE {}", text::quote(letter), text::quote(size)));
        }
    })
}
