//! Lights and materials for the Phong model, with PyTorch3D's defaults.

use crate::array::{Array, Data, Param};

/// The lights of each image of a batch. Every field is a [`Param`], so it has one value for all images or
/// one for each. Colours have as many channels as the textures, but a grey given as three numbers serves any.
///
/// The default is a point light at (0, 1, 0). [`and`](Self::and) adds more:
///
/// ```
/// use ferro3d::Lights;
///
/// let key = Lights::point([2.0, 2.0, 3.0]).with_diffuse_color([0.7, 0.6, 0.5]);
/// let rim = Lights::directional([-1.0, 0.0, -1.0]).with_ambient_color([0.0; 3]);
/// let lights: Lights = key.and(rim);
/// ```
#[derive(Debug)]
pub struct Lights<A: Data = Array> {
    /// There is always at least one light.
    pub(crate) sources: Vec<Light<A>>,
}

/// One light of the Phong model.
#[derive(Debug)]
pub(crate) struct Light<A> {
    pub(crate) kind: LightKind,
    /// The location of a point light, or the direction toward a directional one.
    pub(crate) position: Param<A>,
    pub(crate) ambient: Param<A>,
    pub(crate) diffuse: Param<A>,
    pub(crate) specular: Param<A>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LightKind {
    Point,
    Directional,
    Ambient,
}

impl<A: Data> Lights<A> {
    /// A point light at `location`, with ambient 0.5, diffuse 0.3 and specular 0.2. It does not fade with distance.
    pub fn point(location: impl Into<Param<A>>) -> Self {
        Self::single(LightKind::Point, location.into())
    }

    /// A distant light in `direction`, with the colours of a point light.
    pub fn directional(direction: impl Into<Param<A>>) -> Self {
        Self::single(LightKind::Directional, direction.into())
    }

    /// White light from everywhere, which shows textures as they are. Only its ambient colour counts.
    pub fn ambient() -> Self {
        Self::single(LightKind::Ambient, [0.0; 3].into()).with_ambient_color([1.0; 3])
    }

    /// These lights and `others`. All their light adds up, the ambient part too.
    pub fn and(mut self, others: Self) -> Self {
        self.sources.extend(others.sources);
        self
    }

    /// Sets, for each light, the part that reaches every surface alike.
    pub fn with_ambient_color(self, color: impl Into<Param<A>>) -> Self {
        self.with_color(&color.into(), |light| &mut light.ambient)
    }

    /// Sets, for each light, the part that surfaces scatter in every direction.
    pub fn with_diffuse_color(self, color: impl Into<Param<A>>) -> Self {
        self.with_color(&color.into(), |light| &mut light.diffuse)
    }

    /// Sets, for each light, the colour of its highlights.
    pub fn with_specular_color(self, color: impl Into<Param<A>>) -> Self {
        self.with_color(&color.into(), |light| &mut light.specular)
    }

    /// One light with PyTorch3D's default colours.
    fn single(kind: LightKind, position: Param<A>) -> Self {
        let [ambient, diffuse, specular] = [0.5, 0.3, 0.2].map(|level| [level; 3].into());
        Self { sources: vec![Light { kind, position, ambient, diffuse, specular }] }
    }

    /// Sets the colour that `field` selects, on every light.
    fn with_color(mut self, color: &Param<A>, field: fn(&mut Light<A>) -> &mut Param<A>) -> Self {
        for light in &mut self.sources {
            *field(light) = color.clone();
        }
        self
    }
}

impl<A: Data> Default for Lights<A> {
    fn default() -> Self {
        Self::point([0.0, 1.0, 0.0])
    }
}

impl<A: Data> Clone for Lights<A> {
    fn clone(&self) -> Self {
        let copy = |light: &Light<A>| {
            let [position, ambient, diffuse, specular] =
                [&light.position, &light.ambient, &light.diffuse, &light.specular].map(Param::clone);
            Light { kind: light.kind, position, ambient, diffuse, specular }
        };
        Self { sources: self.sources.iter().map(copy).collect() }
    }
}

/// One material for each image of a batch, or one for all. Each colour multiplies that of the light.
///
/// The default is white and one-sided, with shininess 64.
#[derive(Debug)]
pub struct Materials<A: Data = Array> {
    pub(crate) ambient: Param<A>,
    pub(crate) diffuse: Param<A>,
    pub(crate) specular: Param<A>,
    pub(crate) shininess: Param<A>,
    pub(crate) two_sided: bool,
}

impl<A: Data> Materials<A> {
    /// Sets the share of ambient light that is reflected.
    pub fn with_ambient_color(self, color: impl Into<Param<A>>) -> Self {
        Self { ambient: color.into(), ..self }
    }

    /// Sets the share of diffuse light that is reflected.
    pub fn with_diffuse_color(self, color: impl Into<Param<A>>) -> Self {
        Self { diffuse: color.into(), ..self }
    }

    /// Sets the share of specular light that is reflected.
    pub fn with_specular_color(self, color: impl Into<Param<A>>) -> Self {
        Self { specular: color.into(), ..self }
    }

    /// Sets the exponent of highlights. Higher values make them smaller.
    pub fn with_shininess(self, shininess: impl Into<Param<A>>) -> Self {
        Self { shininess: shininess.into(), ..self }
    }

    /// Lights the backs of faces like their fronts, for open surfaces and files wound inside out.
    pub fn with_two_sided(self, two_sided: bool) -> Self {
        Self { two_sided, ..self }
    }
}

impl<A: Data> Default for Materials<A> {
    fn default() -> Self {
        let [ambient, diffuse, specular] = [[1.0; 3]; 3].map(Param::from);
        Self { ambient, diffuse, specular, shininess: 64.0.into(), two_sided: false }
    }
}

impl<A: Data> Clone for Materials<A> {
    fn clone(&self) -> Self {
        let [ambient, diffuse, specular, shininess] =
            [&self.ambient, &self.diffuse, &self.specular, &self.shininess].map(Param::clone);
        Self { ambient, diffuse, specular, shininess, two_sided: self.two_sided }
    }
}
