"""The state that a failed warm-up or capture leaves, with mocks in place of torch's CUDA functions."""

from unittest.mock import MagicMock, Mock

import pytest
import torch

from stsenet.training import cuda_graph


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(cuda_graph, "torch", Mock(cuda=MagicMock(spec=torch.cuda)))
    monkeypatch.setattr(cuda_graph, "_get_side_stream", Mock())
    return cuda_graph.torch.cuda


def test_a_failed_warm_up_restores_the_debug_mode_and_joins_the_streams(cuda):
    with pytest.raises(RuntimeError, match="synchronizing"):
        cuda_graph.warm_up_function(Mock(side_effect=RuntimeError("synchronizing")))
    cuda.set_sync_debug_mode.assert_called_with(cuda.get_sync_debug_mode())
    cuda.current_stream().wait_stream.assert_called_once()


def test_an_aborted_capture_restores_the_stream_and_the_generator(cuda):
    cuda.graph().__exit__.side_effect = RuntimeError("capture aborted")
    with pytest.raises(RuntimeError, match="capture aborted"):
        cuda_graph.capture_graph(Mock())
    cuda.stream().__exit__.assert_called_once()
    generator = cuda.default_generators[0]
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())
