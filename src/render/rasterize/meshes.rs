//! Projects meshes into NDC, and computes the values of the fragments that the search finds.

use std::sync::Arc;

use super::face::Face;
use super::packing::{PackedPixels, PackedPixelsArgs, Packing};
use super::rules::{FragmentGrid, FragmentGridArgs, Rules};
use super::settings::Resolved;
use super::{RasterizationSettings, Scene, Shapes, cpu, explain_size, shifted};
use crate::array::{Array, Data, argument_group, checked_len, differentiable};
use crate::cameras::{Camera, CameraBatch, DISTORTION_LEN, DistortionInput, Distortions};
use crate::formula::{Bool, Float, Int, Outputs, Table};
use crate::math::{Real, Vector2, Vector3};
use crate::render::Needs;
use crate::render::views::{ViewedVertices, Views};
use crate::structures::{FaceSides, Topology};
use crate::{Cameras, Meshes, Result, TexturesUv};

/// A fragment has a face, a depth, three barycentrics and a distance.
const WORDS_PER_FRAGMENT: usize = 6;

/// The arguments for projecting the vertices of each view.
#[apply(argument_group!)]
struct Projection {
    viewed: ViewedVertices,
    cameras: CameraBatch,
    verts: Table<Float, 3>,
    #[uniform]
    z_clip: Float,
    /// Whether x and y are divided by at least `z_clip`, which keeps them finite behind the near plane. See
    /// [`super::face`].
    #[uniform]
    is_held_at_plane: Bool,
}

impl Projection {
    /// Stores this element's vertex with x and y in NDC and z in view space.
    fn store(self, out: &mut Outputs, camera_of: impl FnOnce(Int) -> Camera) {
        let (view, vertex) = self.viewed.get();
        let camera = camera_of(view);
        let point = camera.to_view(self.verts.row(vertex).into());
        let (xy, w) = camera.homogeneous(point);
        let divisor = self.is_held_at_plane.select(w.max(self.z_clip), w);
        let xy = xy * Float::from(1.0).div_or_zero(divisor);
        out.store("projected", [xy.x, xy.y, point.z]);
    }
}

#[apply(differentiable!)]
fn project_verts(out: &mut Outputs, projection: Projection) {
    projection.store(out, |view| projection.cameras.get(view));
}

#[apply(differentiable!)]
fn project_verts_fisheye(out: &mut Outputs, projection: Projection, distortions: Distortions) {
    projection.store(out, |view| projection.cameras.get_fisheye(distortions, view));
}

#[apply(differentiable!)]
fn project_verts_distorted(
    out: &mut Outputs,
    projection: Projection,
    distortions: Table<Float, DISTORTION_LEN>,
) {
    projection.store(out, |view| projection.cameras.get_distorted(distortions, view));
}

/// Rescales the vertices nearer than `z_clip`, whose x and y were divided by z, to be divided by `z_clip` instead.
#[apply(differentiable!)]
fn hold_at_plane(out: &mut Outputs, verts: [Float; 3], #[uniform] z_clip: Float) {
    let [x, y, z] = verts;
    let scale = (z / z_clip).keep_if(z.less(z_clip), 1.0);
    out.store("held", [x * scale, y * scale, z]);
}

/// The arguments of a formula with one element for each fragment, whether or not they are packed.
#[apply(argument_group!)]
struct FragmentPlaces {
    #[uniform]
    grid: FragmentGrid,
    packing: PackedPixels,
}

impl FragmentPlaces {
    /// This fragment's image, and the centre of its pixel.
    fn locate(self, rules: &Rules<Float>) -> (Int, Vector2<Float>) {
        self.grid.locate_pixel(self.packing.pixel(self.grid.pixel()), rules)
    }
}

/// The depth, barycentrics and signed distance of each fragment, or -1 in empty layers.
#[apply(differentiable!)]
fn mesh_fragments(out: &mut Outputs, #[guard] pix_to_face: Int, faces: Faces, places: FragmentPlaces) {
    let (image, pixel) = places.locate(&faces.rules);
    let sample = faces.get(image, pix_to_face).sample(pixel, &faces.rules);
    out.store_or("zbuf", [sample.depth], -1.0);
    out.store_or("bary_coords", sample.barycentrics, -1.0);
    out.store_or("dists", [sample.distance], -1.0);
}

