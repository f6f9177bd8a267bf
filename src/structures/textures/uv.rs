//! Image textures, placed by UV coordinates.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Pyramid;
use crate::array::{Array, Data, Mirrored, axes, ensure_shape, gather_rows};
use crate::device::{cached, host};
use crate::error::ensure;
use crate::structures::Ragged;
use crate::structures::topology::{read_corner_list, read_corners, split_in_four, to_packed_indices};
use crate::{Error, Result};

/// How a map is read between its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SamplingMode {
    /// The four texels around the sample, blended.
    #[default]
    Bilinear,
    /// The nearest texel. It gives no gradient to the UV coordinates.
    Nearest,
    /// Bilinear samples of the two mipmaps whose texels are nearest a pixel's size, blended. Distant
    /// maps then do not shimmer, and every texel under a pixel gets a gradient. Where there is no pixel,
    /// as when sampling points, it is bilinear.
    Trilinear,
}

/// What a map holds outside UV coordinates 0 to 1. It applies to each sample, not to each vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PaddingMode {
    /// The texels at its edge.
    #[default]
    Border,
    /// Zeros.
    Zeros,
    /// Mirror images of itself.
    Reflection,
    /// Copies of itself.
    Repeat,
}

/// Images, and the UV coordinates that place them on faces. UV (0, 0) is a map's bottom left.
///
/// Each face names its own map, so a mesh may use several, of any sizes. Selecting or repeating
/// meshes shares the maps and copies none. The defaults are PyTorch3D's: bilinear sampling, border
/// padding and `align_corners`.
#[derive(Debug)]
pub struct TexturesUv<A: Data = Array> {
    /// `[Σ(H * W), C]`: the texels of all maps.
    texels: A,
    /// `[ΣU, 2]`: the UV coordinates.
    uvs: A,
    /// For each face, its three rows of `uvs` and its map.
    pub(crate) faces: Mirrored,
    /// For each map, its first row of `texels`, its width, its height and its padding mode.
    pub(crate) maps: Mirrored,
    pub(crate) sampling: SamplingMode,
    pub(crate) align_corners: bool,
    /// Made from `maps` at first use.
    pyramid: Arc<OnceLock<Pyramid>>,
    /// An identity that is shared by textures with the same maps and coordinates, so that joining them copies those
    /// only once. Anything that changes them makes a new one.
    source: Arc<()>,
}

impl<A: Data> TexturesUv<A> {
    /// One map per mesh: `maps [N, H, W, C]`, and for each mesh `verts_uvs [U, 2]` and integer
    /// `faces_uvs [F, 3]`, which index them.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    /// let triangle = Meshes::from_triangles(corners, &[[0, 1, 2]], &device)?;
    ///
    /// let map = Array::full(&[1, 8, 8, 3], 0.5, &device)?;
    /// let uvs = triangle.verts_packed().narrow(1, 0, 2)?;
    /// let triangle = triangle.with_textures(TexturesUv::new(&map, &[uvs], &[triangle.faces_packed()?])?)?;
    /// assert_eq!(triangle.textures().map(|textures| textures.channels()), Some(3));
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if a list does not have one array for each map, if a map has no texels or
    /// channels, if an index is out of range, or if the maps and the coordinates are on different devices.
    pub fn new(maps: &A, verts_uvs: &[A], faces_uvs: &[A]) -> Result<Self> {
        let [batch, height, width, channels] = ensure_shape("maps", maps, axes!["N", "H", "W", "C"])?;
        for (argument, got) in [("verts_uvs", verts_uvs.len()), ("faces_uvs", faces_uvs.len())] {
            ensure!(got == batch, argument, "expected one array for each of {batch} maps, got {got}");
        }

        let (uvs_layout, uvs) = Ragged::pack("verts_uvs", verts_uvs, 2)?;
        let (faces_layout, mut corners) = read_corner_list("faces_uvs", faces_uvs)?;
        to_packed_indices("faces_uvs", "UV coordinates", &mut corners, &faces_layout, &uvs_layout)?;

        let texels = maps.reshape(&[batch * height * width, channels])?;
        Self::assemble(texels, &vec![[width, height]; batch], uvs, &corners, faces_layout.owners()?.host())
    }

