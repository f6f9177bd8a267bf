//! Fits Gaussian splats to pictures, by gsplat's recipes and without libtorch.

mod default_strategy;
mod initialization;
mod mcmc_strategy;
mod options;
mod parameters;
mod schedule;
mod statistics;

use std::collections::BTreeMap;

pub use default_strategy::DefaultStrategy;
pub use mcmc_strategy::McmcStrategy;
pub use options::{GaussianStrategy, GaussianTrainingOptions};

use crate::error::ensure;
use crate::{
    Adam, Array, Cameras, DType, Data, Device, GaussianImages, GaussianRenderer, Gaussians, Pointclouds,
    Result, Rng,
};
use initialization::splats_at_points;
use parameters::{Parameters, entry};
use statistics::Statistics;

/// The version of the names and the meanings of the arrays in a trainer's state.
const STATE_VERSION: i32 = 1;
/// The share of SSIM in the loss. The rest is L1.
const SSIM_WEIGHT: f32 = 0.2;

/// Fits one scene of [`Gaussians`] to pictures. It owns their parameters and their optimizer, and adds, moves and removes
/// splats by a [`GaussianStrategy`].
///
/// ```
/// use ferro3d::GaussianTrainer;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let mesh = io::load_mesh("assets/knot.obj", &device)?.fit_unit_ball()?.0;
/// let camera = Cameras::orbit(2.5, 20.0, 30.0, &device)?;
/// let picture = MeshRenderer::new(32, HardPhongShader::default()).render(&mesh, &camera)?.narrow(3, 0, 3)?;
///
/// let points = sample_points_from_meshes(&mesh, 200, &mut Rng::new(0))?;
/// let scene_scale = 2.5;
/// let mut trainer = GaussianTrainer::from_points(&points, scene_scale)?;
/// let renderer = GaussianRenderer::new(32).with_background_color([1.0; 3]);
/// let first_loss = trainer.step(&renderer, &camera, &picture)?.item()?;
/// for _ in 0..20 {
///     trainer.step(&renderer, &camera, &picture)?;
/// }
/// assert!(trainer.step(&renderer, &camera, &picture)?.item()? < first_loss);
/// assert_eq!(trainer.gaussians()?.degree(), Some(3));
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GaussianTrainer {
    options: GaussianTrainingOptions,
    parameters: Parameters,
    statistics: Statistics,
    /// The degree of spherical harmonics that the first step used.
    first_degree: usize,
    steps_done: usize,
}

impl GaussianTrainer {
    /// Starts from these splats. They keep the form of their colours and their mode of antialiasing, and all their
    /// spherical harmonics are used from the first step.
    ///
    /// # Errors
    ///
    /// Fails unless `gaussians` are one scene, or if an option is out of range.
    pub fn new(gaussians: &Gaussians, options: impl Into<GaussianTrainingOptions>) -> Result<Self> {
        let options = options.into();
        options.ensure_valid()?;
        ensure!(gaussians.len() == 1, "gaussians", "expected one scene, got {}", gaussians.len());
        let parameters = Parameters::new(gaussians)?;
        let statistics = Statistics::new(parameters.len(), gaussians.device())?;
        Ok(Self {
            options,
            parameters,
            statistics,
            first_degree: gaussians.degree().unwrap_or(0),
            steps_done: 0,
        })
    }

    /// Starts with a round, faint splat at each point of a cloud, such as the sparse points of a capture. Each is as large
    /// as the distance to its neighbours, and has its point's colour if the cloud has three features.
    ///
    /// # Errors
    ///
    /// Fails unless `cloud` is one cloud of at least two points, or if an option is out of range.
    pub fn from_points(cloud: &Pointclouds, options: impl Into<GaussianTrainingOptions>) -> Result<Self> {
        let options = options.into();
        options.ensure_valid()?;
        Ok(Self { first_degree: 0, ..Self::new(&splats_at_points(cloud, &options)?, options)? })
    }

    /// Takes one step toward `pictures [N, H, W, C]`, which `cameras` took. The loss is `0.8 L1 + 0.2 (1 - SSIM)`, and is
    /// returned with shape `[]` and without a gradient.
    ///
    /// # Errors
    ///
    /// Fails as [`GaussianRenderer::render`] and [`ssim_loss`](crate::ssim_loss) do. The trainer is then unchanged.
    pub fn step(
        &mut self,
        renderer: &GaussianRenderer,
        cameras: &Cameras,
        pictures: &Array,
    ) -> Result<Array> {
        self.step_with_loss(renderer, cameras, |images| {
            let structure = crate::ssim_loss(&images.colors, pictures)?;
            crate::l1_loss(&images.colors, pictures)?
                .affine(1.0 - SSIM_WEIGHT, 0.0)?
                .add_scaled(&structure, SSIM_WEIGHT)
        })
    }

    /// As [`step`](Self::step), with a loss of your own. It should be a mean over the pixels of all images, since the
    /// strategies' thresholds assume that.
    ///
    /// The trainer sets the renderer's [highest degree](GaussianRenderer::with_max_degree), which rises as it goes.
    ///
    /// # Errors
    ///
    /// Fails as [`GaussianRenderer::render`] and `loss` do, and if the loss is not one value.
    pub fn step_with_loss(
        &mut self,
        renderer: &GaussianRenderer,
        cameras: &Cameras,
        loss: impl FnOnce(&GaussianImages) -> Result<Array>,
    ) -> Result<Array> {
        // Arrays are shared, so the copy is cheap, and an error leaves the trainer as it was.
        let mut next = self.clone();
        let loss = next.descend(renderer, cameras, loss)?;

        // The random numbers depend only on the step, so a resumed fit is the same as an unbroken one.
        let Self { options, steps_done: step, .. } = &*self;
        let rng = &mut Rng::new(options.seed.rotate_left(32) ^ *step as u64);
        let are_replaced = match &options.strategy {
            GaussianStrategy::Fixed => false,
            GaussianStrategy::Default(strategy) => strategy.after_step(
                *step,
                options.scene_scale,
                &mut next.parameters,
                &next.statistics,
                rng,
            )?,
            GaussianStrategy::Mcmc(strategy) => {
                let means_rate = options.means_rate(*step);
                strategy.after_step(*step, options.scene_scale, means_rate, &mut next.parameters, rng)?
            }
        };
        if are_replaced {
            next.statistics = Statistics::new(next.parameters.len(), cameras.device())?;
        }
        next.steps_done += 1;
        *self = next;
        Ok(loss)
    }

