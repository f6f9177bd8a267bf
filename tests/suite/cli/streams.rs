//! Standard streams that are full or closed.

use std::fs::File;
use std::process::Stdio;

use super::*;

#[apply(host_test!)]
fn a_result_that_cannot_be_printed_is_a_failure() -> Outcome {
    let folder = tempfile::tempdir()?;
    write_model(&folder.path().join("a.obj"), 1.0, 0.0)?;
    for line in ["info a.obj --json", "info a.obj", "compare a.obj a.obj --device cpu", "doctor --json"] {
        let full = File::create("/dev/full")?;
        let output = ferro3d().current_dir(&folder).args(line.split(' ')).stdout(full).output()?;
        assert_one_line_error(&output, "No space left");
    }
    Ok(())
}

#[apply(host_test!)]
fn a_closed_or_full_stream_causes_no_panic() -> Outcome {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("a.obj"), "v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nf 1 2 3\n")?;
    let closed = || std::io::pipe().map(|(_reader, writer)| Stdio::from(writer));
    // The first warns that the colours are lost.
    for (line, status) in
        [("convert a.obj a.stl", 0), ("info a.obj", 0), ("info absent.obj", 1), ("sample -n x", 2)]
    {
        for errors in [closed()?, File::create("/dev/full")?.into()] {
            let mut command = ferro3d();
            command.current_dir(&folder).args(line.split(' ')).stdout(closed()?).stderr(errors);
            assert_eq!(command.status()?.code(), Some(status), "{line}");
        }
    }
    assert!(folder.path().join("a.stl").exists());
    Ok(())
}