    /// Makes the textures from any number of `[H, W, C]` maps, `verts_uvs [U, 2]`, integer `faces_uvs [F, 3]` that
    /// index those, and the index of each face's map.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does, if there are no maps or they differ in number of channels, or unless
    /// `face_maps` names one of them for each face.
    pub fn from_maps(maps: &[A], verts_uvs: &A, faces_uvs: &A, face_maps: &[usize]) -> Result<Self> {
        let [count, _] = ensure_shape("verts_uvs", verts_uvs, axes!["U", 2])?;
        let mut corners = read_corners("faces_uvs", faces_uvs)?;
        let faces = corners.len();
        let faces_layout = Ragged::new("faces_uvs", [faces])?;
        let uvs_layout = Ragged::new("verts_uvs", [count])?;
        to_packed_indices("faces_uvs", "UV coordinates", &mut corners, &faces_layout, &uvs_layout)?;

        ensure!(
            face_maps.len() == faces,
            "face_maps",
            "expected one for each of {faces} faces, got {}",
            face_maps.len()
        );
        if let Some(face) = face_maps.iter().position(|&map| map >= maps.len()) {
            let problem =
                format_args!("face {face} uses map {}, and there are {}", face_maps[face], maps.len());
            return Err(Error::invalid("face_maps", problem));
        }
        ensure!(!maps.is_empty(), "maps", "expected at least one");

        let (mut sizes, mut rows) = (Vec::new(), Vec::new());
        for (index, map) in maps.iter().enumerate() {
            let [height, width, channels] =
                ensure_shape(&format!("maps[{index}]"), map, axes!["H", "W", "C"])?;
            sizes.push([width, height]);
            rows.push(map.reshape(&[height * width, channels])?);
        }
        let face_maps: Vec<u32> = face_maps.iter().map(|&map| map as u32).collect();
        let (_, texels) = Ragged::pack("maps", &rows, "C")?;
        Self::assemble(texels, &sizes, verts_uvs.share(), &corners, &face_maps)
    }

    /// Makes the textures from indices that the caller has checked. `sizes` has the `[width, height]` of each map,
    /// whose texels follow one another in `texels`.
    pub(crate) fn assemble(
        texels: A,
        sizes: &[[usize; 2]],
        uvs: A,
        corners: &[[u32; 3]],
        face_maps: &[u32],
    ) -> Result<Self> {
        let layout = Ragged::new("maps", sizes.iter().map(|[width, height]| width * height))?;
        ensure!(
            layout.lens().all(|len| len > 0) && texels.shape()[1] > 0,
            "maps",
            "a map has no texels or no channels"
        );
        uvs.ensure_on("verts_uvs", &texels.location()?)?;

        let map = |(texels, [width, height]): (std::ops::Range<usize>, &[usize; 2])| {
            [texels.start as u32, *width as u32, *height as u32, PaddingMode::default() as u32]
        };
        Ok(Self {
            texels,
            uvs,
            faces: Mirrored::rows(host::generated(corners.len(), |face| {
                let [a, b, c] = corners[face];
                [a, b, c, face_maps[face]]
            })?),
            maps: Mirrored::rows(layout.ranges().zip(sizes).map(map).collect()),
            sampling: SamplingMode::default(),
            align_corners: true,
            pyramid: Arc::default(),
            source: Arc::default(),
        })
    }

    /// Sets how maps are read between texels.
    pub fn with_sampling(self, sampling: SamplingMode) -> Self {
        Self { sampling, ..self }
    }

    /// Sets the padding of every map.
    pub fn with_padding(self, padding: PaddingMode) -> Self {
        self.with_paddings(std::iter::repeat(padding))
    }

    /// Sets the padding of each map in turn. `paddings` must have at least one for each.
    pub(crate) fn with_paddings(self, paddings: impl Iterator<Item = PaddingMode>) -> Self {
        let maps = self.map_rows().iter().zip(paddings);
        let maps = maps.map(|(&[start, width, height, _], padding)| [start, width, height, padding as u32]);
        Self { maps: Mirrored::rows(maps.collect()), pyramid: Arc::default(), source: Arc::default(), ..self }
    }

