//! The slow, obvious rasterizer: every face against every pixel, in `f64`, by ordinary barycentrics.

use ferro3d::glam::{DVec2, DVec3};
use ferro3d::{Fragments, ImageSize, Meshes, RasterizationSettings, rasterize_meshes};

use crate::Outcome;

#[derive(Clone, Copy, Debug)]
pub struct Oracle {
    pub size: ImageSize,
    pub layers: usize,
    pub blur: f32,
    pub perspective: bool,
    pub clip: bool,
    pub cull: bool,
    /// Only for tests without blur.
    pub z_clip: Option<f32>,
}

struct Hit {
    face: usize,
    depth: f64,
    barycentrics: DVec3,
    /// `None` for a face that is cut.
    distance: Option<f64>,
}

/// Within this many NDC units, or this share of a depth, `f32` may decide either way.
const TIE: f64 = 2e-6;

impl Oracle {
    pub fn new(size: impl Into<ImageSize>, layers: usize) -> Self {
        Self {
            size: size.into(),
            layers,
            blur: 0.0,
            perspective: false,
            clip: false,
            cull: false,
            z_clip: None,
        }
    }

    pub fn settings(&self) -> RasterizationSettings {
        let settings = RasterizationSettings::new(self.size)
            .with_faces_per_pixel(self.layers)
            .with_blur_radius(self.blur)
            .with_perspective_correct(self.perspective)
            .with_clip_barycentric_coords(self.clip)
            .with_cull_backfaces(self.cull);
        self.z_clip.into_iter().fold(settings, RasterizationSettings::with_z_clip_value)
    }

    pub fn check(&self, meshes: &Meshes) -> Outcome<Fragments> {
        self.check_where(meshes, |_, _| true)
    }

    /// Compares the pixels whose column and row pass `filter`, but for ties. Most must be compared.
    pub fn check_where(&self, meshes: &Meshes, filter: impl Fn(usize, usize) -> bool) -> Outcome<Fragments> {
        let fragments = rasterize_meshes(meshes, &self.settings())?;
        let (ids, depths) = (fragments.pix_to_face()?.to_vec::<i32>()?, fragments.zbuf().to_vec::<f32>()?);
        let (barycentrics, distances) =
            (fragments.bary_coords().to_rows::<f32, 3>()?, fragments.dists().to_vec::<f32>()?);
        let (verts, owners) =
            (meshes.verts_packed().to_rows::<f32, 3>()?, meshes.faces_packed_to_mesh_idx()?.to_vec::<i32>()?);
        let corner = |index: i32| DVec3::from(verts[index as usize].map(f64::from));
        let faces: Vec<[DVec3; 3]> =
            meshes.faces_packed()?.to_rows()?.into_iter().map(|face| face.map(corner)).collect();

        let ImageSize { width, height } = self.size;
        let (mut ties, mut compared, mut covered) = (0, 0, 0);
        for pixel in
            (0..meshes.len() * height * width).filter(|pixel| filter(pixel % width, pixel / width % height))
        {
            let (column, row, image) = (pixel % width, pixel / width % height, pixel / width / height);
            let center =
                DVec2::new(width as f64 - 1.0 - 2.0 * column as f64, height as f64 - 1.0 - 2.0 * row as f64)
                    / width.min(height) as f64;
            let candidates = faces.iter().enumerate().filter(|(face, _)| owners[*face] as usize == image);
            let Some(hits) = self.nearest(candidates, center) else {
                ties += 1;
                continue;
            };
            (compared, covered) = (compared + 1, covered + usize::from(!hits.is_empty()));
            for layer in 0..self.layers {
                let at = pixel * self.layers + layer;
                let empty =
                    Hit { face: usize::MAX, depth: -1.0, barycentrics: DVec3::NEG_ONE, distance: Some(-1.0) };
                let hit = hits.get(layer).unwrap_or(&empty);
                let place =
                    || format!("image {image}, row {row}, column {column}, layer {layer} with {self:?}");
                assert_eq!(ids[at], hit.face as i32, "{}", place());
                let want = hit.barycentrics.to_array().into_iter().chain([hit.depth]).chain(hit.distance);
                let scale = hit.barycentrics.abs().max_element().max(1.0).powi(2);
                for (got, want) in barycentrics[at].into_iter().chain([depths[at], distances[at]]).zip(want) {
                    assert!(
                        (f64::from(got) - want).abs() <= 2e-3 * scale,
                        "{got} is not {want} at {}",
                        place()
                    );
                }
            }
        }
        assert!(
            covered > 0 && compared > 2 * ties,
            "{compared} pixels compared, {covered} covered, {ties} ties"
        );
        Ok(fragments)
    }

