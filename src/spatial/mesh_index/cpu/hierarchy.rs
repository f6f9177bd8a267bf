//! A wide bounding volume hierarchy, in which one ray tests all the boxes of a node, or all the faces of a leaf, at
//! once. It is split by the binned surface area heuristic (Wald, 2007).

use std::hint::select_unpredictable;
use std::ops::Range;

use glam::Vec3A;

use crate::Result;
use crate::device::{host, parallel};
use crate::spatial::mesh_index::ray_triangle::BOX_PADDING;
use crate::spatial::search::Shapes;

/// The most children of a node, and the most faces of a leaf.
pub(super) const WIDTH: usize = 8;
/// The number of bins among whose borders a split is chosen.
const BINS: usize = 16;
/// Subtrees of fewer faces are built by one thread.
const MIN_PARALLEL_FACES: usize = 1 << 14;

/// The hierarchy of one mesh.
#[derive(Default)]
pub(in crate::spatial::mesh_index) struct Hierarchy {
    pub(super) nodes: Vec<Node>,
    pub(super) leaves: Vec<Leaf>,
    /// It is `None` for a mesh without faces.
    pub(super) root: Option<Child>,
}

/// The index of a node, or the complement of the index of a leaf.
#[derive(Clone, Copy, Default)]
pub(super) struct Child(i32);

impl Child {
    #[inline(always)]
    pub(super) fn as_node(self) -> Option<usize> {
        usize::try_from(self.0).ok()
    }

    /// The index of a child that is not a node.
    #[inline(always)]
    pub(super) fn leaf(self) -> usize {
        !self.0 as usize
    }
}

#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Node {
    /// The low x, y and z of each child's padded box, and then the high ones. An unused box is inside out.
    pub(super) planes: [[f32; WIDTH]; 6],
    pub(super) children: [Child; WIDTH],
}

/// Up to [`WIDTH`] faces. A leaf with fewer repeats its last.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Leaf {
    /// By axis, then by corner, and then by face.
    pub(super) coordinates: [[[f32; WIDTH]; 3]; 3],
    pub(super) faces: [u32; WIDTH],
}

#[derive(Clone, Copy)]
struct Bounds {
    low: Vec3A,
    high: Vec3A,
}

impl Bounds {
    const EMPTY: Self = Self { low: Vec3A::MAX, high: Vec3A::MIN };

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn around(point: Vec3A) -> Self {
        Self { low: point, high: point }
    }

    fn center(self) -> Vec3A {
        self.low.midpoint(self.high)
    }

    /// Half the surface area, to which the share of rays that meet the box is proportional.
    fn half_area(self) -> f32 {
        let size = self.high - self.low;
        size.dot(Vec3A::new(size.y, size.z, size.x))
    }
}

/// A face while the hierarchy is built.
#[derive(Clone, Copy)]
struct Item {
    bounds: Bounds,
    face: u32,
}

/// Some faces and their box.
struct Group<'a> {
    items: &'a mut [Item],
    bounds: Bounds,
}

/// The corners of the packed faces.
#[derive(Clone, Copy)]
struct Triangles<'a> {
    verts: &'a [[f32; 3]],
    corners: &'a [[u32; 3]],
}

impl Triangles<'_> {
    fn get(self, face: u32) -> [[f32; 3]; 3] {
        self.corners[face as usize].map(|vertex| self.verts[vertex as usize])
    }
}

impl Hierarchy {
    /// Builds the hierarchy of each mesh.
    pub(in crate::spatial::mesh_index) fn of_each(faces: &Shapes) -> Result<Vec<Self>> {
        let corners = faces.corners.as_ref().map_or(&[][..], |corners| corners.host());
        let triangles = Triangles { verts: faces.coordinates.host(), corners };
        parallel::map(faces.layout.ranges(), |rows| Self::build(triangles, rows)).into_iter().collect()
    }

