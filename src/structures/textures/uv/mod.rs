//! Image textures, placed by UV coordinates.

mod batch;
mod style;
mod table;

use std::sync::Arc;

pub(crate) use style::MapStyle;
pub use style::{AlphaMode, PaddingMode, SamplingMode};
use table::MapTable;

use crate::array::{Array, Data, Mirrored, axes, ensure_shape};
use crate::device::host;
use crate::error::ensure;
use crate::structures::Ragged;
use crate::structures::topology::{read_corner_list, read_corners, to_packed_indices};
use crate::{Error, Result};

/// Images, and the UV coordinates that place them on faces. UV (0, 0) is a map's bottom left.
///
/// Each face names its own map, so a mesh may use several, of any sizes. Selecting or repeating
/// meshes shares the maps and copies none. The defaults are PyTorch3D's: bilinear sampling, border
/// padding and `align_corners`. Loaded textures have the settings that their format defines.
#[derive(Debug)]
pub struct TexturesUv<A: Data = Array> {
    /// `[Σ(H * W), C]`: the texels of all maps.
    texels: A,
    /// `[ΣU, 2]`: the UV coordinates.
    uvs: A,
    /// `[Σ(H * W), 1]`: the alpha of each texel.
    opacities: Option<A>,
    /// `[ΣU, 4]`: a linear RGBA factor that goes with each UV coordinate.
    tints: Option<A>,
    /// For each face, its three rows of `uvs` and its map.
    pub(crate) faces: Mirrored,
    pub(crate) maps: Arc<MapTable>,
    pub(crate) sampling: SamplingMode,
    pub(crate) align_corners: bool,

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
        let maps = MapTable::new(sizes, vec![MapStyle::default(); sizes.len()])?;
        ensure!(
            !sizes.as_flattened().contains(&0) && texels.shape()[1] > 0,
            "maps",
            "a map has no texels or no channels"
        );
        uvs.ensure_on("verts_uvs", &texels.location()?)?;

