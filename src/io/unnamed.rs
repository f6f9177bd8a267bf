//! What the columns of a table mean when nothing names them.

use glam::DVec3;

use super::Parsed;
use super::column_names::{COLOR, POSITION};
use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::parts::NORMALS;
use super::table::Table;

/// Names the columns of a table without a header, such as a NumPy array. `is_pts` says that the file's format puts an
/// intensity before any colour.
pub(super) fn table<'a>(
    columns: Vec<Column<'a>>,
    is_pts: bool,
    context: &mut ReadContext<'_>,
) -> Parsed<Table<'a>> {
    if columns.len() < 3 {
        return Err(format!("a point needs 3 numbers, and these have {}", columns.len()));
    }
    context.ensure_within_limits(columns[0].len(), 0)?;
    let names = guess_names(&columns, is_pts, context);
    Ok(Table(names.into_iter().zip(columns).collect()))
}

/// Names columns by their values. After x, y and z, three columns of unit length are normals, and three from 0 to 255
/// are colours. What is not recognised is named by its number.
fn guess_names(columns: &[Column<'_>], is_pts: bool, context: &mut ReadContext<'_>) -> Vec<String> {
    // A point that was not measured may have NaN for its colour too.
    let is_color = |column: &Column<'_>| {
        column.all(|value| (0.0..=255.0).contains(&value) || value.is_nan())
            && (column.all(|value| !value.is_nan()) || is_nan_only_where_unmeasured(column, &columns[..3]))
    };
    let is_byte = |column: &Column<'_>| column.all(|value| Scalar::U8.holds(value) || value.is_nan());
    let mut names = Vec::from(POSITION.map(str::to_owned));

    // Laser scanners write an intensity after the position, either alone or before a colour.
    let has_intensity = match columns.len() {
        4 => true,
        7 | 10 if is_pts && columns[4..7].iter().all(is_byte) => true,
        7 if columns[4..].iter().all(is_byte) => {
            let may_be_red = is_byte(&columns[3]);
            if may_be_red {
                context.warn(
                    "the colour was looked for in columns 4 to 6, and could be in 5 to 7, after an intensity"
                        .to_owned(),
                );
            }
            !may_be_red
        }
        _ => false,
    };
    if has_intensity {
        names.push("intensity".to_owned());
    }

    // These widths are a position and one or two more triples, with at most one other column.
    let has_triples = matches!(columns.len(), 6 | 7 | 9 | 10);
    while has_triples && let Some(triple) = columns[names.len()..].first_chunk::<3>() {
        let is_taken = |name: &str| names.iter().any(|taken| taken == name);
        let may_be_normals = are_unit_vectors(triple) && !is_taken("nx");
        let may_be_colors = triple.iter().all(is_color) && !is_taken("red");
        if may_be_normals && may_be_colors {
            context.warn(format!(
                "columns {} to {} were read as normals, and could be colours",
                names.len() + 1,
                names.len() + 3
            ));
        }

        if may_be_normals {
            names.extend(NORMALS.map(str::to_owned));
        } else if may_be_colors {
            names.extend(COLOR.map(str::to_owned));
        } else {
            break;
        }
    }
    names.extend((names.len()..columns.len()).map(|column| format!("column_{}", column + 1)));
    names
}

fn is_nan_only_where_unmeasured(column: &Column<'_>, position: &[Column<'_>]) -> bool {
    let is_unmeasured = |row: usize| position.iter().any(|axis| !axis.value(row).is_finite());
    column.values().enumerate().all(|(row, value)| !value.is_nan() || is_unmeasured(row))
}

/// Whether the rows have a length of about 1. Some, but not all, may be zero or NaN, which stand for unknown normals.
fn are_unit_vectors([x, y, z]: &[Column<'_>; 3]) -> bool {
    const TOLERANCE: f64 = 0.01;
    let lengths = || (0..x.len()).map(|row| DVec3::new(x.value(row), y.value(row), z.value(row)).length());
    let is_unit_or_unknown =
        |length: f64| (length - 1.0).abs() < TOLERANCE || length == 0.0 || length.is_nan();
    lengths().all(is_unit_or_unknown) && lengths().any(|length| length > 0.0)
}
