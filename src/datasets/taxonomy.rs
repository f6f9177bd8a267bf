//! The names of ShapeNetCore's categories: those in `taxonomy.json`, and the usual ones for downloads without it.

use std::collections::HashMap;
use std::path::Path;

use super::catalog::read_json;
use crate::{Error, Result};

/// The names of each category, with commas between them, by its WordNet synset id.
pub(super) struct Taxonomy(HashMap<String, String>);

impl Taxonomy {
    /// Reads `taxonomy.json`. The taxonomy is empty if there is no such file.
    pub(super) fn read(root: &Path) -> Result<Self> {
        let path = root.join("taxonomy.json");
        if !path.exists() {
            return Ok(Self(HashMap::new()));
        }
        let json = read_json(&path)?;
        let list = json.as_array().ok_or_else(|| Error::file(&path, "expected a list of synsets"))?;
        let names = |synset: &serde_json::Value| {
            Some((synset["synsetId"].as_str()?.to_owned(), synset["name"].as_str()?.to_owned()))
        };
        Ok(Self(list.iter().filter_map(names).collect()))
    }

    /// The first name of a synset, or its id if it has none.
    pub(super) fn name(&self, synset: &str) -> String {
        self.names(synset).next().unwrap_or(synset).to_owned()
    }

    /// The names of a synset in the file, and then its usual ones.
    fn names(&self, synset: &str) -> impl Iterator<Item = &str> {
        let lists = self.0.get(synset).map(String::as_str).into_iter().chain(usual_names(synset));
        lists.flat_map(|names| names.split(','))
    }

    /// Whether `name` is the synset's id, or one of its names in any letter case.
    pub(super) fn is_called(&self, synset: &str, name: &str) -> bool {
        synset == name || self.names(synset).any(|known| known.trim().eq_ignore_ascii_case(name))
    }
}

/// The usual names of the category with this WordNet synset id, with commas between them.
fn usual_names(synset: &str) -> Option<&'static str> {
    Some(match synset {
        "02691156" => "airplane,aeroplane,plane",
        "02747177" => "trash bin,ashcan,trash can",
        "02773838" => "bag",
        "02801938" => "basket",
        "02808440" => "bathtub",
        "02818832" => "bed",
        "02828884" => "bench",
        "02834778" => "bicycle",
        "02843684" => "birdhouse",
        "02858304" => "boat",
        "02871439" => "bookshelf",
        "02876657" => "bottle",
        "02880940" => "bowl",
        "02924116" => "bus",
        "02933112" => "cabinet",
        "02942699" => "camera",
        "02946921" => "can",
        "02954340" => "cap",
        "02958343" => "car",
        "02992529" => "cellphone,cellular telephone,mobile phone",
        "03001627" => "chair",
        "03046257" => "clock",
        "03085013" => "keyboard,computer keyboard",
        "03207941" => "dishwasher",
        "03211117" => "display",
        "03261776" => "earphone",
        "03325088" => "faucet",
        "03337140" => "file cabinet,file",
        "03467517" => "guitar",
        "03513137" => "helmet",
        "03593526" => "jar",
        "03624134" => "knife",
        "03636649" => "lamp",
        "03642806" => "laptop",
        "03691459" => "loudspeaker,speaker",
        "03710193" => "mailbox",
        "03759954" => "microphone",
        "03761084" => "microwave,microwaves",
        "03790512" => "motorbike,motorcycle",
        "03797390" => "mug",
        "03928116" => "piano",
        "03938244" => "pillow",
        "03948459" => "pistol",
        "03991062" => "flowerpot,pot",
        "04004475" => "printer",
        "04074963" => "remote,remote control",
        "04090263" => "rifle",
        "04099429" => "rocket",
        "04225987" => "skateboard",
        "04256520" => "sofa,couch",
        "04330267" => "stove",
        "04379243" => "table",
        "04401088" => "telephone,phone",
        "04460130" => "tower",
        "04468005" => "train",
        "04530566" => "watercraft,vessel",
        "04554684" => "washer",
        _ => return None,
    })
}
