//! Rendering every model under a folder into a data set.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferro3d::distributed::{self, World};
use ferro3d::io::{CaptureView, Format, Model};
use ferro3d::preview::Preview;
use ferro3d::{Data, Device, Error, Result, io};
use indicatif::ProgressBar;

use super::manifest::{Manifest, recipe};
use super::{Args, stray_warning};
use crate::picture::Shading;
use crate::shared::{progress_bar, report, warn};

const DEFAULT_VIEWS: usize = 24;

/// What became of a file that did not fail.
enum Status {
    /// Its views were drawn, with these warnings.
    Rendered(Vec<String>),
    /// An earlier run finished its views from the same files and flags.
    AlreadyDone,
    /// It is taken for a side file, because it could not be drawn for this reason.
    Skipped(Error),
}

pub(super) fn run(args: &Args) -> Result<ExitCode> {
    if args.no_split {
        render_share(args, &World::alone())
    } else {
        distributed::run(|world| render_share(args, world))
    }
}

/// Renders this rank's share of the models. Every rank lists them all, in the same order.
fn render_share(args: &Args, world: &World) -> Result<ExitCode> {
    let mut models = Vec::new();
    let mut failures = Vec::new();
    find_models(&args.model, args.output.canonicalize().ok().as_deref(), &mut models, &mut failures);
    let no_models = || Error::invalid(args.model.display(), "has no model files");
    if models.is_empty() && failures.is_empty() {
        return Err(no_models());
    }

    let device = world.device_named(&args.device)?;
    // No rank may list a folder that another has begun to fill.
    world.barrier()?;
    create_folder(&args.output)?;
    if args.output.canonicalize().ok() == args.model.canonicalize().ok() {
        return Err(Error::invalid("--output", "must not be the folder of the models"));
    }

    let own_indices = world.split(models.len());
    let is_leader = world.rank() == 0;
    // Every rank met the same unreadable folders, so only one reports them.
    if !is_leader {
        failures.clear();
    }

    let bar = if is_leader { progress_bar(own_indices.len()) } else { ProgressBar::hidden() };
    let mut rendered = 0;
    let mut already_done = 0;
    for model in bar.wrap_iter(own_indices.iter().map(|&index| &models[index])) {
        let relative = model.strip_prefix(&args.model).unwrap_or(model);
        bar.set_message(relative.display().to_string());
        match render_model(model, &args.output.join(relative), args, &device) {
            Ok(Status::Rendered(warnings)) => {
                bar.suspend(|| warn(model, &warnings));
                rendered += 1;
            }
            Ok(Status::AlreadyDone) => already_done += 1,
            Ok(Status::Skipped(error)) => {
                bar.suspend(|| warn(model, &[format!("skipped: {}", problem_of(model, &error))]));
            }
            Err(error) => failures.push((model.clone(), error)),
        }
    }

    let rendered = world.count(rendered)?;
    let already_done = world.count(already_done)?;
    let failed = world.count(failures.len())?;
    if rendered + already_done + failed == 0 {
        return Err(no_models());
    }
    if is_leader {
        report(format_args!("{rendered} rendered, {already_done} already done, {failed} failed"));
    }
    for (path, error) in &failures {
        report(format_args!("error: {}: {}", path.display(), problem_of(path, error)));
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The message of an error about `path`. Most start with the file's name, which is left out so as not to be repeated.
fn problem_of(path: &Path, error: &Error) -> String {
    let message = error.to_string();
    message.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&message).to_owned()
}

/// Adds the model files under `folder` to `models`, in order of name, and folders that cannot be listed to `failures`.
/// It leaves out hidden files, the `output` folder, and links to folders, which may loop.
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

    for path in paths {
        if path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if !path.is_dir() {
            // A broken link is kept, so that it is reported as a failure. A pipe is not, as reading it might never end.
            if Format::from_path(&path).is_some() && (path.is_file() || !path.exists()) {
                models.push(path);
            }
        } else if !path.is_symlink() && path.canonicalize().ok().as_deref() != output {
            find_models(&path, output, models, failures);
        }
    }
}

