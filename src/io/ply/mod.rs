//! Stanford PLY: meshes and clouds, with their other properties.

mod body;
mod header;
mod write;

pub(super) use write::write;

use super::columns::{self, Column};
use super::context::ReadContext;
use super::maps;
use super::parts::{NO_UV, Parts};
use super::polygons::{Fans, fan, strip};
use super::splats::compressed_ply;
use super::table::Table;
use super::{Parsed, problems, text};
use crate::PaddingMode;
use crate::structures::MapStyle;
use body::Body;
use header::Header;

/// The names that files give to the texture coordinates of a vertex.
const UV_NAMES: [[&str; 2]; 4] =
    [["s", "t"], ["u", "v"], ["texture_u", "texture_v"], ["texture_s", "texture_t"]];
/// The index that ends one triangle strip and starts the next.
const STRIP_RESTART: f64 = -1.0;
const WHITE: [f32; 3] = [1.0; 3];

/// The columns of one element, with its scalar properties apart from its lists.
struct Rows<'a> {
    scalars: Table<'a>,
    lists: Table<'a>,
}

impl<'a> Rows<'a> {
    /// Removes the list of vertex indices, which has two usual names.
    fn take_indices(&mut self, element: &str) -> Parsed<Column<'a>> {
        for name in ["vertex_indices", "vertex_index"] {
            if let Some([indices]) = self.lists.take([name]) {
                return Ok(indices);
            }
        }
        Err(format!("element {element:?} has no list called vertex_indices"))
    }
}

/// The elements that make up a model. Any others are read and dropped.
#[derive(Default)]
struct Elements<'a> {
    verts: Option<Rows<'a>>,
    faces: Option<Rows<'a>>,
    strips: Option<Rows<'a>>,
    /// The two other elements of compressed splats.
    chunks: Option<Rows<'a>>,
    harmonics: Option<Rows<'a>>,
}

/// What chooses the map of each triangle. A list is empty if the file has no such values.
#[derive(Default)]
struct FaceMaterials {
    colors: Vec<[f32; 3]>,
    /// Indices among the header's texture files.
    texture_numbers: Vec<f64>,
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let (header, data) = header::parse(file)?;
    let Elements { verts, faces, strips, chunks, harmonics } =
        read_elements(&header, data, file.len(), context)?;

    let mut verts = verts.ok_or("the file has no vertices")?.scalars;
    let is_antialiased = header.is_antialiased;
    if compressed_ply::is_packed(&verts) {
        let [chunks, harmonics] = [chunks, harmonics].map(|rows| rows.map(|rows| rows.scalars));
        return Ok(Parts { is_antialiased, ..compressed_ply::parse(chunks, verts, harmonics, context)? });
    }

    // In a cloud, columns with these names stay as ordinary properties.
    let has_faces = faces.is_some() || strips.is_some();
    let vertex_uvs = if has_faces { UV_NAMES.into_iter().find_map(|names| verts.take(names)) } else { None };
    let mut parts =
        if has_faces { Parts::from_vertices(verts, context)? } else { Parts::from_points(verts, context)? };

    let mut materials = match faces {
        Some(faces) => read_faces(faces, &mut parts)?,
        None => FaceMaterials::default(),
    };
    if let Some(strips) = strips {
        read_strips(strips, &mut parts, &mut materials)?;
    }

    // The texture coordinates of faces take precedence over those of vertices.
    if let Some([u, v]) = vertex_uvs
        && parts.face_uvs.is_empty()
    {
        parts.uvs = u.values().zip(v.values()).map(|(u, v)| [u as f32, v as f32]).collect();
        parts.face_uvs = parts.faces.clone();
    }
    assign_maps(&mut parts, materials, &header.texture_files, context)?;
    Ok(Parts { is_antialiased, ..parts })
}

