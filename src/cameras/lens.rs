//! The kinds of lens.

use super::image_size::{ImageSize, size_table};
use super::intrinsics::{CALIBRATED, FOV_ORTHOGRAPHIC, FOV_PERSPECTIVE, Units};
use crate::array::{Array, Data, Param};
use crate::error::ensure;
use crate::structures::batch_size;
use crate::{Device, Result};

const DEFAULT_ZNEAR: f32 = 1.0;
const DEFAULT_ZFAR: f32 = 100.0;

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
}

/// The lens of PyTorch3D's `FoVPerspectiveCameras`. Projected depth runs from 0 at `znear` to 1 at
/// `zfar`. The default sees 60 degrees, from 1 to 100.
#[derive(Debug)]
pub struct FovPerspective<A: Data = Array> {
    fov: Param<A>,
    aspect_ratio: Param<A>,
    znear: Param<A>,
    zfar: Param<A>,
}

impl<A: Data> FovPerspective<A> {
    /// Sets the angle, in degrees, that the image's shorter side spans.
    pub fn with_fov(self, degrees: impl Into<Param<A>>) -> Self {
        Self { fov: degrees.into(), ..self }
    }

    /// Sets the width of a pixel over its height. It stays 1 for an image that is not square.
    pub fn with_aspect_ratio(self, aspect_ratio: impl Into<Param<A>>) -> Self {
        Self { aspect_ratio: aspect_ratio.into(), ..self }
    }

    /// Sets the near and far planes. The rasterizer cuts faces at half of `znear`.
    pub fn with_planes(self, znear: impl Into<Param<A>>, zfar: impl Into<Param<A>>) -> Self {
        Self { znear: znear.into(), zfar: zfar.into(), ..self }
    }
}

impl<A: Data> Default for FovPerspective<A> {
    fn default() -> Self {
        Self {
            fov: 60.0.into(),
            aspect_ratio: 1.0.into(),
            znear: DEFAULT_ZNEAR.into(),
            zfar: DEFAULT_ZFAR.into(),
        }
    }
}

/// The lens of PyTorch3D's `FoVOrthographicCameras`. The default sees x and y from -1 to 1, and
/// depths from 1 to 100.
#[derive(Debug)]
pub struct FovOrthographic<A: Data = Array> {
    min_xy: Param<A>,
    max_xy: Param<A>,
    scale_xyz: Param<A>,
    znear: Param<A>,
    zfar: Param<A>,
}

impl<A: Data> FovOrthographic<A> {
    /// Sets the view-space corners, each `[x, y]`, that map to NDC -1 and 1.
    pub fn with_extent(self, min_xy: impl Into<Param<A>>, max_xy: impl Into<Param<A>>) -> Self {
        Self { min_xy: min_xy.into(), max_xy: max_xy.into(), ..self }
    }

    /// Scales view space along each axis before projecting.
    pub fn with_scale(self, scale_xyz: impl Into<Param<A>>) -> Self {
        Self { scale_xyz: scale_xyz.into(), ..self }
    }

    /// Sets the depths that project to 0 and 1.
    pub fn with_planes(self, znear: impl Into<Param<A>>, zfar: impl Into<Param<A>>) -> Self {
        Self { znear: znear.into(), zfar: zfar.into(), ..self }
    }
}

impl<A: Data> Default for FovOrthographic<A> {
    fn default() -> Self {
        Self {
            min_xy: [-1.0; 2].into(),
            max_xy: [1.0; 2].into(),
            scale_xyz: [1.0; 3].into(),
            znear: DEFAULT_ZNEAR.into(),
            zfar: DEFAULT_ZFAR.into(),
        }
    }
}

/// The lens of PyTorch3D's `PerspectiveCameras` and `OrthographicCameras`.
///
/// The focal length is `[fx, fy]` or one number, and the principal point is `[px, py]`. Both are in
/// NDC unless [`in_pixels`](Self::in_pixels) is called.
#[derive(Debug)]
pub struct Calibrated<A: Data = Array> {
    focal_length: Param<A>,
    principal_point: Param<A>,
    perspective: bool,
    image_sizes: Option<Vec<ImageSize>>,
}

impl<A: Data> Calibrated<A> {
    /// Projects to `(fx X / Z + px, fy Y / Z + py, 1 / Z)`.
    pub fn perspective(focal_length: impl Into<Param<A>>, principal_point: impl Into<Param<A>>) -> Self {
        Self {
            focal_length: focal_length.into(),
            principal_point: principal_point.into(),
            perspective: true,
            image_sizes: None,
        }
    }

    /// Projects to `(fx X + px, fy Y + py, Z)`.
    pub fn orthographic(focal_length: impl Into<Param<A>>, principal_point: impl Into<Param<A>>) -> Self {
        Self { perspective: false, ..Self::perspective(focal_length, principal_point) }
    }

