//! Random points on meshes, uniform by area.
//!
//! Face areas are summed in a tree, which each sample descends with a fresh random number at every level. One
//! cumulative sum in `f32` would round away the small faces among millions, but the tree keeps their probabilities.

use crate::array::{Array, Data, differentiable, forward_only, gather_rows};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::primitives::FAN_IN;
use crate::random::RandomKey;
use crate::structures::Ragged;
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
    /// The options for `count` points from each mesh, without normals or colours.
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

/// Returns the inclusive prefix sums of the areas of a node's children. The last is the node's total.
fn running_areas(areas: Table<Float, 1>, [start, end]: [Int; 2]) -> [Float; FAN_IN] {
    let mut sum = Float::from(0.0);
    std::array::from_fn(|step| {
        let child = start + step as i32;
        sum = sum + areas.at(child).keep_if(child.less(end), 0.0);
        sum
    })
}

#[apply(forward_only!)]
fn sum_areas(out: &mut Outputs, #[mirrored] nodes: [Int; 2], areas: Table<Float, 1>) {
    out.store("sums", [running_areas(areas, nodes)[FAN_IN - 1]]);
}

/// Picks a random child of a node, with a probability proportional to its area.
fn pick_child(parent: Int, nodes: Table<Int, 2>, areas: Table<Float, 1>, key: RandomKey) -> Int {
    let node = nodes.row(parent);
    let sums = running_areas(areas, node);
    let total = sums[FAN_IN - 1];
    let [fraction] = key.uniforms();
    let mark = fraction * total;

    // Count the children whose prefix sum the mark has passed, but never go past the last child that has any area.
    let passed = sums.map(|sum| (sum.at_most(mark) & sum.less(total)).select(Int::from(1), 0.into()));
    passed.into_iter().fold(node[0], |child, step| child + step)
}

/// Moves each sample one level down the tree, or two if `has_lower_level`. Without `parents`, the samples start at the
/// roots, and each mesh has `per_mesh` of them.
#[apply(forward_only!)]
fn descend_by_area(
    out: &mut Outputs,
    #[optional] parents: Int,
    #[mirrored] nodes: Table<Int, 2>,
    areas: Table<Float, 1>,
    #[optional]
    #[mirrored]
    lower_nodes: Table<Int, 2>,
    #[optional] lower_areas: Table<Float, 1>,
    #[uniform] key: RandomKey,
    #[uniform] lower_key: RandomKey,
    #[uniform] per_mesh: Int,
    #[uniform] has_parents: Bool,
    #[uniform] has_lower_level: Bool,
) {
    let child = pick_child(has_parents.select(parents, element_index() / per_mesh), nodes, areas, key);
    let grandchild = pick_child(child, lower_nodes, lower_areas, lower_key);
    out.store("picked", [has_lower_level.select(grandchild, child)]);
}

/// Places a uniformly random point on each picked face, by the square-root parametrisation of a triangle.
#[apply(differentiable!)]
fn place_points(
    out: &mut Outputs,
    picked: Int,
    #[mirrored] faces: Table<Int, 3>,
    verts: Table<Float, 3>,
    #[uniform] key: RandomKey,
) {
    let [u, v] = key.uniforms();
    let corners = faces.row(picked).map(|corner| Vector3::from(verts.row(corner)));
    let root = u.sqrt();
    let weights = [-root + 1.0, root * (-v + 1.0), root * v];
    out.store("points", Vector3::blend(corners, weights).to_array());
    out.store("bary_coords", weights);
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
///
/// # Errors
///
/// Fails if the batch would have more points than can be indexed, or than the device can hold.
pub fn sample_points_from_meshes<A: Data>(
    meshes: &Meshes<A>,
    options: impl Into<SampleOptions>,
    rng: &mut Rng,
) -> Result<Pointclouds<A>> {
    let SampleOptions { count, normals, textures } = options.into();
    let device = meshes.device();
    let topology = meshes.topology();
    let layout = Ragged::new("count", topology.faces.lens().map(|faces| if faces == 0 { 0 } else { count }))?;
    let picked = pick_faces(meshes, &layout, rng)?;

    let shape = [layout.total(), 3];
    let args = PlacePointsArgs {
        picked: &picked,
        faces: &topology.corners,
        verts: meshes.checked_verts()?,
        key: rng.next_key(),
    };
    let [points, bary_coords] = args.call(device, layout.total()).run_all([&shape, &shape])?;

    let mut clouds = Pointclouds::assemble(points, layout)?;
    if normals {
        clouds = clouds.with_normals(&gather_rows(&meshes.faces_normals_packed()?, &picked)?)?;
    }
    if textures {
        // The copy has no gradient, as the barycentric coordinates are random numbers.
        let bary_coords = A::from_array(&bary_coords.as_array()?)?;
        clouds = clouds.with_features(&sample_textures(meshes, &picked, &bary_coords, None)?)?;
    }
    Ok(clouds)
}

/// Picks a packed face for each sample, with a probability proportional to the face's area.
fn pick_faces<A: Data>(meshes: &Meshes<A>, samples: &Ragged, rng: &mut Rng) -> Result<Array> {
    let device = meshes.device();
    let levels = meshes.topology().faces.tree().levels();

    // Sum the areas up the tree, so that `areas[i]` holds those of the children of `levels[i]`.
    let untracked = Meshes::assemble(meshes.checked_verts()?.as_array()?, meshes.topology().clone(), None)?;
    let mut areas = vec![untracked.faces_areas_packed()?];
    for level in &levels[..levels.len() - 1] {
        let nodes = level.shape()[0];
        let args = SumAreasArgs { nodes: level, areas: &areas[areas.len() - 1] };
        let sums = args.call(device, nodes).run(&[nodes])?;
        areas.push(sums);
    }

    // Each sample starts at the root of its mesh, and descends to a face.
    let per_mesh = samples.even_len();
    let mut picked = if per_mesh.is_some() { None } else { Some(samples.owners()?.on(device)?) };
    for pair in Vec::from_iter(levels.iter().zip(&areas).rev()).chunks(2) {
        let ((nodes, areas), lower) = (pair[0], pair.get(1));
        let key = rng.next_key();
        let args = DescendByAreaArgs {
            parents: picked.as_ref(),
            nodes,
            areas,
            lower_nodes: lower.map(|(nodes, _)| *nodes),
            lower_areas: lower.map(|(_, areas)| *areas),
            key,
            lower_key: if lower.is_some() { rng.next_key() } else { key },
            per_mesh: per_mesh.unwrap_or(1).max(1),
            has_parents: picked.is_some(),
            has_lower_level: lower.is_some(),
        };
        picked = Some(args.call(device, samples.total()).run(&[samples.total()])?);
    }
    Ok(picked.expect("a tree has at least one level"))
}
