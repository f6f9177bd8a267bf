"""Interpolating across faces, and merging the layers of a pixel."""

import functools

from torch import Tensor

from .. import _native
from .._bridge import evaluate
from .._torch import pull_back


def _as_row(values: Tensor) -> Tensor:
    """Turns a flat list of fragments into one image of one row and one layer."""
    return values[None, None, :, None]


def interp_face_attrs_forward(pix_to_face: Tensor, barycentrics: Tensor, face_attrs: Tensor) -> Tensor:
    inputs = {
        "barycentrics": _as_row(barycentrics),
        "face_attrs": face_attrs,
        "pix_to_face": _as_row(pix_to_face),
    }
    return evaluate(_native.interpolate_faces, inputs)[0][0, 0, :, 0].data


def interp_face_attrs_backward(
    pix_to_face: Tensor, barycentrics: Tensor, face_attrs: Tensor, grad: Tensor
) -> tuple[Tensor, Tensor]:
    variables = {"barycentrics": _as_row(barycentrics), "face_attrs": face_attrs}
    found = {"pix_to_face": _as_row(pix_to_face)}
    grad_barycentrics, grad_attrs = pull_back(_native.interpolate_faces, variables, found, [_as_row(grad)])
    return grad_barycentrics[0, 0, :, 0], grad_attrs


def sigmoid_alpha_blend(dists: Tensor, pix_to_face: Tensor, sigma: float) -> Tensor:
    return evaluate(_native.sigmoid_alpha, {"dists": dists, "pix_to_face": pix_to_face.int()}, sigma)[0]


def sigmoid_alpha_blend_backward(
    grad_alphas: Tensor, alphas: Tensor, dists: Tensor, pix_to_face: Tensor, sigma: float
) -> Tensor:
    return pull_back(
        _native.sigmoid_alpha, {"dists": dists}, {"pix_to_face": pix_to_face.int()}, [grad_alphas], sigma
    )[0]


# PyTorch3D's compositors have their layers and channels before the pixels, and the library has them after.


def _pixels_first(values: Tensor) -> Tensor:
    return values.permute(0, 2, 3, 1)


def _pixels_last(values: Tensor) -> Tensor:
    return values.permute(0, 3, 1, 2).contiguous().data


def _composite(method: str, features: Tensor, alphas: Tensor, points_idx: Tensor) -> Tensor:
    inputs = {
        "features": features.t(),
        "alphas": _pixels_first(alphas),
        "points_idx": _pixels_first(points_idx),
    }
    return _pixels_last(evaluate(_native.composite, inputs, method)[0])


def _composite_backward(
    method: str, grad: Tensor, features: Tensor, alphas: Tensor, points_idx: Tensor
) -> tuple[Tensor, Tensor]:
    variables = {"features": features.t(), "alphas": _pixels_first(alphas)}
    found = {"points_idx": _pixels_first(points_idx)}
    grad_features, grad_alphas = pull_back(_native.composite, variables, found, [_pixels_first(grad)], method)
    return grad_features.t(), _pixels_last(grad_alphas)


accum_alphacomposite = functools.partial(_composite, "alpha")
accum_weightedsum = functools.partial(_composite, "sum")
accum_weightedsumnorm = functools.partial(_composite, "mean")
accum_alphacomposite_backward = functools.partial(_composite_backward, "alpha")
accum_weightedsum_backward = functools.partial(_composite_backward, "sum")
accum_weightedsumnorm_backward = functools.partial(_composite_backward, "mean")
