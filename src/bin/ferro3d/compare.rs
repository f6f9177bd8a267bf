//! `ferro3d compare`: how far apart two shapes are.

use std::path::{Path, PathBuf};

use ferro3d::glam::{DMat3, DMat4, DVec3, Mat3, Vec3};
use ferro3d::io::{self, Geometry, Model};
use ferro3d::{
    Array, Data, Device, Error, IcpOptions, Meshes, Pointclouds, Result, Rng, SimilarityTransform,
    SubdivideMeshes, TexturesVertex, iterative_closest_point_with, knn_points, point_face_distance,
};
use serde_json::Value;

use crate::measures::{bounds, widen};
use crate::picture::{Background, Look, Subject, View};
use crate::sample::{MAX_SAMPLES, sample_surface};
use crate::shared::{Limits, busy, count, positive, print, warn};

/// The default threshold, as a share of the diagonal of B's bounding box.
const THRESHOLD: f64 = 0.01;
/// A mesh is subdivided up to this many faces, so that its vertices can show the error.
const PAINTED_FACES: usize = 400_000;
/// The colours of no error, of the threshold, and of twice that or more.
const RAMP: [Vec3; 3] = [Vec3::new(0.35, 0.55, 0.95), Vec3::new(1.0, 0.9, 0.3), Vec3::new(0.9, 0.1, 0.1)];

/// Measures how far a shape A is from a true shape B, in their own units and as they lie
#[derive(clap::Args)]
#[command(
    after_help = "Each mesh is sampled by area, and a cloud is taken whole. For a point of one, d is its exact
distance to the other's surface, or to the other's nearest point if that is a cloud.

  chamfer             the mean of d² from A, plus the mean of d² from B
  chamfer_l1          half the mean of d from A, plus half that from B
  precision, recall   the share of A's points, and of B's, with d below the threshold
  f_score             their harmonic mean
  hausdorff           the greatest d from either, over the samples and the corners of faces
  normal_consistency  half the mean of |cos| between the normals at the two ends of d from A, plus
                      half that from B; absent if a cloud has no normals

Examples:
  ferro3d compare predicted.obj truth.ply
  ferro3d compare scan.ply part.stl --threshold 0.5 --json --picture errors.png
  ferro3d compare scan.ply part.stl --align"
)]
pub(crate) struct Args {
    /// The mesh or cloud to judge
    a: PathBuf,
    /// The mesh or cloud to judge it by
    b: PathBuf,
    /// The number of points to draw from each mesh
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100_000, value_parser = count::<MAX_SAMPLES>)]
    samples: usize,
    /// The distance of the F-score [default: 1% of the diagonal of B's bounding box]
    #[arg(long, value_name = "D", value_parser = positive, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// First turn and move A onto B by ICP. They must be turned alike to within some tens of degrees
    #[arg(long)]
    align: bool,
    /// The same seed gives the same figures
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// auto, cpu, wgpu[:N] or cuda[:N]
    #[arg(long, default_value = "auto")]
    device: String,
    /// Draw A in blue where it lies on B, yellow at the threshold, and red from twice that
    #[arg(short = 'o', long, value_name = "OUT.png")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    limits: Limits,
}

/// One of the two shapes, moved and scaled with the other to about unit size at the origin.
struct Side {
    mesh: Option<Meshes>,
    samples: Pointclouds,
}

/// From each point of one side to the other.
struct Nearest {
    distances: Vec<f64>,
    cosines: Option<Vec<f64>>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (a, b) = busy("reading", || {
        Ok::<_, Error>((args.limits.load_precisely(&args.a)?, args.limits.load_precisely(&args.b)?))
    })?;
    let (device, [low, high]) = (args.device.parse()?, bounds(&b.geometry.points_packed().to_rows()?));
    let unit = Some(low.distance(high)).filter(|&diagonal| diagonal > 0.0).unwrap_or(1.0);
    let threshold = args.threshold.unwrap_or(THRESHOLD * unit);
    let (figures, alignment) = busy("comparing", || {
        let mut rng = Rng::new(args.seed);
        // The centre is in B's terms, and each file may have an origin of its own.
        let mut side = |path, model: &Model| {
            let center = low.midpoint(high) + (DVec3::from(b.origin) - DVec3::from(model.origin));
            Side::new(path, &model.geometry, (center, unit), args.samples, &mut rng, &device)
        };
        let (mut ours, theirs) = (side(&args.a, &a)?, side(&args.b, &b)?);
        let center_in_files = low.midpoint(high) + DVec3::from(b.origin);
        let to_files = DMat4::from_translation(center_in_files) * DMat4::from_scale(DVec3::splat(unit));
        let alignment = args.align.then(|| ours.align_to(&theirs)).transpose()?;
        let alignment =
            alignment.map(|moved| (to_files * moved * to_files.inverse()).transpose().to_cols_array_2d());
        if let Some(path) = &args.picture {
            let subject = Subject::new(
                ours.painted(&theirs, threshold / unit)?,
                &args.view,
                args.view.single(unit),
                device.clone(),
            )?;
            io::save_image(path, &Background::Transparent.behind(&subject.picture(Look::Phong, 0)?, 1.0)?)?;
        }
        Ok::<_, Error>((figures([&ours, &theirs], unit, threshold)?, alignment))
    })?;

