//! Stanford PLY: meshes and clouds, with their other properties.

mod body;
mod header;
mod write;

pub(super) use write::write;

use super::columns::{self, Column};
use super::context::ReadContext;
use super::parts::{NO_UV, Parts, Table};
use super::polygons::{Fans, fan, strip};
use super::{Parsed, text};
use crate::PaddingMode;
use body::Body;

const UV_NAMES: [[&str; 2]; 4] =
    [["s", "t"], ["u", "v"], ["texture_u", "texture_v"], ["texture_s", "texture_t"]];

/// The scalars and the lists of an element.
struct Rows<'a> {
    scalars: Table<'a>,
    lists: Table<'a>,
}

impl<'a> Rows<'a> {
    fn take_indices(&mut self, element: &str) -> Parsed<Column<'a>> {
        let found = ["vertex_indices", "vertex_index"].into_iter().find_map(|name| self.lists.take([name]));
        found
            .map(|[indices]| indices)
            .ok_or_else(|| format!("element {element:?} has no list called vertex_indices"))
    }
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let (header, rest) = header::parse(file)?;
    let (mut body, mut verts, mut faces, mut strips) =
        (Body { rest, encoding: header.encoding }, None, None, None);
    for element in header.elements.iter().filter(|element| element.count > 0) {
        if element.fields.is_empty() {
            return Err(format!("in the header, element {:?} has no properties", element.name));
        }
        let count =
            |name: &str| if element.name == name && element.count <= file.len() { element.count } else { 0 };
        context.allow(count("vertex"), count("face"))?;
        let mut rows = Rows { scalars: Table(Vec::new()), lists: Table(Vec::new()) };
        for (field, column) in element.fields.iter().zip(body.columns(element)?) {
            if field.length.is_some() { &mut rows.lists } else { &mut rows.scalars }
                .0
                .push((field.name.clone(), column));
        }
        match &element.name[..] {
            "vertex" if verts.is_none() => verts = Some(rows),
            "face" if faces.is_none() => faces = Some(rows),
            "tristrips" if strips.is_none() => strips = Some(rows),
            "vertex" | "face" | "tristrips" => {
                return Err(format!("the header has two elements called {:?}", element.name));
            }
            _ => {}
        }
    }
    if !body.rest.trim_ascii().is_empty() {
        context.warn(format!(
            "{} bytes after the last element were not read; the header's counts may be too low",
            body.rest.len()
        ));
    }

    let mut verts = verts.ok_or("the file has no vertices")?.scalars;
    let has_faces = faces.is_some() || strips.is_some();
    let vertex_uvs = UV_NAMES.into_iter().filter(|_| has_faces).find_map(|names| verts.take(names));
    let mut parts = Parts::from_vertices(verts, context.origin)?;
    let mut others = faces.map(|faces| read_faces(faces, &mut parts)).transpose()?.unwrap_or_default();
    if let Some(strips) = strips {
        read_strips(strips, &mut parts, &mut others)?;
    }
    if let Some([u, v]) = vertex_uvs.filter(|_| parts.face_uvs.is_empty()) {
        parts.uvs = u.values().zip(v.values()).map(|(u, v)| [u as f32, v as f32]).collect();
        parts.face_uvs = parts.faces.clone();
    }
    paint(&mut parts, others, &header.texture_files, context)?;
    Ok(parts)
}

/// What polygons have besides their corners, repeated for each of their triangles.
#[derive(Default)]
struct Others {
    colors: Vec<[f32; 3]>,
    texture_numbers: Vec<f64>,
}

fn read_faces(mut rows: Rows<'_>, parts: &mut Parts) -> Parsed<Others> {
    let (indices, uvs, count) =
        (rows.take_indices("face")?, rows.lists.take(["texcoord"]), parts.verts.len());
    let in_range = |faces: &[[u32; 3]]| {
        (faces.as_flattened().iter().fold(0, |most, &index| index.max(most)) as usize) < count
    };
    let triangles = indices.words().filter(|_| !indices.kind.is_float() && uvs.is_none());
    match triangles
        .map(|row| columns::collect(indices.len(), row, in_range))
        .transpose()?
        .filter(|(_, fit)| !fit.contains(&false))
    {
        Some((faces, _)) => parts.faces = faces,
        None => read_polygons(&indices, uvs.as_ref().map(|[uvs]| uvs), parts)?,
    }

    fn repeated<T: Copy>(values: Vec<T>, indices: &Column<'_>) -> Vec<T> {
        values
            .into_iter()
            .enumerate()
            .flat_map(|(row, value)| std::iter::repeat_n(value, indices.row(row).len() - 2))
            .collect()
    }
    let numbers =
        rows.scalars.take(["texnumber"]).map_or_else(Vec::new, |[numbers]| numbers.values().collect());
    // Where vertices have colours, those of faces stay among the properties.
    let colors = if parts.colors.is_empty() { rows.scalars.take_colors()? } else { Vec::new() };
    parts.face_properties = rows.scalars.into_properties()?;
    for property in &mut parts.face_properties {
        property.values = repeated(std::mem::take(&mut property.values), &indices);
    }
    Ok(Others { colors: repeated(colors, &indices), texture_numbers: repeated(numbers, &indices) })
}

