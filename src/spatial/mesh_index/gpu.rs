//! Rays and winding numbers on wgpu and CUDA. One thread for each query walks the binary tree of
//! [`search::gpu`](crate::spatial::search::gpu), without a stack.

use super::WindingSearch;
use super::queries::RaySearch;
use super::ray_triangle::{BOX_PADDING, LEAST_SLOPE, MAX_DISTANCE, crossing};
use super::solid_angle::{self, Ball, DIPOLE_LEN, Dipole};
use crate::Result;
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Float, Int, Shared, kernel, kernel_module, uniform_group};
use crate::math::{Real, Vector3};
use crate::spatial::search::Shapes;
use crate::spatial::search::gpu::{LEAF, leaves_for};

/// The number of threads in a workgroup.
const GROUP: usize = 64;
/// The words in which a thread saves its walk between launches.
const STATE_WORDS: usize = 4;
/// A launch takes few enough queries that each has time for this many operations, which is enough for most walks.
const USUAL_WALK_OPERATIONS: usize = 1 << 17;
/// A rough count of the operations in one step of a walk, which tests a whole leaf at worst.
const STEP_OPERATIONS: usize = 150 + 100 * LEAF;

/// The uniforms that say which part of the walks one launch does.
#[apply(uniform_group!)]
struct Portion {
    queries_per_element: Int,
    first_step: Int,
    steps: Int,
}

/// The uniforms of rays. The last three are the constants of the same names in `ray_triangle`.
#[apply(uniform_group!)]
struct Casting {
    near: Float,
    far: Float,
    takes_any: Int,
    box_padding: Float,
    least_slope: Float,
    max_distance: Float,
}

/// `first_corner` is where the corners start in the binding of the mesh, and `height` is the level whose dipoles a launch
/// fits. A box is given to the functions as its low and its high corner, and a face as its three corners.
#[apply(kernel_module!)]
fn mesh_index(
    shared: &mut Shared,
    elements: Int,
    first_corner: Int,
    height: Int,
    opening_angle: Float,
    portion: Portion,
    casting: Casting,
) {
    let vector = |values: &[Float], index: usize| {
        Vector3::new(values[3 * index], values[3 * index + 1], values[3 * index + 2])
    };
    let face = |values: &[Float]| [0, 1, 2].map(|corner| vector(values, corner));
    let ball = |values: &[Float]| Ball::around(vector(values, 0), vector(values, 1));
    let dipole = |values: &[Float]| Dipole::from_array(std::array::from_fn(|at| values[at]));
    let as_number = |is_true| Float::from(1.0).keep_if(is_true, 0.0);

    shared.unsigned("LEAF", LEAF);
    shared.unsigned("DIPOLE_LEN", DIPOLE_LEN);
    shared.function("hit_and_z", [("corners", 9), ("slope", 2)], |[corners, slope]| {
        let hit = crossing(face(&corners), [slope[0], slope[1]].into());
        [as_number(hit.is_hit), hit.z]
    });
    shared.function(
        "plus_face",
        [("sum", DIPOLE_LEN), ("box", 6), ("corners", 9)],
        |[sum, bounds, corners]| dipole(&sum).plus_face(ball(&bounds), face(&corners)).to_array(),
    );
    shared.function(
        "plus_part",
        [("sum", DIPOLE_LEN), ("box", 6), ("part", DIPOLE_LEN), ("part_box", 6)],
        |[sum, bounds, part, part_bounds]| {
            dipole(&sum).plus(ball(&bounds), dipole(&part), ball(&part_bounds)).to_array()
        },
    );
    shared.function("is_far", [("box", 6), ("query", 3)], |[bounds, query]| {
        let Ball { center, radius } = ball(&bounds);
        [as_number(solid_angle::is_far(center - vector(&query, 0), radius, opening_angle))]
    });
    shared.function(
        "cluster_angle",
        [("sum", DIPOLE_LEN), ("box", 6), ("query", 3)],
        |[sum, bounds, query]| {
            let Ball { center, radius } = ball(&bounds);
            [dipole(&sum).solid_angle(center - vector(&query, 0), radius)]
        },
    );
    shared.function("face_angle", [("corners", 9), ("query", 3)], |[corners, query]| {
        [solid_angle::of_face(face(&corners).map(|corner| corner - vector(&query, 0)))]
    });
}

kernel!(
    static CAST_RAYS = MeshIndexArgs, "cast_rays", GROUP,
    ["spatial/tree", "spatial/corners", "mesh_index/faces", "mesh_index/rays"]
);
kernel!(
    static FIT_DIPOLES = MeshIndexArgs, "fit_dipoles", GROUP,
    ["spatial/tree", "spatial/corners", "spatial/elements", "mesh_index/faces", "mesh_index/dipoles"]
);
kernel!(
    static SUM_SOLID_ANGLES = MeshIndexArgs, "sum_solid_angles", GROUP,
    ["spatial/tree", "spatial/corners", "mesh_index/faces", "mesh_index/winding"]
);

