//! The search on wgpu and CUDA.
//!
//! Items (points or faces) are merge-sorted into Z-order by comparing their floats directly (Connor and Kumar,
//! 2010). There is no quantized Morton code, so a tight cluster or a far outlier costs no precision. Runs of
//! eight items are the leaves of a complete binary tree of boxes, which one thread per query walks without a
//! stack.

use std::ops::Range;

use super::{Search, Shapes, triangle};
use crate::Result;
use crate::array::{Array, Mirrored};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Entry, Float, Int, Params, Shared, kernel, kernel_module, uniform_group};
use crate::math::Vector3;

/// The number of items in a leaf.
pub(in crate::spatial) const LEAF: usize = 8;
/// The number of levels whose boxes are fitted to the items, and the number that each later launch fits to boxes. Either
/// way, a thread reads at most 128 things.
const LEVELS_FROM_ITEMS: usize = 5;
const LEVELS_FROM_BOXES: usize = 7;
/// Up to this many items, a launch costs more than the comparisons that save it. So many runs are merged at once.
const MAX_RANKED_ITEMS: usize = 1 << 17;
/// The number of runs that those merges take: single items at first, and then sorted runs.
const FIRST_WAYS: usize = 64;
const LATER_WAYS: usize = 16;
/// A list of up to this many neighbours is kept in the workgroup's memory.
const MAX_SHORT_LIST: usize = 16;
/// The sizes of `Item` and `Node` in `shaders/spatial/tree.wgsl`.
const ITEM_WORDS: usize = 4;
const NODE_WORDS: usize = 8;
/// The number of threads in a workgroup.
const GROUP: usize = 64;
/// Bounds the scratch memory of one launch.
const MAX_SCRATCH_WORDS: usize = 16 << 20;
/// A launch takes few enough queries that each has time for this many operations, which is enough for most walks.
const USUAL_WALK_OPERATIONS: usize = 1 << 17;

/// The uniforms of the kernels that build trees.
#[apply(uniform_group!)]
struct Building {
    has_faces: Int,
    /// The length of the sorted runs that are merged, and how many become one.
    run: Int,
    ways: Int,
    /// The lowest and the highest level whose boxes this launch fits. The leaves are level 0.
    lowest: Int,
    highest: Int,
}

/// The uniforms that say what is searched for. Most mirror [`Search`] and its rule.
#[apply(uniform_group!)]
struct Searching {
    k: Int,
    /// The batch size of the targets.
    target_elements: Int,
    /// Whether the queries are faces, and whether the targets are.
    query_faces: Int,
    target_faces: Int,
    /// Where the corners start in the binding of a mesh.
    first_corner: Int,
    manhattan: Int,
    is_ball: Int,
    ball: Float,
    min_triangle_area: Float,
}

/// The uniforms that say which part of a search one launch does.
#[apply(uniform_group!)]
struct Portion {
    /// The number of workgroups that `compare_all` gives each batch element.
    groups_per_element: Int,
    /// The packed queries whose results are bound.
    first_row: Int,
    rows: Int,
    /// The steps that each thread takes in this launch.
    first_step: Int,
    steps: Int,
}

#[apply(kernel_module!)]
fn spatial(
    shared: &mut Shared,
    elements: Int,
    dims: Int,
    building: Building,
    searching: Searching,
    portion: Portion,
) {
    shared.unsigned("LEAF", LEAF);
    shared.unsigned("GROUP", GROUP);
    shared.unsigned("MAX_SHORT_LIST", MAX_SHORT_LIST);
    shared.function("face_distance", [("xyz", 12)], |[xyz]| {
        let [point, a, b, c] = [0, 3, 6, 9].map(|at| Vector3::new(xyz[at], xyz[at + 1], xyz[at + 2]));
        [triangle::closest(point, [a, b, c], searching.min_triangle_area).1]
    });
}

