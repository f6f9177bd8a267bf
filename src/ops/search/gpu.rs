//! The search on wgpu and CUDA.
//!
//! Items are merge-sorted into Z-order by comparing their floats directly (Connor and Kumar, 2010), so
//! there is no grid for a tight cluster or a far outlier to defeat. Runs of eight are the leaves of a
//! complete binary tree, which one thread per query walks without a stack. Nothing is read back.

use super::{Search, Shapes, triangle};
use crate::Result;
use crate::array::{Array, Mirrored};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Float, Int, Params, kernel_module};
use crate::math::Vector3;

const LEAF: usize = 8;
/// The levels of boxes that one launch fits.
const LEVELS_PER_LAUNCH: usize = 3;
const ITEM_WORDS: usize = 4;
const NODE_WORDS: usize = 8;
const GROUP: usize = 64;
/// Bounds on the scratch memory and on the arithmetic of one launch.
const MAX_LIST_WORDS: usize = 16 << 20;
const MAX_BRUTE_TERMS: usize = 1 << 31;

kernel_module! {
    static SPATIAL = ("spatial", |f| {
        let building = ["elements", "dims", "has_faces", "run", "height"];
        let searching = ["k", "target_elements", "query_faces", "target_faces", "manhattan", "is_ball", "groups_per_element"];
        for name in building.into_iter().chain(searching) {
            f.uniform::<Int>(name);
        }
        f.uniform::<Float>("ball");
        let min_area = f.uniform("min_triangle_area");
        f.function("face_distance", [("xyz", 12)], |[xyz]| {
            let [point, a, b, c] = [0, 3, 6, 9].map(|at| Vector3::new(xyz[at], xyz[at + 1], xyz[at + 2]));
            [triangle::closest(point, [a, b, c], min_area).1]
        });
    });
}

macro_rules! entry {
    ($name:literal, $($file:literal),+) => {
        Entry {
            name: $name,
            group_size: GROUP,
            wgsl: |_| vec![$(include_str!(concat!("../../../shaders/spatial/", $file, ".wgsl"))),+],
        }
    };
}

const SORT_LEAVES: Entry = entry!("sort_leaves", "tree", "../merge", "build");
const MERGE_RUNS: Entry = entry!("merge_runs", "tree", "../merge", "build");
const FIT_BOXES: Entry = entry!("fit_boxes", "tree", "../merge", "build");
const WALK_TREE: Entry = entry!("walk_tree", "tree", "best", "walk");
const COMPARE_ALL: Entry = entry!("compare_all", "tree", "best", "brute");

/// The trees of one batch.
pub(in crate::ops) struct Trees {
    /// For each element: its first item, its items, its first node and its leaves.
    pub(in crate::ops) elements: Array,
    pub(in crate::ops) items: Buffer,
    pub(in crate::ops) nodes: Buffer,
}

/// The table of [`Trees::elements`], and the number of nodes.
fn element_table(shapes: &Shapes) -> Result<(Array, usize)> {
    let (mut rows, mut nodes) = (Vec::new(), 0);
    for range in shapes.layout.ranges() {
        let leaves = range.len().div_ceil(LEAF).next_power_of_two();
        rows.push([range.start, range.len(), nodes, leaves].map(|value| value as u32));
        nodes += 2 * leaves;
    }
    Ok((Mirrored::rows(rows).on(shapes.device())?, nodes))
}

/// The vertices and the corners. For points, the second is never read.
fn geometry(shapes: &Shapes) -> [Arg<'_>; 2] {
    [&shapes.coordinates, shapes.corners.as_ref().unwrap_or(&shapes.coordinates)]
        .map(|array| Arg::read(array.buffer()))
}