/// The bindings of `shaders/mesh_index/faces.wgsl`, and the uniforms that describe them. It builds the trees if need be.
fn bind_faces(faces: &Shapes) -> Result<([Arg<'_>; 4], MeshIndexArgs)> {
    Shapes::index(&[faces])?;
    let trees = faces.gpu_trees();
    let mesh = trees.mesh.as_ref().expect("the shapes are faces");
    let uniforms = MeshIndexArgs {
        elements: faces.layout.len(),
        first_corner: faces.coordinates.len(),
        ..Default::default()
    };
    Ok(([trees.elements.buffer(), &trees.items, &trees.nodes, mesh].map(Arg::read), uniforms))
}

/// Stores the face that each ray hits, or -1. There must be at least one face.
pub(super) fn cast(gpu: &dyn Gpu, search: RaySearch<'_>, indices: &Buffer) -> Result<()> {
    let casting = CastingArgs {
        near: search.near,
        far: search.far,
        takes_any: search.takes_any.into(),
        box_padding: BOX_PADDING,
        least_slope: LEAST_SLOPE,
        max_distance: MAX_DISTANCE,
    };
    let (faces, uniforms) = bind_faces(search.faces)?;
    let walks = Walks {
        entry: &CAST_RAYS,
        faces,
        uniforms: MeshIndexArgs { casting, ..uniforms },
        queries: search.origins,
        results: indices,
        // A step is a descent to a leaf.
        max_steps: leaves_for(search.faces.layout.max_len()),
    };
    walks.run(gpu, |rows| Arg::read(search.directions.buffer()).rows(rows, 3))
}

/// The dipole of each node, summed level by level from the leaves up. There must be at least one face.
pub(super) fn fit_dipoles(gpu: &dyn Gpu, faces: &Shapes) -> Result<Buffer> {
    let (bindings, uniforms) = bind_faces(faces)?;
    let node_count = faces.gpu_trees().node_count();
    let dipoles = Buffer::new(faces.device(), DIPOLE_LEN * node_count)?;
    let args = [&bindings[..], &[Arg::write(&dipoles)]].concat();
    for height in 0..=leaves_for(faces.layout.max_len()).ilog2() as usize {
        FIT_DIPOLES.launch(gpu, node_count, &args, &MeshIndexArgs { height, ..uniforms }.params())?;
    }
    Ok(dipoles)
}

/// Stores each point's winding number.
pub(super) fn wind(
    gpu: &dyn Gpu,
    search: WindingSearch<'_>,
    dipoles: &Buffer,
    numbers: &Buffer,
) -> Result<()> {
    let (faces, uniforms) = bind_faces(search.faces)?;
    let walks = Walks {
        entry: &SUM_SOLID_ANGLES,
        faces,
        uniforms: MeshIndexArgs { opening_angle: search.opening_angle, ..uniforms },
        queries: search.points,
        results: numbers,
        // A step is a descent to a leaf or to a far cluster.
        max_steps: leaves_for(search.faces.layout.max_len()),
    };
    walks.run(gpu, |_| Arg::read(dipoles))
}

/// One walk for each query, which gives one word.
///
/// To keep launches short, a thread may be stopped after some steps. It then saves its state, and writes its next step
/// into the first word of the states, from which the host learns that another launch is needed.
struct Walks<'a> {
    entry: &'a Entry,
    faces: [Arg<'a>; 4],
    uniforms: MeshIndexArgs,
    queries: &'a Shapes,
    results: &'a Buffer,
    max_steps: usize,
}

impl<'a> Walks<'a> {
    /// `last_binding` gives the kernel's own input, for a band of the queries.
    fn run(self, gpu: &dyn Gpu, last_binding: impl Fn(&std::ops::Range<usize>) -> Arg<'a>) -> Result<()> {
        let Self { entry, faces, uniforms, queries, results, max_steps } = self;
        let mut features = gpu.features();
        features.max_window -= STATE_WORDS;

        for rows in features.bands(queries.layout.total(), STATE_WORDS, USUAL_WALK_OPERATIONS) {
            let states = Buffer::new(queries.device(), STATE_WORDS * (1 + rows.len()))?;
            let own = [
                Arg::write(&states),
                Arg::write(results).rows(&rows, 1),
                Arg::read(queries.coordinates.buffer()).rows(&rows, 3),
                last_binding(&rows),
            ];
            let args = [&faces[..], &own].concat();

            // Usually `steps` exceeds `max_steps`, so there is one launch and nothing is read back.
            let steps = (features.operations_per_thread(rows.len()) / STEP_OPERATIONS).max(1);
            for first_step in (0..max_steps).step_by(steps) {
                if first_step > 0 && states.read_first(gpu)? != [first_step as u32] {
                    break;
                }
                let portion =
                    PortionArgs { queries_per_element: queries.layout.max_len(), first_step, steps };
                let params = MeshIndexArgs { portion, ..uniforms }.params().starting_at(rows.start);
                entry.launch(gpu, rows.len(), &args, &params)?;
            }
        }
        Ok(())
    }
}
