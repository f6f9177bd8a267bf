//! Which sides of each face are drawn, and the search for faces that are there twice.
//!
//! SketchUp, and so ShapeNet, stores a sheet as two faces with opposite windings, often with a material for each side.
//! Drawn naively, such *twins* fight over each pixel, and their normals cancel at the vertices that they share.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Ragged, Topology};
use crate::Result;
use crate::array::{Array, Mirrored};
use crate::device::{cached, host, parallel};

/// How one face is seen from its two sides. The front is the side from which its corners run anticlockwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Sides {
    /// It is drawn from both.
    Both,
    /// It is drawn only from the front.
    Front,
    /// As `Front`, and another face has the same vertices in reverse.
    Twin,
    /// That other face. The `Twin` of the two is the one that is wound like its neighbours.
    ReverseTwin,
}

impl Sides {
    pub(crate) fn is_single(self) -> bool {
        self != Self::Both
    }

    /// The weight of a face in the normals of its vertices. Two twins together count as one face.
    fn normal_weight(self) -> f32 {
        match self {
            Self::Both | Self::Front => 1.0,
            Self::Twin => 0.5,
            Self::ReverseTwin => -0.5,
        }
    }
}

/// The sides of all packed faces, of which at least one is single-sided, in the forms that kernels read.
#[derive(Debug)]
pub(crate) struct FaceSides {
    pub(crate) list: Vec<Sides>,
    /// `[ΣF, 3]` packed vertex indices. The first index of a single-sided face has its bits inverted, so that a
    /// GPU's search needs no further binding.
    pub(crate) marked_corners: Mirrored,
    /// `[ΣF]`: each face's [`Sides::normal_weight`], if there are twins.
    pub(crate) normal_weights: Option<Mirrored>,
}

impl FaceSides {
    /// Returns `None` if every face is drawn from both sides.
    fn new(list: Vec<Sides>, topology: &Topology) -> Result<Option<Arc<Self>>> {
        if !list.iter().any(|sides| sides.is_single()) {
            return Ok(None);
        }
        let faces = topology.corners()?;
        let marked = host::generated(list.len(), |face| {
            let [a, b, c] = faces[face];
            [if list[face].is_single() { !a } else { a }, b, c]
        })?;
        let mut normal_weights = None;
        if list.iter().any(|sides| matches!(sides, Sides::Twin | Sides::ReverseTwin)) {
            let weights = host::generated(list.len(), |face| list[face].normal_weight())?;
            normal_weights = Some(Mirrored::new(weights, &[list.len()]));
        }
        Ok(Some(Arc::new(Self { list, marked_corners: Mirrored::rows(marked), normal_weights })))
    }
}

/// The sides of a batch's faces, worked out at first use. The search for twins would otherwise double the time that it
/// takes to load a mesh which is never drawn.
#[derive(Debug)]
pub(crate) struct LazySides {
    /// The sides that are known from the start. It is empty if all are [`Sides::Both`].
    declared: Vec<Sides>,
    search: Option<TwinSearch>,
    found: OnceLock<Option<Arc<FaceSides>>>,
}

/// What a file says about its faces, beyond their corners.
#[derive(Debug)]
pub(crate) struct TwinSearch {
    /// `[V, 3]` on the CPU: the positions as they were loaded.
    pub(crate) verts: Array,
    /// The triangles of each polygon of more than three corners, in ascending order.
    pub(crate) polygons: Vec<Range<usize>>,
}

impl LazySides {
    pub(crate) fn new(declared: Vec<Sides>, search: Option<TwinSearch>) -> Arc<Self> {
        Arc::new(Self { declared, search, found: OnceLock::new() })
    }

    /// The sides of the faces of `topology`, which must be the same in every call.
    pub(super) fn get(&self, topology: &Topology) -> Result<Option<&Arc<FaceSides>>> {
        let found = cached(&self.found, || {
            let declared = self.declared.iter().copied().chain(std::iter::repeat(Sides::Both));
            let mut list = host::collected(topology.faces.total(), declared)?;
            if let Some(search) = &self.search {
                search.mark_twins(topology, &mut list)?;
            }
            FaceSides::new(list, topology)
        })?;
        Ok(found.as_ref())
    }
}

/// A polygon or a lone triangle, with a signature of its outline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Facet {
    /// The magnitude of the signature, which reversing the outline leaves the same.
    outline: u64,
    first_face: u32,
    face_count: u32,
    /// The sign of the signature, which tells the two windings of an outline apart.
    is_negative: bool,
}

impl Facet {
    /// The signature is the polygon's signed area, in wrapping arithmetic, with each vertex moved to the pseudo-random
    /// point that `embed` gives. An area does not depend on the triangulation, and reversal negates it. Two other
    /// outlines have the same signature with a chance of about 2⁻⁶⁰.
    fn new(faces: Range<usize>, corners: &[[u32; 3]], embed: impl Fn(u32) -> [i64; 2]) -> Self {
        let cross = |a: [i64; 2], b: [i64; 2]| a[0].wrapping_mul(b[1]).wrapping_sub(a[1].wrapping_mul(b[0]));
        let mut area = 0i64;
        for face in &corners[faces.clone()] {
            let [a, b, c] = face.map(&embed);
            area = area.wrapping_add(cross(a, b)).wrapping_add(cross(b, c)).wrapping_add(cross(c, a));
        }
        Self {
            outline: area.unsigned_abs(),
            first_face: faces.start as u32,
            face_count: faces.len() as u32,
            is_negative: area < 0,
        }
    }