/// The mipmap level of each fragment: how many times its map must be halved for one texel to span its pixel
/// (Williams, 1983).
#[apply(differentiable!)]
fn mip_levels(
    out: &mut Outputs,
    #[guard] pix_to_face: Int,
    faces: Faces,
    places: FragmentPlaces,
    #[mirrored] faces_uvs: Table<Int, 4>,
    verts_uvs: Table<Float, 2>,
    #[mirrored] maps: Table<Int, 4>,
) {
    let (image, pixel) = places.locate(&faces.rules);
    // A face's row is its three UV indices and its map. A map's row is its first texel, size and sampler code.
    let [a, b, c, map] = faces_uvs.row(pix_to_face);
    let [a, b, c] = [a, b, c].map(|corner| Vector2::from(verts_uvs.row(corner)));
    let [_, width, height, _] = maps.row(map).map(Int::to_float);

    // Central differences of the UVs give the pixel's squared length in texels, along x and along y.
    let face = faces.get(image, pix_to_face);
    let sharp = Rules { blurs: false.into(), ..faces.rules };
    let [across, down] = [[1.0, 0.0], [0.0, 1.0]].map(|axis| {
        let step = Vector2::from(axis.map(Float::from)) * sharp.half_pixel;
        let [ahead, behind] =
            [pixel + step, pixel - step].map(|point| face.sample(point, &sharp).barycentrics);
        let span = (b - a) * (ahead[1] - behind[1]) + (c - a) * (ahead[2] - behind[2]);
        let texels = Vector2::new(span.x * width, span.y * height);
        texels.dot(texels)
    });
    let squared_span = across.max(down).clamp(1.0, 1e30);
    // This is log2 of the length, taken from its square.
    out.store("levels", [squared_span.ln() * (0.5 * std::f32::consts::LOG2_E)]);
}

/// The projected faces, as arguments of a formula. [`ProjectedMeshes::args`] supplies them.
#[apply(argument_group!)]
pub(super) struct Faces {
    #[uniform]
    pub(super) rules: Rules<Float>,
    /// How far apart two images' copies of a vertex are in `verts`. It is 0 unless all images show the same mesh.
    #[uniform]
    vertex_stride: Int,
    verts: Table<Float, 3>,
    #[mirrored]
    faces: Table<Int, 3>,
}

impl Faces {
    /// Loads and sets up a packed face as one image sees it.
    pub(super) fn get(&self, image: Int, face: Int) -> Face<Float> {
        let vertex = |corner| Vector3::from(self.verts.row(corner + image * self.vertex_stride));
        Face::new(self.faces.row(face).map(vertex), &self.rules)
    }
}

/// Meshes as each image sees them, with vertices in the form that [`super::face`] describes.
#[derive(Debug)]
pub(in crate::render) struct ProjectedMeshes<A> {
    pub(super) verts: A,
    pub(in crate::render) topology: Arc<Topology>,
    sides: Option<Arc<FaceSides>>,
    pub(in crate::render) views: Views,
    pub(super) settings: Resolved,
    /// Where the fragments are, if they have been packed.
    pub(in crate::render) packing: Option<Packing>,
}

impl<A: Data> ProjectedMeshes<A> {
    /// Takes meshes that are in NDC already.
    pub(in crate::render) fn in_ndc(meshes: &Meshes<A>, settings: &RasterizationSettings) -> Result<Self> {
        let views = Views::new(&meshes.topology().verts, meshes.device());
        Self::assemble(meshes.checked_verts()?.share(), false, meshes, views, settings.resolve()?)
    }

