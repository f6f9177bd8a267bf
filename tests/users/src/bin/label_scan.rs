//! Voxelises a scan, and trains a sparse network to tell which points face up: `label_scan SCAN`.

use ferro3d::prelude::*;
use ferro3d::sparse::nn::{Layer, MinkUNet, MinkUNetConfig};
use ferro3d::sparse::{Pooling, Voxelization};
use tch::nn::{self, OptimizerConfig};
use tch::{Kind, Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (path, store) = (std::env::args().nth(1).ok_or("usage: label_scan SCAN")?, nn::VarStore::new(tch::Device::Cpu));
    let scan = io::load_pointcloud(path, &Device::from_tch(store.device())?)?.convert::<Tensor>()?;
    let labels = scan.normals_packed().ok_or("the scan has no normals")?.select(1, 1).gt(0.0).to_kind(Kind::Int64);
    let voxels = Voxelization::from_points(&scan, 0.03)?;
    let input = voxels.merge(scan.points_packed(), Pooling::Average)?;

    tch::manual_seed(0);
    let net = MinkUNet::new(store.root(), 3, 2, &MinkUNetConfig::new(&[16, 32, 16, 16], &[1; 4]))?;
    let mut adam = nn::Adam::default().build(&store, 0.01)?;
    for _ in 0..60 {
        adam.backward_step(&voxels.slice(&net.forward_t(&input, true)?)?.cross_entropy_for_logits(&labels));
    }
    let accuracy = voxels.slice(&net.forward_t(&input, false)?)?.accuracy_for_logits(&labels).double_value(&[]);
    println!("accuracy {accuracy:.3} on {} voxels", voxels.coordinates().len());
    assert!(accuracy > 0.9);
    Ok(())
}