    if args.json {
        let mut object = Value::from_iter(figures);
        alignment.into_iter().for_each(|rows| object["alignment"] = serde_json::json!(rows));
        print(format_args!("{object:#}"))?;
    } else {
        for (name, value) in figures.iter().filter_map(|(name, value)| Some((name, (*value)?))) {
            print(format_args!("{name:20}{}", value as f32))?;
        }
        match alignment {
            // Far from zero, the digits of a float would turn the shape metres away.
            Some(rows) if b.origin != [0.0; 3] => print(format_args!("{:20}{rows:?}", "alignment"))?,
            Some(rows) => {
                print(format_args!("{:20}{:?}", "alignment", rows.map(|row| row.map(|value| value as f32))))?
            }
            None => {}
        }
    }
    warn(&args.a, &a.warnings);
    warn(&args.b, &b.warnings);
    Ok(())
}

fn figures([a, b]: [&Side; 2], unit: f64, threshold: f64) -> Result<Vec<(&'static str, Option<f64>)>> {
    let ways = [b.nearest(&a.samples)?, a.nearest(&b.samples)?];
    let mean = |values: &[f64], of: &dyn Fn(f64) -> f64| {
        values.iter().map(|&value| of(value)).sum::<f64>() / values.len() as f64
    };
    let means = |of: &dyn Fn(f64) -> f64| {
        ways.each_ref().map(|way| mean(&way.distances, &|distance| of(distance * unit)))
    };
    let [precision, recall] = means(&|distance| f64::from(distance < threshold));
    let mut farthest = ways.iter().flat_map(|way| &way.distances).copied().fold(0.0, f64::max);
    for (from, to) in [(a, b), (b, a)] {
        if let Some(corners) = from.corners()? {
            farthest = to.nearest(&corners)?.distances.into_iter().fold(farthest, f64::max);
        }
    }
    Ok(vec![
        ("chamfer", Some(means(&|distance| distance * distance).iter().sum())),
        ("chamfer_l1", Some(means(&|distance| distance / 2.0).iter().sum())),
        ("threshold", Some(threshold)),
        ("precision", Some(precision)),
        ("recall", Some(recall)),
        ("f_score", Some(2.0 * precision * recall / (precision + recall).max(f64::MIN_POSITIVE))),
        ("hausdorff", Some(farthest * unit)),
        (
            "normal_consistency",
            ways.iter().map(|way| Some(mean(way.cosines.as_ref()?, &f64::abs) / 2.0)).sum(),
        ),
    ])
}

impl Side {
    fn new(
        path: &Path,
        geometry: &Geometry,
        (center, unit): (DVec3, f64),
        count: usize,
        rng: &mut Rng,
        device: &Device,
    ) -> Result<Self> {
        let points = geometry.points_packed().to_rows()?;
        let points = Array::from_points(
            points.iter().map(|point| ((widen(point) - center) / unit).as_vec3()),
            device,
        )?;
        let Geometry::Mesh(mesh) = geometry else {
            return Ok(Self {
                mesh: None,
                samples: geometry.clone().into_pointcloud()?.to_device(device)?.with_points(&points)?,
            });
        };
        let mesh = mesh.without_textures().to_device(device)?.with_verts(&points)?;
        Ok(Self { samples: sample_surface(path, &mesh, count, rng)?, mesh: Some(mesh) })
    }

