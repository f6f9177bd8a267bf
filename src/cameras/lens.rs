//! What all kinds of lens share: checking, batching and their intrinsics.

use super::field::Field;
use super::image_size::size_table;
use super::intrinsics::{LensCalibratedArgs, LensFovOrthographicArgs, LensFovPerspectiveArgs, Units};
use super::linear::{DEFAULT_ZFAR, DEFAULT_ZNEAR};
use super::{Calibrated, Distorted, Fisheye, FovOrthographic, FovPerspective, ImageSize, Projective};
use crate::array::{Array, Data, Param};
use crate::error::ensure;
use crate::structures::batch_size;
use crate::{Device, Result};

/// How cameras project view space.
#[derive(Debug)]
#[non_exhaustive]
pub enum Lens<A: Data = Array> {
    /// A perspective lens given by its field of view.
    FovPerspective(FovPerspective<A>),
    /// An orthographic lens given by the box it sees.
    FovOrthographic(FovOrthographic<A>),
    /// A perspective or orthographic lens given by focal length and principal point.
    Calibrated(Calibrated<A>),
    /// A wide lens that bends straight lines.
    Fisheye(Fisheye<A>),
    /// A perspective lens with OpenCV's radial and tangential distortion.
    Distorted(Distorted<A>),
    /// A perspective or orthographic lens given by a matrix.
    Projective(Projective<A>),
}

impl<A: Data> Lens<A> {
    pub(super) fn is_perspective(&self) -> bool {
        match self {
            Self::FovPerspective(_) | Self::Distorted(_) => true,
            Self::FovOrthographic(_) | Self::Fisheye(_) => false,
            Self::Calibrated(lens) => lens.perspective,
            Self::Projective(lens) => lens.perspective,
        }
    }

    /// The near plane, if the lens has planes.
    pub(crate) fn znear(&self) -> Option<&Param<A>> {
        self.planes().map(|(znear, _)| znear)
    }

    /// The near and far planes, or the default ones.
    pub(crate) fn planes_or_default(&self) -> [Param<A>; 2] {
        match self.planes() {
            Some((znear, zfar)) => [znear.clone(), zfar.clone()],
            None => [DEFAULT_ZNEAR, DEFAULT_ZFAR].map(Param::from),
        }
    }