    /// Renders, and moves every parameter against the gradient of the loss.
    fn descend(
        &mut self,
        renderer: &GaussianRenderer,
        cameras: &Cameras,
        loss: impl FnOnce(&GaussianImages) -> Result<Array>,
    ) -> Result<Array> {
        let degree = self.first_degree + self.steps_done / self.options.steps_per_degree;
        let renderer = renderer.clone().with_max_degree(degree);
        let gaussians = self.parameters.gaussians(degree > 0)?;
        let projected = renderer.project(&gaussians, cameras)?;

        let probe = Array::zeros(&[projected.radii.shape()[0], 4], gaussians.device())?.tracked();
        let images = renderer
            .composite(&projected.screen.with_probe(&probe)?, &renderer.colors(&gaussians, cameras)?)?;
        let loss = loss(&images)?;
        let gradients = match &self.options.strategy {
            GaussianStrategy::Mcmc(strategy) => {
                loss.add(&strategy.penalty(&gaussians, self.options.scene_scale)?)?.backward()?
            }
            _ => loss.backward()?,
        };

        if let Some(gradient) = gradients.get(&probe) {
            self.statistics.add(gradient, &projected.radii, images.alphas.shape())?;
        }
        self.parameters.descend(&gradients, self.options.means_rate(self.steps_done), &self.options.rates)?;
        Ok(loss.detach())
    }

    /// The splats as they are now, without gradients.
    ///
    /// # Errors
    ///
    /// Fails only if the device fails or runs out of memory.
    pub fn gaussians(&self) -> Result<Gaussians> {
        self.parameters.gaussians(true)?.convert()
    }

    /// The number of splats.
    pub fn num_gaussians(&self) -> usize {
        self.parameters.len()
    }

    /// The steps taken so far, which include those before a [`state`](Self::state) was saved.
    pub fn steps_done(&self) -> usize {
        self.steps_done
    }

    /// `[P, 2]`: for each splat, the mean length of the gradient of its position in the image, and then the same for its
    /// [absolute gradient](crate::ScreenGaussians::with_probe). Positions are in halves of the image's sides. The means are
    /// over the views that saw the splat since splats were last added or removed.
    ///
    /// # Errors
    ///
    /// Fails only if the device fails or runs out of memory.
    pub fn screen_gradients(&self) -> Result<Array> {
        self.statistics.means()
    }

    /// All that is needed to go on, as named arrays for [`io::save_safetensors`](crate::io::save_safetensors). The options
    /// are not part of it.
    ///
    /// # Errors
    ///
    /// Fails only if the device fails or runs out of memory.
    pub fn state(&self) -> Result<BTreeMap<String, Array>> {
        let mut state = self.parameters.state()?;
        let counters = [
            STATE_VERSION,
            self.steps_done.min(i32::MAX as usize) as i32,
            self.first_degree as i32,
            self.parameters.is_antialiased.into(),
        ];
        for (name, value) in COUNTER_NAMES.into_iter().zip(counters) {
            state.insert(name.to_owned(), Array::from_slice(&[value], &[], &Device::cpu())?);
        }
        state.insert(STATISTICS_NAME.to_owned(), self.statistics.sums.clone());
        Ok(state)
    }

    /// Goes on from a [`state`](Self::state), on the device that holds its arrays.
    ///
    /// # Errors
    ///
    /// Fails if the state is of a later version, if one of its arrays is missing or does not fit the others, or if an
    /// option is out of range.
    pub fn from_state(
        state: &BTreeMap<String, Array>,
        options: impl Into<GaussianTrainingOptions>,
    ) -> Result<Self> {
        let options = options.into();
        options.ensure_valid()?;
        let [version, steps_done, first_degree, is_antialiased] = COUNTER_NAMES.map(|name| {
            let array = entry(state, name)?;
            let value =
                if array.dtype() == DType::I32 && array.len() == 1 { array.to_vec::<i32>()?[0] } else { -1 };
            ensure!(value >= 0, "state", "{name} must be one integer of at least 0");
            Ok(value)
        });
        let version = version?;
        ensure!(
            version == STATE_VERSION,
            "state",
            "has version {version}, and only version {STATE_VERSION} is known"
        );

        let parameters =
            Parameters::from_state(state, Adam::new(0.0).with_state(state)?, is_antialiased? != 0)?;
        let statistics = Statistics::from_sums(entry(state, STATISTICS_NAME)?, parameters.len())?;
        Ok(Self {
            options,
            parameters,
            statistics,
            first_degree: first_degree? as usize,
            steps_done: steps_done? as usize,
        })
    }
}

const COUNTER_NAMES: [&str; 4] =
    ["gaussians.version", "gaussians.steps", "gaussians.first_degree", "gaussians.is_antialiased"];
const STATISTICS_NAME: &str = "gaussians.screen_gradients";