/// Reads every element that the header announces from `data`, the bytes after it.
fn read_elements<'a>(
    header: &Header,
    data: &'a [u8],
    file_len: usize,
    context: &mut ReadContext<'_>,
) -> Parsed<Elements<'a>> {
    let mut body = Body { rest: data, encoding: header.encoding };
    let mut elements = Elements::default();
    for element in header.elements.iter().filter(|element| element.count > 0) {
        // gsplat announces the harmonics of compressed splats even if they have none.
        if element.fields.is_empty() && element.name == "sh" {
            continue;
        }
        if element.fields.is_empty() {
            return Err(format!("in the header, element {:?} has no properties", element.name));
        }
        // A count that the file is too short for is left to `Body::columns`, which reports it as truncation.
        let count_of =
            |name: &str| if element.name == name && element.count <= file_len { element.count } else { 0 };
        context.ensure_within_limits(count_of("vertex"), count_of("face"))?;

        let mut rows = Rows { scalars: Table(Vec::new()), lists: Table(Vec::new()) };
        for (field, column) in element.fields.iter().zip(body.columns(element)?) {
            let table = if field.length.is_some() { &mut rows.lists } else { &mut rows.scalars };
            table.0.push((field.name.clone(), column));
        }

        let slot = match element.name.as_str() {
            "vertex" => &mut elements.verts,
            "face" => &mut elements.faces,
            "tristrips" => &mut elements.strips,
            "chunk" if elements.chunks.is_none() => &mut elements.chunks,
            "sh" if elements.harmonics.is_none() => &mut elements.harmonics,
            _ => continue,
        };
        if slot.is_some() {
            return Err(format!("the header has two elements called {:?}", element.name));
        }
        *slot = Some(rows);
    }

    if !body.rest.trim_ascii().is_empty() {
        context.warn(problems::bytes_after_last("element", body.rest.len()));
    }
    Ok(elements)
}

/// Reads the `face` element into the triangles, texture coordinates and face properties of `parts`.
fn read_faces(mut rows: Rows<'_>, parts: &mut Parts) -> Parsed<FaceMaterials> {
    let indices = rows.take_indices("face")?;
    let uvs = rows.lists.take(["texcoord"]).map(|[uvs]| uvs);
    if uvs.is_none()
        && let Some(triangles) = copy_triangles(&indices, parts.verts.len())?
    {
        parts.faces = triangles;
    } else {
        read_polygons(&indices, uvs.as_ref(), parts)?;
    }

    let texture_numbers = match rows.scalars.take(["texnumber"]) {
        Some([numbers]) => numbers.values().collect(),
        None => Vec::new(),
    };
    // If the vertices have colours, those of the faces stay among the properties.
    let colors = if parts.colors.is_empty() { rows.scalars.take_colors()? } else { Vec::new() };
    parts.face_properties = rows.scalars.into_properties()?;
    for property in &mut parts.face_properties {
        property.values = per_triangle(std::mem::take(&mut property.values), &indices);
    }
    Ok(FaceMaterials {
        colors: per_triangle(colors, &indices),
        texture_numbers: per_triangle(texture_numbers, &indices),
    })
}

/// The fast path for faces that are all triangles of little-endian 32-bit integers, which are copied in parallel.
///
/// It returns `None` for any other faces, and if an index is out of range, which [`read_polygons`] then reports.
fn copy_triangles(indices: &Column<'_>, vertex_count: usize) -> Parsed<Option<Vec<[u32; 3]>>> {
    let Some(read_row) = indices.word_reader().filter(|_| !indices.kind.is_float()) else { return Ok(None) };
    let is_in_range = |faces: &[[u32; 3]]| {
        let greatest = faces.as_flattened().iter().fold(0, |greatest, &index| index.max(greatest));
        (greatest as usize) < vertex_count
    };
    let (faces, runs_in_range) = columns::collect(indices.len(), read_row, is_in_range)?;
    Ok(if runs_in_range.contains(&false) { None } else { Some(faces) })
}

/// Repeats the value of each polygon once for each of its triangles.
fn per_triangle<T: Copy>(values: Vec<T>, indices: &Column<'_>) -> Vec<T> {
    let repeat = |(polygon, value)| std::iter::repeat_n(value, indices.row(polygon).len() - 2);
    values.into_iter().enumerate().flat_map(repeat).collect()
}