    /// The hits in order, or `None` if rounding could change those that are kept.
    fn nearest<'a>(
        &self,
        faces: impl Iterator<Item = (usize, &'a [DVec3; 3])>,
        pixel: DVec2,
    ) -> Option<Vec<Hit>> {
        let mut hits = Vec::new();
        for (index, face) in faces {
            hits.extend(self.hit(index, *face, pixel)?);
        }
        hits.sort_by(|a, b| a.depth.total_cmp(&b.depth));
        hits.truncate(self.layers + 1);
        let margin = |hit: &Hit| TIE * hit.depth * hit.barycentrics.abs().max_element().max(1.0).powi(2);
        hits.windows(2)
            .all(|pair| pair[1].depth - pair[0].depth > 5.0 * (margin(&pair[0]) + margin(&pair[1])))
            .then_some(hits)
    }

    fn hit(&self, face: usize, corners: [DVec3; 3], pixel: DVec2) -> Option<Option<Hit>> {
        let (z, [a, b, c]) = (DVec3::from(corners.map(|corner| corner.z)), corners.map(DVec3::truncate));
        let area = (b - a).perp_dot(c - a);
        let z_clip = self.z_clip.map(f64::from);
        let is_cut = z_clip.is_some_and(|z_clip| z.min_element() < z_clip);
        // A vertex behind the camera is projected to the other side, which turns the face over.
        let flips = if self.perspective { z.signum().element_product() } else { 1.0 };
        if area == 0.0 || (self.cull && area * flips > 0.0) || (z_clip.is_none() && z.min_element() <= 0.0) {
            return Some(None);
        }

        let flat = DVec3::new(
            (b - pixel).perp_dot(c - pixel),
            (c - pixel).perp_dot(a - pixel),
            (a - pixel).perp_dot(b - pixel),
        ) / area;
        let weights = if self.perspective { flat / z } else { flat };
        let is_inside = weights.min_element() > 0.0;
        let to_edge =
            |start: DVec2, end: DVec2| {
                pixel.distance(start.lerp(
                    end,
                    ((pixel - start).dot(end - start) / start.distance_squared(end)).clamp(0.0, 1.0),
                ))
            };
        let distance = to_edge(a, b).min(to_edge(b, c)).min(to_edge(c, a));
        let reach = f64::from(self.blur).sqrt();
        let from_lines =
            (flat.abs() * area.abs() / DVec3::new(b.distance(c), c.distance(a), a.distance(b))).min_element();
        if (distance - reach).abs() < TIE || (is_cut && from_lines < 20.0 * TIE) {
            return None;
        }
        if !is_inside && distance > reach {
            return Some(None);
        }

        let weights = if self.clip { weights.max(DVec3::ZERO) } else { weights };
        let barycentrics = weights / weights.element_sum();
        let (depth, nearest) = (barycentrics.dot(z), z_clip.unwrap_or(0.0));
        // Far outside a thin face, barycentrics are too badly conditioned to compare.
        if weights.element_sum() < 0.01 * weights.abs().element_sum() || (depth - nearest).abs() < 1e-3 {
            return None;
        }
        let distance =
            (!is_cut).then_some(if is_inside { -distance * distance } else { distance * distance });
        Some((depth > nearest).then_some(Hit { face, depth, barycentrics, distance }))
    }
}