fn read_polygons(indices: &Column<'_>, uvs: Option<&Column<'_>>, parts: &mut Parts) -> Parsed<()> {
    let (mut fans, mut corners) = (Fans::default(), Vec::new());
    for row in 0..indices.len() {
        corners.clear();
        let read = indices
            .row(row)
            .try_for_each(|index| text::index(index, parts.verts.len()).map(|index| corners.push(index)));
        read.and_then(|()| fans.push(&corners, &mut parts.faces))
            .map_err(|problem| format!("face {row}: {problem}"))?;
        let Some(mut values) = uvs.map(|uvs| uvs.row(row)) else { continue };
        if values.len() == 2 * corners.len() {
            corners.iter_mut().zip(parts.uvs.len() as u32..).for_each(|(corner, own)| *corner = own);
            parts.uvs.extend(std::iter::from_fn(|| Some([values.next()? as f32, values.next()? as f32])));
            parts.face_uvs.extend(fan(&corners));
        }
        parts.face_uvs.resize(parts.faces.len(), [NO_UV; 3]);
    }
    fans.mend(&parts.verts, &mut parts.faces, &mut parts.face_uvs);
    Ok(())
}

fn read_strips(mut rows: Rows<'_>, parts: &mut Parts, others: &mut Others) -> Parsed<()> {
    let (indices, mut corners) = (rows.take_indices("tristrips")?, Vec::new());
    for row in 0..indices.len() {
        for index in indices.row(row).chain([-1.0]) {
            if index == -1.0 {
                // A repeated vertex only joins two strips.
                parts.faces.extend(strip(&corners).filter(|[a, b, c]| a != b && b != c && c != a));
                corners.clear();
            } else {
                corners.push(
                    text::index(index, parts.verts.len())
                        .map_err(|problem| format!("tristrips {row}: {problem}"))?,
                );
            }
        }
    }
    let count = parts.faces.len();
    extend(&mut parts.face_uvs, count, [NO_UV; 3]);
    extend(&mut others.colors, count, [1.0; 3]);
    parts.face_properties.iter_mut().for_each(|property| property.values.resize(count, f64::NAN));
    Ok(())
}

fn extend<T: Clone>(values: &mut Vec<T>, len: usize, filler: T) {
    if !values.is_empty() {
        values.resize(len, filler);
    }
}

/// Gives each face its texture if it has one, and otherwise its colour.
fn paint(
    parts: &mut Parts,
    others: Others,
    texture_files: &[Vec<u8>],
    context: &mut ReadContext<'_>,
) -> Parsed<()> {
    let texture_files = if parts.face_uvs.is_empty() { &[] } else { texture_files };
    let mut images = vec![None; texture_files.len()];
    for face in 0..if texture_files.is_empty() { others.colors.len() } else { parts.faces.len() } {
        let number = others
            .texture_numbers
            .get(face)
            .map_or(Some(0), |&number| (number >= 0.0).then_some(number as usize));
        let number = number.filter(|&number| number < images.len() && parts.face_uvs[face][0] != NO_UV);
        if let Some(number) = number.filter(|&number| images[number].is_none()) {
            let image = context
                .image_file(&texture_files[number], context.find(&texture_files[number], None).as_deref())?;
            images[number] = Some(
                image.map(|image| parts.maps.add_image(&image, [1.0; 3], PaddingMode::Repeat)).transpose()?,
            );
        }
        let image = number.and_then(|number| images[number].flatten());
        let map =
            image.unwrap_or_else(|| parts.maps.plain(others.colors.get(face).copied().unwrap_or([1.0; 3])));
        parts.maps.of_faces.push(map);
    }
    Ok(())
}