kernel!(
    static RANK_ITEMS = SpatialArgs, "rank_items", GROUP,
    ["spatial/tree", "spatial/points", "spatial/elements", "merge", "spatial/build"]
);
kernel!(
    static MERGE_RUNS = SpatialArgs, "merge_runs", GROUP,
    ["spatial/tree", "spatial/points", "spatial/elements", "merge", "spatial/build"]
);
kernel!(
    static FIT_BOXES = SpatialArgs, "fit_boxes", GROUP,
    ["spatial/tree", "spatial/points", "spatial/elements", "merge", "spatial/build"]
);
kernel!(
    static WALK_TREE = SpatialArgs, "walk_tree", GROUP,
    ["spatial/tree", "spatial/corners", "spatial/elements", "spatial/best", "spatial/walk"]
);
kernel!(
    static COMPARE_ALL = SpatialArgs, "compare_all", GROUP,
    ["spatial/tree", "spatial/best", "spatial/brute"]
);

/// The trees of one batch, laid out as `shaders/spatial/tree.wgsl` describes.
pub(in crate::spatial) struct Trees {
    /// For each element: its first item, its number of items, its first node and its number of leaves.
    pub(in crate::spatial) elements: Array,
    pub(in crate::spatial) items: Buffer,
    pub(in crate::spatial) nodes: Buffer,
    /// For faces, the vertices followed by the corners, joined so that they take only one binding.
    pub(in crate::spatial) mesh: Option<Buffer>,
}

/// The number of leaves in the complete binary tree over this many items.
pub(in crate::spatial) fn leaves_for(items: usize) -> usize {
    items.div_ceil(LEAF).next_power_of_two()
}

/// The rows of [`Trees::elements`], and the number of nodes.
fn element_rows(shapes: &Shapes) -> (Vec<[u32; 4]>, usize) {
    let mut rows = Vec::new();
    let mut nodes = 0;
    for range in shapes.layout.ranges() {
        let leaves = leaves_for(range.len());
        rows.push([range.start, range.len(), nodes, leaves].map(|value| value as u32));
        nodes += 2 * leaves;
    }
    (rows, nodes)
}

/// The bindings of the vertices and the corners. Points have no corners, so their second binding is a placeholder.
fn geometry(shapes: &Shapes) -> [Arg<'_>; 2] {
    [&shapes.coordinates, shapes.corners.as_ref().unwrap_or(&shapes.coordinates)]
        .map(|array| Arg::read(array.buffer()))
}

impl Trees {
    /// Sorts the items into Z-order, and then fits the boxes from the leaves up.
    pub(super) fn build(gpu: &dyn Gpu, shapes: &Shapes) -> Result<Self> {
        let device = shapes.device();
        let layout = &shapes.layout;
        let (elements, node_count) = element_rows(shapes);
        let elements = Mirrored::rows(elements).on(device)?;
        let mut items = Buffer::new(device, ITEM_WORDS * layout.total())?;
        let mut spare = Buffer::new(device, ITEM_WORDS * layout.total())?;
        let nodes = Buffer::new(device, NODE_WORDS * node_count)?;

        let base = BuildingArgs { has_faces: shapes.corners.is_some().into(), ..Default::default() };
        let launch = |entry: &Entry, threads, source: &Buffer, target: &Buffer, building| {
            let uniforms =
                SpatialArgs { elements: layout.len(), dims: shapes.dims(), building, ..Default::default() };
            let buffers = [Arg::read(elements.buffer()), Arg::read(source), Arg::write(target)];
            let args = [&geometry(shapes)[..], &buffers].concat();
            let threads = if layout.total() == 0 { 0 } else { threads };
            entry.launch(gpu, threads, &args, &uniforms.params())
        };

        // A bottom-up merge sort. Its first pass also makes the items.
        let is_small = layout.total() <= MAX_RANKED_ITEMS;
        let mut run = if is_small { FIRST_WAYS } else { LEAF };
        launch(&RANK_ITEMS, layout.total(), &spare, &items, BuildingArgs { run: 1, ways: run, ..base })?;
        while run < layout.max_len() {
            let (entry, threads, ways) = if is_small {
                (&RANK_ITEMS, layout.total(), LATER_WAYS)
            } else {
                (&MERGE_RUNS, node_count / 2, 2)
            };
            launch(entry, threads, &items, &spare, BuildingArgs { run, ways, ..base })?;
            std::mem::swap(&mut items, &mut spare);
            run *= ways;
        }

        // A large tree fits only its leaves to the items, so that each item is read once.
        let mut levels = 0..if is_small { LEVELS_FROM_ITEMS } else { 1 };
        while levels.start <= leaves_for(layout.max_len()).ilog2() as usize {
            let building = BuildingArgs { lowest: levels.start, highest: levels.end - 1, ..base };
            launch(&FIT_BOXES, node_count, &items, &nodes, building)?;
            levels = levels.end..levels.end + LEVELS_FROM_BOXES;
        }

        let join = |corners: &Array| Buffer::joined(device, &[shapes.coordinates.buffer(), corners.buffer()]);
        let mesh = shapes.corners.as_ref().map(join).transpose()?;
        Ok(Self { elements, items, nodes, mesh })
    }

