//! Small vectors of any [`Real`].

use std::ops::{Add, Mul, Neg, Sub};

use super::Real;

/// Declares a vector type with these components, and the operations that do not depend on their number.
macro_rules! vector {
    ($name:ident, $length:literal, $first:ident $(, $rest:ident)+) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name<S> {
            pub(crate) $first: S,
            $(pub(crate) $rest: S,)+
        }

        impl<S: Real> $name<S> {
            #[inline(always)]
            pub(crate) fn new($first: S $(, $rest: S)+) -> Self {
                Self { $first $(, $rest)+ }
            }

            #[inline(always)]
            pub(crate) fn dot(self, other: Self) -> S {
                self.$first * other.$first $(+ self.$rest * other.$rest)+
            }

            #[inline(always)]
            pub(crate) fn select(mask: S::Mask, yes: Self, no: Self) -> Self {
                Self::new(S::select(mask, yes.$first, no.$first) $(, S::select(mask, yes.$rest, no.$rest))+)
            }
        }

        impl<S> From<[S; $length]> for $name<S> {
            #[inline(always)]
            fn from([$first $(, $rest)+]: [S; $length]) -> Self {
                Self { $first $(, $rest)+ }
            }
        }

        impl<S: Real> Add for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                Self::new(self.$first + other.$first $(, self.$rest + other.$rest)+)
            }
        }

        impl<S: Real> Sub for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn sub(self, other: Self) -> Self {
                Self::new(self.$first - other.$first $(, self.$rest - other.$rest)+)
            }
        }

        impl<S: Real> Neg for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self::new(-self.$first $(, -self.$rest)+)
            }
        }

        impl<S: Real> Mul<S> for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn mul(self, factor: S) -> Self {
                Self::new(self.$first * factor $(, self.$rest * factor)+)
            }
        }
    };
}

vector!(Vector2, 2, x, y);
vector!(Vector3, 3, x, y, z);

impl<S: Real> Vector2<S> {
    /// The squared distance to the segment from `start` to `end`, which may be a point.
    #[inline(always)]
    pub(crate) fn distance_squared_to_segment(self, start: Self, end: Self) -> S {
        let (_, gap) = self.offset_from_segment(start, end);
        gap.dot(gap)
    }

    /// Returns how far along the segment its nearest point lies, from 0 to 1, and the vector from that point to `self`.
    #[inline(always)]
    pub(crate) fn offset_from_segment(self, start: Self, end: Self) -> (S, Self) {
        let along = end - start;
        let offset = self - start;
        // The inverse is the same for every pixel of a face, so loops over them hoist the division.
        let t = offset.dot(along) * self.x.constant(1.0).div_or_zero(along.dot(along));
        // The distance is least at `t`, so `t` adds nothing to the gradient.
        let t = t.clamp(0.0, 1.0).detach();
        (t, offset - along * t)
    }
}

impl<S: Real> Vector3<S> {
    pub(crate) fn to_array(self) -> [S; 3] {
        [self.x, self.y, self.z]
    }

    #[inline(always)]
    pub(crate) fn xy(self) -> Vector2<S> {
        Vector2::new(self.x, self.y)
    }

    #[inline(always)]
    pub(crate) fn cross(self, other: Self) -> Self {
        Self::new(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )
    }

    /// The length, free of overflow and underflow in the squares. Its gradient at zero is zero.
    pub(crate) fn length(self) -> S {
        let (scaled, scale) = self.rescaled();
        scaled.dot(scaled).sqrt() * scale
    }

    /// The unit vector in this direction, whatever its length, or zero for zero.
    pub(crate) fn normalized(self) -> Self {
        let (scaled, _) = self.rescaled();
        scaled * self.x.constant(1.0).div_or_zero(scaled.dot(scaled).sqrt())
    }

    #[inline(always)]
    pub(crate) fn min(self, other: Self) -> Self {
        Self::new(self.x.min(other.x), self.y.min(other.y), self.z.min(other.z))
    }

    #[inline(always)]
    pub(crate) fn max(self, other: Self) -> Self {
        Self::new(self.x.max(other.x), self.y.max(other.y), self.z.max(other.z))
    }

    #[inline(always)]
    pub(crate) fn largest_magnitude(self) -> S {
        self.x.abs().max(self.y.abs()).max(self.z.abs())
    }

    /// Returns this vector divided by its largest magnitude, and that magnitude.
    fn rescaled(self) -> (Self, S) {
        let scale = self.largest_magnitude().detach();
        (self * scale.constant(1.0).div_or_zero(scale), scale)
    }

    /// The sum of `vectors`, each times its weight.
    pub(crate) fn blend(vectors: [Self; 3], weights: [S; 3]) -> Self {
        vectors[0] * weights[0] + vectors[1] * weights[1] + vectors[2] * weights[2]
    }
}
