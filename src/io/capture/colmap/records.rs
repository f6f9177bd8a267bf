//! The cameras and images of a COLMAP model, whichever form its files have.

use glam::{DMat3, DQuat, DVec3};

use crate::ImageSize;
use crate::io::Parsed;
use crate::io::capture::view::{CaptureView, Distortion, padded};

/// The kinds of lens among COLMAP's camera models.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    OpenCv,
    Fisheye,
    Unsupported,
}

/// One of COLMAP's camera models. The parameters of a supported one are its focal lengths, its principal point, and the
/// first coefficients of its family's [`Distortion`].
pub(super) struct CameraModel {
    pub(super) id: u32,
    pub(super) name: &'static str,
    pub(super) params: usize,
    focal_lengths: usize,
    family: Family,
}

const fn model(
    id: u32,
    name: &'static str,
    params: usize,
    focal_lengths: usize,
    family: Family,
) -> CameraModel {
    CameraModel { id, name, params, focal_lengths, family }
}

/// The models of COLMAP 4.2. A view is saved with the first that holds it, so the widely known ones come first.
static MODELS: [CameraModel; 18] = [
    model(1, "PINHOLE", 4, 2, Family::OpenCv),
    model(4, "OPENCV", 8, 2, Family::OpenCv),
    model(6, "FULL_OPENCV", 12, 2, Family::OpenCv),
    model(5, "OPENCV_FISHEYE", 8, 2, Family::Fisheye),
    model(11, "RAD_TAN_THIN_PRISM_FISHEYE", 16, 2, Family::Fisheye),
    model(0, "SIMPLE_PINHOLE", 3, 1, Family::OpenCv),
    model(2, "SIMPLE_RADIAL", 4, 1, Family::OpenCv),
    model(3, "RADIAL", 5, 1, Family::OpenCv),
    model(8, "SIMPLE_RADIAL_FISHEYE", 4, 1, Family::Fisheye),
    model(9, "RADIAL_FISHEYE", 5, 1, Family::Fisheye),
    model(14, "SIMPLE_FISHEYE", 3, 1, Family::Fisheye),
    model(15, "FISHEYE", 4, 2, Family::Fisheye),
    model(7, "FOV", 5, 2, Family::Unsupported),
    // Its tangential and thin-prism terms start from the point before the radial distortion, and a fisheye's from after.
    model(10, "THIN_PRISM_FISHEYE", 12, 2, Family::Unsupported),
    model(12, "SIMPLE_DIVISION", 4, 1, Family::Unsupported),
    model(13, "DIVISION", 5, 2, Family::Unsupported),
    model(16, "EUCM", 6, 2, Family::Unsupported),
    model(17, "EQUIRECTANGULAR", 2, 0, Family::Unsupported),
];

impl CameraModel {
    pub(super) fn with_id(id: u32) -> Option<&'static Self> {
        MODELS.iter().find(|model| model.id == id)
    }

    pub(super) fn named(name: &[u8]) -> Option<&'static Self> {
        MODELS.iter().find(|model| model.name.as_bytes().eq_ignore_ascii_case(name))
    }
}

/// A lens, which images may share.
pub(super) struct CameraRecord {
    pub(super) id: u32,
    pub(super) model: &'static CameraModel,
    pub(super) size: ImageSize,
    /// As many values as the model has parameters.
    pub(super) params: Vec<f64>,
}

impl CameraRecord {
    /// The lens of a view, apart from its skew.
    pub(super) fn of_view(id: u32, view: &CaptureView) -> Self {
        let family = if view.distortion.is_fisheye() { Family::Fisheye } else { Family::OpenCv };
        let holds_view =
            |model: &&CameraModel| model.family == family && view.distortion.fits_in(model.params - 4);
        let model =
            MODELS.iter().find(holds_view).expect("each family has a model with all its coefficients");
        let coefficients = padded::<12>(view.distortion.coefficients());
        let params = [&view.focal_length, &view.principal_point, &coefficients[..model.params - 4]].concat();
        Self { id, model, size: view.size, params }
    }

    /// A view at the origin with this lens.
    pub(super) fn to_view(&self) -> Parsed<CaptureView> {
        let (focal, rest) = self.params.split_at(self.model.focal_lengths);
        let distortion = match self.model.family {
            Family::OpenCv => Distortion::opencv(&rest[2..]),
            Family::Fisheye => Distortion::fisheye(&rest[2..]),
            Family::Unsupported => {
                let name = self.model.name;
                return Err(format!(
                    "the model {name} is not supported; `colmap image_undistorter` makes pinholes"
                ));
            }
        };
        let pinhole = CaptureView::pinhole(self.size, [focal[0], focal[focal.len() - 1]], [rest[0], rest[1]]);
        let view = CaptureView { distortion, ..pinhole };
        view.check().map(|()| view)
    }
}

/// A picture and its pose.
pub(super) struct ImageRecord {
    pub(super) id: u32,
    /// The quaternion, with w first, and then the translation.
    pub(super) pose: [f64; 7],
    pub(super) camera_id: u32,
    /// The path from the folder of the pictures, in whatever encoding the file has.
    pub(super) name: Vec<u8>,
}

impl ImageRecord {
    pub(super) fn of_view(id: u32, camera_id: u32, name: Vec<u8>, view: &CaptureView) -> Self {
        let rotation = DQuat::from_mat3(&view.rotation).normalize();
        // A rounded matrix changes a little on the way to a quaternion. This keeps the camera's centre where it is.
        let tvec = rotation * (view.rotation.inverse() * view.tvec);
        let pose = [rotation.w, rotation.x, rotation.y, rotation.z, tvec.x, tvec.y, tvec.z];
        Self { id, pose, camera_id, name }
    }

    /// Gives this pose to a view.
    pub(super) fn place(&self, view: CaptureView) -> Parsed<CaptureView> {
        let [w, x, y, z, translation @ ..] = self.pose;
        let quaternion = DQuat::from_xyzw(x, y, z, w);
        if !quaternion.length_squared().is_normal() {
            return Err("its quaternion is zero, NaN or infinite".to_owned());
        }
        let view = CaptureView {
            rotation: DMat3::from_quat(quaternion.normalize()),
            tvec: DVec3::from(translation),
            ..view
        };
        view.check().map(|()| view)
    }
}
