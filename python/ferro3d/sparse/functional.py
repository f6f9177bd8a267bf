"""`MinkowskiFunctional`: the functions of `torch.nn.functional`, applied to sparse tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from .base import Tensor


def _of_rows(function: Callable[..., torch.Tensor]) -> Callable[..., Tensor]:
    def on_features(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return input.with_features(function(input.features, *args, **kwargs))

    return on_features


def _loss(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def on_features(input: Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        return function(input.features, *args, **kwargs)

    return on_features


alpha_dropout = _of_rows(functional.alpha_dropout)
batch_norm = _of_rows(functional.batch_norm)
celu = _of_rows(functional.celu)
dropout = _of_rows(functional.dropout)
elu = _of_rows(functional.elu)
gelu = _of_rows(functional.gelu)
glu = _of_rows(functional.glu)
gumbel_softmax = _of_rows(functional.gumbel_softmax)
hardshrink = _of_rows(functional.hardshrink)
hardsigmoid = _of_rows(functional.hardsigmoid)
hardswish = _of_rows(functional.hardswish)
hardtanh = _of_rows(functional.hardtanh)
leaky_relu = _of_rows(functional.leaky_relu)
linear = _of_rows(functional.linear)
log_softmax = _of_rows(functional.log_softmax)
logsigmoid = _of_rows(functional.logsigmoid)
normalize = _of_rows(functional.normalize)
prelu = _of_rows(functional.prelu)
relu = _of_rows(functional.relu)
relu6 = _of_rows(functional.relu6)
rrelu = _of_rows(functional.rrelu)
selu = _of_rows(functional.selu)
sigmoid = _of_rows(functional.sigmoid)
silu = _of_rows(functional.silu)
softmax = _of_rows(functional.softmax)
softmin = _of_rows(functional.softmin)
softplus = _of_rows(functional.softplus)
softshrink = _of_rows(functional.softshrink)
softsign = _of_rows(functional.softsign)
tanh = _of_rows(functional.tanh)
tanhshrink = _of_rows(functional.tanhshrink)
threshold = _of_rows(functional.threshold)

binary_cross_entropy = _loss(functional.binary_cross_entropy)
binary_cross_entropy_with_logits = _loss(functional.binary_cross_entropy_with_logits)
cross_entropy = _loss(functional.cross_entropy)
hinge_embedding_loss = _loss(functional.hinge_embedding_loss)
kl_div = _loss(functional.kl_div)
l1_loss = _loss(functional.l1_loss)
mse_loss = _loss(functional.mse_loss)
multi_margin_loss = _loss(functional.multi_margin_loss)
multilabel_margin_loss = _loss(functional.multilabel_margin_loss)
multilabel_soft_margin_loss = _loss(functional.multilabel_soft_margin_loss)
nll_loss = _loss(functional.nll_loss)
poisson_nll_loss = _loss(functional.poisson_nll_loss)
smooth_l1_loss = _loss(functional.smooth_l1_loss)
soft_margin_loss = _loss(functional.soft_margin_loss)
