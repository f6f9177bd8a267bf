//! The benchmarks' inputs. They are kept in a folder, so that every peer reads the same bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ferro3d::glam::{Quat, Vec3};
use ferro3d::*;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::Outcome;

const FILE: &str = "inputs.safetensors";
/// How many times shorter each side of a picture or a grid is in a trial.
const TRIAL_SHRINK: usize = 8;

pub(crate) struct Inputs {
    pub(crate) folder: PathBuf,
    arrays: BTreeMap<String, Array>,
    shrink: usize,
}

impl Inputs {
    /// Reads the folder's arrays, and makes those that it lacks. A folder with none is filled.
    pub(crate) fn open(folder: &Path, models: Option<&Path>, is_trial: bool) -> Outcome<Self> {
        let (folder, shrink) =
            if is_trial { (folder.join("trial"), TRIAL_SHRINK) } else { (folder.into(), 1) };
        let mut inputs = Self { folder, arrays: BTreeMap::new(), shrink };
        if inputs.folder.join(FILE).exists() {
            inputs.read()?;
            inputs.derive_the_rest()?;
        } else {
            inputs.make_meshes(models)?;
            inputs.derive_the_rest()?;
            inputs.save()?;
        }
        Ok(inputs)
    }

    pub(crate) fn array(&self, name: &str, device: &Device) -> Outcome<Array> {
        Ok(self.arrays.get(name).ok_or_else(|| format!("the inputs have no {name}"))?.to_device(device)?)
    }

    pub(crate) fn mesh(&self, name: &str, device: &Device) -> Outcome<Meshes> {
        let [verts, faces] = ["verts", "faces"].map(|part| self.array(&format!("{name}_{part}"), device));
        Ok(Meshes::new(&verts?, &faces?)?)
    }

    /// The scene in the folder's `splats.ply`, and a camera whose picture it fills. Without that file, as many splats as a
    /// small capture has are strewn over the bunny.
    pub(crate) fn splats(&self, device: &Device) -> Outcome<(Gaussians, Cameras)> {
        let (file, cpu, rng) = (self.folder.join("splats.ply"), &Device::cpu(), &mut Rng::new(0));
        let scene = if file.exists() {
            io::load_gaussians(file, cpu)?
        } else {
            let count = self.count(152_746);
            let means = sample_points_from_meshes(&self.mesh("bunny", cpu)?, count, rng)?;
            let scales = rng.normal::<Array>(&[count, 3], cpu)?.affine(0.7, -5.5)?.exp()?;
            let (quaternions, opacities) = (rng.normal(&[count, 4], cpu)?, rng.uniform(&[count], cpu)?);
            Gaussians::new(
                means.points_packed(),
                &quaternions,
                &scales,
                &opacities,
                &rng.normal(&[count, 1, 3], cpu)?,
            )?
        };
        let preview = preview::Preview::from_gaussians(&scene, &preview::ViewOptions::new(512), cpu)?;
        Ok((scene.to_device(device)?, preview.framing().capture_view(0)?.camera(device)?))
    }

    /// The side of a picture, which is shorter in a trial.
    pub(crate) fn side(&self, full: usize) -> usize {
        full / self.shrink
    }

    /// A number of points, which is smaller in a trial.
    pub(crate) fn count(&self, full: usize) -> usize {
        full / self.shrink.pow(2)
    }

    fn read(&mut self) -> Outcome {
        for (name, tensor) in SafeTensors::deserialize(&std::fs::read(self.folder.join(FILE))?)?.iter() {
            let (bytes, shape, cpu) = (tensor.data(), tensor.shape(), &Device::cpu());
            let array = match tensor.dtype() {
                Dtype::F32 => Array::from_slice::<f32>(&bytemuck::pod_collect_to_vec(bytes), shape, cpu),
                Dtype::I32 => Array::from_slice::<i32>(&bytemuck::pod_collect_to_vec(bytes), shape, cpu),
                other => return Err(format!("{name} is {other}, and must be F32 or I32").into()),
            };
            self.arrays.insert(name.to_owned(), array?);
        }
        Ok(())
    }

