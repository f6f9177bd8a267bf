//! The flags and the JSON fields of the first release.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{assert_succeeds, run_in};
use crate::Outcome;

const FOLDER: &str = "tests/suite/released";

/// A command line that the first release ran.
#[derive(serde::Deserialize)]
struct Command {
    line: String,
    /// The type of each value that it printed, by its JSON pointer.
    fields: BTreeMap<String, String>,
}

fn type_of(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[apply(host_test!)]
fn every_released_flag_and_field_still_works() -> Outcome {
    let work = tempfile::tempdir()?;
    std::fs::create_dir(work.path().join("out"))?;
    for name in ["models", "views"] {
        std::fs::create_dir(work.path().join(name))?;
        for entry in std::fs::read_dir(Path::new(FOLDER).join(name))? {
            let entry = entry?;
            std::fs::copy(entry.path(), work.path().join(name).join(entry.file_name()))?;
        }
    }

    let commands: Vec<Command> = serde_json::from_slice(&std::fs::read(format!("{FOLDER}/commands.json"))?)?;
    for Command { line, fields } in commands {
        crate::harness::at_case(&line);
        let printed = assert_succeeds(run_in(work.path(), &line)?).stdout;
        for output in line.split(' ').filter(|word| word.starts_with("out/")) {
            assert!(work.path().join(output).exists(), "{output} was not written");
        }
        for (pointer, released_type) in fields {
            let json: Value = serde_json::from_slice(&printed)?;
            let value = json.pointer(&pointer).ok_or_else(|| format!("{pointer} is gone"))?;
            // A value that was absent on that machine may be present on this one.
            assert!(released_type == "null" || type_of(value) == released_type, "{pointer} is {value}");
        }
    }
    Ok(())
}