    /// Sets whether UV 0 and 1 are the centres of a map's outer texels, or their outer edges.
    pub fn with_align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }

    /// The same textures with new values, shaped like [`texels`](Self::texels), as when fitting them.
    ///
    /// # Errors
    ///
    /// Fails if `texels` have another number of rows, or no channels.
    pub fn with_texels(self, texels: &A) -> Result<Self> {
        let [_, channels] = ensure_shape("texels", texels, axes![self.texels.shape()[0], "C"])?;
        ensure!(channels > 0, "texels", "expected at least one channel");
        Ok(Self { texels: texels.share(), source: Arc::default(), ..self })
    }

    /// The same textures with new coordinates, shaped like [`verts_uvs`](Self::verts_uvs).
    pub fn with_verts_uvs(self, verts_uvs: &A) -> Result<Self> {
        ensure_shape("verts_uvs", verts_uvs, axes![self.uvs.shape()[0], 2])?;
        Ok(Self { uvs: verts_uvs.share(), source: Arc::default(), ..self })
    }

    /// `[Σ(H * W), C]`: every map, row by row from the top.
    pub fn texels(&self) -> &A {
        &self.texels
    }

    /// Each map, as `[H, W, C]`.
    pub fn maps(&self) -> Result<Vec<A>> {
        let map = |row: &[u32; 4]| {
            let [start, width, height, _] = row.map(|value| value as usize);
            self.texels.narrow(0, start, height * width)?.reshape(&[height, width, self.texels.shape()[1]])
        };
        self.map_rows().iter().map(map).collect()
    }

    /// `[ΣU, 2]`: the UV coordinates.
    pub fn verts_uvs(&self) -> &A {
        &self.uvs
    }

    /// `[ΣF, 3]` indices into [`verts_uvs`](Self::verts_uvs).
    pub fn faces_uvs(&self) -> Result<A> {
        A::from_array(&self.faces.on(&self.uvs.location()?)?.narrow(1, 0, 3)?)
    }

    /// The map of each packed face.
    pub fn face_maps(&self) -> Vec<usize> {
        self.face_rows().iter().map(|face| face[3] as usize).collect()
    }

    /// Returns one map's rows of `texels`, its width and height, and its padding.
    pub(crate) fn map(&self, index: usize) -> (std::ops::Range<usize>, [usize; 2], PaddingMode) {
        use PaddingMode::{Border, Reflection, Repeat, Zeros};
        let [start, width, height, padding] = self.map_rows()[index].map(|value| value as usize);
        (start..start + width * height, [width, height], [Border, Zeros, Reflection, Repeat][padding])
    }

    /// The layout of the mipmaps.
    pub(crate) fn pyramid(&self) -> Result<&Pyramid> {
        cached(&self.pyramid, || Pyramid::new(self.map_rows(), self.texels.shape()[0]))
    }

    /// Whether any map has this padding.
    pub(crate) fn uses(&self, padding: PaddingMode) -> bool {
        self.map_rows().iter().any(|map| map[3] == padding as u32)
    }

    /// Returns the number of faces, after checking that the arrays still have the shapes that the maps need.
    pub(super) fn checked_faces(&self) -> Result<usize> {
        let texels = self.map_rows().last().map_or(0, |[start, width, height, _]| start + width * height);
        ensure_shape("texels", &self.texels, axes![texels as usize, "C"])?;
        ensure_shape("verts_uvs", &self.uvs, axes!["U", 2])?;
        Ok(self.face_rows().len())
    }

    /// The textures of these packed faces. They share the maps and the coordinates.
    pub(super) fn subset(&self, faces: impl ExactSizeIterator<Item = usize>) -> Result<Self> {
        let faces = host::collected(faces.len(), faces.map(|face| self.face_rows()[face]))?;
        Ok(Self { faces: Mirrored::rows(faces), ..self.clone() })
    }

    /// The textures of faces that [`Topology::split_faces`](crate::structures::Topology::split_faces) has split.
    pub(crate) fn split_faces(&self, layout: &Ragged) -> Result<Self> {
        // Each face gets three new coordinates: the midpoint of the side opposite each corner.
        let device = self.uvs.location()?;
        let ends = |step: usize| {
            let corners = |face: &[u32; 4]| [0, 1, 2].map(|corner| face[(corner + step) % 3] as usize);
            let rows = Mirrored::indices(self.face_rows().iter().flat_map(corners))?;
            gather_rows(&self.uvs, &rows.on(&device)?)
        };
        let midpoints = ends(1)?.add(&ends(2)?)?.affine(0.5, 0.0)?;
        let uvs = A::concat(&[&self.uvs, &midpoints], 0)?;

        let first_midpoint = self.uvs.shape()[0];
        let with_midpoints = |face: usize| {
            let [a, b, c, _] = self.face_rows()[face];
            ([a, b, c], [0, 1, 2].map(|corner| (first_midpoint + 3 * face + corner) as u32))
        };
        let mut faces = Vec::new();
        for range in layout.ranges() {
            let corners = split_in_four(&host::all_of(range.clone().map(with_midpoints))?)?;
            host::reserve(&mut faces, corners.len())?;

            // A mesh's new faces are four runs in the order of its old ones, whose maps they keep.
            let maps = self.face_rows()[range].iter().map(|&[.., map]| map).cycle();
            faces.extend(corners.into_iter().zip(maps).map(|([a, b, c], map)| [a, b, c, map]));
        }
        Ok(Self { uvs, faces: Mirrored::rows(faces), source: Arc::default(), ..self.clone() })
    }

    /// Joins textures that have the same sampling and alignment. Parts with one `source` share their maps and
    /// coordinates in the result.
    pub(super) fn join(parts: &[&Self]) -> Result<Self> {
        let mut faces = Vec::new();
        let mut maps = Vec::new();
        let (mut first_uv, mut first_texel) = (0, 0);
        let mut sources = Vec::new();
        let mut shifts_by_source = HashMap::new();

        for &part in parts {
            // What to add to each column of this part's faces. The first part of each source also adds its maps.
            let shifts = *shifts_by_source.entry(Arc::as_ptr(&part.source)).or_insert_with(|| {
                let shifts = [first_uv, first_uv, first_uv, maps.len() as u32];
                let moved =
                    |&[start, width, height, mode]: &[u32; 4]| [start + first_texel, width, height, mode];
                maps.extend(part.map_rows().iter().map(moved));
                first_uv += part.uvs.shape()[0] as u32;
                first_texel += part.texels.shape()[0] as u32;
                sources.push(part);
                shifts
            });

            host::reserve(&mut faces, part.face_rows().len())?;
            faces.extend(
                part.face_rows().iter().map(|face| [0, 1, 2, 3].map(|column| face[column] + shifts[column])),
            );
        }

        Ok(Self {
            texels: A::concat(&Vec::from_iter(sources.iter().map(|part| &part.texels)), 0)?,
            uvs: A::concat(&Vec::from_iter(sources.iter().map(|part| &part.uvs)), 0)?,
            faces: Mirrored::rows(faces),
            maps: Mirrored::rows(maps),
            pyramid: Arc::default(),
            source: Arc::default(),
            ..*parts[0]
        })
    }

    pub(super) fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<TexturesUv<B>> {
        Ok(self.with_data(map(&self.texels)?, map(&self.uvs)?))
    }

    /// The same faces, maps and settings over other arrays, with a new `source`.
    fn with_data<B: Data>(&self, texels: B, uvs: B) -> TexturesUv<B> {
        let Self { sampling, align_corners, .. } = *self;
        TexturesUv {
            texels,
            uvs,
            faces: self.faces.clone(),
            maps: self.maps.clone(),
            pyramid: Arc::clone(&self.pyramid),
            source: Arc::default(),
            sampling,
            align_corners,
        }
    }

    fn face_rows(&self) -> &[[u32; 4]] {
        self.faces.host()
    }

    fn map_rows(&self) -> &[[u32; 4]] {
        self.maps.host()
    }
}

impl<A: Data> Clone for TexturesUv<A> {
    fn clone(&self) -> Self {
        Self { source: Arc::clone(&self.source), ..self.with_data(self.texels.share(), self.uvs.share()) }
    }
}