    fn save(&self) -> Outcome {
        std::fs::create_dir_all(&self.folder)?;
        for name in ["dense.obj", "dense.ply"] {
            io::save(self.folder.join(name), &self.mesh("dense", &Device::cpu())?)?;
        }
        let to_bytes = |array: &Array| match array.dtype() {
            DType::I32 => Ok((Dtype::I32, bytemuck::cast_slice(&array.values::<i32>()?).to_vec())),
            _ => Ok((Dtype::F32, bytemuck::cast_slice(&array.values::<f32>()?).to_vec())),
        };
        let contents = self.arrays.values().map(to_bytes).collect::<Result<Vec<_>>>()?;
        let views = self.arrays.iter().zip(&contents).map(|((name, array), (dtype, bytes))| {
            Ok((name, TensorView::new(*dtype, array.shape().to_vec(), bytes)?))
        });
        let file = safetensors::serialize(views.collect::<Outcome<Vec<_>>>()?, None)?;
        Ok(io::save_bytes(self.folder.join(FILE), &file)?)
    }

    /// Without public models, a scene of as many faces stands in for the cow, and three finer ones for the bunny.
    fn make_meshes(&mut self, models: Option<&Path>) -> Outcome {
        let load = |path: PathBuf| {
            Ok::<_, Error>(io::load_mesh(path, &Device::cpu())?.without_textures().fit_unit_ball()?.0)
        };
        let [cow, bunny] = match models {
            Some(models) => {
                [load(models.join("obj/cow/cow.obj"))?, load(models.join("obj/stanford-bunny.obj"))?]
            }
            None => {
                let (knot, pawn) = (load("assets/knot.obj".into())?, load("assets/pawn.obj".into())?);
                let scene = join_meshes_as_scene(&[knot, pawn, torus(0.05, 0.9, 12, 28, &Device::cpu())?])?;
                let turned =
                    |axis| moved(&subdivided(&scene)?, |vertex| Quat::from_scaled_axis(axis) * vertex);
                let scenes = [turned(Vec3::ZERO)?, turned(Vec3::X)?, turned(Vec3::Y)?];
                [scene, join_meshes_as_scene(&scenes)?]
            }
        };
        let dense = if self.shrink > 1 { bunny.clone() } else { subdivided(&subdivided(&bunny)?)? };
        for (name, mesh) in [("cow", cow), ("bunny", bunny), ("dense", dense)] {
            self.ensure_mesh(name, &mesh)?;
        }
        Ok(())
    }

    fn derive_the_rest(&mut self) -> Outcome {
        let (cpu, points) = (&Device::cpu(), self.count(100_000));
        let (cow, bunny) = (self.mesh("cow", cpu)?, self.mesh("bunny", cpu)?);
        let sample = |mesh: &Meshes, batch: usize, count: usize, rng: &mut Rng| {
            sample_points_from_meshes(&mesh.extend(batch)?, count, rng)?.points_padded()
        };
        let cloud = |count: usize, rng: &mut Rng| sample(&bunny, 1, count, rng)?.reshape(&[count, 3]);
        let noise = |rng: &mut Rng| rng.normal::<Array>(&[points, 3], cpu);

        self.ensure_mesh("coarse", &ico_sphere(1, cpu)?.scale_verts(1.4)?)?;
        self.ensure("cloud", |rng| cloud(points, rng))?;
        self.ensure("queries", |rng| cloud(points, rng)?.add_scaled(&noise(rng)?, 0.01))?;
        self.ensure("uniform", |rng| rng.uniform(&[points, 3], cpu))?;
        // A hundred clumps, each a thousandth of the whole across.
        self.ensure("clustered", |rng| {
            let clumps =
                Array::from_slice(&Vec::from_iter((0..points as i32).map(|at| at % 100)), &[points], cpu)?;
            rng.normal::<Array>(&[100, 3], cpu)?.gather(&clumps)?.add_scaled(&noise(rng)?, 1e-3)
        })?;
        let (features, large, small) = (self.side(4096), self.count(10_000), self.side(1024));
        self.ensure("features", |rng| rng.normal(&[features, 64], cpu))?;
        for (name, mesh) in [("x", &bunny), ("y", &cow)] {
            self.ensure(&format!("chamfer_{name}"), |rng| sample(mesh, 8, large, rng))?;
            self.ensure(&format!("small_{name}"), |rng| sample(mesh, 32, small, rng))?;
        }
        let (samples, cells) = (self.count(1_000_000), self.count(97_000));
        self.ensure("voxels", |rng| voxels(&cloud(samples, rng)?.to_rows()?, cells, rng))?;
        self.ensure("scan", |rng| voxels(&cloud(samples, rng)?.to_rows()?, cells / 4, rng))?;

        let (queries, turn) =
            (self.array("queries", cpu)?, Quat::from_axis_angle(Vec3::new(1.0, 2.0, 3.0).normalize(), 0.2));
        self.ensure("moved", |_| {
            Array::from_points(
                queries.to_rows()?.into_iter().map(|point| turn * Vec3::from_array(point) + 0.03),
                cpu,
            )
        })?;
        let (grid, map) = (self.side(256), self.side(1024));
        self.ensure("field", |_| gyroid(grid))?;
        self.ensure("texture", |rng| rng.uniform(&[map, map, 3], cpu))?;
        self.ensure("cow_uvs", |_| cow.verts_packed().narrow(1, 0, 2)?.affine(0.5, 0.5))?;
        self.ensure_mesh("cubed", &bunny.fit_unit_cube()?.0)?;
        self.derive_queries()
    }

