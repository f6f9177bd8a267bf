//! Between the views of a capture and batches of cameras.

use glam::{DMat3, DVec3};

use super::view::{CaptureView, Distortion, padded};
use crate::error::ensure;
use crate::{Array, Cameras, Data, Device, Error, Fisheye, ImageSize, Lens, PixelCenter, Result};

/// A fisheye's coefficients after this many are tangential or thin-prism ones. They change sign between OpenCV's axes
/// and this crate's.
const FISHEYE_RADIAL: usize = 6;

impl CaptureView {
    /// A view for each of `cameras`, for pictures of these sizes, with one size for each camera or one for all. Set each
    /// view's [`image_path`](Self::image_path) before saving it.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let cameras: Cameras = Cameras::orbit(3.0, 20.0, vec![0.0, 90.0], &Device::cpu())?;
    /// let views = io::CaptureView::from_cameras(&cameras, &[ImageSize { width: 640, height: 480 }])?;
    /// assert_eq!(views[1].principal_point, [320.0, 240.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if the lens is orthographic, if a size has no pixels, or if the batch sizes differ and neither is 1.
    pub fn from_cameras<A: Data>(cameras: &Cameras<A>, image_sizes: &[ImageSize]) -> Result<Vec<Self>> {
        let cameras = cameras.convert::<Array>()?;
        let fisheye = if let Lens::Fisheye(lens) = cameras.lens() { Some(lens) } else { None };
        let pinholes = match fisheye {
            Some(lens) => cameras.with_lens(lens.pinhole())?,
            None => cameras.clone(),
        };
        let opencv = pinholes.to_opencv(image_sizes, PixelCenter::Half)?;
        let rotations = doubles(&opencv.rotation)?;
        let tvecs = doubles(&opencv.tvec)?;
        let matrices = doubles(&opencv.camera_matrix)?;

        let mut views = Vec::new();
        for (index, (matrix, &size)) in
            matrices.as_chunks::<9>().0.iter().zip(image_sizes.iter().cycle()).enumerate()
        {
            let [fx, skew, cx, _, fy, cy, ..] = *matrix;
            // Arrays are row-major, and glam is column-major.
            let rotation = DMat3::from_cols_slice(&rotations[9 * index..]).transpose();
            let tvec = DVec3::from_slice(&tvecs[3 * index..]);
            views.push(Self { rotation, tvec, skew, ..Self::pinhole(size, [fx, fy], [cx, cy]) });
        }
        if let Some(dist_coeffs) = &opencv.dist_coeffs {
            for (view, row) in views.iter_mut().zip(doubles(dist_coeffs)?.chunks(8)) {
                view.distortion = Distortion::opencv(row);
            }
        }
        if let Some(lens) = fisheye {
            let rows = lens.distortion_rows(views.len())?;
            for (view, row) in views.iter_mut().zip(rows) {
                let row = Vec::from_iter(row.into_iter().map(f64::from));
                view.distortion = Distortion::Fisheye(in_other_axes(&row));
            }
        }
        Ok(views)
    }

    /// The camera of this view, as a batch of one. Its lens is in NDC, so it serves any scaled copy of the picture.
    ///
    /// # Errors
    ///
    /// It fails if the view is not a valid camera.
    pub fn camera(&self, device: &Device) -> Result<Cameras> {
        cameras_of(std::slice::from_ref(self), device)
    }
}

/// The cameras of `views`, with the simplest kind of lens that describes them all.
pub(super) fn cameras_of(views: &[CaptureView], device: &Device) -> Result<Cameras> {
    for (index, view) in views.iter().enumerate() {
        let invalid = |problem| Error::invalid("views", format_args!("view {index}: {problem}"));
        view.check().map_err(invalid)?;
        ensure!(
            view.distortion.is_fisheye() == views[0].distortion.is_fisheye(),
            "views",
            "only one of views 0 and {index} is a fisheye, and a batch has one kind of lens"
        );
        ensure!(
            !view.distortion.is_fisheye() || view.skew == 0.0,
            "views",
            "view {index} is a fisheye with skew"
        );
    }

    let count = views.len();
    let camera_matrix = |view: &CaptureView| {
        let [fx, fy] = view.focal_length;
        let [cx, cy] = view.principal_point;
        [fx, view.skew, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]
    };
    let pinholes = Cameras::from_opencv(
        &table(views, |view| view.rotation.transpose().to_cols_array())?.reshape(&[count, 3, 3])?,
        &table(views, |view| view.tvec.to_array())?,
        &table(views, camera_matrix)?.reshape(&[count, 3, 3])?,
        &Vec::from_iter(views.iter().map(|view| view.size)),
        PixelCenter::Half,
    )?;

    let cameras = match pinholes.lens() {
        _ if views.iter().all(|view| view.distortion == Distortion::None) => pinholes,
        Lens::Calibrated(pinhole) if views[0].distortion.is_fisheye() => {
            let cpu = &Device::cpu();
            let params = table(views, |view| in_other_axes(view.distortion.coefficients()))?;
            let lens = Fisheye::new(&pinhole.focal_length(cpu)?, &pinhole.principal_point(cpu)?)
                .with_radial_params(&params.narrow(1, 0, FISHEYE_RADIAL)?)
                .with_tangential_params(&params.narrow(1, FISHEYE_RADIAL, 2)?)
                .with_thin_prism_params(&params.narrow(1, FISHEYE_RADIAL + 2, 4)?);
            pinholes.with_lens(lens)?
        }
        _ => pinholes
            .with_opencv_distortion(&table(views, |view| padded::<8>(view.distortion.coefficients()))?)?,
    };
    cameras.to_device(device)
}

/// Converts a fisheye's coefficients from OpenCV's axes to this crate's, or back.
fn in_other_axes(coefficients: &[f64]) -> [f64; 12] {
    let mut turned = padded::<12>(coefficients);
    for value in &mut turned[FISHEYE_RADIAL..] {
        *value = 0.0 - *value;
    }
    turned
}

/// An `[N, W]` array on the CPU, with one row for each view.
fn table<const W: usize>(views: &[CaptureView], row: impl Fn(&CaptureView) -> [f64; W]) -> Result<Array> {
    let values = Vec::from_iter(views.iter().flat_map(row).map(|value| value as f32));
    Array::from_slice(&values, &[views.len(), W], &Device::cpu())
}

fn doubles(array: &Array) -> Result<Vec<f64>> {
    Ok(array.values::<f32>()?.iter().copied().map(f64::from).collect())
}
