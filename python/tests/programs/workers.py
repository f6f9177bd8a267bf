"""Uses PyTorch3D and MinkowskiEngine in the workers of a DataLoader, after the parent has used them."""

import sys

import MinkowskiEngine as ME
import torch
from pytorch3d.ops import knn_points


class Clouds(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        points = torch.rand(3000, 3, generator=torch.Generator().manual_seed(index))
        spacing = knn_points(points[None], points[None], K=2).dists[0]
        return ME.SparseTensor(spacing, ME.utils.batched_coordinates([points * 20]))


if __name__ == "__main__":
    want = [Clouds()[index] for index in range(4)]
    loader = torch.utils.data.DataLoader(
        Clouds(), None, num_workers=2, multiprocessing_context=sys.argv[1], timeout=120
    )
    pairs = zip(loader, want, strict=True)
    print(sum(torch.equal(got.C, x.C) and torch.equal(got.F, x.F) for got, x in pairs), "batches agree")
