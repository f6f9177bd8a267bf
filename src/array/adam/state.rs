//! Adam's state as named arrays, so that a fit can be saved and resumed.

use std::collections::BTreeMap;

use super::{Adam, Moments};
use crate::array::{Array, DType};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// The version of the names and the meanings of the arrays.
const VERSION: i32 = 1;
const PREFIX: &str = "adam.";
const VERSION_NAME: &str = "adam.version";

impl Adam {
    /// The running means of each variable and its number of steps, by names that start with `adam.`. Add the variables
    /// themselves under other names, and pass all to [`io::save_safetensors`](crate::io::save_safetensors).
    ///
    /// The rates and the other settings are not part of it, since the program that resumes sets those.
    ///
    /// ```no_run
    /// use ferro3d::prelude::*;
    ///
    /// # let device = Device::cpu();
    /// # let (x, adam) = (Array::zeros(&[3], &device)?, Adam::new(0.1));
    /// let mut checkpoint = adam.state()?;
    /// checkpoint.insert("x".into(), x.clone());
    /// io::save_safetensors("fit.safetensors", &checkpoint)?;
    ///
    /// let checkpoint = io::load_safetensors("fit.safetensors", &device)?;
    /// let x = checkpoint["x"].tracked();
    /// let adam = Adam::new(0.1).with_state(&checkpoint)?;
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails only if the host is out of memory.
    pub fn state(&self) -> Result<BTreeMap<String, Array>> {
        let integer = |value: i32| Array::from_slice(&[value], &[], &Device::cpu());
        let mut state = BTreeMap::from([(VERSION_NAME.to_owned(), integer(VERSION)?)]);
        for (index, Moments { mean, root, steps }) in &self.moments {
            state.insert(format!("{PREFIX}{index}.mean"), mean.clone());
            state.insert(format!("{PREFIX}{index}.root_mean_square"), root.clone());
            state.insert(format!("{PREFIX}{index}.steps"), integer(*steps)?);
        }
        Ok(state)
    }

    /// Goes on from a [`state`](Self::state), whose arrays must be on the device of the variables. Names that do not
    /// start with `adam.` are ignored.
    ///
    /// # Errors
    ///
    /// Fails if the state is of a later version, or if one of its arrays is missing or does not fit the others.
    pub fn with_state(self, state: &BTreeMap<String, Array>) -> Result<Self> {
        let array = |name: &str| {
            state.get(name).ok_or_else(|| Error::invalid("state", format_args!("has no {name}")))
        };
        let positive_integer = |name: &str| {
            let array = array(name)?;
            let is_one_integer = array.dtype() == DType::I32 && array.len() == 1;
            let value = if is_one_integer { array.values::<i32>()?[0] } else { 0 };
            ensure!(value > 0, "state", "{name} must be one integer above 0");
            Ok(value)
        };
        let version = positive_integer(VERSION_NAME)?;
        ensure!(version == VERSION, "state", "has version {version}, and only version {VERSION} is known");

        let mut moments = BTreeMap::new();
        let indices =
            state.keys().filter_map(|name| name.strip_prefix(PREFIX)?.split_once('.')?.0.parse().ok());
        for index in indices {
            let mean = array(&format!("{PREFIX}{index}.mean"))?.detach();
            let root = array(&format!("{PREFIX}{index}.root_mean_square"))?.detach();
            let fits =
                mean.shape() == root.shape() && mean.dtype() == DType::F32 && root.dtype() == DType::F32;
            ensure!(fits, "state", "the means of variable {index} must be floats of one shape");
            moments.insert(
                index,
                Moments { mean, root, steps: positive_integer(&format!("{PREFIX}{index}.steps"))? },
            );
        }
        Ok(Self { moments, ..self })
    }
}
