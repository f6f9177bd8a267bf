//! The names that files give to the columns of positions, normals and colours.

use super::Parsed;
use super::parts::NORMALS;

pub(super) const POSITION: [&str; 3] = ["x", "y", "z"];
pub(super) const COLOR: [&str; 3] = ["red", "green", "blue"];

/// Other names for the axes of a position, in order of preference. `*` stands for `x`, `y` and `z`, or for 0, 1 and 2.
const POSITION_PATTERNS: [&str; 10] =
    ["points*", "point*", "position*", "pos*", "*pos", "coord*", "coords*", "*coord", "*coordinate", "xyz*"];
const NORMAL_PATTERNS: [&str; 3] = ["normal*", "normals*", "*normal"];
const COLOR_PATTERNS: [&str; 3] = ["rgb*", "color*", "colors*"];
/// The names of a position's axes that follow no pattern.
const OTHER_POSITIONS: [[&str; 3]; 5] = [
    ["px", "py", "pz"],
    ["easting", "northing", "elevation"],
    ["easting", "northing", "height"],
    ["easting", "northing", "altitude"],
    ["easting", "northing", "z"],
];
/// The units that may end a name, as in `x_mm`.
const UNITS: [&str; 11] = ["m", "mm", "cm", "km", "um", "ft", "in", "meter", "meters", "metres", "feet"];

/// Gives the columns of a position, a normal and a colour their standard names. It sees through letter case,
/// punctuation and units, so `X (m)`, `x_mm` and `Points:0` all become `x`. No units are converted.
pub(super) fn standardize(names: &mut [String]) -> Parsed<()> {
    let keys = Vec::from_iter(names.iter().map(|name| key(name)));
    let spelt = |triple: [&str; 3]| triple.map(str::to_owned);

    let positions = [spelt(POSITION)].into_iter().chain(expand(&POSITION_PATTERNS, POSITION));
    rename(names, &keys, POSITION, positions.chain(OTHER_POSITIONS.map(spelt)))?;
    // Normals and colours that could be either of two columns stay as properties, under their own names.
    let _ = rename(names, &keys, NORMALS, expand(&NORMAL_PATTERNS, POSITION).chain([spelt(NORMALS)]));
    let colors = [COLOR, ["r", "g", "b"], ["rf", "gf", "bf"]].map(spelt);
    let _ = rename(names, &keys, COLOR, colors.into_iter().chain(expand(&COLOR_PATTERNS, ["r", "g", "b"])));
    Ok(())
}

/// Where these three names are among `names`, in any letter case.
pub(super) fn find(names: &[String], wanted: [&str; 3]) -> Option<[usize; 3]> {
    let [a, b, c] = wanted.map(|wanted| names.iter().position(|name| name.eq_ignore_ascii_case(wanted)));
    Some([a?, b?, c?])
}

/// Gives the `standard` names to the columns of the first of `spellings` whose three keys are all there.
fn rename(
    names: &mut [String],
    keys: &[String],
    standard: [&str; 3],
    mut spellings: impl Iterator<Item = [String; 3]>,
) -> Parsed<()> {
    if find(names, standard).is_some() {
        return Ok(());
    }
    let Some(columns) = spellings.find_map(|spelling| find(keys, spelling.each_ref().map(String::as_str)))
    else {
        return Ok(());
    };
    for (column, standard) in columns.into_iter().zip(standard) {
        if let Some(twin) = (column + 1..keys.len()).find(|&other| keys[other] == keys[column]) {
            return Err(format!(
                "in the header, either {:?} or {:?} could be {standard}",
                names[column], names[twin]
            ));
        }
    }
    for (column, standard) in columns.into_iter().zip(standard) {
        names[column] = standard.to_owned();
    }
    Ok(())
}

/// The names that each pattern stands for, with letters and with numbers.
fn expand(patterns: &[&str], letters: [&str; 3]) -> impl Iterator<Item = [String; 3]> {
    patterns.iter().flat_map(move |pattern| {
        [letters, ["0", "1", "2"]].map(|axes| axes.map(|axis| pattern.replace('*', axis)))
    })
}

/// A name in lower case, without its unit and its punctuation.
fn key(name: &str) -> String {
    let name = name.to_lowercase();
    let is_index = |bracketed: &str| matches!(bracketed, "0]" | "1]" | "2]");
    let name = match name.split_once(['(', '[']) {
        Some((before, bracketed)) if !is_index(bracketed) => before,
        _ => &name,
    };
    let name = match name.rsplit_once(['_', ' ', '/']) {
        Some((before, unit)) if UNITS.contains(&unit) => before,
        _ => name,
    };
    name.chars().filter(|letter| letter.is_alphanumeric()).collect()
}