    fn build(triangles: Triangles<'_>, rows: Range<usize>) -> Result<Self> {
        let item = |row: usize| {
            let [a, b, c] = triangles.get(row as u32).map(|corner| Bounds::around(corner.into()));
            Item { bounds: a.union(b).union(c), face: row as u32 }
        };
        let mut items = host::collected(rows.len(), rows.map(item))?;
        if items.is_empty() { Ok(Self::default()) } else { Self::of_group(triangles, Group::new(&mut items)) }
    }

    fn of_group(triangles: Triangles<'_>, group: Group<'_>) -> Result<Self> {
        let mut hierarchy = Self::default();
        hierarchy.root = Some(hierarchy.add(triangles, group)?);
        Ok(hierarchy)
    }

    /// Adds the subtree over a group, and returns its root.
    fn add(&mut self, triangles: Triangles<'_>, group: Group<'_>) -> Result<Child> {
        if group.items.len() <= WIDTH {
            host::reserve(&mut self.leaves, 1)?;
            self.leaves.push(Leaf::new(triangles, group.items));
            return Ok(Child(!(self.leaves.len() as i32 - 1)));
        }

        let is_large = group.items.len() >= MIN_PARALLEL_FACES;
        let groups = group.split_wide();
        let mut node = Node::around(&groups);
        if is_large {
            let subtrees = parallel::map(groups, |group| Self::of_group(triangles, group));
            for (child, subtree) in node.children.iter_mut().zip(subtrees) {
                *child = self.append(subtree?)?;
            }
        } else {
            for (child, group) in node.children.iter_mut().zip(groups) {
                *child = self.add(triangles, group)?;
            }
        }
        host::reserve(&mut self.nodes, 1)?;
        self.nodes.push(node);
        Ok(Child(self.nodes.len() as i32 - 1))
    }

    /// Takes in a subtree that another thread has built, and returns its root.
    fn append(&mut self, subtree: Self) -> Result<Child> {
        let (first_node, first_leaf) = (self.nodes.len() as i32, self.leaves.len() as i32);
        let moved = |Child(code): Child| Child(if code < 0 { code - first_leaf } else { code + first_node });
        let nodes = subtree.nodes.iter().map(|node| Node { children: node.children.map(moved), ..*node });
        host::extend(&mut self.nodes, nodes)?;
        host::reserve(&mut self.leaves, subtree.leaves.len())?;
        self.leaves.extend_from_slice(&subtree.leaves);
        Ok(moved(subtree.root.unwrap_or_default()))
    }
}

impl Node {
    /// A node with the boxes of these groups, whose children are still to be filled in.
    fn around(groups: &[Group<'_>]) -> Self {
        let mut planes = [0, 1, 2, 3, 4, 5].map(|plane| [if plane < 3 { f32::MAX } else { f32::MIN }; WIDTH]);
        for (lane, Group { bounds: Bounds { low, high }, .. }) in groups.iter().enumerate() {
            let padding = BOX_PADDING * low.abs().max(high.abs()).max_element();
            for axis in 0..3 {
                planes[axis][lane] = low[axis] - padding;
                planes[3 + axis][lane] = high[axis] + padding;
            }
        }
        Self { planes, children: Default::default() }
    }
}

impl Leaf {
    fn new(triangles: Triangles<'_>, items: &[Item]) -> Self {
        let faces: [u32; WIDTH] = std::array::from_fn(|lane| items[lane.min(items.len() - 1)].face);
        let mut coordinates = [[[0.0; WIDTH]; 3]; 3];
        for (lane, &face) in faces.iter().enumerate() {
            for (corner, position) in triangles.get(face).into_iter().enumerate() {
                for axis in 0..3 {
                    coordinates[axis][corner][lane] = position[axis];
                }
            }
        }
        Self { coordinates, faces }
    }
}

impl<'a> Group<'a> {
    fn new(items: &'a mut [Item]) -> Self {
        Self { bounds: items.iter().fold(Bounds::EMPTY, |bounds, item| bounds.union(item.bounds)), items }
    }

