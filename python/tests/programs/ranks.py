"""Trains on two Gloo ranks with clouds of different sizes, and in one process with both, and compares."""

import os
import sys

import ferro3d.sparse as ME
import torch
import torch.distributed as dist

SIZES = [150, 70]


def train(elements, wrap):
    torch.manual_seed(0)
    clouds = [(torch.randperm(1000)[:size], torch.randn(size, 3)) for size in SIZES]
    network = torch.nn.Sequential(
        ME.MinkowskiConvolution(3, 8, 3, dimension=1),
        ME.MinkowskiBatchNorm(8),
        ME.MinkowskiReLU(),
        ME.MinkowskiLinear(8, 1),
    )
    trained = wrap(network)
    optimizer = torch.optim.SGD(trained.parameters(), 0.1)
    cells, features = ME.utils.sparse_collate(
        [clouds[at][0][:, None] for at in elements], [clouds[at][1] for at in elements]
    )
    for _ in range(4):
        errors = trained(ME.SparseTensor(features, cells)).F - features[:, :1]
        optimizer.zero_grad()
        # The ranks' gradients are averaged, so each counts as if all had as many elements as it has.
        (errors.square().sum() / len(elements) / 100).backward()
        optimizer.step()
    return network.state_dict()


def distributed(network):
    return torch.nn.parallel.DistributedDataParallel(
        ME.MinkowskiSyncBatchNorm.convert_sync_batchnorm(network)
    )


def run_rank(rank, store):
    want = train([0, 1], lambda network: network)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    torch.testing.assert_close(train([rank], distributed), want)
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(run_rank, (sys.argv[1],), nprocs=2)
    print("the weights agree")