    /// Projects meshes through cameras.
    pub(in crate::render) fn new(
        meshes: &Meshes<A>,
        cameras: &Cameras<A>,
        settings: &RasterizationSettings,
    ) -> Result<Self> {
        let views = Views::new(&meshes.topology().verts, meshes.device()).through("meshes", cameras)?;
        let settings = settings.resolve_for(cameras)?;
        let intrinsics = cameras.ndc_intrinsics()?;
        let cameras = &cameras.moved_back(settings.depth_shift)?;
        let plane = settings.perspective_plane().filter(|_| cameras.is_perspective());

        let projection = ProjectionArgs {
            viewed: views.args()?,
            cameras: cameras.args(&intrinsics),
            verts: meshes.checked_verts()?,
            z_clip: plane.unwrap_or(0.0),
            is_held_at_plane: plane.is_some(),
        };
        let rows = views.vertex_rows()?;
        let device = &views.device;
        let verts = match cameras.distortion_input()? {
            DistortionInput::None => ProjectVertsArgs { projection }.call(device, rows).run(&[rows, 3])?,
            DistortionInput::Fisheye(distortions) => {
                ProjectVertsFisheyeArgs { projection, distortions }.call(device, rows).run(&[rows, 3])?
            }
            DistortionInput::OpenCv(ref distortions) => {
                ProjectVertsDistortedArgs { projection, distortions }.call(device, rows).run(&[rows, 3])?
            }
        };
        Self::assemble(verts, plane.is_some(), meshes, views, settings)
    }

    /// Finishes either constructor. `is_held` says whether `verts` are already as [`hold_at_plane`] leaves them.
    fn assemble(
        mut verts: A,
        is_held: bool,
        meshes: &Meshes<A>,
        views: Views,
        mut settings: Resolved,
    ) -> Result<Self> {
        if let Some(z_clip) = settings.perspective_plane().filter(|_| !is_held) {
            let shape = verts.shape();
            verts = HoldAtPlaneArgs { verts: &verts, z_clip }.call(&views.device, shape[0]).run(&shape)?;
        }
        if views.device.gpu().is_none() {
            // The near clip doubles the arithmetic and changes nothing in a scene that is wholly in front of it,
            // so the CPU turns it off there.
            let positions = verts.as_array()?;
            settings.z_clip = settings.z_clip.filter(|&z_clip| cpu::any_nearer(&positions, z_clip));
        }
        Ok(Self {
            verts,
            topology: Arc::clone(meshes.topology()),
            sides: meshes.sides()?.cloned(),
            views,
            settings,
            packing: None,
        })
    }

    /// The shape `[N, H, W, K]` of the fragments that the settings ask for.
    pub(in crate::render) fn shape(&self) -> [usize; 4] {
        self.settings.shape(self.views.images)
    }

    /// Whether faces reach beyond their edges, as soft shaders need.
    pub(in crate::render) fn is_blurred(&self) -> bool {
        self.settings.blur_radius > 0.0
    }

    /// `[N, H, W, layers]`: the nearest faces at each pixel, and -1 in empty layers.
    pub(in crate::render) fn search(&self, layers: usize) -> Result<Array> {
        let settings = &Resolved { layers, ..self.settings };
        let shape = settings.shape(self.views.images);
        explain_size(shape, WORDS_PER_FRAGMENT, || {
            // The barycentrics are the largest output, so a size at which they cannot be made is refused at once.
            checked_len(&[&self.shape()[..], &[3]].concat(), &self.views.device)?;
            Scene { settings, ..self.scene(&self.verts.as_array()?) }.search()
        })
    }

    /// Computes the depths, barycentrics and distances of `pix_to_face [N, H, W, K]`, whose faces must cover their
    /// pixels. It returns the faces with them, and packs them all if `needs` allows that and it pays.
    pub(in crate::render) fn evaluate(
        &mut self,
        mut pix_to_face: Array,
        needs: Needs,
    ) -> Result<(Array, [A; 3])> {
        self.settings.layers = pix_to_face.shape()[3];
        explain_size(self.shape(), WORDS_PER_FRAGMENT, || {
            // A GPU would have to tell the host how many fragments there are, and it skips empty layers cheaply anyway.
            let is_cpu = self.views.device.gpu().is_none();
            if !needs.grid && is_cpu && self.settings.layers > 1 && !pix_to_face.is_empty() {
                let (packing, faces) = Packing::of(&pix_to_face)?;
                self.packing = Some(packing);
                pix_to_face = faces;
            }

            let [mut zbuf, bary_coords, dists] = self.values_at(&pix_to_face, needs)?;
            if needs.depths {
                zbuf = shifted(zbuf, &pix_to_face, -self.settings.depth_shift)?;
            }
            Ok((pix_to_face, [zbuf, bary_coords, dists]))
        })
    }