impl Trees {
    pub(super) fn build(gpu: &dyn Gpu, shapes: &Shapes) -> Result<Self> {
        let (device, layout, (elements, node_count)) =
            (shapes.device(), &shapes.layout, element_table(shapes)?);
        let (mut items, mut spare) = (
            Buffer::new(device, ITEM_WORDS * layout.total())?,
            Buffer::new(device, ITEM_WORDS * layout.total())?,
        );
        let nodes = Buffer::new(device, NODE_WORDS * node_count)?;
        let params = SPATIAL
            .params()
            .int("elements", layout.len())
            .int("dims", shapes.dims())
            .int("has_faces", shapes.corners.is_some().into());
        let launch = |entry, threads, source: &Buffer, target: &Buffer, params: &Params| {
            let args = [
                &geometry(shapes)[..],
                &[Arg::read(elements.buffer()), Arg::read(source), Arg::write(target)],
            ]
            .concat();
            SPATIAL.launch(gpu, entry, if layout.total() == 0 { 0 } else { threads }, &args, params)
        };

        launch(SORT_LEAVES, node_count / 2, &spare, &items, &params)?;
        let levels = layout.max_len().div_ceil(LEAF).next_power_of_two().ilog2() as usize;
        for level in 0..levels {
            launch(MERGE_RUNS, node_count / 2, &items, &spare, &params.clone().int("run", LEAF << level))?;
            std::mem::swap(&mut items, &mut spare);
        }
        for height in (0..levels + LEVELS_PER_LAUNCH).step_by(LEVELS_PER_LAUNCH) {
            launch(FIT_BOXES, node_count, &items, &nodes, &params.clone().int("height", height))?;
        }
        Ok(Self { elements, items, nodes })
    }

    pub(in crate::ops) fn node_count(&self) -> usize {
        self.nodes.words() / NODE_WORDS
    }
}

pub(super) fn search(
    gpu: &dyn Gpu,
    search: Search<'_>,
    uses_trees: bool,
    indices: &Buffer,
    distances: &Buffer,
) -> Result<()> {
    let Search { queries, targets, k, rule } = search;
    let groups_per_element = queries.layout.max_len().div_ceil(GROUP);
    let params = SPATIAL
        .params()
        .int("elements", queries.layout.len())
        .int("target_elements", targets.layout.len())
        .int("dims", queries.dims())
        .int("k", k)
        .int("query_faces", queries.corners.is_some().into())
        .int("target_faces", targets.corners.is_some().into())
        .int("manhattan", rule.manhattan.into())
        .int("is_ball", rule.ball.is_some().into())
        .int("groups_per_element", groups_per_element)
        .float("ball", rule.ball.unwrap_or(0.0))
        .float("min_triangle_area", rule.min_triangle_area);

    let tables;
    let (entry, threads, most, inputs) = if uses_trees {
        let (ours, theirs) = (queries.gpu_trees(), targets.gpu_trees());
        let trees =
            [ours.elements.buffer(), theirs.elements.buffer(), &ours.items, &theirs.items, &theirs.nodes]
                .map(Arg::read);
        let faces = geometry(if queries.corners.is_some() { queries } else { targets });
        (WALK_TREE, queries.layout.total(), usize::MAX, [&trees[..], &faces].concat())
    } else {
        tables = [element_table(queries)?.0, element_table(targets)?.0];
        let inputs = [&tables[0], &tables[1], &queries.coordinates, &targets.coordinates]
            .map(|array| Arg::read(array.buffer()));
        let most = MAX_BRUTE_TERMS / (targets.layout.max_len() * targets.dims());
        // Fewer threads than this would leave most of a GPU idle.
        (COMPARE_ALL, queries.layout.len() * groups_per_element * GROUP, most.max(1 << 16), inputs.to_vec())
    };
    let step = threads.min(most).min(MAX_LIST_WORDS / (2 * k)).max(1).next_multiple_of(GROUP);
    let lists = Buffer::new(queries.device(), if k == 1 { 2 } else { 2 * k * step })?;
    let args = [&[Arg::write(&lists), Arg::write(indices), Arg::write(distances)], &inputs[..]].concat();
    (0..threads).step_by(step).try_for_each(|first| {
        SPATIAL.launch(gpu, entry, step.min(threads - first), &args, &params.clone().int("first", first))
    })
}
