//! Jobs of several ranks. Each test starts itself again under `mpirun`, on this machine alone.

use std::collections::BTreeSet;
use std::process::{Command, Output};

use ferro3d::distributed::{self, World};
use ferro3d::{Array, Data, Rng};

use crate::{Outcome, harness};

/// `mpirun` for two ranks. A job that hangs is ended after two minutes.
pub fn mpirun() -> Outcome<Command> {
    if !cfg!(feature = "mpi") || Command::new("mpirun").arg("--version").output().is_err() {
        return harness::skip("mpi", "it needs the `mpi` feature and Open MPI's mpirun");
    }
    let mut command = Command::new("mpirun");
    command.args(
        "-n 2 --oversubscribe --bind-to none --timeout 120 --mca pml ob1 --mca btl self,vader".split(' '),
    );
    command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    Ok(command)
}

/// Runs the calling test as two ranks, and gives what they printed. Inside those, it runs `program`.
fn as_two_ranks(program: impl FnOnce(&World) -> Outcome) -> Outcome<Option<Output>> {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        return distributed::run(program).map(|()| None);
    }
    let (test, binary) = (harness::current_test(), std::env::current_exe()?);
    Ok(Some(mpirun()?.arg(binary).args(["--exact", test]).output()?))
}

fn succeeds(program: impl FnOnce(&World) -> Outcome) -> Outcome {
    let Some(output) = as_two_ranks(program)? else { return Ok(()) };
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert!(output.status.success() && printed.matches("1 passed").count() == 2, "{printed}");
    Ok(())
}

fn ends_the_job(cause: &str, program: impl FnOnce(&World) -> Outcome) -> Outcome {
    let Some(output) = as_two_ranks(program)? else { return Ok(()) };
    let printed = String::from_utf8(output.stderr)?;
    assert!(output.status.code() == Some(1) && printed.contains(cause), "{}: {printed}", output.status);
    Ok(())
}

#[apply(host_test!)]
fn one_process_is_a_world_of_one() -> Outcome {
    distributed::run(|world| {
        assert_eq!((world.rank(), world.size(), world.count(7)?, world.split(3)), (0, 1, 7, vec![0, 1, 2]));
        let order = world.shard(50, &mut Rng::new(1));
        assert!(!order.is_sorted() && BTreeSet::from_iter(order) == BTreeSet::from_iter(0..50));
        assert!(world.shard(0, &mut Rng::new(1)).is_empty());
        Ok(())
    })
}

#[apply(host_test!)]
fn ranks_share_items_and_sum_with_gradients() -> Outcome {
    succeeds(|world| {
        let (rank, device) = (world.rank(), world.device_named("cpu")?);
        assert_eq!((world.size(), world.local_rank(), world.count(world.split(7).len())?), (2, rank, 7));
        let whole = World::alone().shard(7, &mut Rng::new(3));
        assert_eq!(world.shard(7, &mut Rng::new(3)), [0, 2, 4, 6].map(|place| whole[(place + rank) % 7]));

        let own = Array::full(&[1 + 2 * rank], 1.0 + 4.0 * rank as f32, &device)?.tracked();
        let mean = world.mean(&own)?;
        assert_eq!(mean.item()?, 4.0);
        // Both ranks' losses depend on each value.
        assert_eq!(mean.square()?.backward()?.of(&own)?.to_vec::<f32>()?, vec![4.0; own.len()]);
        Ok(())
    })
}

#[apply(host_test!)]
fn a_rank_that_fails_ends_the_job() -> Outcome {
    ends_the_job("rank 1 of 2 failed: a bad scan", |world| {
        if world.rank() == 1 { Err("a bad scan".into()) } else { Ok(world.barrier()?) }
    })
}

#[apply(host_test!)]
fn a_rank_that_panics_ends_the_job() -> Outcome {
    ends_the_job("rank 0 of 2 failed: it panicked", |world| {
        assert_eq!(world.rank(), 1);
        Ok(world.barrier()?)
    })
}

#[apply(host_test!)]
fn a_rank_that_stops_early_ends_the_job() -> Outcome {
    ends_the_job("is at its end", |world| if world.rank() == 1 { Ok(()) } else { Ok(world.barrier()?) })
}

#[apply(host_test!)]
fn ranks_that_disagree_on_a_shape_end_the_job() -> Outcome {
    ends_the_job("has other shapes", |world| {
        Ok(world.sum(&Array::zeros(&[1 + world.rank()], &world.device_named("cpu")?)?).map(drop)?)
    })
}

#[cfg(feature = "torch")]
mod training {
    use ferro3d::sparse::SparseTensor;
    use ferro3d::sparse::nn::{Layer, MinkUNet, MinkUNetConfig};
    use tch::nn::{OptimizerConfig, Sgd, VarStore};
    use tch::{Kind, Tensor};

    use super::*;

    /// The variables after some steps on this world's share of two scenes of different sizes.
    fn trained(world: &World) -> Outcome<VarStore> {
        let (store, device) = (VarStore::new(tch::Device::Cpu), ferro3d::Device::cpu());
        tch::manual_seed(world.rank() as i64);
        let config = MinkUNetConfig::new(&[4, 6, 5, 4], &[1; 4]).with_stem(4, 3).with_world(world);
        let net = MinkUNet::new(store.root(), 3, 2, &config)?;
        // It fills more than one bucket, and only the rank with the first scene uses it.
        let large = store.root().ones("large", &[5 << 20]);
        let unused = store.root().ones("unused", &[1]);
        world.broadcast_weights(&store)?;

        let mut optimizer = Sgd { momentum: 0.5, wd: 0.01, ..Sgd::default() }.build(&store, 0.1)?;
        for sizes in [[300, 100], [200, 0], [150, 250]] {
            let scene = |scene: usize| {
                let points: Tensor = Rng::new(scene as u64).normal(&[sizes[scene], 3], &device)?;
                ferro3d::sparse::Voxelization::from_points(&points, 0.3)?
                    .merge(&points, ferro3d::sparse::Pooling::Average)
            };
            let scenes = world.split(2).into_iter().map(scene).collect::<ferro3d::Result<Vec<_>>>()?;
            let x = SparseTensor::join_as_batch(&Vec::from_iter(&scenes))?;
            let errors = net.forward_t(&x, true)?.features() - x.features().narrow(1, 0, 2);
            let mut loss = world.mean(&errors.square())?;
            if world.rank() == 0 {
                loss += large.narrow(0, 7, 2).sum(Kind::Float) * world.size() as f64;
            }
            optimizer.zero_grad();
            loss.f_backward()?;
            world.average_gradients(&store)?;
            optimizer.step();
        }
        assert!(!unused.grad().defined());
        Ok(store)
    }

    #[apply(host_test!)]
    fn two_ranks_learn_what_one_does_from_the_joined_batch() -> Outcome {
        succeeds(|world| {
            let (ours, alone) = (trained(world)?.variables(), trained(&World::alone())?.variables());
            for (name, want) in alone {
                assert!(
                    ours[&name].allclose(&want, 1e-4, 1e-5, false),
                    "{name} is off by {}",
                    (&ours[&name] - want).abs().max()
                );
            }
            Ok(())
        })
    }
}