    /// Takes the values as pixels of images of these sizes, one for each camera or one for all.
    pub fn in_pixels(self, image_sizes: &[ImageSize]) -> Self {
        Self { image_sizes: Some(image_sizes.to_vec()), ..self }
    }

    /// The focal length, as it was given, for use on `device`.
    pub fn focal_length(&self, device: &Device) -> Result<A> {
        self.focal_length.on(device)
    }

    /// The principal point, as it was given, for use on `device`.
    pub fn principal_point(&self, device: &Device) -> Result<A> {
        self.principal_point.on(device)
    }

    fn has_two_focal_lengths(&self) -> bool {
        self.focal_length.shape().last() == Some(&2)
    }
}

impl<A: Data> Lens<A> {
    pub(super) fn is_perspective(&self) -> bool {
        matches!(self, Self::FovPerspective(_) | Self::Calibrated(Calibrated { perspective: true, .. }))
    }

    /// The near plane, if the lens has one.
    pub(crate) fn znear(&self) -> Option<&Param<A>> {
        self.planes().map(|(znear, _)| znear)
    }

    /// The far plane, or the default one.
    pub(crate) fn zfar(&self) -> Param<A> {
        self.planes().map_or_else(|| DEFAULT_ZFAR.into(), |(_, zfar)| zfar.clone())
    }

    fn planes(&self) -> Option<(&Param<A>, &Param<A>)> {
        match self {
            Self::FovPerspective(FovPerspective { znear, zfar, .. })
            | Self::FovOrthographic(FovOrthographic { znear, zfar, .. }) => Some((znear, zfar)),
            Self::Calibrated(_) => None,
        }
    }

    /// Each field, with the shape of its value for one camera.
    fn fields(&self) -> Vec<(&'static str, &Param<A>, &'static [usize])> {
        let mut fields: Vec<(_, _, &[usize])> = match self {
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
            Self::Calibrated(lens) => vec![
                ("focal_length", &lens.focal_length, if lens.has_two_focal_lengths() { &[2] } else { &[] }),
                ("principal_point", &lens.principal_point, &[2]),
            ],
        };
        fields.extend(
            self.planes()
                .into_iter()
                .flat_map(|(znear, zfar)| [("znear", znear, &[][..]), ("zfar", zfar, &[])]),
        );
        fields
    }

    /// The batch size, after checking shapes, and the values of fields given as plain numbers.
    pub(super) fn check(&self) -> Result<usize> {
        let size = |(name, field, row): (&'static str, &Param<A>, &[usize])| {
            Ok((name, field.batch_size(name, row)?))
        };
        let mut sizes = self.fields().into_iter().map(size).collect::<Result<Vec<_>>>()?;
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
            Self::Calibrated(lens) => {
                if let Some(image_sizes) = &lens.image_sizes {
                    sizes.push(("image_sizes", size_table(image_sizes)?.shape()[0]));
                }
            }
        }
        if let Some((znear, zfar)) = self.planes() {
            ensure_below("znear", znear, zfar, "must be below zfar")?;
        }
        batch_size(sizes)
    }

    /// `[count, 6]`, for `Intrinsics::read`. It is not cached, since an optimizer may edit a tensor in place.
    pub(super) fn intrinsics(&self, count: usize, units: Units, device: &Device) -> Result<A> {
        let focal_pairs;
        let mut call = match self {
            Self::FovPerspective(_) => FOV_PERSPECTIVE.call(device, count),
            Self::FovOrthographic(_) => FOV_ORTHOGRAPHIC.call(device, count),
            Self::Calibrated(lens) => {
                let call = CALIBRATED.call(device, count).flag("perspective", lens.perspective);
                match lens.image_sizes.as_ref().filter(|_| units == Units::Ndc) {
                    Some(sizes) => call
                        .flag("from_pixels", true)
                        .constant("image_sizes", &size_table(sizes)?.on(device)?),
                    None => call,
                }
            }
        };
        let mut fields = self.fields();
        if let Self::Calibrated(lens) = self
            && !lens.has_two_focal_lengths()
        {
            let focal = lens.focal_length.on(device)?;
            let focal = focal.reshape(&[focal.shape().iter().product(), 1])?;
            focal_pairs = Param::data(A::concat(&[&focal, &focal], 1)?);
            fields[0].1 = &focal_pairs;
        }
        for (name, field, _) in fields {
            call = call.param(name, field)?;
        }
        call.run(&[count, 6])
    }
}

fn ensure_below<A: Data>(argument: &str, low: &Param<A>, high: &Param<A>, problem: &str) -> Result<()> {
    let (Some(low), Some(high)) = (low.numbers(), high.numbers()) else { return Ok(()) };
    let mut pairs = low.iter().cycle().zip(high.iter().cycle()).take(low.len().max(high.len()));
    ensure!(pairs.all(|(low, high)| low < high), argument, "{problem}");
    Ok(())
}

/// Gives each kind of lens, listed with its parameters and then its other fields, what they all share.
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
    Calibrated { focal_length, principal_point; perspective, image_sizes }
);
