//! Rendering every model under a folder into a data set.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferro3d::distributed::{self, World};
use ferro3d::preview::Preview;
use ferro3d::{Data, Device, Error, Result, io};
use indicatif::ProgressBar;

use super::manifest::{Manifest, recipe};
use super::{Args, cameras};

use crate::shared::{progress_bar, report, warn};

const DEFAULT_VIEWS: usize = 24;

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    if args.no_split {
        render_share(args, &World::alone())
    } else {
        distributed::run(|world| render_share(args, world))
    }
}

fn render_share(args: &Args, world: &World) -> Result<ExitCode> {
    let (mut models, mut failures) = (Vec::new(), Vec::new());
    find_models(&args.model, args.output.canonicalize().ok().as_deref(), &mut models, &mut failures);
    if models.is_empty() && failures.is_empty() {
        return Err(Error::invalid(args.model.display(), "has no model files"));
    }
    let device = world.device_named(&args.device)?;
    // No rank may list a folder that another has begun to fill.
    world.barrier()?;
    create_folder(&args.output)?;
    if args.output.canonicalize().ok() == args.model.canonicalize().ok() {
        return Err(Error::invalid("--output", "must not be the folder of the models"));
    }

    let (own, leads) = (world.split(models.len()), world.rank() == 0);
    if !leads {
        failures.clear();
    }
    let (bar, mut rendered, mut skipped) =
        (if leads { progress_bar(own.len()) } else { ProgressBar::hidden() }, 0, 0);
    for model in bar.wrap_iter(own.iter().map(|&index| &models[index])) {
        let relative = model.strip_prefix(&args.model).unwrap_or(model);
        bar.set_message(relative.display().to_string());
        match render_model(model, &args.output.join(relative), args, &device) {
            Ok(Some(warnings)) => {
                bar.suspend(|| warn(model, &warnings));
                rendered += 1;
            }
            Ok(None) => skipped += 1,
            Err(error) => failures.push((model.clone(), error)),
        }
    }
    let (rendered, skipped, failed) =
        (world.count(rendered)?, world.count(skipped)?, world.count(failures.len())?);
    if leads {
        report(format_args!("{rendered} rendered, {skipped} already done, {failed} failed"));
    }
    for (path, error) in &failures {
        let (name, message) = (path.display().to_string(), error.to_string());
        report(format_args!(
            "error: {name}: {}",
            message.strip_prefix(&format!("{name}: ")).unwrap_or(&message)
        ));
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// In order of name. It leaves out hidden files, the `output` folder, and links to folders, which may loop.
fn find_models(
    folder: &Path,
    output: Option<&Path>,
    models: &mut Vec<PathBuf>,
    failures: &mut Vec<(PathBuf, Error)>,
) {
    let entries = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
    let mut paths = entries.unwrap_or_else(|cause| {
        failures.push((folder.to_owned(), Error::invalid(folder.display(), cause)));
        Vec::new()
    });
    paths.sort();
    for path in paths
        .into_iter()
        .filter(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."))
    {
        if !path.is_dir() {
            // A broken link is listed as a failure, and a pipe would never end.
            models.extend(
                (io::Format::from_path(&path).is_some() && (path.is_file() || !path.exists()))
                    .then_some(path),
            );
        } else if !path.is_symlink() && path.canonicalize().ok().as_deref() != output {
            find_models(&path, output, models, failures);
        }
    }
}

/// Gives the model's warnings, or `None` if it was finished before with the same files and flags.
fn render_model(path: &Path, folder: &Path, args: &Args, device: &Device) -> Result<Option<Vec<String>>> {
    let finished = Manifest::of_finished(folder);
    // After a warning, a side file that was missing may be there now, which only loading shows.
    if finished.as_ref().is_some_and(|old| !old.has_warnings() && old.is_current(path, args)) {
        return Ok(None);
    }
    let model = args.limits.load(path)?;
    let recipe = recipe(path, &model.side_files, args);
    if finished.is_some_and(|old| old.is_from(&recipe)) {
        return Ok(None);
    }
    let count = args.turntable.or(args.views).unwrap_or(DEFAULT_VIEWS);
    let options =
        if args.turntable.is_some() { args.view.turntable(count) } else { args.view.all_around(count) };
    let preview = Preview::new(&model.geometry, &options, device)?;
    create_folder(folder)?;
    // An old manifest must not vouch for files that are half replaced, and a killed run leaves a temporary one.
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name() == Manifest::NAME
            || entry.file_name().as_encoded_bytes().starts_with(b".ferro3d-")
        {
            std::fs::remove_file(entry.path())
                .map_err(|cause| Error::invalid(entry.path().display(), cause))?;
        }
    }

    let mut views = Vec::new();
    for frame in 0..count {
        let [color, depth, mask] = [("color", "png"), ("depth", "npy"), ("mask", "png")]
            .map(|(kind, extension)| format!("{kind}_{frame:04}.{extension}"));
        let (depths, size) = (preview.depths(frame)?, [args.view.size.height, args.view.size.width]);
        io::save_image(folder.join(&color), &args.picture(&preview, frame, false)?)?;
        io::save_npy(folder.join(&depth), &depths.reshape(&size)?)?;
        io::save_image(folder.join(&mask), &depths.affine(f32::MAX, 0.0)?.reshape(&[size[0], size[1], 1])?)?;
        let mut view = cameras::describe(preview.framing(), frame, args.view.size)?;
        (view["color"], view["depth"], view["mask"]) = (color.into(), depth.into(), mask.into());
        views.push(view);
    }
    Manifest::new(args.view.size, views, recipe, &model.warnings).save(folder)?;
    Ok(Some(model.warnings))
}

fn create_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|cause| Error::invalid(folder.display(), cause))
}
