"""The fused update against torch's unfused AdamW."""

import pytest
import torch
from torch import nn

from stsenet.training.optimizer import StageAdamW
from stsenet.training.settings import TrainingSettings


@pytest.mark.parametrize("select_view", [torch.t, lambda x: x[:, :2], lambda x: x[:, 0], lambda x: x.T[:2]])
def test_a_parameter_that_is_a_strided_view_is_updated_like_a_contiguous_one(select_view):
    values, settings = select_view(torch.arange(12.0).view(3, 4) - 5), TrainingSettings(lr=0.1)
    expected, actual = nn.Parameter(values.contiguous()), nn.Parameter(values)
    optimizer = StageAdamW(nn.ParameterList([actual]), settings)
    for parameter in (expected, actual):
        parameter.sin().sum().backward()
    optimizer.update_parameters(torch.tensor(1.0))
    torch.optim.AdamW([expected], settings.lr, weight_decay=settings.weight_decay).step()
    torch.testing.assert_close(actual, expected)
