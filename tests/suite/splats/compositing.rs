//! Compositing, against a loop over every splat at every pixel.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::harness::at_case;

/// Ellipses on the host, each with x, y, a conic, an opacity, a depth and then its channels.
struct Ellipses {
    rows: Vec<Vec<f32>>,
    counts: Vec<usize>,
    size: ImageSize,
}

struct Pixel {
    /// The channels, followed by alpha.
    values: Vec<f64>,
    /// The share of the pixel that hangs on thresholds which are too close to call.
    doubt: f64,
}

impl Ellipses {
    /// Dots, needles and blobs, some beyond the image, and many at equal depths.
    fn random(seed: u64, counts: &[usize], size: ImageSize, channels: usize, max_opacity: f32) -> Self {
        let rng = &mut seeded(seed);
        let mut row = || {
            let [u, v] = [0; 2].map(|_| between(rng, -0.5, 3.0).exp().powi(-2));
            let (sin, cos) = between(rng, 0.0, 3.2).sin_cos();
            let conic = [u * cos * cos + v * sin * sin, (u - v) * sin * cos, u * sin * sin + v * cos * cos];
            let center = [size.width, size.height].map(|side| between(rng, -8.0, side as f32 + 8.0));
            let rest = [
                between(rng, 0.0, max_opacity),
                rng.i32(-9..9) as f32 * if rng.bool() { 0.5 } else { -1.7e-3 },
            ];
            Vec::from_iter(
                center
                    .into_iter()
                    .chain(conic)
                    .chain(rest)
                    .chain((0..channels).map(|_| between(rng, -1.0, 1.0))),
            )
        };
        Self { rows: (0..counts.iter().sum()).map(|_| row()).collect(), counts: counts.to_vec(), size }
    }

    fn array(&self, device: &Device) -> Result<Array> {
        Array::from_slice(&self.rows.concat(), &[self.rows.len(), self.rows[0].len()], device)
    }

    /// `[N, H, W, C + 1]`, from rows like these.
    fn draw(&self, rows: &Array, probe: Option<&Array>) -> Result<Array> {
        let column = |at: usize| rows.narrow(1, at, 1)?.reshape(&[self.rows.len()]);
        let splats = ScreenGaussians::new(
            &rows.narrow(1, 0, 2)?,
            &rows.narrow(1, 2, 3)?,
            &column(5)?,
            &column(6)?,
            &self.counts,
        )?;
        let splats = if let Some(probe) = probe { splats.with_probe(probe)? } else { splats };
        let images =
            GaussianRenderer::new(self.size).composite(&splats, &rows.narrow(1, 7, rows.shape()[1] - 7)?)?;
        Array::concat(&[&images.colors, &images.alphas.reshape(&[images.alphas.shape(), &[1]].concat())?], 3)
    }

    /// The rows of each image in doubles, with their indices, from front to back.
    fn sorted(&self) -> Vec<Vec<(usize, Vec<f64>)>> {
        let mut rows =
            self.rows.iter().map(|row| Vec::from_iter(row.iter().map(|&value| f64::from(value)))).enumerate();
        let image = |&count: &usize| {
            let mut own = Vec::from_iter(rows.by_ref().take(count));
            own.sort_by(|a, b| a.1[6].partial_cmp(&b.1[6]).expect("no depth is NaN"));
            own
        };
        self.counts.iter().map(image).collect()
    }

    fn centers(&self) -> impl Iterator<Item = [f64; 2]> {
        let ImageSize { width, height } = self.size;
        (0..width * height).map(move |at| [at % width, at / width].map(|place| place as f64 + 0.5))
    }

    fn pixels(&self) -> Vec<Pixel> {
        let channels = self.rows[0].len() - 7;
        self.sorted()
            .iter()
            .flat_map(|image| self.centers().map(move |center| blend(image, center, channels)))
            .collect()
    }
}

fn blend(splats: &[(usize, Vec<f64>)], [x, y]: [f64; 2], channels: usize) -> Pixel {
    let (mut values, mut transmittance, mut doubt) = (vec![0.0; channels], 1.0, 0.0);
    for (_, row) in splats {
        let (dx, dy) = (row[0] - x, row[1] - y);
        let unclamped = row[5] * (-0.5 * (row[2] * dx * dx + row[4] * dy * dy) - row[3] * dx * dy).exp();
        let alpha = unclamped.min(0.999);
        if (alpha * 255.0 - 1.0).abs() < 1e-3 {
            doubt += transmittance * alpha;
        }
        if (unclamped - 0.999).abs() < 1e-4 {
            doubt += 1e-4;
        }
        if alpha < 1.0 / 255.0 {
            continue;
        }
        if (transmittance * (1.0 - alpha) * 1e4 - 1.0).abs() < 1e-2 {
            doubt += transmittance;
        }
        if transmittance * (1.0 - alpha) <= 1e-4 {
            break;
        }
        values.iter_mut().zip(&row[7..]).for_each(|(sum, value)| *sum += transmittance * alpha * value);
        transmittance *= 1.0 - alpha;
    }
    values.push(1.0 - transmittance);
    Pixel { values, doubt }
}

