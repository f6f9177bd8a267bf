//! What a capture holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::CaptureView;
use super::cameras::cameras_of;
use crate::{Cameras, Device, Pointclouds, Result};

/// Pictures of one scene, with the camera of each and perhaps some points.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capture {
    /// The pictures with their cameras, in the order of a JSON file, or by name for COLMAP.
    pub views: Vec<CaptureView>,
    /// The points of the scene, with any colours as features.
    pub points: Option<Pointclouds>,
    /// The point of the file from which cameras and points are measured. Saving adds it back. It is zero unless
    /// [`ReadOptions`](crate::io::ReadOptions::with_origin) asked for another.
    pub origin: [f64; 3],
    /// The pictures, masks and depth maps that views name and that are not there.
    pub missing: Vec<PathBuf>,
    /// The other entries at the top of a JSON file, such as `aabb_scale`, each as JSON text. Saving as JSON keeps them.
    pub notes: BTreeMap<String, String>,
    /// What was wrong with the capture without stopping it from loading, with one line for each.
    pub warnings: Vec<String>,
}

impl Capture {
    /// A capture that has only views, such as those of [`CaptureView::from_cameras`].
    pub fn new(views: Vec<CaptureView>) -> Self {
        let notes = BTreeMap::new();
        Self { views, points: None, origin: [0.0; 3], missing: Vec::new(), notes, warnings: Vec::new() }
    }

    /// The cameras of all views as one batch. Its lens is a [`Fisheye`](crate::Fisheye) or
    /// [`Distorted`](crate::Distorted) one if the views need that, and otherwise [`Calibrated`](crate::Calibrated).
    ///
    /// # Errors
    ///
    /// It fails if a view is not a valid camera, or if only some views are fisheyes. [`CaptureView::camera`] serves then.
    pub fn cameras(&self, device: &Device) -> Result<Cameras> {
        cameras_of(&self.views, device)
    }

    /// The lines that report which of `things` a format has dropped. Each is a name, and whether it was dropped.
    pub(super) fn report_lost(things: &[(&str, bool)]) -> Vec<String> {
        things.iter().filter(|(_, is_lost)| *is_lost).map(|(name, _)| format!("not saved: {name}")).collect()
    }
}

/// A format of captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CaptureFormat {
    /// A folder with COLMAP's `cameras.bin`, `images.bin` and `points3D.bin`.
    ColmapBinary,
    /// A folder with COLMAP's `cameras.txt`, `images.txt` and `points3D.txt`.
    ColmapText,
    /// A `transforms.json`, as nerfstudio and instant-ngp read it, with any points in a PLY file beside it.
    Transforms,
    /// The `cameras.json` of `ferro3d render`.
    CamerasJson,
}

/// What the parser of a format finds. The points are loaded afterwards, in one way for all formats.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) views: Vec<CaptureView>,
    pub(super) points_file: Option<PathBuf>,
    pub(super) notes: BTreeMap<String, String>,
    pub(super) warnings: Vec<String>,
}
