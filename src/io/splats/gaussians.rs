//! Between models and [`Gaussians`].

use std::array;
use std::path::Path;

use super::{Splat, SplatProperties, Splats, base_of, log_of, logit_of};
use crate::array::{Array, Data};
use crate::device::host;
use crate::io::export::{Export, ensure_lengths, ensure_single};
use crate::io::parts::Parts;
use crate::io::{Geometry, Model, Savable, load, memory};
use crate::structures::harmonics_count;
use crate::{Device, Error, Gaussians, Result};

/// Reads the Gaussian splats in a PLY, compressed PLY, `.splat` or SPZ file. The axes stay as the file has them.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let gaussians = io::load_gaussians("garden.ply", &Device::best()?)?;
/// io::save("garden.spz", &gaussians.flip_yz()?)?;
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails as [`load`] does, and if the file holds no splats.
pub fn load_gaussians(path: impl AsRef<Path>, device: &Device) -> Result<Gaussians> {
    let model = load(&path, device)?;
    model.splat_properties().map_err(|problem| Error::file(path.as_ref(), problem))?;
    model.gaussians()
}

impl Model {
    /// The degree of the spherical harmonics of the model's Gaussian splats, or `None` if it is not made of splats. Such a
    /// model is a cloud with the vertex properties of the usual PLY file, whatever format it came from.
    pub fn gaussians_degree(&self) -> Option<usize> {
        self.splat_properties().ok().map(|properties| properties.degree)
    }

    /// The model's Gaussian splats, on the device of its geometry. Spherical harmonics beyond degree 3 are left out.
    ///
    /// # Errors
    ///
    /// It fails if the model is not made of splats, or if memory runs out.
    pub fn gaussians(&self) -> Result<Gaussians> {
        let properties = self.splat_properties().map_err(|problem| Error::invalid("model", problem))?;
        let means = self.geometry.points_packed();
        let (count, device) = (means.shape()[0], means.device());
        ensure_lengths(&self.vertex_properties, count, "vertices")?;

        let splats = host::generated(count, |row| properties.splat(row, [0.0; 3]))?;
        let column = |row_shape: &[usize], value: fn(&Splat, usize) -> f32| {
            let width: usize = row_shape.iter().product();
            let values = host::generated(count * width, |at| value(&splats[at / width], at % width))?;
            Array::from_vec(values, &[&[count], row_shape].concat()).to_device(device)
        };
        let coefficient = |splat: &Splat, at: usize| {
            if at < 3 { splat.base[at] } else { splat.rest.as_flattened()[at - 3] }
        };
        let gaussians = Gaussians::new(
            means,
            &column(&[4], |splat, at| splat.quaternion[at])?,
            &column(&[3], |splat, at| splat.log_scale[at].exp())?,
            &column(&[], |splat, _| splat.opacity())?,
            &column(&[harmonics_count(properties.degree), 3], coefficient)?,
        )?;
        Ok(gaussians.with_antialiasing(self.has_antialiased_gaussians))
    }

    fn splat_properties(&self) -> Result<SplatProperties<'_>, String> {
        match self.geometry {
            Geometry::Cloud(_) => SplatProperties::find(&self.vertex_properties),
            Geometry::Mesh(_) => Err("the model has no Gaussian splats; it is a mesh".to_owned()),
        }
    }
}

impl<A: Data> Savable for Gaussians<A> {}

impl<A: Data> Export for Gaussians<A> {
    fn gather(&self) -> Result<Parts> {
        ensure_single(self.checked()?.len())?;
        let means = self.means_packed().as_array()?.to_rows::<f32, 3>()?;
        let quaternions = self.quaternions_packed().as_array()?.to_rows::<f32, 4>()?;
        let scales = self.scales_packed().as_array()?.to_rows::<f32, 3>()?;
        let opacities = self.opacities_packed().as_array()?.to_vec::<f32>()?;
        let colors = self.colors_packed().as_array()?.to_vec::<f32>()?;

        let (degree, width) = (self.degree(), self.colors_packed().shape()[1..].iter().product::<usize>());
        let splat = |row: usize| {
            let own = &colors[row * width..][..width];
            let (base, rest) = match (degree, own.as_chunks::<3>()) {
                (Some(_), ([base, rest @ ..], _)) => (*base, rest),
                (None, ([color], [])) => (color.map(base_of), &[][..]),
                _ => ([0.0; 3], &[][..]),
            };
            Splat {
                mean: means[row],
                base,
                rest: array::from_fn(|harmonic| rest.get(harmonic).copied().unwrap_or_default()),
                logit: logit_of(opacities[row]),
                log_scale: scales[row].map(log_of),
                quaternion: quaternions[row],
            }
        };
        let mut list = host::generated(means.len(), splat)?;
        // Training can leave a splat without a place, which is no reason to refuse the others.
        list.retain(|splat| splat.mean.iter().all(|value| value.is_finite()));
        let (verts, placeless) =
            (host::all_of(list.iter().map(|splat| splat.mean))?, means.len() - list.len());
        let splats = Splats { list, degree: degree.unwrap_or(0), is_antialiased: self.is_antialiased() };

        let no_memory = |_| Error::out_of_memory("cpu", memory::no_memory());
        let mut table = splats.table().map_err(no_memory)?;
        table.take(["x", "y", "z"]);
        let colors = table.splat_colors().map_err(no_memory)?;
        let vertex_properties = table.into_properties().map_err(no_memory)?;
        let losses = [
            (degree.is_none() && width != 3, format!("colours of {width} channels")),
            (placeless > 0, format!("{placeless} splats whose means are NaN or infinite")),
        ];
        let lost = losses.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what)).collect();
        Ok(Parts {
            verts,
            colors,
            vertex_properties,
            is_antialiased: splats.is_antialiased,
            lost,
            ..Parts::default()
        })
    }
}
