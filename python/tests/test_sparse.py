"""MinkowskiEngine's interface, against torch's dense layers."""

import copy
import pickle

import MinkowskiEngine as ME
import MinkowskiEngine.MinkowskiFunctional as MF
import numpy as np
import pytest
import torch
from MinkowskiEngine.modules.resnet_block import BasicBlock, Bottleneck
from MinkowskiEngine.modules.senet_block import SEBasicBlock, SEBottleneck
from torch.nn import functional
from torch.testing import assert_close

SIDE = 8
Mode = ME.SparseTensorQuantizationMode


def shuffled(device, count=90, channels=3, **options):
    """Distinct voxels of two batch elements, in no order."""
    cells = ME.dense_coordinates([2, 1, SIDE, SIDE, SIDE])
    cells = cells[torch.randperm(len(cells))[:count]].to(device)
    return ME.SparseTensor(torch.randn(count, channels, device=device, requires_grad=True), cells, **options)


def dense(x):
    side = SIDE // x.tensor_stride[0]
    return x.dense(torch.Size([2, 0, side, side, side]))[0]


def at_voxels(grid, x):
    batch, *cell = x.C.long().unbind(1)
    return grid.movedim(1, -1)[(batch, *(axis // x.tensor_stride[0] for axis in cell))]


def dense_weights(layer, size):
    """`[out, in, x, y, z]`. Among the offsets of a sparse kernel, x varies fastest."""
    return layer.kernel.view(size, size, size, layer.in_channels, -1).permute(4, 3, 2, 1, 0)


def assert_same(got, want, variables):
    assert_close(got, want, atol=1e-5, rtol=1e-4)
    weights = torch.randn_like(got)
    gradients = [torch.autograd.grad(values, variables, weights, retain_graph=True) for values in (got, want)]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.fixture(autouse=True)
def exact_products():
    torch.backends.cudnn.allow_tf32 = False


def test_rows_keep_the_callers_order_down_and_up_again(device):
    x = shuffled(device)
    same = ME.MinkowskiConvolution(3, 4, 3, bias=True, dimension=3).to(device)
    y = same(x)
    assert torch.equal(y.C, x.C)
    want = functional.conv3d(dense(x), dense_weights(same, 3), same.bias[0], padding=1)
    assert_same(y.F, at_voxels(want, x), [x.F, same.kernel, same.bias])

    down = ME.MinkowskiConvolution(3, 4, 2, stride=2, dimension=3).to(device)
    up = ME.MinkowskiConvolutionTranspose(4, 5, 2, stride=2, dimension=3).to(device)
    z = up(down(x))
    assert z.coordinate_map_key == x.coordinate_map_key
    coarse = functional.conv3d(dense(x), dense_weights(down, 2), stride=2)
    want = functional.conv_transpose3d(coarse, dense_weights(up, 2).transpose(0, 1), stride=2)
    assert_same(z.F, at_voxels(want, x), [x.F, down.kernel, up.kernel])


@pytest.mark.parametrize("stride", [1, 2])
def test_expanded_coordinates_are_all_that_the_kernel_reaches(device, stride):
    x = ME.SparseTensor(torch.ones(1, 1), torch.tensor([[0, 1, 4]]), device=device)
    layer = ME.MinkowskiConvolution(1, 1, 3, stride, expand_coordinates=True, dimension=2).to(device)
    y = layer(x)
    assert y.C.tolist() == [[0, u, v] for u in (0, 1, 2) for v in (3, 4, 5) if u % stride == v % stride == 0]
    assert y.F.all()


def test_pooling_broadcasting_and_norms(device):
    x = shuffled(device)
    pooled = ME.MinkowskiSumPooling(2, 2, dimension=3)(x)
    assert_same(pooled.F, at_voxels(8 * functional.avg_pool3d(dense(x), 2), pooled), x.F)
    assert_same(ME.MinkowskiPoolingTranspose(2, 2, dimension=3)(pooled).F, pooled.slice(x).F, x.F)

    greatest = ME.MinkowskiGlobalMaxPooling()(x)
    assert_same(greatest.F, torch.stack([rows.amax(0) for rows in x.decomposed_features]), x.F)
    assert_same(ME.MinkowskiBroadcastMultiplication()(x, greatest).F, x.F * greatest.F[x.C[:, 0].long()], x.F)
    normalized = ME.MinkowskiInstanceNorm(3).to(device)(x)
    assert_same(
        normalized.features_at(1),
        functional.batch_norm(x.features_at(1), None, None, training=True, eps=1e-8),
        x.F,
    )


def test_repeated_coordinates_are_merged_in_the_order_of_first_use(device):
    cells = torch.tensor([[0, 7], [1, 2], [0, 7], [0, -3]], device=device)
    features = torch.tensor([[1.0], [2.0], [5.0], [4.0]], device=device)
    for mode, first in [
        (Mode.RANDOM_SUBSAMPLE, 1),
        (Mode.UNWEIGHTED_AVERAGE, 3),
        (Mode.UNWEIGHTED_SUM, 6),
        (Mode.MAX_POOL, 5),
    ]:
        x = ME.SparseTensor(features, cells, quantization_mode=mode)
        assert (x.C.tolist(), x.F.flatten().tolist()) == ([[0, 7], [1, 2], [0, -3]], [first, 2, 4])
        assert x.slice(x).F.flatten().tolist() == [first, 2, first, 4]


def test_a_field_is_voxelized_sliced_splatted_and_interpolated(device):
    points = torch.cat([torch.randint(2, (200, 1)), torch.rand(200, 3) * (SIDE - 1)], 1).to(device)
    field = ME.TensorField(torch.randn(200, 2, device=device, requires_grad=True), points)
    coarse = ME.MinkowskiSumPooling(4, 4, dimension=3)(field.sparse(quantization_mode=Mode.UNWEIGHTED_SUM))
    cells = points.long() // torch.tensor([1, 4, 4, 4], device=device)
    assert_same(coarse.slice(field).F, (cells[:, None] == cells).all(2).float() @ field.F, field.F)

    # Splatting is the transpose of interpolation, and both have the weights of a tent around each voxel.
    splatted = field.splat()
    tents = (1 - (splatted.C[:, None] - points).abs()).clamp(min=0).prod(2)
    assert_same(splatted.F, tents @ field.F, field.F)
    assert_same(splatted.interpolate(field).F, tents.t() @ splatted.F, field.F)
    voxels, samples, weights = splatted.coordinate_manager.interpolation_map_weight(
        splatted.coordinate_map_key, points
    )
    assert_close(weights, tents[voxels.long(), samples.long()])
    assert_close(ME.MinkowskiGlobalAvgPooling()(field).F[1], field.features_at(1).mean(0))


def test_pruning_unions_and_kernel_maps(device):
    x = shuffled(device)
    manager = x.coordinate_manager
    other = shuffled(device, coordinate_manager=manager)
    assert_same(dense(x + other), dense(x) + dense(other), [x.F, other.F])
    assert_same(dense(ME.MinkowskiUnion()(x, other)), dense(x) + dense(other), [x.F, other.F])
    with pytest.raises(ValueError, match="one key"):
        ME.cat(x, other)

    keep = x.F[:, 0] > 0
    pruned = ME.MinkowskiPruning()(x, keep)
    assert torch.equal(pruned.C, x.C[keep]) and torch.equal(pruned.F, x.F[keep])
    nothing = ME.MinkowskiPruning()(x, keep & ~keep)
    assert ME.MinkowskiConvolution(3, 2, 3, dimension=3).to(device)(nothing).F.shape == (0, 2)

    pairs = manager.kernel_map(x.coordinate_map_key, other.coordinate_map_key, kernel_size=3)
    assert (
        sum(rows.shape[1] for rows in pairs.values())
        == (((x.C[:, None] - other.C).abs() * torch.tensor([2, 1, 1, 1], device=device)).amax(2) <= 1).sum()
    )
    for offset, (sources, targets) in pairs.items():
        assert (x.C[sources.long()] - other.C[targets.long()]).unique(dim=0).tolist() == [
            [0, offset % 3 - 1, offset // 3 % 3 - 1, offset // 9 - 1]
        ]


def test_dense_tensors_come_back(device):
    grid = dense(shuffled(device)).detach()
    assert torch.equal(dense(ME.to_sparse(grid)), grid) and torch.equal(dense(ME.to_sparse_all(grid)), grid)
    coo = ME.to_sparse(grid).sparse(torch.IntTensor([0, 0, 0]), torch.IntTensor([SIDE - 1] * 3))[0]
    assert torch.equal(coo.to_dense().movedim(-1, 1), grid)


def test_clouds_are_quantized_and_collated():
    points = np.array([[0.9, 0.1], [-0.1, 0.0], [0.6, 0.4], [-0.2, 0.3]])
    cells, features, labels, inverse = ME.utils.sparse_quantize(
        points, points, np.array([3, 4, 5, 4]), -1, return_inverse=True, quantization_size=0.5
    )
    assert (cells.tolist(), labels.tolist(), inverse.tolist()) == ([[1, 0], [-1, 0]], [-1, 4], [0, 1, 0, 1])
    batch = ME.utils.SparseCollation(limit_numpoints=5)([(cells, features, labels)] * 3)
    assert (
        batch[0].tolist() == [[0, 1, 0], [0, -1, 0], [1, 1, 0], [1, -1, 0]]
        and batch[2].tolist() == [-1, 4] * 2
    )


class Network(ME.MinkowskiNetwork):
    def __init__(self):
        super().__init__(3)
        self.stem = torch.nn.Sequential(
            ME.MinkowskiConvolution(3, 16, 3, dimension=3),
            ME.MinkowskiBatchNorm(16),
            ME.MinkowskiReLU(inplace=True),
        )
        self.blocks = torch.nn.Sequential(
            BasicBlock(16, 16, dimension=3),
            Bottleneck(16, 4, dimension=3),
            SEBasicBlock(16, 16, reduction=4, D=3),
            SEBottleneck(16, 4, reduction=4),
        )
        self.head = ME.MinkowskiConvolution(16, 2, 1, bias=True, dimension=3)

    def forward(self, x):
        return self.head(self.blocks(self.stem(x)))


def test_a_network_trains_and_is_pickled(device):
    network = Network().to(device)
    shapes = {name: list(values.shape) for name, values in network.state_dict().items()}
    assert (shapes["stem.0.kernel"], shapes["head.kernel"], shapes["head.bias"]) == (
        [27, 3, 16],
        [16, 2],
        [1, 2],
    )
    assert {
        "stem.1.bn.running_var",
        "blocks.1.norm3.bn.weight",
        "blocks.2.se.fc.2.linear.bias",
    } <= shapes.keys()

    x = shuffled(device, 1024)
    labels = (x.F[:, 0] > 0).long()
    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    losses = []
    for step in range(6):
        with torch.autocast(device.type, torch.bfloat16, enabled=step == 1):
            losses.append(MF.cross_entropy(network(x), labels))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]

    restored, restored_input = pickle.loads(pickle.dumps((copy.deepcopy(network), x)))
    assert_close(restored(restored_input).F, network(x).F)
