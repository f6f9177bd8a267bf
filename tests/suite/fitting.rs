//! Large steps, the options and the state of Adam, and the scores of images.

use ferro3d::glam::DVec3;
use ferro3d::*;

use crate::Outcome;
use crate::checks::*;
use crate::mesh_index::vectors;

#[apply(device_test!)]
fn large_steps_match_the_matrix_and_its_inverse(device: &Device) -> Outcome {
    // The hub of the fan has more neighbours than a vertex gathers by itself, and its last vertex has none.
    let fan = Vec::from_iter((1..30).map(|rim| [0, rim, rim + 1]).chain([[3, 3, 4]]));
    let fan = Meshes::from_triangles([[0.0; 3]; 32], &fan, device)?;
    for (meshes, lambda) in [
        (join_meshes_as_batch(&[ico_sphere(1, device)?, fan])?, 7.0),
        (ico_sphere(2, device)?, 30.0),
        (ico_sphere(0, device)?, 0.0),
    ] {
        let verts = random(&mut seeded(280), meshes.verts_packed().shape(), -1.0, 2.0, device)?;
        let points = vectors(&verts)?;
        let mut want = points.clone();
        for [a, b] in
            meshes.edges_packed()?.to_rows::<i32, 2>()?.into_iter().map(|edge| edge.map(|end| end as usize))
        {
            let pull: DVec3 = (points[a] - points[b]) * f64::from(lambda);
            want[a] += pull;
            want[b] -= pull;
        }
        let want = Array::from_points(want.into_iter().map(DVec3::as_vec3), device)?;

        let large_steps = LargeSteps::new(&meshes, lambda)?;
        assert_close(&large_steps.to_differential(&verts)?, &want.to_vec()?, 1e-4);
        assert_close(&large_steps.to_verts(&want)?, &verts.to_vec()?, 1e-4);
        assert_fails(large_steps.to_verts(&verts.narrow(0, 0, 2)?), "differential: expected shape");
    }

    let sphere = ico_sphere(0, device)?;
    let large_steps = LargeSteps::new(&sphere, 2.0)?;
    check_gradient(sphere.verts_packed(), 0.1, |u| large_steps.to_verts(u))?;
    check_gradient(sphere.verts_packed(), 0.1, |verts| large_steps.to_differential(verts))?;
    assert_fails(LargeSteps::new(&sphere, -1.0), "lambda");
    Ok(())
}

/// Takes steps of two variables down a loss whose gradient is `scale` times their values.
fn descend(adam: &mut Adam, variables: &mut [Array; 2], scale: f32, steps: usize) -> Result<()> {
    for _ in 0..steps {
        let [a, b] = variables;
        let loss = (&a.square()?.sum()? + b.square()?.sum())?.affine(0.5 * scale, 0.0)?;
        adam.step(&mut [a, b], &loss.backward()?)?;
    }
    Ok(())
}

const START: [f64; 3] = [3.0, -0.5, 2.0];

fn start(device: &Device) -> Result<[Array; 2]> {
    let values = START.map(|value| value as f32);
    Ok([
        Array::from_slice(&values[..2], &[2], device)?.tracked(),
        Array::from_slice(&values[2..], &[], device)?.tracked(),
    ])
}

fn joined([a, b]: &[Array; 2]) -> Result<Array> {
    Array::concat(&[a, &b.reshape(&[1])?], 0)
}