/// Renders the views of one model into `folder`, unless they are there already.
fn render_model(path: &Path, folder: &Path, args: &Args, device: &Device) -> Result<Status> {
    let finished = Manifest::of_finished(folder);
    // A model that had warnings is loaded again, since a side file that was missing then may be there now.
    if finished.as_ref().is_some_and(|old| !old.has_warnings() && old.is_current(path, args)) {
        return Ok(Status::AlreadyDone);
    }
    let model = match args.limits.load(path) {
        Err(error) if may_be_side_file(path) => return Ok(Status::Skipped(error)),
        model => model?,
    };
    let recipe = recipe(path, &model.side_files, args);
    if finished.is_some_and(|old| old.is_from(&recipe)) {
        return Ok(Status::AlreadyDone);
    }

    let count = args.turntable.or(args.views).unwrap_or(DEFAULT_VIEWS);
    let preview = match drawable_preview(&model, count, args, device) {
        Err(error @ Error::InvalidArgument { .. }) if may_be_side_file(path) => {
            return Ok(Status::Skipped(error));
        }
        preview => preview?,
    };
    create_folder(folder)?;
    remove_stale_files(folder)?;

    let mut views = Vec::new();
    for frame in 0..count {
        views.push(save_view(&preview, frame, folder, args)?);
    }
    Manifest::new(views, &recipe, &model.warnings).save(folder)?;
    Ok(Status::Rendered(model.warnings.into_iter().chain(stray_warning(&preview)).collect()))
}

/// Whether a file that cannot be drawn is skipped rather than failed. Data sets keep cameras and landmarks beside their
/// models in formats such as NPZ and PTS. Version 0.1.0 drew only the formats listed here, and a folder that succeeded
/// then must still succeed.
fn may_be_side_file(path: &Path) -> bool {
    use Format::{CompressedPly, Glb, Gltf, Npy, Obj, Off, Ply, Stl, Xyz};
    !matches!(Format::from_path(path), Some(Obj | Ply | CompressedPly | Off | Stl | Gltf | Glb | Xyz | Npy))
}

/// Frames a model for `count` views, and checks that the shader can draw it.
fn drawable_preview(model: &Model, count: usize, args: &Args, device: &Device) -> Result<Preview> {
    let options =
        if args.turntable.is_some() { args.view.turntable(count) } else { args.view.all_around(count) };
    let preview = Preview::from_model(model, &options, device)?;
    // Only this shader refuses some models, which a trial picture shows before anything is written.
    if matches!(args.shader, Shading::Normals) {
        args.picture(&preview, 0, false)?;
    }
    Ok(preview)
}

/// Removes the old manifest, which must not vouch for views that are half replaced, and the temporary files that a
/// killed run has left.
fn remove_stale_files(folder: &Path) -> Result<()> {
    let Ok(entries) = folder.read_dir() else { return Ok(()) };
    for entry in entries.flatten() {
        let name = entry.file_name();
        if name == Manifest::NAME || name.as_encoded_bytes().starts_with(b".ferro3d-") {
            let path = entry.path();
            std::fs::remove_file(&path).map_err(|cause| Error::invalid(path.display(), cause))?;
        }
    }
    Ok(())
}

/// Saves the colours, depths and mask of one view, and returns its entry for the manifest.
fn save_view(preview: &Preview, frame: usize, folder: &Path, args: &Args) -> Result<CaptureView> {
    let color_path = folder.join(format!("color_{frame:04}.png"));
    let depth_path = folder.join(format!("depth_{frame:04}.npy"));
    let mask_path = folder.join(format!("mask_{frame:04}.png"));

    let size = args.view.size;
    let depths = preview.depths(frame)?;
    io::save_image(&color_path, &args.picture(preview, frame, false)?)?;
    io::save_npy(&depth_path, &depths.reshape(&[size.height, size.width])?)?;
    // Scaling takes every depth above 0 past 1, which is saved as white.
    let mask = depths.affine(f32::MAX, 0.0)?.reshape(&[size.height, size.width, 1])?;
    io::save_image(&mask_path, &mask)?;

    let mut view = preview.framing().capture_view(frame)?;
    view.image_path = color_path;
    view.depth_path = Some(depth_path);
    view.mask_path = Some(mask_path);
    Ok(view)
}

fn create_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|cause| Error::invalid(folder.display(), cause))
}