    /// Moves this shape onto `other`, and gives the matrix that does so to columns. It starts both from where
    /// the shape is and with the centroids together, and keeps the better.
    fn align_to(&mut self, other: &Self) -> Result<DMat4> {
        let (points, device) = (self.samples.points_packed(), self.samples.device().clone());
        let mean = |points: &Array| {
            points.sum_axis(0)?.affine(1.0 / points.shape()[0] as f32, 0.0)?.reshape(&[1, 3])
        };
        let identity = Array::from_slice(&Mat3::IDENTITY.to_cols_array(), &[1, 3, 3], &device)?;
        let shift = mean(other.samples.points_packed())?.sub(&mean(points)?)?;
        let centered = SimilarityTransform::new(&identity, &shift, &Array::full(&[1], 1.0, &device)?)?;
        let [plain, centered] = [IcpOptions::default(), IcpOptions::default().with_init_transform(&centered)]
            .map(|options| iterative_closest_point_with(points, &other.samples, &options));
        let (plain, centered) = (plain?, centered?);
        let SimilarityTransform { rotation, translation, .. } =
            if plain.rmse.item()? <= centered.rmse.item()? { plain } else { centered }.transform;

        let rotation = rotation.reshape(&[3, 3])?;
        let moved = |points: &Array| points.matmul(&rotation)?.add(&translation);
        self.mesh =
            self.mesh.as_ref().map(|mesh| mesh.with_verts(&moved(mesh.verts_packed())?)).transpose()?;
        self.samples = self.samples.with_points(&moved(points)?)?;
        if let Some(normals) = self.samples.normals_packed() {
            self.samples = self.samples.with_normals(&normals.matmul(&rotation)?)?;
        }
        let turn =
            DMat3::from_cols_slice(&Vec::from_iter(rotation.to_vec::<f32>()?.into_iter().map(f64::from)));
        Ok(DMat4::from_translation(widen(&translation.to_rows()?[0])) * DMat4::from_mat3(turn))
    }

    /// The vertices that faces use.
    fn corners(&self) -> Result<Option<Pointclouds>> {
        let used = |mesh: &Meshes| mesh.submeshes(&[vec![Vec::from_iter(0..mesh.num_faces_per_mesh()[0])]]);
        self.mesh.as_ref().map(|mesh| Pointclouds::new(used(mesh)?.verts_packed())).transpose()
    }

    fn nearest(&self, from: &Pointclouds) -> Result<Nearest> {
        let (squares, indices, normals) = match &self.mesh {
            Some(mesh) => {
                let found = point_face_distance(mesh, from)?;
                (found.dists, found.idx, Some(mesh.faces_normals_packed()?))
            }
            None => {
                let found = knn_points(from, &self.samples, 1)?;
                (found.dists, found.idx, self.samples.normals_packed().cloned())
            }
        };
        let cosines = normals.zip(from.normals_packed()).map(|(theirs, ours)| -> Result<_> {
            let unit = |normal: &[f32; 3]| widen(normal).normalize_or_zero();
            let (theirs, ours) = (theirs.gather(&indices)?.to_rows()?, ours.to_rows()?);
            Ok(ours.iter().zip(&theirs).map(|(ours, theirs)| unit(ours).dot(unit(theirs))).collect())
        });
        let distances = squares.values::<f32>()?.iter().map(|&square| f64::from(square).sqrt()).collect();
        Ok(Nearest { distances, cosines: cosines.transpose()? })
    }

    /// This shape, coloured by its distance from `other`.
    fn painted(&self, other: &Self, threshold: f64) -> Result<Geometry> {
        let colors = |points: &Array| {
            let color = |distance: f64| match (distance / threshold) as f32 {
                level if level < 1.0 => RAMP[0].lerp(RAMP[1], level),
                level => RAMP[1].lerp(RAMP[2], level.min(2.0) - 1.0),
            };
            Array::from_points(
                other.nearest(&Pointclouds::new(points)?)?.distances.into_iter().map(color),
                points.device(),
            )
        };
        let Some(mut mesh) = self.mesh.clone() else {
            return Ok(Geometry::Cloud(self.samples.with_features(&colors(self.samples.points_packed())?)?));
        };
        while 4 * mesh.num_faces_per_mesh()[0] <= PAINTED_FACES {
            mesh = SubdivideMeshes::new(&mesh)?.apply(&mesh)?;
        }
        Ok(Geometry::Mesh(mesh.with_textures(TexturesVertex::new(&colors(mesh.verts_packed())?)?)?))
    }
}