    /// A million rays from a camera, and as many random points and directions.
    fn derive_queries(&mut self) -> Outcome {
        let (cpu, side) = (&Device::cpu(), self.side(1000));
        let shape = [side * side, 3];
        let slope =
            |pixel: usize| (2.0 * (pixel as f32 + 0.5) / side as f32 - 1.0) * 15f32.to_radians().tan();
        let direction = |pixel: usize| Vec3::new(slope(pixel % side), -slope(pixel / side), -1.0).normalize();
        self.ensure("camera_origins", |_| Array::from_points(vec![[0.0, 0.0, 2.0]; shape[0]], cpu))?;
        self.ensure("camera_directions", |_| Array::from_points((0..shape[0]).map(direction), cpu))?;
        self.ensure("box_points", |rng| rng.uniform::<Array>(&shape, cpu)?.affine(1.1, -0.55))?;
        self.ensure("random_directions", |rng| rng.normal::<Array>(&shape, cpu)?.normalize())
    }

    fn ensure_mesh(&mut self, name: &str, mesh: &Meshes) -> Outcome {
        self.ensure(&format!("{name}_verts"), |_| Ok(mesh.verts_packed().clone()))?;
        self.ensure(&format!("{name}_faces"), |_| mesh.faces_packed())
    }

    fn ensure(&mut self, name: &str, make: impl FnOnce(&mut Rng) -> Result<Array>) -> Outcome {
        if !self.arrays.contains_key(name) {
            let seed = name.bytes().fold(0u64, |seed, byte| seed.rotate_left(7) ^ u64::from(byte));
            self.arrays.insert(name.to_owned(), make(&mut Rng::new(seed))?);
        }
        Ok(())
    }
}

fn subdivided(mesh: &Meshes) -> Result<Meshes> {
    SubdivideMeshes::new(mesh)?.apply(mesh)
}

fn moved(mesh: &Meshes, place: impl Fn(Vec3) -> Vec3) -> Result<Meshes> {
    let verts = mesh.verts_packed().to_rows()?.into_iter().map(Vec3::from_array).map(place);
    mesh.with_verts(&Array::from_points(verts, mesh.device())?)
}

/// About `count` shuffled cells of a grid, which cover the points of a surface.
fn voxels(points: &[[f32; 3]], count: usize, rng: &mut Rng) -> Result<Array> {
    let cells = |scale: f32| {
        BTreeSet::from_iter(points.iter().map(|point| point.map(|value| (value * scale).floor() as i32)))
    };
    let scale = (0..3).fold(30.0, |scale, _| scale * (count as f32 / cells(scale).len() as f32).sqrt());
    let cells = Vec::from_iter(cells(scale));
    Array::from_rows(
        &Vec::from_iter(rng.permutation(cells.len()).into_iter().map(|at| cells[at])),
        &Device::cpu(),
    )
}

fn gyroid(side: usize) -> Result<Array> {
    let waves =
        Vec::from_iter((0..side).map(|step| (12.0 * step as f32 / (side - 1) as f32 - 6.0).sin_cos()));
    let values = (0..side.pow(3)).map(|cell| {
        let [x, y, z] = [1, side, side * side].map(|stride| waves[cell / stride % side]);
        x.0 * y.1 + y.0 * z.1 + z.0 * x.1
    });
    Array::from_slice(&Vec::from_iter(values), &[side; 3], &Device::cpu())
}
