//! Paths as people have them, on Windows above all, and saving over what is there.

use std::path::{MAIN_SEPARATOR_STR, Path};

use super::{assert_succeeds, ferro3d, json_of, write_model};
use crate::Outcome;

fn convert(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Outcome<std::process::Output> {
    Ok(ferro3d().arg("convert").args([from.as_ref(), to.as_ref()]).output()?)
}

fn triangles_in(path: impl AsRef<Path>) -> Outcome<u64> {
    let report = json_of(ferro3d().args(["info", "--json"]).arg(path.as_ref()).output()?)?;
    Ok(report["triangles"].as_u64().ok_or("no triangles")?)
}

#[apply(host_test!)]
fn paths_may_have_spaces_chinese_names_and_great_length() -> Outcome {
    let root = tempfile::tempdir()?;
    // On Windows this starts with a drive letter, and is over the old limit of 260 characters.
    let folder = root
        .path()
        .join("My Models")
        .join("模型 库")
        .join(vec!["a long name".repeat(8); 3].join(MAIN_SEPARATOR_STR));
    std::fs::create_dir_all(&folder)?;
    let (model, picture) = (folder.join("绳结 1.obj"), folder.join("图 片.png"));
    assert_succeeds(convert("assets/knot.obj", &model)?);
    let report = json_of(ferro3d().args(["info", "--json"]).arg(&model).output()?)?;
    assert!(report["textures"] == 1 && report["warnings"] == serde_json::json!([]), "{report}");

    let render = |model: &Path, output: &Path| {
        ferro3d()
            .args(["render", "--device", "cpu", "--size", "32"])
            .arg(model)
            .arg("-o")
            .arg(output)
            .output()
    };
    assert_succeeds(render(&model, &picture)?);
    assert_succeeds(render("assets/knot.obj".as_ref(), &root.path().join("plain.png"))?);
    assert!(std::fs::read(picture)? == std::fs::read(root.path().join("plain.png"))?);

    let views = root.path().join("视图 out");
    assert_succeeds(render(&folder, &views)?);
    assert!(views.join("绳结 1.obj").join("cameras.json").is_file());
    Ok(())
}

#[cfg(windows)]
#[apply(host_test!)]
fn windows_paths_may_be_spelled_in_any_way() -> Outcome {
    let root = tempfile::tempdir()?;
    let plain = root.path().join("sub").join("a.obj").display().to_string();
    assert_eq!(&plain[1..3], r":\");
    std::fs::create_dir(root.path().join("sub"))?;
    write_model(plain.as_ref(), 1.0, 0.0)?;
    let spellings = [
        plain.replace('\\', "/"),
        plain.to_uppercase(),
        format!(r"\\?\{plain}"),
        plain.replace("sub", r"sub\..\sub"),
    ];
    for spelling in spellings {
        assert_succeeds(convert(&spelling, format!("{spelling}.ply"))?);
        assert_eq!(triangles_in(format!("{plain}.ply"))?, 4, "{spelling}");
        std::fs::remove_file(format!("{plain}.ply"))?;
    }
    assert_succeeds(super::run_in(root.path(), r"convert .\sub\a.obj sub\b.stl")?);
    assert_eq!(triangles_in(root.path().join("sub/b.stl"))?, 4);
    Ok(())
}

#[apply(host_test!)]
fn a_file_is_saved_over_itself_and_over_one_that_is_open() -> Outcome {
    let root = tempfile::tempdir()?;
    let (model, target) = (root.path().join("a.obj"), root.path().join("old.ply"));
    write_model(&model, 1.0, 0.0)?;
    assert_succeeds(convert(&model, &model)?);
    assert_eq!(triangles_in(&model)?, 4);

    std::fs::write(&target, "old")?;
    let reader = std::fs::File::open(&target)?;
    let output = convert(&model, &target)?;
    // Some Windows file systems never replace an open file, and neither does Wine.
    if cfg!(windows) && !output.status.success() {
        super::assert_one_line_error(&output, "open in another program");
        assert_eq!(std::fs::read(&target)?, b"old");
    } else {
        assert_eq!(triangles_in(&target)?, 4);
    }
    assert_eq!(std::io::read_to_string(reader)?, "old");
    assert_succeeds(convert(&model, &target)?);
    assert_eq!((triangles_in(&target)?, root.path().read_dir()?.count()), (4, 2));
    Ok(())
}

#[cfg(windows)]
#[apply(host_test!)]
fn a_locked_file_is_left_whole_and_the_error_says_why() -> Outcome {
    use std::os::windows::fs::OpenOptionsExt;

    let root = tempfile::tempdir()?;
    let target = root.path().join("old.ply");
    std::fs::write(&target, "old")?;
    let lock = std::fs::File::options().read(true).share_mode(0).open(&target)?;
    super::assert_one_line_error(&convert("assets/pawn.obj", &target)?, "open in another program");
    drop(lock);
    assert_eq!((std::fs::read(&target)?, root.path().read_dir()?.count()), (b"old".to_vec(), 1));
    Ok(())
}

#[cfg(unix)]
#[apply(host_test!)]
fn saving_keeps_a_mode_and_follows_a_link() -> Outcome {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let root = tempfile::tempdir()?;
    let path = |name: &str| root.path().join(name);
    write_model(&path("a.obj"), 1.0, 0.0)?;
    for mode in [0o600, 0o664] {
        std::fs::write(path("own.ply"), "old")?;
        std::fs::set_permissions(path("own.ply"), PermissionsExt::from_mode(mode))?;
        assert_succeeds(convert(path("a.obj"), path("own.ply"))?);
        assert_eq!(path("own.ply").metadata()?.permissions().mode() & 0o777, mode);
    }

    std::fs::create_dir(path("store"))?;
    symlink("store/second.ply", path("first.ply"))?;
    symlink("../absent.ply", path("store/second.ply"))?;
    assert_succeeds(convert(path("a.obj"), path("first.ply"))?);
    assert!(path("first.ply").is_symlink() && path("store/second.ply").is_symlink());
    assert_eq!(triangles_in(path("absent.ply"))?, 4);

    symlink("loop.ply", path("loop.ply"))?;
    super::assert_one_line_error(&convert(path("a.obj"), path("loop.ply"))?, "form a loop");
    Ok(())
}
