//! Colours that depend on the direction of view, as real spherical harmonics.

use super::are_sound;
use super::sightings::{Run, SeenIn};
use crate::array::{Data, argument_group, differentiable};
use crate::error::ensure;
use crate::formula::{Bool, Float, Outputs, Table};
use crate::math::{Real, Vector3};
use crate::structures::{HARMONIC_0, MAX_DEGREE, degree_of, harmonics_count};
use crate::{Gaussians, Result};

/// Evaluates spherical harmonics with `coefficients [..., K, 3]` in `directions [..., 3]`, which may have any length. The
/// result is `[..., 3]`. `K` is 1, 4, 9 or 16, and the harmonics above `degree` are left out.
///
/// This is gsplat's function of the same name. A splat's colour is 0.5 more than this, and at least 0.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let directions = Array::from_rows(&[[0.0, 0.0, 2.0]], &Device::cpu())?;
/// let coefficients = Array::full(&[1, 4, 3], 1.0, &Device::cpu())?;
/// let colors = ferro3d::spherical_harmonics(1, &directions, &coefficients)?;
/// assert!((colors.to_vec::<f32>()?[0] - (0.2821 + 0.4886)).abs() < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the shapes do not fit each other, if there are too few coefficients for `degree`, or if the arrays are on
/// different devices.
pub fn spherical_harmonics<A: Data>(degree: usize, directions: &A, coefficients: &A) -> Result<A> {
    let (shape, given) = (directions.shape(), coefficients.shape());
    ensure!(shape.last() == Some(&3), "directions", "expected shape [..., 3], got {shape:?}");
    let leading = &shape[..shape.len() - 1];
    let fits = matches!(given.strip_prefix(leading), Some([_, 3]));
    ensure!(fits, "coefficients", "expected a shape of {leading:?} and then [K, 3], got {given:?}");
    let stored = degree_of("coefficients", given[leading.len()])?;
    ensure!(degree <= stored, "degree", "is {degree}, and the coefficients go only to degree {stored}");

    let run = Run::default();
    let sight = SightArgs {
        point: directions,
        centers: None,
        seen_in: run.args(),
        is_color: false,
        uses_degree: degrees_up_to(degree),
    };
    evaluate(sight, coefficients, stored)
}

/// `[ΣP, 3]`: the colour of each splat, from the camera among `centers` that it is seen by.
pub(super) fn colors<A: Data>(
    gaussians: &Gaussians<A>,
    centers: &A,
    run: Run<'_>,
    max_degree: usize,
) -> Result<A> {
    let sight = SightArgs {
        point: gaussians.means_packed(),
        centers: Some(centers),
        seen_in: run.args(),
        is_color: true,
        uses_degree: degrees_up_to(max_degree),
    };
    evaluate(sight, gaussians.colors_packed(), gaussians.degree().unwrap_or(0))
}

/// Whether each degree from 1 on is in use.
fn degrees_up_to(max_degree: usize) -> [bool; MAX_DEGREE] {
    [1, 2, 3].map(|degree| degree <= max_degree)
}

/// From where a point is seen, and what is wanted of its harmonics.
#[apply(argument_group!)]
struct Sight {
    point: [Float; 3],
    /// The cameras' centres. Without them, the point is seen from the origin.
    #[optional]
    centers: Table<Float, 3>,
    seen_in: SeenIn,
    /// Whether to add 0.5 and to raise negative results to 0.
    #[uniform]
    is_color: Bool,
    #[uniform]
    uses_degree: [Bool; MAX_DEGREE],
}

impl Sight {
    /// `coefficients` has red, green and blue for each harmonic in turn.
    fn store_color(self, out: &mut Outputs, coefficients: &[Float]) {
        let toward = Vector3::from(self.point) - self.centers.row(self.seen_in.image()).into();
        // Unsound coefficients must not make the gradient of the direction NaN, as it goes on to the camera.
        let toward =
            Vector3::select(are_sound(coefficients), toward, toward.to_array().map(Real::detach).into());
        let toward = Vector3::select(are_sound(&self.point), toward, [Float::from(0.0); 3].into());
        let basis = basis(toward.normalized());

        let channel = |channel: usize| {
            let term = |harmonic: usize| basis[harmonic] * coefficients[3 * harmonic + channel];
            let mut sum = term(0);
            for degree in
                (1..=MAX_DEGREE).take_while(|&degree| 3 * harmonics_count(degree) <= coefficients.len())
            {
                let terms = (harmonics_count(degree - 1)..harmonics_count(degree)).map(term);
                sum = self.uses_degree[degree - 1].select(terms.fold(sum, |sum, term| sum + term), sum);
            }
            self.is_color.select((sum + 0.5).max(0.0.into()), sum)
        };
        out.store("color", [0, 1, 2].map(channel));
    }
}

/// The real spherical harmonics of a unit vector, with the Condon-Shortley phase.
fn basis(Vector3 { x, y, z }: Vector3<Float>) -> [Float; harmonics_count(MAX_DEGREE)] {
    let (xx, yy, zz) = (x * x, y * y, z * z);
    [
        HARMONIC_0.into(),
        y * -0.488_602_5,
        z * 0.488_602_5,
        x * -0.488_602_5,
        x * y * 1.092_548_5,
        y * z * -1.092_548_5,
        (zz * 3.0 - 1.0) * 0.315_391_57,
        x * z * -1.092_548_5,
        (xx - yy) * 0.546_274_24,
        y * (xx * 3.0 - yy) * -0.590_043_6,
        x * y * z * 2.890_611_4,
        y * (zz * 5.0 - 1.0) * -0.457_045_8,
        z * (zz * 5.0 - 3.0) * 0.373_176_34,
        x * (zz * 5.0 - 1.0) * -0.457_045_8,
        z * (xx - yy) * 1.445_305_7,
        x * (xx - yy * 3.0) * -0.590_043_6,
    ]
}

// A formula's rows have a fixed width, so each stored degree has its own.
#[apply(differentiable!)]
fn harmonics_0(out: &mut Outputs, sight: Sight, coefficients: [Float; 3]) {
    sight.store_color(out, &coefficients);
}

#[apply(differentiable!)]
fn harmonics_1(out: &mut Outputs, sight: Sight, coefficients: [Float; 12]) {
    sight.store_color(out, &coefficients);
}

#[apply(differentiable!)]
fn harmonics_2(out: &mut Outputs, sight: Sight, coefficients: [Float; 27]) {
    sight.store_color(out, &coefficients);
}

#[apply(differentiable!)]
fn harmonics_3(out: &mut Outputs, sight: Sight, coefficients: [Float; 48]) {
    sight.store_color(out, &coefficients);
}

/// Runs the formula for coefficients that go to the degree `stored`.
fn evaluate<'a, A: Data>(sight: SightArgs<'a, A>, coefficients: &'a A, stored: usize) -> Result<A> {
    let (device, shape) = (&sight.point.location()?, sight.point.shape());
    let count = shape.iter().product::<usize>() / 3;
    let call = match stored {
        0 => Harmonics0Args { sight, coefficients }.call(device, count),
        1 => Harmonics1Args { sight, coefficients }.call(device, count),
        2 => Harmonics2Args { sight, coefficients }.call(device, count),
        _ => Harmonics3Args { sight, coefficients }.call(device, count),
    };
    call.run(&shape)
}
