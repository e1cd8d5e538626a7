"""The recorder's handling of a failed capture, with mocks in place of torch's CUDA functions."""

from unittest.mock import Mock

import pytest
import torch

from stsenet.training.cuda_graph import CudaGraphRecorder


def test_a_graph_whose_capture_failed_is_reset_with_the_others(monkeypatch):
    graphs = [Mock(), Mock(**{"capture_end.side_effect": RuntimeError("out of memory")})]
    cuda = Mock(**{"CUDAGraph.side_effect": graphs, "mem_get_info.return_value": (1, 1)})
    scope = Mock(device=torch.device("cpu"))
    with monkeypatch.context() as patch:
        patch.setattr(torch, "cuda", cuda)
        patch.setattr(torch._C, "_cuda_endAllocateToPool", Mock(), raising=False)
        recorder = CudaGraphRecorder(scope)
        recorder.capture_graph(Mock())
        with pytest.raises(RuntimeError, match="out of memory"):
            recorder.capture_graph(Mock())
        recorder.release_graphs()
    assert [graph.reset.call_count for graph in graphs] == [1, 1]
    scope.renew_cuda_generator.assert_called_once()
    cuda.set_sync_debug_mode.assert_called_with(cuda.get_sync_debug_mode())