    /// Describes the kind of lens, for error messages. Two lenses can be joined if their descriptions are equal.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::FovPerspective(_) => "a FovPerspective lens",
            Self::FovOrthographic(_) => "a FovOrthographic lens",
            Self::Calibrated(lens) => match (lens.perspective, &lens.image_sizes) {
                (true, None) => "a perspective lens in NDC",
                (true, Some(_)) => "a perspective lens in pixels",
                (false, None) => "an orthographic lens in NDC",
                (false, Some(_)) => "an orthographic lens in pixels",
            },
            Self::Fisheye(_) => "a fisheye lens",
            Self::Distorted(Distorted { image_sizes: None, .. }) => "a distorted lens in NDC",
            Self::Distorted(_) => "a distorted lens in pixels",
            Self::Projective(Projective { perspective: true, .. }) => "a perspective matrix",
            Self::Projective(_) => "an orthographic matrix",
        }
    }

    /// The sizes of the images, if the lens is given in their pixels.
    fn image_sizes(&self) -> Option<&[ImageSize]> {
        match self {
            Self::Calibrated(Calibrated { image_sizes, .. })
            | Self::Distorted(Distorted { image_sizes, .. }) => image_sizes.as_deref(),
            _ => None,
        }
    }

    fn planes(&self) -> Option<(&Param<A>, &Param<A>)> {
        match self {
            Self::FovPerspective(FovPerspective { znear, zfar, .. })
            | Self::FovOrthographic(FovOrthographic { znear, zfar, .. }) => Some((znear, zfar)),
            Self::Calibrated(_) | Self::Fisheye(_) | Self::Distorted(_) | Self::Projective(_) => None,
        }
    }

    /// Every parameter of the lens.
    fn fields(&self) -> Vec<Field<'_, A>> {
        let mut fields: Vec<Field<'_, A>> = match self {
            Self::FovPerspective(lens) => {
                vec![("fov", &lens.fov, &[]), ("aspect_ratio", &lens.aspect_ratio, &[])]
            }
            Self::FovOrthographic(lens) => {
                vec![
                    ("min_xy", &lens.min_xy, &[2]),
                    ("max_xy", &lens.max_xy, &[2]),
                    ("scale_xyz", &lens.scale_xyz, &[3]),
                ]
            }
            Self::Calibrated(Calibrated { focal_length, principal_point, .. })
            | Self::Distorted(Distorted { focal_length, principal_point, .. })
            | Self::Fisheye(Fisheye { focal_length, principal_point, .. }) => vec![
                ("focal_length", focal_length, if is_pair(focal_length) { &[2] } else { &[] }),
                ("principal_point", principal_point, &[2]),
            ],
            Self::Projective(lens) => vec![("intrinsics", &lens.intrinsics, &[7])],
        };
        if let Self::Calibrated(Calibrated { skew, .. }) | Self::Distorted(Distorted { skew, .. }) = self {
            fields.push(("skew", skew, &[]));
        }
        if let Self::Distorted(lens) = self {
            fields.extend(lens.distortion_fields());
        }
        if let Self::Fisheye(lens) = self {
            fields.extend(lens.distortion_fields());
        }
        if let Some((znear, zfar)) = self.planes() {
            fields.push(("znear", znear, &[]));
            fields.push(("zfar", zfar, &[]));
        }
        fields
    }

    /// Gathers the lenses of the cameras at `indices`, which count through all of `parts` as if they were one batch.
    /// Each part is a lens and the size of its batch, and all lenses are of one kind.
    pub(super) fn pick(parts: &[(&Self, usize)], indices: &[usize], device: &Device) -> Result<Self> {
        // Focal lengths must have one shape before they can be joined.
        let mut paired = Vec::new();
        for (lens, len) in parts {
            paired.push((lens.with_focal_pairs(device)?, *len));
        }

        let mut picked = paired[0].0.clone();
        for (name, param) in picked.params_mut() {
            let mut values = Vec::new();
            let mut row_shape: &[usize] = &[];
            for (lens, len) in &paired {
                if let Some((_, value, shape)) = lens.fields().into_iter().find(|field| field.0 == name) {
                    values.push((value.clone(), *len));
                    row_shape = shape;
                }
            }
            *param = Param::pick(&values, row_shape, indices, device)?;
        }

        if let Self::Calibrated(Calibrated { image_sizes: Some(picked_sizes), .. })
        | Self::Distorted(Distorted { image_sizes: Some(picked_sizes), .. }) = &mut picked
        {
            let mut all_sizes = Vec::new();
            for (lens, len) in parts {
                all_sizes.extend(lens.image_sizes().unwrap_or_default().iter().cycle().take(*len));
            }
            *picked_sizes = indices.iter().map(|&index| all_sizes[index]).collect();
        }
        Ok(picked)
    }

    /// The same lens, with `[fx, fy]` in place of a single focal length.
    fn with_focal_pairs(&self, device: &Device) -> Result<Self> {
        let mut lens = self.clone();
        for (name, focal) in lens.params_mut() {
            if name != "focal_length" || is_pair(focal) {
                continue;
            }
            *focal = match focal.numbers() {
                Some(numbers) => Vec::from_iter(numbers.iter().map(|&length| [length; 2])).into(),
                None => {
                    let column = focal.on(device)?.reshape(&[focal.shape().iter().product(), 1])?;
                    Param::data(A::concat(&[&column, &column], 1)?)
                }
            };
        }
        Ok(lens)
    }

    /// Checks the shape of each parameter, and the range of those that are plain numbers. Returns the batch size.
    pub(super) fn check(&self) -> Result<usize> {
        let mut sizes = Vec::new();
        for (name, value, row_shape) in self.fields() {
            sizes.push((name, value.batch_size(name, row_shape)?));
        }

        match self {
            Self::FovPerspective(lens) => {
                ensure_below("fov", &0.0.into(), &lens.fov, "must be above 0 degrees")?;
                ensure_below("fov", &lens.fov, &180.0.into(), "must be below 180 degrees")?;
                ensure_below("aspect_ratio", &0.0.into(), &lens.aspect_ratio, "must be above 0")?;
                ensure_below("znear", &0.0.into(), &lens.znear, "must be above 0")?;
            }
            Self::FovOrthographic(lens) => {
                ensure_below("min_xy", &lens.min_xy, &lens.max_xy, "must be below max_xy")?
            }
            Self::Calibrated(_) | Self::Fisheye(_) | Self::Distorted(_) | Self::Projective(_) => {}
        }
        if let Some(image_sizes) = self.image_sizes() {
            sizes.push(("image_sizes", size_table(image_sizes)?.shape()[0]));
        }
        if let Some((znear, zfar)) = self.planes() {
            ensure_below("znear", znear, zfar, "must be below zfar")?;
        }
        batch_size(sizes)
    }

    /// Computes the `[count, 7]` rows that `Intrinsics::from_row` reads. They are not cached, since an optimizer may
    /// edit a tensor in place.
    pub(super) fn intrinsics(&self, count: usize, units: Units, device: &Device) -> Result<A> {
        let shape = [count, 7];
        match &self.with_focal_pairs(device)? {
            Self::FovPerspective(FovPerspective { fov, aspect_ratio, znear, zfar }) => {
                LensFovPerspectiveArgs { fov, aspect_ratio, znear, zfar }.call(device, count).run(&shape)
            }
            Self::FovOrthographic(FovOrthographic { min_xy, max_xy, scale_xyz, znear, zfar }) => {
                LensFovOrthographicArgs { min_xy, max_xy, scale_xyz, znear, zfar }
                    .call(device, count)
                    .run(&shape)
            }
            Self::Calibrated(lens) => {
                let sizes = match (&lens.image_sizes, units) {
                    (Some(image_sizes), Units::Ndc) => Some(size_table(image_sizes)?),
                    _ => None,
                };
                let args = LensCalibratedArgs {
                    focal_length: &lens.focal_length,
                    principal_point: &lens.principal_point,
                    skew: Some(&lens.skew),
                    image_sizes: sizes.as_ref(),
                    perspective: lens.perspective,
                    from_pixels: sizes.is_some(),
                };
                args.call(device, count).run(&shape)
            }
            Self::Fisheye(Fisheye { focal_length, principal_point, .. }) => {
                let args = LensCalibratedArgs {
                    focal_length,
                    principal_point,
                    skew: None,
                    image_sizes: None,
                    perspective: false,
                    from_pixels: false,
                };
                args.call(device, count).run(&shape)
            }
            Self::Distorted(lens) => Self::Calibrated(lens.pinhole()).intrinsics(count, units, device),
            // One row serves a whole batch, as in any table.
            Self::Projective(lens) => lens.intrinsics.on(device),
        }
    }
}