    /// The depths, barycentrics and distances of some fragments. Values that are not needed have no pixels.
    fn values_at(&self, pix_to_face: &Array, needs: Needs) -> Result<[A; 3]> {
        let device = &self.views.device;
        let shape = pix_to_face.shape();
        let no_pixels = [shape[0], 0, 0, shape[3]];
        let shape_if = |is_needed: bool| if is_needed { shape } else { &no_pixels };
        let shapes = [shape_if(needs.depths), &[shape, &[3]].concat(), shape_if(needs.distances)];

        let args = MeshFragmentsArgs { pix_to_face, faces: self.args(), places: self.places(pix_to_face) };
        let call = args.call(device, pix_to_face.len());
        if device.gpu().is_some() || !cpu::fragments::is_supported(&self.settings) {
            return call.run_all(shapes);
        }
        let positions = self.verts.as_array()?;
        let values = cpu::fragments::values(self.scene(&positions), &self.topology, pix_to_face, shapes)?;
        call.attach_all(values.each_ref())
    }

    fn places(&self, pix_to_face: &Array) -> FragmentPlacesArgs<'_, A> {
        let Resolved { height, width, .. } = self.settings;
        FragmentPlacesArgs {
            grid: FragmentGridArgs { height, width, ..FragmentGridArgs::of(pix_to_face) },
            packing: PackedPixelsArgs::of(self.packing.as_ref()),
        }
    }

    /// The depths of some fragments as the search saw them, with [`Resolved::depth_shift`] added back.
    pub(in crate::render) fn searched_depths(&self, zbuf: Array, pix_to_face: &Array) -> Result<Array> {
        shifted(zbuf, pix_to_face, self.settings.depth_shift)
    }

    /// The mipmap level of each fragment.
    pub(in crate::render) fn mip_levels(&self, pix_to_face: &Array, textures: &TexturesUv<A>) -> Result<A> {
        let args = MipLevelsArgs {
            pix_to_face,
            faces: self.args(),
            places: self.places(pix_to_face),
            faces_uvs: &textures.faces,
            verts_uvs: textures.verts_uvs(),
            maps: &textures.maps.rows,
        };
        args.call(&self.views.device, pix_to_face.len()).run(pix_to_face.shape())
    }

    /// The input of a search. `positions` must be `self.verts` as an array.
    pub(super) fn scene<'a>(&'a self, positions: &'a Array) -> Scene<'a> {
        Scene {
            verts: positions,
            shapes: Shapes::Faces(&self.topology, self.sides.as_deref()),
            views: &self.views,
            settings: &self.settings,
        }
    }

    pub(super) fn args(&self) -> FacesArgs<'_, A> {
        FacesArgs {
            rules: Rules::plain(&self.settings),
            vertex_stride: self.views.vertex_stride(),
            verts: &self.verts,
            faces: &self.topology.corners,
        }
    }
}

impl<A> ProjectedMeshes<A> {
    /// The same meshes over other vertices.
    pub(super) fn with_verts<B>(&self, verts: B) -> ProjectedMeshes<B> {
        let topology = Arc::clone(&self.topology);
        let views = self.views.clone();
        ProjectedMeshes {
            verts,
            topology,
            sides: self.sides.clone(),
            views,
            settings: self.settings,
            packing: self.packing.clone(),
        }
    }
}

impl<A: Data> Clone for ProjectedMeshes<A> {
    fn clone(&self) -> Self {
        self.with_verts(self.verts.share())
    }
}