    pub(in crate::spatial) fn node_count(&self) -> usize {
        self.nodes.words() / NODE_WORDS
    }
}

/// Fills `indices` and `distances`, each `[queries, K]`. If `uses_trees`, both sides must have been indexed.
pub(super) fn search(
    gpu: &dyn Gpu,
    search: Search<'_>,
    uses_trees: bool,
    indices: &Buffer,
    distances: &Buffer,
) -> Result<()> {
    let Search { queries, k, .. } = search;

    // Queries run in Z-order, so each band must launch all of them. Those whose rows are in other bands stop at
    // once.
    for rows in gpu.features().bands(queries.layout.total(), k, 0) {
        let results = [indices, distances].map(|results| Arg::write(results).rows(&rows, k));
        let band = Band { gpu, search, results, rows };
        if uses_trees { band.walk_trees()? } else { band.compare_all()? }
    }
    Ok(())
}

/// The search for a range of queries whose results fit one binding.
///
/// To keep launches short, a thread may be stopped after some steps. The next launch resumes it, and reads its
/// best keys back from the results.
struct Band<'a> {
    gpu: &'a dyn Gpu,
    search: Search<'a>,
    results: [Arg<'a>; 2],
    rows: Range<usize>,
}

impl Band<'_> {
    /// The uniforms for a launch in which `threads` take `steps`.
    fn params(&self, threads: &Range<usize>, steps: Range<usize>) -> Params {
        let Search { queries, targets, k, rule } = self.search;
        let searching = SearchingArgs {
            k,
            target_elements: targets.layout.len(),
            query_faces: queries.corners.is_some().into(),
            target_faces: targets.corners.is_some().into(),
            first_corner: self.faces().map_or(0, |faces| faces.coordinates.len()),
            manhattan: rule.manhattan.into(),
            is_ball: rule.ball.is_some().into(),
            ball: rule.ball.unwrap_or(0.0),
            min_triangle_area: rule.min_triangle_area,
        };
        let portion = PortionArgs {
            groups_per_element: self.groups_per_element(),
            first_row: self.rows.start,
            rows: self.rows.len(),
            first_step: steps.start,
            steps: steps.len(),
        };
        let uniforms = SpatialArgs {
            elements: queries.layout.len(),
            dims: queries.dims(),
            searching,
            portion,
            ..Default::default()
        };
        uniforms.params().starting_at(threads.start)
    }

    /// Whichever of the queries and the targets are faces, if either is.
    fn faces(&self) -> Option<&Shapes> {
        [self.search.queries, self.search.targets].into_iter().find(|shapes| shapes.corners.is_some())
    }

    fn groups_per_element(&self) -> usize {
        self.search.queries.layout.max_len().div_ceil(GROUP)
    }

    /// Searches through the trees. One step is a descent to a leaf, and the scan of that leaf.
    fn walk_trees(&self) -> Result<()> {
        let Search { queries, targets, k, .. } = self.search;
        let (query_trees, target_trees) = (queries.gpu_trees(), targets.gpu_trees());
        let elements = Buffer::joined(
            queries.device(),
            &[query_trees.elements.buffer(), target_trees.elements.buffer()],
        )?;

        // WGSL needs a buffer at every binding, so without a mesh any buffer stands in.
        let mesh = query_trees.mesh.as_ref().or(target_trees.mesh.as_ref()).unwrap_or(&elements);

        // These are rough counts of operations.
        let descent_operations = 150;
        let item_operations = if self.faces().is_some() { 200 } else { 10 + 2 * k };
        let step_operations = descent_operations + LEAF * item_operations;

        let (scratch, launches) = self.plan(queries.layout.total(), USUAL_WALK_OPERATIONS)?;
        let inputs = [&elements, &query_trees.items, &target_trees.items, &target_trees.nodes, mesh];
        let args = self.args(&scratch, inputs);
        for threads in launches {
            let steps = (self.gpu.features().operations_per_thread(threads.len()) / step_operations).max(1);

            // Usually `steps` exceeds the number of leaves, so there is one launch and nothing is read back.
            for first_step in (0..leaves_for(targets.layout.max_len())).step_by(steps) {
                if first_step > 0 && !self.some_walk_was_stopped(&scratch, first_step)? {
                    break;
                }
                let params = self.params(&threads, first_step..first_step + steps);
                WALK_TREE.launch(self.gpu, threads.len(), &args, &params)?;
            }
        }
        Ok(())
    }

    /// Whether the last launch left any walk unfinished. Such a walk writes its next step into the first word of
    /// `scratch`. That word is never cleared, but if it matches by chance, one more launch just finds nothing to
    /// do.
    fn some_walk_was_stopped(&self, scratch: &Buffer, next_step: usize) -> Result<bool> {
        Ok(scratch.read_first(self.gpu)? == [next_step as u32])
    }

    /// Searches by brute force. One step is the comparison with one target.
    fn compare_all(&self) -> Result<()> {
        let Search { queries, targets, .. } = self.search;
        let elements = [element_rows(queries).0, element_rows(targets).0].concat();
        let elements = Buffer::from_host(queries.device(), elements.as_flattened())?;

        let step_operations = 4 + 3 * targets.dims();

        // Each launch gets time for at least 64 targets, because resuming a thread has a cost.
        let threads = queries.layout.len() * self.groups_per_element() * GROUP;
        let (scratch, launches) = self.plan(threads, 64 * step_operations)?;
        let args =
            self.args(&scratch, [&elements, queries.coordinates.buffer(), targets.coordinates.buffer()]);
        for threads in launches {
            let steps = (self.gpu.features().operations_per_thread(threads.len()) / step_operations).max(1);

            for first_step in (0..targets.layout.max_len()).step_by(steps) {
                let params = self.params(&threads, first_step..first_step + steps);
                COMPARE_ALL.launch(self.gpu, threads.len(), &args, &params)?;
            }
        }
        Ok(())
    }

    /// Divides `threads` among launches, so that each thread has time for `operations`. Returns the scratch array
    /// of `shaders/spatial/best.wgsl`, and the threads of each launch.
    fn plan(&self, threads: usize, operations: usize) -> Result<(Buffer, Vec<Range<usize>>)> {
        // An entry takes two words. There is one for the launch, and each thread has one for its walk and any long list.
        let list_len = if self.search.k <= MAX_SHORT_LIST { 0 } else { self.search.k };
        let words_per_thread = 2 * (1 + list_len);
        let mut features = self.gpu.features();
        features.max_window = features.max_window.min(MAX_SCRATCH_WORDS) - 2;

        let launches: Vec<_> = features.bands(threads, words_per_thread, operations).collect();
        let scratch = Buffer::new(self.search.queries.device(), 2 + launches[0].len() * words_per_thread)?;
        Ok((scratch, launches))
    }

    /// The bindings of a launch: the scratch array, the results, and then `inputs`.
    fn args<'b, const N: usize>(&'b self, scratch: &'b Buffer, inputs: [&'b Buffer; N]) -> Vec<Arg<'b>> {
        [&[Arg::write(scratch)][..], &self.results, &inputs.map(Arg::read)].concat()
    }
}