    /// Divides the group among the children of one node, by always splitting the part with the largest box.
    fn split_wide(self) -> Vec<Self> {
        let mut groups = Vec::with_capacity(WIDTH);
        groups.push(self);
        while groups.len() < WIDTH {
            let area =
                |&index: &usize| (groups[index].bounds.half_area().to_bits(), groups[index].items.len());
            let too_large = (0..groups.len()).filter(|&index| groups[index].items.len() > WIDTH);
            let Some(largest) = too_large.max_by_key(area) else { break };
            let halves = groups.swap_remove(largest).split();
            groups.extend(halves);
        }
        groups
    }

    /// Splits the group in two, along the axis on which the centres of its faces spread most.
    fn split(self) -> [Self; 2] {
        let items = self.items;
        let centers = items
            .iter()
            .fold(Bounds::EMPTY, |centers, item| centers.union(Bounds::around(item.bounds.center())));
        let axis = (centers.high - centers.low).max_position();
        let start = centers.low[axis];
        let scale = BINS as f32 / (centers.high[axis] - start);
        // Where all centres coincide this is NaN, which the cast turns into bin 0.
        let bin_of = |item: &Item| {
            ((((item.bounds.low[axis] + item.bounds.high[axis]) * 0.5 - start) * scale) as u32 as usize)
                .min(BINS - 1)
        };

        let mut bins = [Bin::EMPTY; BINS];
        for item in &*items {
            let bin = &mut bins[bin_of(item)];
            *bin = bin.union(Bin { bounds: item.bounds, count: 1 });
        }
        let Some((first_right_bin, sides)) = cheapest_split(&bins) else {
            let (left, right) = items.split_at_mut((items.len() / 2).next_multiple_of(WIDTH));
            return [Self::new(left), Self::new(right)];
        };

        // This is Lomuto's partition, which has no branch to mispredict.
        let mut left_len = 0;
        for index in 0..items.len() {
            let is_left = bin_of(&items[index]) < first_right_bin;
            items.swap(left_len, index);
            left_len += select_unpredictable(is_left, 1, 0);
        }
        let (left, right) = items.split_at_mut(left_len);
        [Self { items: left, bounds: sides[0].bounds }, Self { items: right, bounds: sides[1].bounds }]
    }
}

/// The faces whose centres fall in some range.
#[derive(Clone, Copy)]
struct Bin {
    bounds: Bounds,
    count: usize,
}

impl Bin {
    const EMPTY: Self = Self { bounds: Bounds::EMPTY, count: 0 };

    fn union(self, other: Self) -> Self {
        Self { bounds: self.bounds.union(other.bounds), count: self.count + other.count }
    }

    /// The expected number of leaves that a ray tests here, up to a common factor.
    fn cost(self) -> f32 {
        self.bounds.half_area() * self.count.div_ceil(WIDTH) as f32
    }
}

/// The first bin on the right of the cheapest split, and the two sides. It is `None` if no split has a finite cost with
/// faces on both sides.
fn cheapest_split(bins: &[Bin; BINS]) -> Option<(usize, [Bin; 2])> {
    let mut right_sides = *bins;
    for bin in (0..BINS - 1).rev() {
        right_sides[bin] = right_sides[bin].union(right_sides[bin + 1]);
    }

    let mut cheapest = None;
    let mut least_cost = f32::INFINITY;
    let mut left = Bin::EMPTY;
    for first_right in 1..BINS {
        left = left.union(bins[first_right - 1]);
        let right = right_sides[first_right];
        let cost = left.cost() + right.cost();
        if left.count > 0 && right.count > 0 && cost < least_cost {
            least_cost = cost;
            cheapest = Some((first_right, [left, right]));
        }
    }
    cheapest
}