    fn faces(&self) -> Range<usize> {
        self.first_face as usize..(self.first_face + self.face_count) as usize
    }
}

/// Hashes three words to a point, with the finalizer of SplitMix64.
fn random_point([x, y, z]: [u32; 3]) -> [i64; 2] {
    let mix = |word: u64| {
        let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    };
    let first = mix(mix(u64::from(x) << 32 | u64::from(y)) ^ u64::from(z));
    [first, mix(first)].map(u64::cast_signed)
}

/// Sorts `facets`, and returns each group that has one outline in both windings, in the order of the file.
fn twin_groups(facets: &mut [Facet]) -> impl Iterator<Item = &[Facet]> {
    parallel::sort(facets);
    let has_both_windings =
        |group: &&[Facet]| group.iter().any(|facet| facet.is_negative != group[0].is_negative);
    facets.chunk_by(|a, b| a.outline == b.outline).filter(has_both_windings)
}

impl TwinSearch {
    /// Makes all twins single-sided, and labels those that also share their vertices.
    fn mark_twins(&self, topology: &Topology, sides: &mut [Sides]) -> Result<()> {
        // Adding zero turns -0 into 0, which is the same position.
        let positions: &[[f32; 3]] = self.verts.host();
        let points = host::generated(positions.len(), |vertex| {
            random_point(positions[vertex].map(|value| (value + 0.0).to_bits()))
        })?;
        let corners = topology.corners()?;
        let by_position = |faces| Facet::new(faces, corners, |vertex| points[vertex as usize]);
        let mut facets = host::all_of(self.facets(sides.len()).map(by_position))?;

        let mut coincident = Vec::new();
        for facet in twin_groups(&mut facets).flatten() {
            sides[facet.faces()].fill(Sides::Front);
            host::reserve(&mut coincident, 1)?;
            coincident.push(Facet::new(facet.faces(), corners, |vertex| random_point([vertex, 0, 0])));
        }

        // Normals cancel only where twins have the same vertices, and not just the same positions.
        let groups = host::all_of(twin_groups(&mut coincident))?;
        if groups.is_empty() {
            return Ok(());
        }
        for (group, is_flipped) in groups.iter().zip(orient(&groups, topology)?) {
            for facet in *group {
                let is_reverse = (facet.is_negative != group[0].is_negative) != is_flipped;
                sides[facet.faces()].fill(if is_reverse { Sides::ReverseTwin } else { Sides::Twin });
            }
        }
        Ok(())
    }

    /// The faces of each polygon, and each other face on its own.
    fn facets(&self, face_count: usize) -> impl Iterator<Item = Range<usize>> + '_ {
        let mut polygons = self.polygons.iter().peekable();
        let mut next_face = 0;
        std::iter::from_fn(move || {
            let polygon = polygons.next_if(|polygon| polygon.start == next_face);
            let faces = polygon.cloned().unwrap_or(next_face..next_face + 1);
            next_face = faces.end;
            (faces.start < face_count).then_some(faces)
        })
    }
}

/// Says for each group of twins whether its first facet is wound against the surface around it.
///
/// It takes the surface that is left when each group keeps only its first facet, and spreads one winding across its
/// edges, breadth first. Faces without a twin have no choice of winding, so the spreading starts from them.
fn orient(groups: &[&[Facet]], topology: &Topology) -> Result<Vec<bool>> {
    let mut is_twin = host::zeros::<u8>(topology.faces.total())?;
    groups.iter().copied().flatten().for_each(|facet| is_twin[facet.faces()].fill(1));
    let lone_faces = topology.corners()?.iter().zip(&is_twin).filter(|(_, is_twin)| **is_twin == 0);
    let mut corners = host::all_of(lone_faces.map(|(face, _)| *face))?;
    let lone_count = corners.len();

    let mut first_faces = Vec::new();
    host::reserve(&mut first_faces, groups.len())?;
    for group in groups {
        first_faces.push(corners.len());
        host::extend(&mut corners, topology.corners()?[group[0].faces()].iter().copied())?;
    }
    let face_count = corners.len();
    let surface = Topology::new(topology.verts.clone(), Ragged::new("faces", [face_count])?, corners);
    let neighbors: &[[i32; 3]] = surface.neighbors()?.host();

    let mut is_flipped =
        host::collected(face_count, (0..face_count).map(|face| (face < lone_count).then_some(false)))?;
    let mut queue = VecDeque::from(host::collected(lone_count, 0..lone_count)?);
    // A sheet that touches no lone face takes the winding of its face that comes first in the file.
    let mut seeds = host::collected(groups.len(), 0..groups.len())?;
    seeds.sort_unstable_by_key(|&group| groups[group][0].first_face);
    let mut seeds = seeds.into_iter().map(|group| first_faces[group]);

    while let Some(face) = queue.pop_front().or_else(|| seeds.find(|&face| is_flipped[face].is_none())) {
        let own = *is_flipped[face].get_or_insert(false);
        for neighbor in neighbors[face].into_iter().filter_map(|code| usize::try_from(code).ok()) {
            let (neighbor, disagrees) = (neighbor / 2, neighbor % 2 == 1);
            if is_flipped[neighbor].is_none() {
                is_flipped[neighbor] = Some(own != disagrees);
                queue.push_back(neighbor);
            }
        }
    }
    host::collected(groups.len(), first_faces.into_iter().map(|face| is_flipped[face] == Some(true)))
}