#[apply(device_test!)]
fn images_are_those_of_the_plain_loop(device: &Device) -> Outcome {
    let cases: [(&[usize], [usize; 2], usize, f32); 4] = [
        (&[150, 0, 40], [70, 37], 3, 1.2),
        (&[2500], [33, 18], 1, 0.1),
        (&[600], [20, 35], 9, 1.5),
        (&[30], [1, 1], 0, 1.0),
    ];
    for (seed, (counts, [width, height], channels, max_opacity)) in (300..).zip(cases) {
        at_case(seed);
        let ellipses = Ellipses::random(seed, counts, ImageSize { width, height }, channels, max_opacity);
        let (want, got) =
            (ellipses.pixels(), ellipses.draw(&ellipses.array(device)?, None)?.to_vec::<f32>()?);
        assert!(want.iter().map(|pixel| pixel.doubt).sum::<f64>() < 5e-3 * want.len() as f64);
        for (at, (want, got)) in want.iter().zip(got.chunks(channels + 1)).enumerate() {
            let tolerance = 2e-4 + 2.0 * want.doubt;
            let is_close =
                want.values.iter().zip(got).all(|(want, &got)| (want - f64::from(got)).abs() < tolerance);
            assert!(is_close, "pixel {at} is {got:?}, and not {:?}", want.values);
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn gradients_are_the_differences_of_the_plain_loop(device: &Device) -> Outcome {
    const STEP: f64 = 1e-8;
    const CHANNELS: usize = 3;
    let ellipses = Ellipses::random(310, &[40, 25], ImageSize { width: 36, height: 17 }, CHANNELS, 1.6);
    let rng = &mut seeded(311);
    let weight = |pixel: &Pixel| {
        [0; CHANNELS + 1].map(|_| if pixel.doubt > 0.0 { 0.0 } else { between(rng, -1.0, 1.0) })
    };
    let weights = Vec::from_iter(ellipses.pixels().iter().map(weight));

    let (rows, probe) =
        (ellipses.array(device)?.tracked(), random(rng, &[65, 4], -9.0, 9.0, device)?.tracked());
    let images = ellipses.draw(&rows, Some(&probe))?;
    let gradients =
        images.mul(&Array::from_slice(weights.as_flattened(), images.shape(), device)?)?.sum()?.backward()?;
    let (got, probed) =
        (gradients.of(&rows)?.to_rows::<f32, 10>()?, gradients.of(&probe)?.to_rows::<f32, 4>()?);

    for (image, weights) in ellipses.sorted().iter_mut().zip(weights.chunks(36 * 17)) {
        for (place, column) in
            (0..image.len()).step_by(2).flat_map(|place| (0..10).map(move |column| (place, column)))
        {
            let mut losses_after = |shift: f64| {
                image[place].1[column] += shift;
                let loss = |(center, weights): ([f64; 2], &[f32; 4])| -> f64 {
                    blend(image, center, CHANNELS)
                        .values
                        .iter()
                        .zip(weights)
                        .map(|(value, &weight)| value * f64::from(weight))
                        .sum()
                };
                Vec::from_iter(ellipses.centers().zip(weights).map(loss))
            };
            let (above, below) = (losses_after(STEP), losses_after(-STEP));
            let slopes = above.iter().zip(&below).map(|(above, below)| (above - below) / STEP);
            let (want, absolute) = (slopes.clone().sum::<f64>(), slopes.map(f64::abs).sum::<f64>());

            let splat = image[place].0;
            let is_close = |got: f32, want: f64| (f64::from(got) - want).abs() < 2e-3 * absolute + 1e-3;
            assert!(
                is_close(got[splat][column], want),
                "column {column} of {splat}: {}, and not {want}",
                got[splat][column]
            );
            if column < 2 {
                assert!(
                    is_close(probed[splat][column], want) && is_close(probed[splat][2 + column], absolute),
                    "splat {splat}"
                );
            }
        }
    }
    Ok(())
}

#[apply(device_test!)]
fn deterministic_mode_repeats_the_gradients(device: &Device) -> Outcome {
    let device = &device.to_string().parse::<Device>()?;
    let ellipses = Ellipses::random(312, &[300], 48.into(), 3, 0.3);
    let rows = ellipses.array(device)?.tracked();
    let gradient = || ellipses.draw(&rows, None)?.square()?.sum()?.backward()?.of(&rows).cloned();
    let plain = gradient()?;
    device.set_deterministic(true);
    let first = gradient()?.to_vec::<f32>()?;
    assert_close(&plain, &first, 1e-3);
    assert_eq!(gradient()?.to_vec::<f32>()?, first);
    Ok(())
}
