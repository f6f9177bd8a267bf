//! Primitives that are compressed by `KHR_draco_mesh_compression`.

use draco_core::{DecodeLimits, DecoderBuffer, ErrorKind, Mesh, MeshDecoder};

use super::schema::Accessor;
use crate::device::host;
use crate::io::context::MAX_BYTES_PER_VERTEX;
use crate::io::memory::OrNoMemory;
use crate::io::{Parsed, text};

/// Draco splits vertices at seams and drops degenerate faces, so exporters often declare counts that are somewhat off.
/// A stream may hold this many times the declared vertices or corners, whichever are more.
const SLACK: usize = 4;
/// Roughly what the decoder allocates for each vertex and each face.
const WORKING_BYTES: usize = 64;

/// A decoded mesh or cloud.
pub(super) struct Decoded(Mesh);

impl Decoded {
    /// Decodes a stream for which the accessors declare these numbers of vertices and faces. The caller has checked them
    /// against the limits.
    pub(super) fn new(
        stream: &[u8],
        vertex_count: usize,
        face_count: usize,
        room: [usize; 2],
    ) -> Parsed<Self> {
        // The decoder aborts if it cannot allocate.
        host::ensure_room((vertex_count + face_count).saturating_mul(WORKING_BYTES)).or_no_memory()?;

        // A few bytes can stand for any number of equal values, so the stream's length bounds nothing.
        let plausible = vertex_count.max(3 * face_count).saturating_mul(SLACK);
        let [max_vertices, max_faces] = room.map(|room| room.min(plausible) as u64);
        let limits = DecodeLimits::default()
            .with_max_points(max_vertices)
            .with_max_faces(max_faces)
            .with_max_decoded_bytes(max_vertices * MAX_BYTES_PER_VERTEX as u64);

        let mut mesh = Mesh::new();
        match MeshDecoder::new().decode(&mut DecoderBuffer::new(stream).with_limits(limits), &mut mesh) {
            Ok(()) if mesh.num_points() as u64 <= max_vertices => Ok(Self(mesh)),
            Err(error) if error.kind() != ErrorKind::LimitExceeded => {
                Err(format!("its Draco data is damaged: {}", error.message().replace('\n', " ")))
            }
            _ => Err("its Draco data holds more than its accessors declare, or than max_vertices and max_faces allow"
                .to_owned()),
        }
    }

    pub(super) fn vertex_count(&self) -> usize {
        self.0.num_points()
    }

    pub(super) fn face_count(&self) -> usize {
        self.0.num_faces()
    }

    pub(super) fn faces(&self) -> Parsed<Vec<[u32; 3]>> {
        let faces = self.0.faces().iter().map(|face| face.map(|corner| corner.0));
        let faces = host::collected(self.face_count(), faces).or_no_memory()?;
        if let Some(&greatest) = faces.as_flattened().iter().max() {
            text::index(greatest.into(), self.vertex_count())?;
        }
        Ok(faces)
    }

    /// Reads the first `W` values of each vertex from the attribute `id`, which `accessor` describes.
    pub(super) fn floats<const W: usize>(&self, id: usize, accessor: &Accessor) -> Parsed<Vec<[f32; W]>> {
        let attribute = u32::try_from(id).ok().and_then(|id| self.0.attribute_by_unique_id(id));
        let attribute = attribute.ok_or_else(|| format!("the Draco data has no attribute {id}"))?;
        let width = usize::from(attribute.num_components());
        if width < W {
            return Err(format!("its Draco attribute has {width} values in a row, and needs {W}"));
        }

        host::ensure_room(self.vertex_count() * size_of::<[f32; W]>()).or_no_memory()?;
        let mut values = attribute.read_f32s(self.vertex_count(), W);
        if attribute.data_type().is_integral() {
            let kind = accessor.layout()?.kind;
            values.iter_mut().for_each(|value| *value = accessor.dequantize((*value).into(), kind) as f32);
        }
        // The cast takes over the vector's memory if its capacity is a whole number of rows.
        bytemuck::try_cast_vec(values).or_else(|(_, values)| Ok(values.as_chunks().0.to_vec()))
    }
}
