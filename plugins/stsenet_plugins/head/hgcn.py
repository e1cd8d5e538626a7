"""The paper's hierarchical graph network (Li et al. 2021). Each channel is a node."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stsenet.layers import Norm, conv, is_unmodified
from stsenet.stages import Count, Depth, Head, Spec


class GateNet(nn.Module):
    """Learns one adjacency matrix, which does not depend on the input."""

    def __init__(self, n_nodes: int, reduction: int) -> None:
        super().__init__()
        self.n_nodes, hidden = n_nodes, max(1, n_nodes**2 // reduction)
        self.squeeze = nn.Parameter(nn.init.xavier_uniform_(torch.empty(hidden, n_nodes**2)))
        self.expand = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_nodes**2, hidden)))

    def forward(self) -> Tensor:
        """Return (nodes, nodes) weights. Each column sums to one, or to zero for a node with no edge."""
        hidden = F.elu(self.squeeze.sum(1))  # the layer's input is all ones
        adjacency = (self.expand @ hidden).tanh().relu().view(self.n_nodes, self.n_nodes)
        degree = adjacency.sum(0)
        return adjacency / torch.where(degree > 0, degree, 1)


class ResGcn(nn.Module):
    """Mixes the nodes within each band."""

    def __init__(self, width: int, n_bands: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = conv(width, width, groups=n_bands), Norm(width)
        self.conv2, self.norm2 = conv(width, width, groups=n_bands), Norm(width)

    def forward(self, x: Tensor, skip: Tensor, graph: Tensor) -> Tensor:
        x = F.elu(self.norm1(self.conv1(x)))
        x = self.norm2(self.conv2(x))
        return F.elu(x @ graph + skip)


class RhythmAtt(nn.Module):
    """Mixes the bands at each node."""

    def __init__(self, width: int, n_bands: int) -> None:
        super().__init__()
        self.conv, self.norm = conv(width, width, groups=n_bands), Norm(width)

    def forward(self, x: Tensor, attention: Tensor) -> Tensor:
        mixed = attention.expand(x.shape[0], -1, -1) @ x.unflatten(1, (len(attention), -1)).flatten(2)
        return F.elu(self.norm(mixed.reshape(x.shape) + self.conv(x)))


class Hgcn(Head):
    """The graph network of STS-HGCN (Li et al. 2021): a learned graph of the channels, `depth` graph
    convolutions between rhythm-attention units, and a classifier.
    """

    def __init__(
        self,
        spec: Spec,
        *,
        depth: Depth = 4,
        reduction: Count = 128,
        attention_width: Count = 16,
        hidden: Count = 32,
    ) -> None:
        super().__init__(spec)
        n_bands, n_nodes = len(spec.bands), spec.n_chans
        width = n_bands * spec.n_features
        self.gatenet = GateNet(n_nodes, reduction)
        self.gcns = nn.ModuleList(ResGcn(width, n_bands) for _ in range(depth))
        self.rhythms = nn.ModuleList(RhythmAtt(width, n_bands) for _ in range(depth + 1))
        self.readout = nn.Linear(n_nodes, n_bands)  # a row a band: its weights over the nodes
        self.readout_norm = Norm(n_bands)
        self.query = nn.Linear(n_nodes, attention_width, bias=False)
        self.key = nn.Linear(n_nodes, attention_width, bias=False)
        self.classifier = nn.Sequential(nn.Linear(width, hidden), nn.Linear(hidden, spec.n_outputs))
        for weight in (self.classifier.get_parameter(f"{i}.weight") for i in range(2)):
            nn.init.xavier_uniform_(weight)

    def compute_attention(self) -> Tensor:
        """Return (bands, bands) weights, from how alike the bands' readouts are."""
        if self.readout._forward_pre_hooks:  # pruning and spectral_norm compute `weight` in such a hook
            self.readout(self.query.weight.new_empty(0, self.spec.n_chans))
        # Without gradients, a view of a parameter still requires one, which breaks torch's ModuleTracker.
        weight = self.readout.weight if torch.is_grad_enabled() else self.readout.weight.detach()
        rhythms = self.readout_norm(weight[None, :, None]).flatten(0, 2)
        return (self.query(rhythms) @ self.key(rhythms).T / math.sqrt(self.key.out_features)).softmax(1)

    def forward(self, x: Tensor) -> Tensor:
        graph, attention = self.gatenet(), self.compute_attention()
        first, *others = self.rhythms
        x = skip = first(x, attention)
        for gcn, rhythm in zip(self.gcns, others, strict=True):
            x = rhythm(gcn(x, skip, graph), attention)
            skip = skip + x
        return self.classifier(self._read_out(x.squeeze(2).unflatten(1, (len(attention), -1))).flatten(1))

    def _read_out(self, bands: Tensor) -> Tensor:
        """Map (batch, bands, features, nodes) to (batch, bands, features): each band by its own row."""
        if is_unmodified(self.readout, nn.Linear) and self.readout.bias is not None:
            return (bands * self.readout.weight[:, None]).sum(3) + self.readout.bias[:, None]
        return self.readout(bands).diagonal(dim1=1, dim2=3).transpose(1, 2)

    def matrices(self) -> dict[str, tuple[Tensor, str]]:
        return {
            "Learned graph": (self.gatenet(), "channels"),
            "Rhythm attention": (self.compute_attention(), "bands"),
        }