/// Reads and triangulates polygons of any size. `uvs` holds u and v for each corner of each polygon.
fn read_polygons(indices: &Column<'_>, uvs: Option<&Column<'_>>, parts: &mut Parts) -> Parsed<()> {
    let mut fans = Fans::default();
    let mut corners = Vec::new();
    for row in 0..indices.len() {
        let in_face = |problem: String| format!("face {row}: {problem}");
        corners.clear();
        for index in indices.row(row) {
            corners.push(text::index(index, parts.verts.len()).map_err(in_face)?);
        }
        fans.push(&corners, &mut parts.faces).map_err(in_face)?;

        let Some(uvs) = uvs else { continue };
        let mut values = uvs.row(row);
        if values.len() == 2 * corners.len() {
            // Every corner gets a texture coordinate of its own, and `corners` is reused for their indices.
            for (corner, uv_index) in corners.iter_mut().zip(parts.uvs.len() as u32..) {
                *corner = uv_index;
            }
            while let (Some(u), Some(v)) = (values.next(), values.next()) {
                parts.uvs.push([u as f32, v as f32]);
            }
            parts.face_uvs.extend(fan(&corners));
        }
        parts.face_uvs.resize(parts.faces.len(), [NO_UV; 3]);
    }
    fans.finish(parts, &mut []);
    Ok(())
}

/// Appends the triangles of the `tristrips` element to `parts`.
fn read_strips(mut rows: Rows<'_>, parts: &mut Parts, materials: &mut FaceMaterials) -> Parsed<()> {
    let indices = rows.take_indices("tristrips")?;
    let mut corners = Vec::new();
    for row in 0..indices.len() {
        let in_row = |problem: String| format!("tristrips {row}: {problem}");
        for index in indices.row(row).chain([STRIP_RESTART]) {
            if index == STRIP_RESTART {
                // A triangle with a repeated vertex is only there to join two strips.
                parts.faces.extend(strip(&corners).filter(|[a, b, c]| a != b && b != c && c != a));
                corners.clear();
            } else {
                corners.push(text::index(index, parts.verts.len()).map_err(in_row)?);
            }
        }
    }

    // The new triangles have none of the values that those of the `face` element may have.
    let face_count = parts.faces.len();
    pad_unless_empty(&mut parts.face_uvs, face_count, [NO_UV; 3]);
    pad_unless_empty(&mut materials.colors, face_count, WHITE);
    for property in &mut parts.face_properties {
        property.values.resize(face_count, f64::NAN);
    }
    Ok(())
}

fn pad_unless_empty<T: Clone>(values: &mut Vec<T>, len: usize, filler: T) {
    if !values.is_empty() {
        values.resize(len, filler);
    }
}

/// Gives each face its texture image if it has one, and otherwise its colour. Only images that are used are read.
fn assign_maps(
    parts: &mut Parts,
    materials: FaceMaterials,
    texture_files: &[Vec<u8>],
    context: &mut ReadContext<'_>,
) -> Parsed<()> {
    let texture_files = if parts.face_uvs.is_empty() { &[] } else { texture_files };
    let face_count = if texture_files.is_empty() { materials.colors.len() } else { parts.faces.len() };
    // An entry is `None` until its file is tried, and `Some(None)` if the file could not be read.
    let mut image_maps: Vec<Option<Option<u32>>> = vec![None; texture_files.len()];

    for face in 0..face_count {
        // A face without a number uses the first image, and one with a negative number uses none.
        let number = materials.texture_numbers.get(face).copied().unwrap_or(0.0);
        let file = number as usize;
        let mut image_map = None;
        if number >= 0.0 && file < texture_files.len() && parts.face_uvs[face][0] != NO_UV {
            if image_maps[file].is_none() {
                image_maps[file] = Some(load_texture(&texture_files[file], parts, context)?);
            }
            image_map = image_maps[file].flatten();
        }

        let map = match image_map {
            Some(map) => map,
            None => parts.maps.plain(materials.colors.get(face).copied().unwrap_or(WHITE)),
        };
        parts.maps.of_faces.push(map);
    }
    Ok(())
}

/// Adds the image of this name to the maps of `parts`. It returns `None`, after a warning, if it cannot be read.
fn load_texture(name: &[u8], parts: &mut Parts, context: &mut ReadContext<'_>) -> Parsed<Option<u32>> {
    let path = context.find(name, None);
    let Some(image) = context.image_file(name, path.as_deref())? else { return Ok(None) };
    parts.maps.add_image(&image, maps::from_bytes, MapStyle::padded(PaddingMode::Repeat)).map(Some)
}
