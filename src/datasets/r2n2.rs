//! The views and voxels that 3D-R2N2 (Choy and others, 2016) made of ShapeNetCore version 1.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::catalog::{read_json, read_text};
use super::taxonomy::Taxonomy;
use super::{Catalog, Dataset, MeshBatch};
use crate::device::parallel;
use crate::io::ReadOptions;
use crate::{Array, Cameras, Data, Device, Error, FovPerspective, LookAt, Result, Rng, Volumes, io};

/// The metadata gives each camera's distance as a fraction of this.
const MAX_DISTANCE: f32 = 1.75;
/// The focal length in NDC: Blender's default lens of 35 mm, over half its sensor of 32 mm.
const FOCAL_LENGTH: f32 = 35.0 / 16.0;
const WRONG_VERSION: &str = "is version 2 of ShapeNetCore, and R2N2 needs version 1; the meshes of version 2 face \
    another way, so they would not line up with its pictures and voxels";

/// Meshes, with the pictures in `ShapeNetRendering` and the voxels in `ShapeNetVoxels` or `ShapeNetVox32`.
#[derive(Clone, Debug)]
pub struct R2n2 {
    catalog: Catalog,
    extras: Vec<Extras>,
}

/// What R2N2 adds to one entry of the catalog.
#[derive(Clone, Debug)]
struct Extras {
    /// The folder of its pictures and their metadata.
    rendering: PathBuf,
    /// The numbers of the views to load.
    views: Vec<usize>,
    voxels: Option<PathBuf>,
}

/// Models of [`R2n2`]. The views of all come one after another.
#[derive(Debug)]
#[non_exhaustive]
pub struct R2n2Batch {
    /// The meshes and their labels.
    pub shapes: MeshBatch,
    /// `[ΣV, H, W, 3]`: the picture of each view.
    pub images: Array,
    /// The camera of each image.
    pub cameras: Cameras,
    /// The number of views of each model.
    pub num_views: Vec<usize>,
    /// Each model's voxels, in its own space, if the data set has a folder of them.
    pub voxels: Option<Vec<Volumes>>,
}

impl R2n2 {
    /// Lists a split of `splits_file`, which is JSON of the form `{split: {synset: {model: [views]}}}`.
    ///
    /// # Errors
    ///
    /// It fails if `splits_file` cannot be read, has another form or lacks the split, if ShapeNet's `taxonomy.json` is
    /// damaged, if a model has no views, if no model has all its files, or if `shapenet` is version 2, whose meshes do
    /// not line up with the pictures and voxels.
    pub fn open(
        shapenet: impl AsRef<Path>,
        r2n2: impl AsRef<Path>,
        splits_file: impl AsRef<Path>,
        split: &str,
    ) -> Result<Self> {
        let shapenet = shapenet.as_ref();
        let r2n2 = r2n2.as_ref();
        let file = splits_file.as_ref();

        let Some(listed) = read_json(file)?.get(split).cloned() else {
            return Err(Error::file(file, format_args!("has no split {split:?}")));
        };
        let listed: BTreeMap<String, BTreeMap<String, Vec<usize>>> =
            serde_json::from_value(listed).map_err(|error| Error::file(file, error))?;
        let voxel_folders = ["ShapeNetVoxels", "ShapeNetVox32"].map(|name| r2n2.join(name));
        let voxels = voxel_folders.into_iter().find(|folder| folder.is_dir());
        let taxonomy = Taxonomy::read(shapenet)?;

        let mut catalog = Catalog::default();
        let mut extras = Vec::new();
        for (synset, models) in listed {
            catalog.categories.push(taxonomy.name(&synset));
            for (model, views) in models {
                if views.is_empty() {
                    return Err(Error::file(file, format_args!("model {model} has no views")));
                }
                let inside = |root: &Path| root.join(&synset).join(&model);
                let rendering = inside(&r2n2.join("ShapeNetRendering")).join("rendering");
                let voxels = voxels.as_deref().map(|root| inside(root).join("model.binvox"));
                let mut needs = vec![rendering.join("rendering_metadata.txt")];
                needs.extend(voxels.clone());
                let mesh = inside(shapenet).join("model.obj");
                if !mesh.is_file() && inside(shapenet).join("models/model_normalized.obj").is_file() {
                    return Err(Error::file(shapenet, WRONG_VERSION));
                }
                if catalog.add(&model, mesh, &needs) {
                    extras.push(Extras { rendering, views, voxels });
                }
            }
        }

        let layout = "ShapeNetRendering/SYNSET/MODEL/rendering for the split's ShapeNet models";
        Ok(Self { catalog: catalog.finish(r2n2, layout)?, extras })
    }