#[apply(device_test!)]
fn adam_with_rates_clipping_and_uniform_steps_matches_a_loop(device: &Device) -> Outcome {
    for (scale, max_norm, is_uniform) in
        [(1.0, 1e9, false), (1.0, 2.5, false), (1e30, 2.5, false), (1.0, 2.5, true)]
    {
        let rates = [0.3, 0.3, 0.05];
        let (mut values, mut means, mut squares) = (START, [0.0; 3], [0.0; 3]);
        for step in 1..=8 {
            let norm = scale * values.iter().map(|value| value * value).sum::<f64>().sqrt();
            for at in 0..3 {
                let gradient = scale * values[at] * (max_norm / norm).min(1.0);
                means[at] = 0.9 * means[at] + 0.1 * gradient;
                squares[at] = 0.999 * squares[at] + 0.001 * gradient * gradient;
            }
            for at in 0..3 {
                let square: f64 =
                    if is_uniform && at < 2 { f64::max(squares[0], squares[1]) } else { squares[at] };
                values[at] -= rates[at] * means[at]
                    / (1.0 - 0.9f64.powi(step))
                    / (square / (1.0 - 0.999f64.powi(step))).sqrt();
            }
        }

        let adam = Adam::new(9.0).with_learning_rates(&[0.3, 0.05]).with_max_gradient_norm(max_norm as f32);
        let mut variables = start(device)?;
        descend(&mut adam.with_uniform_steps(is_uniform), &mut variables, scale as f32, 8)?;
        assert_close(&joined(&variables)?, &values.map(|value| value as f32), 1e-4);
    }

    let refuses = |mut adam: Adam| descend(&mut adam, &mut start(device)?, 1.0, 1);
    assert_fails(refuses(Adam::new(0.1).with_learning_rates(&[0.1; 3])), "are 3 for 2 variables");
    assert_fails(refuses(Adam::new(0.1).with_max_gradient_norm(0.0)), "max_gradient_norm");

    let mut at_rest = start(device)?;
    descend(&mut Adam::new(0.1).with_max_gradient_norm(1.0).with_uniform_steps(true), &mut at_rest, 0.0, 1)?;
    assert_close(&joined(&at_rest)?, &START.map(|value| value as f32), 0.0);
    Ok(())
}

#[apply(device_test!)]
fn a_resumed_fit_equals_an_unbroken_one(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fit.safetensors");
    let (mut adam, mut variables) = (Adam::new(0.2), start(device)?);
    descend(&mut adam, &mut variables, 1.0, 3)?;
    let mut checkpoint = adam.state()?;
    checkpoint.extend([("a".to_owned(), variables[0].clone()), ("b".to_owned(), variables[1].clone())]);
    io::save_safetensors(&path, &checkpoint)?;
    descend(&mut adam, &mut variables, 1.0, 3)?;

    let mut loaded = io::load_safetensors(&path, device)?;
    let mut resumed = ["a", "b"].map(|name| loaded[name].tracked());
    descend(&mut Adam::new(0.2).with_state(&loaded)?, &mut resumed, 1.0, 3)?;
    assert_close(&joined(&resumed)?, &joined(&variables)?.to_vec()?, 0.0);

    loaded.remove("adam.1.steps");
    assert_fails(Adam::new(0.2).with_state(&loaded), "has no adam.1.steps");
    loaded.insert("adam.version".to_owned(), Array::from_slice(&[2], &[], device)?);
    assert_fails(Adam::new(0.2).with_state(&loaded), "has version 2");
    assert_fails(io::save_safetensors(&path, [("a", &variables[0]), ("a", &variables[1])]), "is taken");
    let bytes = std::fs::read(&path)?;
    std::fs::write(&path, &bytes[..bytes.len() - 1])?;
    assert_fails(io::load_safetensors(&path, device), "not a whole safetensors file");
    Ok(())
}

