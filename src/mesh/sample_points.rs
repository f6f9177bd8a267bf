//! Random points on meshes, uniform by area.
//!
//! Areas are summed in a tree, which each sample descends with a fresh random number at every level.
//! Unlike one cumulative sum in `f32`, that stays fair to each of millions of faces.

use crate::array::{Array, Data, gather_rows};
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::{Real, Vector3};
use crate::random::uniforms;
use crate::structures::{FAN_IN, Ragged};
use crate::texture::sample_textures;
use crate::{Meshes, Pointclouds, Result, Rng};

/// The options of [`sample_points_from_meshes`]. A number converts to them, as the count.
#[derive(Clone, Debug)]
pub struct SampleOptions {
    count: usize,
    normals: bool,
    textures: bool,
}

impl SampleOptions {
    /// `count` points from each mesh, and nothing else.
    pub fn new(count: usize) -> Self {
        Self { count, normals: false, textures: false }
    }

    /// Gives each point the normal of its face.
    pub fn with_normals(self, normals: bool) -> Self {
        Self { normals, ..self }
    }

    /// Gives each point the colour of the mesh's texture there, as its features.
    pub fn with_textures(self, textures: bool) -> Self {
        Self { textures, ..self }
    }
}

impl From<usize> for SampleOptions {
    fn from(count: usize) -> Self {
        Self::new(count)
    }
}

/// The running sums of the areas of a node's children.
fn running_areas(f: &mut Recorder, [start, end]: [Int; 2]) -> [Float; FAN_IN] {
    let (areas, mut sum) = (f.table::<Float, 1>("areas"), Float::from(0.0));
    std::array::from_fn(|step| {
        let child = start + step as i32;
        sum = sum + areas.at(child).keep_if(child.less(end), 0.0);
        sum
    })
}

formula! {
    static SUM_AREAS = forward_only("sum_areas", |f| {
        let node = f.input("nodes");
        let sums = running_areas(f, node);
        f.output("sums", [sums[FAN_IN - 1]]);
    });
}

formula! {
    static PICK_CHILD = forward_only("pick_child", |f| {
        let [parent] = f.input("parents");
        let node = f.table("nodes").row(parent);
        let (sums, [share]) = (running_areas(f, node), uniforms(f));
        let (total, mark) = (sums[FAN_IN - 1], share * sums[FAN_IN - 1]);
        // Never past the last child that has any area.
        let passed = sums.map(|sum| (sum.at_most(mark) & sum.less(total)).select(Int::from(1), 0.into()));
        f.output("children", [passed.into_iter().fold(node[0], |child, step| child + step)]);
    });
}

formula! {
    static PLACE_POINTS = differentiable("place_points", |f| {
        let ([face], verts, [radius, share]) = (f.input("picked"), f.table::<Float, 3>("verts"), uniforms(f));
        let corners = f.table::<Int, 3>("faces").row(face).map(|corner| Vector3::from(verts.row(corner)));
        let radius = radius.sqrt();
        let weights = [-radius + 1.0, radius * (-share + 1.0), radius * share];
        f.output("points", Vector3::blend(corners, weights).to_array());
        f.output("bary_coords", weights);
    });
}

/// A cloud of random points on each mesh, uniform by area. Points, normals and colours have
/// gradients. A mesh without faces gives an empty cloud.
///
/// ```
/// use ferro3d::{Device, Rng, SampleOptions, ico_sphere, sample_points_from_meshes};
///
/// let sphere = ico_sphere(2, &Device::cpu())?;
/// let cloud = sample_points_from_meshes(&sphere, SampleOptions::new(500).with_normals(true), &mut Rng::new(0))?;
/// assert_eq!(cloud.points_padded()?.shape(), [1, 500, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn sample_points_from_meshes<A: Data>(
    meshes: &Meshes<A>,
    options: impl Into<SampleOptions>,
    rng: &mut Rng,
) -> Result<Pointclouds<A>> {
    let SampleOptions { count, normals, textures } = options.into();
    let (device, topology) = (meshes.device(), meshes.topology());
    let layout = Ragged::new("count", topology.faces.lens().map(|faces| if faces == 0 { 0 } else { count }))?;
    let picked = pick_faces(meshes, &layout, rng)?;
    let shape = [layout.total(), 3];
    let [points, bary_coords] = rng
        .bind(PLACE_POINTS.call(device, layout.total()))
        .constant("picked", &picked)
        .constant("faces", &topology.corners.on(device)?)
        .data("verts", meshes.checked_verts()?)
        .run_all([&shape, &shape])?;

    let mut clouds = Pointclouds::assemble(points, layout)?;
    if normals {
        clouds = clouds.with_normals(&gather_rows(&meshes.faces_normals_packed()?, &picked)?)?;
    }
    if textures {
        let bary_coords = A::from_array(&bary_coords.as_array()?)?;
        clouds = clouds.with_features(&sample_textures(meshes, &picked, &bary_coords, None)?)?;
    }
    Ok(clouds)
}

/// The packed face of each sample.
fn pick_faces<A: Data>(meshes: &Meshes<A>, samples: &Ragged, rng: &mut Rng) -> Result<Array> {
    let (device, levels) = (meshes.device(), meshes.topology().faces.levels());
    let untracked = Meshes::assemble(meshes.checked_verts()?.as_array()?, meshes.topology().clone(), None)?;
    let mut areas = vec![untracked.faces_areas_packed()?];
    for level in &levels[..levels.len() - 1] {
        let call = SUM_AREAS.call(device, level.shape()[0]).constant("nodes", &level.on(device)?);
        areas.push(call.constant("areas", &areas[areas.len() - 1]).run(&level.shape()[..1])?);
    }
    levels.iter().zip(&areas).try_rfold(samples.owners_on(device)?, |parents, (level, areas)| {
        let call = rng.bind(PICK_CHILD.call(device, parents.len())).constant("parents", &parents);
        call.constant("nodes", &level.on(device)?).constant("areas", areas).run(parents.shape())
    })
}