/// Whether a focal length is given as `[fx, fy]`, and not as one number.
fn is_pair<A: Data>(focal_length: &Param<A>) -> bool {
    focal_length.shape().last() == Some(&2)
}

fn ensure_below<A: Data>(argument: &str, low: &Param<A>, high: &Param<A>, problem: &str) -> Result<()> {
    ensure!(low.is_below(high), argument, "{problem}");
    Ok(())
}

/// Implements conversion, cloning and access to the parameters for every kind of lens. Each kind is listed as
/// `Name { its Param fields; its other fields }`.
macro_rules! lenses {
    ($($name:ident { $($param:ident),+; $($plain:ident),* }),+) => {
        $(
            impl<A: Data> From<$name<A>> for Lens<A> {
                fn from(lens: $name<A>) -> Self {
                    Self::$name(lens)
                }
            }

            impl<A: Data> Clone for $name<A> {
                fn clone(&self) -> Self {
                    Self { $($param: self.$param.clone(),)+ $($plain: self.$plain.clone(),)* }
                }
            }
        )+

        impl<A: Data> Clone for Lens<A> {
            fn clone(&self) -> Self {
                match self {
                    $(Self::$name(lens) => Self::$name(lens.clone())),+
                }
            }
        }

        impl<A: Data> Lens<A> {
            fn params_mut(&mut self) -> Vec<(&'static str, &mut Param<A>)> {
                match self {
                    $(Self::$name(lens) => vec![$((stringify!($param), &mut lens.$param)),+]),+
                }
            }

            pub(super) fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Lens<B>> {
                Ok(match self {
                    $(Self::$name(lens) => Lens::$name($name {
                        $($param: lens.$param.map_data(map)?,)+
                        $($plain: lens.$plain.clone(),)*
                    })),+
                })
            }
        }
    };
}

lenses!(
    FovPerspective { fov, aspect_ratio, znear, zfar; },
    FovOrthographic { min_xy, max_xy, scale_xyz, znear, zfar; },
    Calibrated { focal_length, principal_point, skew; perspective, image_sizes },
    Fisheye { focal_length, principal_point, radial_params, tangential_params, thin_prism_params; },
    Distorted { focal_length, principal_point, skew, radial_params, tangential_params; image_sizes },
    Projective { intrinsics; perspective }
);