    /// Reads each model with these options. [`ReadOptions::with_textures`] can skip the textures.
    pub fn with_read_options(mut self, options: ReadOptions) -> Self {
        self.catalog.options = options;
        self
    }

    /// The same models, each with at most `count` of its views, chosen at random.
    pub fn with_random_views(&self, count: usize, rng: &mut Rng) -> Self {
        let mut fewer = self.clone();
        for Extras { views, .. } in &mut fewer.extras {
            let order = rng.permutation(views.len());
            *views = order.into_iter().take(count.max(1)).map(|index| views[index]).collect();
        }
        fewer
    }
}

impl Extras {
    /// Loads each view's `[1, H, W, 3]` picture, with its camera's distance, elevation and azimuth.
    fn load_views(&self) -> Result<Vec<(Array, [f32; 3])>> {
        let path = self.rendering.join("rendering_metadata.txt");
        let text = read_text(&path)?;
        let view = |&view: &usize| {
            let words = text.lines().nth(view).unwrap_or_default().split_whitespace();
            let values: Option<Vec<f32>> = words.map(|word| word.parse().ok()).collect();
            let Some(&[azimuth, elevation, _, distance, _]) = values.as_deref() else {
                return Err(Error::file(
                    &path,
                    format_args!("line {}: expected the five numbers of view {view}", view.saturating_add(1)),
                ));
            };
            let image = io::load_image(self.rendering.join(format!("{view:02}.png")), &Device::cpu())?;
            let image = image.reshape(&[&[1], image.shape()].concat())?;
            // R2N2 counts its azimuth from +x toward +z, and `LookAt` from +z toward +x.
            Ok((image, [distance * MAX_DISTANCE, elevation, 90.0 - azimuth]))
        };
        self.views.iter().map(view).collect()
    }
}

impl Dataset for R2n2 {
    type Batch = R2n2Batch;

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn load(&self, indices: &[usize], device: &Device) -> Result<R2n2Batch> {
        let shapes = self.catalog.load(indices, device)?;
        let extras = Vec::from_iter(indices.iter().map(|&index| &self.extras[index]));
        let views = parallel::map(&extras, |extras| extras.load_views());
        let views = views.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let voxels = parallel::map(&extras, |extras| {
            extras.voxels.as_ref().map(|path| io::load_binvox(path, device)).transpose()
        });

        let [distances, elevations, azimuths] =
            [0, 1, 2].map(|column| Vec::from_iter(views.iter().map(|(_, pose)| pose[column])));
        let lens = FovPerspective::default()
            .with_fov(2.0 * FOCAL_LENGTH.recip().atan().to_degrees())
            .with_planes(0.1, 100.0);
        Ok(R2n2Batch {
            images: Array::concat(&Vec::from_iter(views.iter().map(|(image, _)| image)), 0)?
                .to_device(device)?,
            cameras: Cameras::look_at(&LookAt::from_angles(distances, elevations, azimuths), lens, device)?,
            num_views: extras.iter().map(|extras| extras.views.len()).collect(),
            voxels: voxels.into_iter().collect::<Result<_>>()?,
            shapes,
        })
    }
}