#[apply(host_test!)]
fn safetensors_of_other_types_are_converted() -> Outcome {
    let folder = tempfile::tempdir()?;
    let load = |dtype: &str, bytes: &[u8]| {
        let header =
            format!(r#"{{"x":{{"dtype":"{dtype}","shape":[1],"data_offsets":[0,{}]}}}}"#, bytes.len());
        let path = folder.path().join("x.safetensors");
        std::fs::write(&path, [&(header.len() as u64).to_le_bytes(), header.as_bytes(), bytes].concat())?;
        io::load_safetensors(&path, &Device::cpu()).map(|arrays| arrays["x"].to_string())
    };
    assert_eq!(load("F64", &1.5f64.to_le_bytes())?, "[1.5]");
    assert_eq!(load("BF16", &[0xc0, 0x3f])?, "[1.5]");
    assert_eq!(load("I64", &(-7i64).to_le_bytes())?, "[-7]");
    assert_fails(load("I64", &i64::MAX.to_le_bytes()), "\"x\" has an integer that does not fit");
    assert_fails(load("F8_E4M3", &[0]), "cannot be read");
    Ok(())
}

/// The SSIM of one channel under the window whose first pixel is given, straight from its definition.
fn window_ssim(x: impl Fn(usize, usize) -> f64, y: impl Fn(usize, usize) -> f64) -> f64 {
    let mean = |value: &dyn Fn(usize, usize) -> f64| {
        let weight =
            |at: usize| (-(((at / 11) as f64 - 5.0).powi(2) + ((at % 11) as f64 - 5.0).powi(2)) / 4.5).exp();
        (0..121).map(|at| weight(at) * value(at / 11, at % 11)).sum::<f64>()
            / (0..121).map(weight).sum::<f64>()
    };
    let (mean_x, mean_y) = (mean(&x), mean(&y));
    let variances = mean(&|i, j| (x(i, j) - mean_x).powi(2) + (y(i, j) - mean_y).powi(2));
    let covariance = mean(&|i, j| (x(i, j) - mean_x) * (y(i, j) - mean_y));
    (2.0 * mean_x * mean_y + 1e-4) * (2.0 * covariance + 9e-4)
        / ((mean_x.powi(2) + mean_y.powi(2) + 1e-4) * (variances + 9e-4))
}

#[apply(device_test!)]
fn image_scores_match_their_definitions(device: &Device) -> Outcome {
    let rng = &mut seeded(281);
    for shape @ [batch, height, width, channels] in [[2, 13, 17, 2], [1, 11, 11, 1], [1, 60, 70, 3]] {
        let targets = random(rng, &shape, 0.0, 1.0, device)?;
        let images = (&targets * 0.7 + random(rng, &shape, 0.0, 0.3, device)?)?;
        let (x, y) = (images.to_vec::<f32>()?, targets.to_vec::<f32>()?);
        let len = height * width * channels;
        let of_image = |image: usize| {
            let fits =
                |at: &usize| at / channels % width + 11 <= width && at / channels / width + 11 <= height;
            let window = |at: usize| {
                let place = |i: usize, j: usize| image * len + at + (i * width + j) * channels;
                window_ssim(|i, j| x[place(i, j)].into(), |i, j| y[place(i, j)].into())
            };
            ((0..len).filter(fits).map(window).sum::<f64>() / (0..len).filter(fits).count() as f64) as f32
        };
        let want = Vec::from_iter((0..batch).map(of_image));
        assert_close(&ssim(&images, &targets)?, &want, 1e-5);
        assert_close(&ssim_loss(&images, &targets)?, &[1.0 - want.iter().sum::<f32>() / batch as f32], 1e-5);

        let error = |image: usize| {
            (image * len..(image + 1) * len).map(|at| f64::from(x[at] - y[at]).powi(2)).sum::<f64>()
                / len as f64
        };
        assert_close(
            &psnr(&images, &targets)?,
            &Vec::from_iter((0..batch).map(|image| -10.0 * error(image).log10() as f32)),
            1e-5,
        );
        assert_fails(ssim(&images.narrow(1, 0, 10)?, &targets.narrow(1, 0, 10)?), "at least 11");
        assert_fails(psnr(&images, &targets.narrow(1, 0, 1)?), "targets: expected shape");
    }

    let [images, targets] = [0; 2].map(|_| random(rng, &[6, 12, 14, 2], 0.0, 1.0, device));
    let (images, targets) = (images?, targets?);
    check_gradient(&images, 2e-2, |images| ssim(images, &targets))?;
    check_gradient(&images, 2e-2, |images| psnr(images, &targets))
}

#[apply(device_test!)]
fn chamfer_l1_is_the_mean_distance_both_ways(device: &Device) -> Outcome {
    let rng = &mut seeded(282);
    let (x, y) = (random(rng, &[2, 30, 3], -1.0, 1.0, device)?, random(rng, &[2, 20, 3], -1.0, 1.0, device)?);
    let one_way = |from: &[DVec3], to: &[DVec3]| {
        from.iter().map(|a| to.iter().map(|b| a.distance(*b)).fold(f64::MAX, f64::min)).sum::<f64>()
            / from.len() as f64
    };
    let (xs, ys) = (vectors(&x)?, vectors(&y)?);
    let sum: f64 = [(&xs[..30], &ys[..20]), (&xs[30..35], &ys[20..])]
        .iter()
        .map(|(x, y)| one_way(x, y) + one_way(y, x))
        .sum();
    assert_close(&chamfer_l1_distance((&x, &[30, 5]), &y)?, &[sum as f32 / 4.0], 1e-5);

    let same = x.tracked();
    assert_finite(chamfer_l1_distance(&same, &x)?.backward()?.of(&same)?);
    let few = y.narrow(1, 0, 2)?;
    check_gradient(&x.narrow(1, 0, 3)?, 2e-3, |x| chamfer_l1_distance(x, &few))
}
