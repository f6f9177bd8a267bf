//! Tells the format of a file from its contents and its name.

use std::path::Path;

use super::format::{NAMES, stem};
use super::splats::spz;
use super::{Format, Parsed, colmap_points, extension, las, npy, off, pcd, stl, text, xyz};

/// The other extensions that can be read.
const READ_ONLY_NAMES: &str = ".pcd, .las, .laz, .pts, .npz or a lidar scan's .bin";
/// How many bytes at the start of a file are examined to tell its format.
const SNIFFED_BYTES: usize = 1 << 14;

/// How many lines of titles and comments may come before the header by which a table is recognised.
const MAX_LINES_BEFORE_HEADER: usize = 32;

/// Decides the format of a file. The one that is `given` counts first, then a signature in the file, then the
/// extension, and last a guess from the text. Files that cannot be models get an error that says what they are.
pub(super) fn format_of(file: &[u8], path: &Path, given: Option<Format>) -> Parsed<Format> {
    let head = text::without_bom(&file[..file.len().min(SNIFFED_BYTES)]);
    let start = head.trim_ascii_start();
    let first_word = text::keyword(start).0;
    let is_whole_stl = stl::is_binary_of_exact_size(file);
    let by_signature = match file {
        // Such a file starts with a count, which can look like any signature.
        _ if Format::from_path(path) == Some(Format::Colmap) && colmap_points::is_binary(file) => {
            Some(Format::Colmap)
        }
        _ if is_whole_stl => Some(Format::Stl),
        _ if start.is_empty() && file.len() <= SNIFFED_BYTES => {
            return Err("the file is empty".to_owned());
        }
        _ if start.starts_with(b"version https://git-lfs") => {
            return Err("this is a Git LFS pointer, not the model; run `git lfs pull`".to_owned());
        }
        _ if is_colmap_without_points(file, path, start) => {
            return Err(
                "this file of a COLMAP model has no points; they are in points3D.bin or points3D.txt"
                    .to_owned(),
            );
        }
        _ if npy::archive::has_signature(file) => Some(Format::Npz),
        [b'P', b'K', ..] if given.or(Format::from_path(path)) == Some(Format::Npz) => Some(Format::Npz),
        _ if spz::has_signature(file) => Some(Format::Spz),
        [0x1f, 0x8b, ..] if given.or(Format::from_path(path)) == Some(Format::Spz) => Some(Format::Spz),
        // These are the signatures of gzip and zip.
        [0x1f, 0x8b, 8, ..] | [b'P', b'K', 3, 4, ..] => {
            return Err("the file is compressed; unpack it first".to_owned());
        }
        [b'g', b'l', b'T', b'F', ..] => Some(Format::Glb),
        _ if file.starts_with(npy::MAGIC) => Some(Format::Npy),
        _ if file.starts_with(las::MAGIC) => Some(Format::Las),
        _ if start.starts_with(b"# .PCD") => Some(Format::Pcd),
        _ if first_word.eq_ignore_ascii_case(b"ply") => Some(Format::Ply),
        _ if start.starts_with(b"# 3D point list with one line of data per point") => Some(Format::Colmap),
        _ => None,
    };

    let unknown =
        || format!("the format is not known from its content; expected {NAMES}, or else {READ_ONLY_NAMES}");
    given
        .or(by_signature)
        .or_else(|| by_name(path, file, start))
        .or_else(|| guess_from_text(path, start))
        .ok_or_else(unknown)
}

/// The format that a file's name stands for, where its contents bear that out. `start` is the start of its text.
fn by_name(path: &Path, file: &[u8], start: &[u8]) -> Option<Format> {
    // Other programs also call a plain table of points by COLMAP's name.
    let is_plain_table = || {
        let first_line = text::data_lines(start).next();
        extension(path) == "txt" && first_line.is_some_and(|(_, line)| !colmap_points::is_point(line))
    };
    match Format::from_path(path) {
        Some(Format::Colmap) if is_plain_table() => None,
        // The reader of scans checks for itself that the values are those of one.
        Some(Format::Kitti) | None if extension(path) == "bin" => (!is_text(file)).then_some(Format::Kitti),
        format => format,
    }
}

/// Guesses among the text formats from the first lines of a file.
fn guess_from_text(path: &Path, start: &[u8]) -> Option<Format> {
    let mut lines = text::data_lines(start).map(|(_, line)| line);
    let first = lines.next()?;
    let is_vertex = |line: &[u8]| text::keyword(line).0.eq_ignore_ascii_case(b"v");
    let is_point = |line: &[u8]| line.iter().all(|byte| b"0123456789+-.eE,; \t".contains(byte));
    let is_table =
        matches!(&extension(path)[..], "csv" | "tsv" | "asc" | "txt") && lines.clone().any(xyz::is_point);
    match first {
        [b'{', ..] => Some(Format::Gltf),
        _ if pcd::is_first_line(first) => Some(Format::Pcd),
        _ if off::split_keyword(first).is_some() => Some(Format::Off),
        _ if text::keyword(first).0.eq_ignore_ascii_case(b"solid") => Some(Format::Stl),
        _ if is_vertex(first) || lines.clone().any(is_vertex) => Some(Format::Obj),
        _ if text::lines(start).take(MAX_LINES_BEFORE_HEADER).any(|(_, line)| xyz::is_header(line)) => {
            Some(Format::Xyz)
        }
        _ => (is_point(first) || lines.next().is_some_and(is_point) || is_table).then_some(Format::Xyz),
    }
}

/// Whether this is COLMAP's list of cameras or of images, whose numbers could otherwise be taken for points.
fn is_colmap_without_points(file: &[u8], path: &Path, start: &[u8]) -> bool {
    let is_binary_list = matches!(&stem(path)[..], "cameras" | "images" | "frames" | "rigs")
        && extension(path) == "bin"
        && colmap_points::is_binary(file);
    let titles = [
        "# Camera list with one",
        "# Image list with two",
        "# Frame list with one",
        "# Rig calib list with one",
    ];
    is_binary_list || titles.iter().any(|title| start.starts_with(title.as_bytes()))
}

/// Whether the start of a file is free of the control characters that binary numbers are full of.
fn is_text(file: &[u8]) -> bool {
    file.iter().take(SNIFFED_BYTES).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}
