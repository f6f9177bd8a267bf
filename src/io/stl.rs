//! STL, binary and ASCII. Its triangles share no vertices, and are not welded.

use std::io;

use glam::DVec3;

use super::context::ReadContext;
use super::memory::OrNoMemory;
use super::origin::{from_file, from_words};
use super::parts::Parts;
use super::polygons::Fans;
use super::sink::{Sink, write_spaced};
use super::{Encoding, Parsed, problems, text};
use crate::device::host;

/// The bytes of a binary file's header: 80 of free text, and the number of facets.
const HEADER: usize = 84;
/// The bytes of a binary facet: a normal, three corners and two spare bytes.
const FACET: usize = 50;

fn facet_count(file: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*file.get(HEADER - 4..)?.first_chunk()?) as usize)
}

/// Whether the file is exactly as long as its count of facets implies. Binary STL has no other signature.
pub(super) fn is_binary_of_exact_size(file: &[u8]) -> bool {
    facet_count(file).is_some_and(|count| count > 0 && count.checked_mul(FACET) == Some(file.len() - HEADER))
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    // Many binary files start with "solid" too, but unlike text they have a zero byte, such as in the count of facets.
    let head = text::without_bom(&file[..file.len().min(2 * (HEADER + FACET))]);
    if is_binary_of_exact_size(file) || head.contains(&0) {
        parse_binary(file, context)
    } else {
        parse_ascii(&text::without_bom(file), context.origin)
    }
}

fn parse_binary(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let count = facet_count(file).ok_or_else(problems::truncated)?;
    let facets = file[HEADER..].as_chunks::<FACET>().0;
    if facets.len() < count {
        return Err(format!(
            "the file is truncated, or its header is wrong: it holds {} of {count} facets",
            facets.len()
        ));
    }
    context.ensure_within_limits(3 * count, count)?;
    if facets.len() > count {
        context.warn(format!(
            "the header gives {count} facets, and {} more after them were not read",
            facets.len() - count
        ));
    }

    let origin = context.origin;
    let corners = |facet: &[u8; FACET]| -> [[f32; 3]; 3] {
        // The stored normal is skipped.
        let words = facet[size_of::<[f32; 3]>()..].as_chunks().0;
        let corner = |first: usize| [0, 1, 2].map(|axis| f64::from(f32::from_le_bytes(words[first + axis])));
        [0, 3, 6].map(|first| from_file(corner(first), origin))
    };
    let verts = host::generated(count, |facet| corners(&facets[facet])).or_no_memory()?;
    let faces = host::generated(count, |face| [0, 1, 2].map(|corner| 3 * face as u32 + corner));
    Ok(Parts { verts: verts.into_flattened(), faces: faces.or_no_memory()?, ..Parts::default() })
}

/// Reads text word by word, heeding only the keywords that matter, since exporters lay it out in many ways.
fn parse_ascii(file: &[u8], origin: DVec3) -> Parsed<Parts> {
    let mut parts = Parts::default();
    let mut fans = Fans::default();
    let mut corners = Vec::new();
    let mut is_inside_solid = false;
    for (number, line) in text::data_lines(file) {
        let mut words = text::words(line);
        while let Some(word) = words.next() {
            let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
            if is("vertex") {
                let coordinates = words.clone();
                let mut next_number = || match words.next() {
                    Some(word) => text::finite_number(word),
                    None => Err("a vertex needs 3 numbers, so the file may be truncated".to_owned()),
                };
                let mut vertex = [0.0; 3];
                for coordinate in &mut vertex {
                    *coordinate = next_number().map_err(text::at_line(number))?;
                }
                corners.push(parts.verts.len() as u32);
                parts.verts.push(from_words(vertex, coordinates, origin)?);
            } else if is("endloop") {
                fans.push(&corners, &mut parts.faces).map_err(text::at_line(number))?;
                corners.clear();
            } else if is("solid") || is("endsolid") {
                is_inside_solid = is("solid");
                // The rest of the line is a name, unless the whole file is on it.
                if !text::words(line).any(|word| word.eq_ignore_ascii_case(b"endloop")) {
                    break;
                }
            }
        }
    }

    if is_inside_solid || !corners.is_empty() {
        return Err(format!(
            "the file is truncated: it ends after {} facets, without endsolid",
            parts.faces.len()
        ));
    }
    fans.finish(&mut parts, &mut []);
    Ok(parts)
}

pub(super) fn write(parts: &Parts, Sink { out, encoding, .. }: &mut Sink<'_>) -> io::Result<()> {
    if parts.faces.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "STL holds only triangles, and this model has none",
        ));
    }

    let facets = parts.faces.iter().map(|face| {
        let [a, b, c] = face.map(|corner| DVec3::from(parts.verts[corner as usize].map(f64::from)));
        let normal = (b - a).cross(c - a).normalize_or_zero().as_vec3().to_array();
        (normal, face.map(|corner| parts.position(corner as usize)))
    });

    if *encoding != Encoding::Ascii {
        write!(out, "{:80}", "binary STL")?;
        out.write_all(&(parts.faces.len() as u32).to_le_bytes())?;
        for (normal, corners) in facets {
            let [a, b, c] = corners.map(|corner| corner.map(|coordinate| coordinate.to_f64() as f32));
            let vectors = [normal, a, b, c].map(|vector| vector.map(f32::to_le_bytes));
            out.write_all(vectors.as_flattened().as_flattened())?;
            out.write_all(&[0; 2])?;
        }
        return Ok(());
    }

    writeln!(out, "solid model")?;
    for (normal, corners) in facets {
        write_spaced(*out, normal, "facet normal ")?;
        write!(out, "\nouter loop")?;
        for corner in corners {
            write_spaced(*out, corner, "\nvertex ")?;
        }
        writeln!(out, "\nendloop\nendfacet")?;
    }
    writeln!(out, "endsolid model")
}