        Ok(Self {
            texels,
            uvs,
            opacities: None,
            tints: None,
            faces: Mirrored::rows(host::generated(corners.len(), |face| {
                let [a, b, c] = corners[face];
                [a, b, c, face_maps[face]]
            })?),
            maps,
            sampling: SamplingMode::default(),
            align_corners: true,
            source: Arc::default(),
        })
    }

    /// Sets how maps are read between texels.
    ///
    /// A file can ask that one of its maps be magnified without filtering. Such a map keeps that under
    /// [`SamplingMode::Trilinear`], which only adds the filtering of minified maps.
    pub fn with_sampling(self, sampling: SamplingMode) -> Self {
        let textures = Self { sampling, ..self };
        if sampling == SamplingMode::Trilinear || !textures.has_nearest_maps() {
            return textures;
        }
        textures.restyled(|_, style| MapStyle { is_nearest: false, ..style })
    }

    /// Sets the padding of every map.
    pub fn with_padding(self, padding: PaddingMode) -> Self {
        self.with_padding_per_axis(padding, padding)
    }

    /// Sets the padding of every map along u, and along v.
    pub fn with_padding_per_axis(self, along_u: PaddingMode, along_v: PaddingMode) -> Self {
        self.restyled(|_, style| MapStyle { padding: [along_u, along_v], ..style })
    }

    /// The same textures with `opacities [Σ(H * W), 1]` from 0 to 1, one for each of the [`texels`](Self::texels), and
    /// with this mode for every map. [`manual::rendering`](crate::manual::rendering#transparency) says how they are drawn.
    ///
    /// ```
    /// use ferro3d::AlphaMode;
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    /// let triangle = Meshes::from_triangles(corners, &[[0, 1, 2]], &device)?;
    /// let map = Array::full(&[1, 8, 8, 3], 0.5, &device)?;
    /// let textures = TexturesUv::new(&map, &[triangle.verts_packed().narrow(1, 0, 2)?], &[triangle.faces_packed()?])?;
    /// let glass = textures.with_opacities(&Array::full(&[8 * 8, 1], 0.25, &device)?, AlphaMode::Blend)?;
    ///
    /// let renderer = MeshRenderer::new(16, HardPhongShader::default());
    /// let image = renderer.render(&triangle.with_textures(glass)?, &Cameras::orbit(3.0, 0.0, 0.0, &device)?)?;
    /// let [.., alpha] = image.to_rows::<f32, 4>()?[7 * 16 + 8];
    /// assert!((alpha - 0.25).abs() < 1e-4);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `opacities` have another shape or are on another device, or if a mask's cutoff is NaN.
    pub fn with_opacities(self, opacities: &A, mode: AlphaMode) -> Result<Self> {
        ensure_shape("opacities", opacities, axes![self.maps.texel_count, 1])?;
        opacities.ensure_on("opacities", &self.texels.location()?)?;
        ensure!(
            !matches!(mode, AlphaMode::Mask { cutoff } if cutoff.is_nan()),
            "mode",
            "has a cutoff that is NaN"
        );
        let textures = Self { opacities: Some(opacities.share()), ..self };
        Ok(textures.restyled(|_, style| MapStyle { alpha: mode, ..style }))
    }

    /// The same textures with `tints [ΣU, 4]`, one for each of the [`verts_uvs`](Self::verts_uvs). They are glTF's
    /// vertex colours: linear RGBA factors that are interpolated across each face, and multiply the light that an sRGB
    /// texel stands for, and its opacity. Their RGB applies only to maps of three channels.
    ///
    /// # Errors
    ///
    /// Fails if `tints` have another shape, or are on another device.
    pub fn with_tints(self, tints: &A) -> Result<Self> {
        ensure_shape("tints", tints, axes![self.uvs.shape()[0], 4])?;
        tints.ensure_on("tints", &self.texels.location()?)?;
        Ok(Self { tints: Some(tints.share()), source: Arc::default(), ..self })
    }

    /// Gives each map the style that `change` makes of its index and its old style.
    pub(crate) fn restyled(self, change: impl Fn(usize, MapStyle) -> MapStyle) -> Self {
        Self { maps: self.maps.restyled(change), source: Arc::default(), ..self }
    }

    /// Whether any map has asked for itself to be magnified without filtering.
    pub(crate) fn has_nearest_maps(&self) -> bool {
        self.maps.styles.iter().any(|style| style.is_nearest)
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
        let map = |map: usize| {
            let [width, height] = self.maps.size(map);
            let texels = self.texels.narrow(0, self.maps.texels(map).start, height * width)?;
            texels.reshape(&[height, width, self.texels.shape()[1]])
        };
        (0..self.maps.len()).map(map).collect()
    }

    /// The padding of each of the [`maps`](Self::maps), along u and along v.
    pub fn map_paddings(&self) -> Vec<[PaddingMode; 2]> {
        self.maps.styles.iter().map(|style| style.padding).collect()
    }

    /// How each of the [`maps`](Self::maps) is sampled where it is magnified. A file may ask for the nearest texel in
    /// some of its maps.
    pub fn map_samplings(&self) -> Vec<SamplingMode> {
        let sampling_of =
            |style: &MapStyle| if style.is_nearest { SamplingMode::Nearest } else { self.sampling };
        self.maps.styles.iter().map(sampling_of).collect()
    }

    /// `[Σ(H * W), 1]`: the opacity of each texel, if they have any.
    pub fn opacities(&self) -> Option<&A> {
        self.opacities.as_ref()
    }

    /// `[ΣU, 4]`: the factors of [`with_tints`](Self::with_tints), if there are any.
    pub fn tints(&self) -> Option<&A> {
        self.tints.as_ref()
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

    /// Returns the number of faces, after checking that the arrays still have the shapes that the maps need.
    pub(super) fn checked_faces(&self) -> Result<usize> {
        ensure_shape("texels", &self.texels, axes![self.maps.texel_count, "C"])?;
        let [uv_count, _] = ensure_shape("verts_uvs", &self.uvs, axes!["U", 2])?;
        if let Some(opacities) = &self.opacities {
            ensure_shape("opacities", opacities, axes![self.maps.texel_count, 1])?;
        }
        if let Some(tints) = &self.tints {
            ensure_shape("tints", tints, axes![uv_count, 4])?;
        }
        Ok(self.face_rows().len())
    }

    /// The same faces, maps and settings, after `map` has been applied to each array.
    pub(super) fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<TexturesUv<B>> {
        Ok(TexturesUv {
            texels: map(&self.texels)?,
            uvs: map(&self.uvs)?,
            opacities: self.opacities.as_ref().map(map).transpose()?,
            tints: self.tints.as_ref().map(map).transpose()?,
            faces: self.faces.clone(),
            maps: Arc::clone(&self.maps),
            sampling: self.sampling,
            align_corners: self.align_corners,
            source: Arc::default(),
        })
    }

    fn face_rows(&self) -> &[[u32; 4]] {
        self.faces.host()
    }
}

impl<A: Data> Clone for TexturesUv<A> {
    fn clone(&self) -> Self {
        Self {
            texels: self.texels.share(),
            uvs: self.uvs.share(),
            opacities: self.opacities.as_ref().map(A::share),
            tints: self.tints.as_ref().map(A::share),
            faces: self.faces.clone(),
            maps: Arc::clone(&self.maps),
            source: Arc::clone(&self.source),
            ..*self
        }
    }
}
