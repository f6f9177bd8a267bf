//! STL, binary and ASCII. Its triangles share no vertices, and are not welded.

use std::io;

use glam::DVec3;

use super::parts::Parts;
use super::polygons::Fans;
use super::sink::{Sink, spaced};
use super::source::Source;
use super::{Encoding, Parsed, text};

/// 80 bytes of free text, and the number of facets.
const HEADER: usize = 84;
/// A normal, three corners and two spare bytes.
const FACET: usize = 50;

fn facet_count(file: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*file.get(HEADER - 4..)?.first_chunk()?) as usize)
}

pub(super) fn is_binary_of_exact_size(file: &[u8]) -> bool {
    facet_count(file).is_some_and(|count| count > 0 && count.checked_mul(FACET) == Some(file.len() - HEADER))
}

pub(super) fn parse(file: &[u8], source: &mut Source<'_>) -> Parsed<Parts> {
    // Many binary files start with "solid" too, but their count of facets has a zero byte.
    let head = text::to_bytes(&file[..file.len().min(2 * (HEADER + FACET))]);
    if is_binary_of_exact_size(file) || head.contains(&0) {
        parse_binary(file, source)
    } else {
        parse_ascii(&text::to_bytes(file))
    }
}

fn parse_binary(file: &[u8], source: &mut Source<'_>) -> Parsed<Parts> {
    let count = facet_count(file).ok_or_else(text::truncated)?;
    let facets = file[HEADER..].as_chunks::<FACET>().0;
    if facets.len() < count {
        return Err(format!(
            "the file is truncated, or its header is wrong: it holds {} of {count} facets",
            facets.len()
        ));
    }
    source.allow(3 * count, count)?;
    if facets.len() > count {
        source.warn(format!(
            "the header gives {count} facets, and {} more after them were not read",
            facets.len() - count
        ));
    }
    let corners = |facet: &[u8; FACET]| -> [[f32; 3]; 3] {
        let words = facet[12..].as_chunks().0;
        [0, 3, 6].map(|first| [0, 1, 2].map(|axis| f32::from_le_bytes(words[first + axis])))
    };
    let verts = Vec::from_iter(facets[..count].iter().map(corners)).into_flattened();
    Ok(Parts {
        verts,
        faces: (0..count as u32).map(|face| [0, 1, 2].map(|corner| 3 * face + corner)).collect(),
        ..Parts::default()
    })
}

fn parse_ascii(file: &[u8]) -> Parsed<Parts> {
    let (mut parts, mut fans, mut corners, mut is_open) =
        (Parts::default(), Fans::default(), Vec::new(), false);
    for (number, line) in text::data_lines(file) {
        let mut words = text::words(line);
        while let Some(word) = words.next() {
            let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
            if is("vertex") {
                let mut next = || {
                    words.next().map_or_else(
                        || Err("a vertex needs 3 numbers, so the file may be truncated".to_owned()),
                        text::finite_number,
                    )
                };
                let vertex = next().and_then(|x| Ok([x, next()?, next()?])).map_err(text::at_line(number))?;
                corners.push(parts.verts.len() as u32);
                parts.verts.push(vertex);
            } else if is("endloop") {
                fans.push(&corners, &mut parts.faces).map_err(text::at_line(number))?;
                corners.clear();
            } else if is("solid") || is("endsolid") {
                is_open = is("solid");
                // The rest of the line is a name, unless the whole file is on it.
                if !text::words(line).any(|word| word.eq_ignore_ascii_case(b"endloop")) {
                    break;
                }
            }
        }
    }
    if is_open || !corners.is_empty() {
        return Err(format!(
            "the file is truncated: it ends after {} facets, without endsolid",
            parts.faces.len()
        ));
    }
    fans.mend(&parts.verts, &mut parts.faces, &mut []);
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
        let [a, b, c] = face.map(|corner| parts.verts[corner as usize]);
        let [to_b, to_c] =
            [b, c].map(|corner| DVec3::from(corner.map(f64::from)) - DVec3::from(a.map(f64::from)));
        [to_b.cross(to_c).normalize_or_zero().as_vec3().to_array(), a, b, c]
    });
    if *encoding != Encoding::Ascii {
        write!(out, "{:80}", "binary STL")?;
        out.write_all(&(parts.faces.len() as u32).to_le_bytes())?;
        return facets.into_iter().try_for_each(|facet| {
            out.write_all(facet.map(|vector| vector.map(f32::to_le_bytes)).as_flattened().as_flattened())?;
            out.write_all(&[0; 2])
        });
    }
    writeln!(out, "solid model")?;
    for facet in facets {
        for (vector, before) in
            facet.iter().zip(["facet normal ", "\nouter loop\nvertex ", "\nvertex ", "\nvertex "])
        {
            spaced(*out, vector, before)?;
        }
        writeln!(out, "\nendloop\nendfacet")?;
    }
    writeln!(out, "endsolid model")
}
