//! Opens each device, and compares a small render and its gradient with the CPU's.

use ferro3d::{
    Backend, Cameras, Data, Device, DeviceInfo, Error, HardPhongShader, Lights, MeshRenderer,
    RasterizationSettings, Result, ico_sphere,
};

use super::Version;

/// The greatest mean difference from the CPU that passes, relative to the mean value. It allows for a few pixels in
/// which rounding picks another face.
const TOLERANCE: f32 = 0.01;
/// The side of the test image, in pixels.
const SIDE: usize = 48;
/// The camera's distance from the centre of the unit sphere.
const DISTANCE: f32 = 3.0;

/// The result of opening and testing one device.
pub(super) struct Checkup {
    pub(super) backend: Backend,
    pub(super) name: String,
    /// `None` if the device did not open.
    pub(super) info: Option<DeviceInfo>,
    pub(super) problem: Option<String>,
}

impl Checkup {
    pub(super) fn describe(&self) -> String {
        let Some(info) = &self.info else {
            return format!("unavailable: {}", self.problem.as_deref().unwrap_or_default());
        };
        let verdict = match &self.problem {
            Some(problem) => format!("FAILED: {problem}"),
            None => "ok".to_owned(),
        };

        let mut parts = vec![verdict, info.adapter.clone()];
        if let Some(driver) = &info.driver {
            parts.push(format!("driver {driver}"));
        }
        if let Some(capability) = info.compute_capability {
            parts.push(format!("compute capability {}", Version::from(capability)));
        }
        if info.is_software {
            parts.push("software, so `auto` passes over it".to_owned());
        }
        parts.join("; ")
    }
}

pub(super) fn check_all() -> Vec<Checkup> {
    let check = |backend, opened: Result<Device>| match opened {
        Ok(device) => {
            let problem = self_test(&device).unwrap_or_else(|error| Some(error.to_string()));
            Checkup { backend, name: device.to_string(), info: Some(device.info().clone()), problem }
        }
        Err(Error::DeviceUnavailable { device, reason, .. }) => {
            Checkup { backend, name: device, info: None, problem: Some(reason) }
        }
        Err(error) => {
            Checkup { backend, name: backend.to_string(), info: None, problem: Some(error.to_string()) }
        }
    };
    let all = |backend| Device::all(backend).into_iter().map(move |opened| check(backend, opened));
    [Backend::Cpu, Backend::Wgpu, Backend::Cuda].into_iter().flat_map(all).collect()
}

/// What is wrong with the device's results, if anything.
fn self_test(device: &Device) -> Result<Option<String>> {
    // The rasterizer uses different kernels for one face per pixel and for several.
    for layers in [1, 2] {
        let got = render_sphere(device, layers)?;
        let want = render_sphere(&Device::cpu(), layers)?;

        // The sum of alpha is checked against the area of the sphere's disc, which also tests the CPU itself.
        // The focal length of a 60° field of view is √3.
        let covered = got[0].iter().skip(3).step_by(4).sum::<f32>();
        let radius = SIDE as f32 / 2.0 * 3f32.sqrt() / (DISTANCE * DISTANCE - 1.0).sqrt();
        if !(0.95..1.05).contains(&(covered / (std::f32::consts::PI * radius * radius))) {
            return Ok(Some(format!("a sphere covers {covered} pixels, which is wrong")));
        }

        for (what, (got, want)) in ["image", "gradient"].into_iter().zip(got.iter().zip(&want)) {
            let difference: f32 = got.iter().zip(want).map(|(got, want)| (got - want).abs()).sum();
            let error = difference / want.iter().map(|value| value.abs()).sum::<f32>();
            if !(..=TOLERANCE).contains(&error) {
                return Ok(Some(format!("its {what} differs from the CPU's by {:.1}%", 100.0 * error)));
            }
        }
    }
    Ok(None)
}

/// Returns the RGBA image of a sphere, and the gradient of its sum with respect to the vertices.
fn render_sphere(device: &Device, layers: usize) -> Result<[Vec<f32>; 2]> {
    let sphere = ico_sphere(3, device)?;
    let verts = sphere.verts_packed().tracked();
    let settings = RasterizationSettings::new(SIDE).with_faces_per_pixel(layers);
    let renderer =
        MeshRenderer::new(settings, HardPhongShader::default().with_lights(Lights::point([2.0, 2.0, 2.0])));
    let image =
        renderer.render(&sphere.with_verts(&verts)?, &Cameras::orbit(DISTANCE, 17.0, 31.0, device)?)?;
    Ok([image.to_vec()?, image.sum()?.backward()?.of(&verts)?.to_vec()?])
}
