"""ST-SENet, or any other arrangement of its five stages."""

from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor, nn

from stsenet.layers import is_eager_cpu, map_tiles
from stsenet.model.assembly import build_stage, require_integer
from stsenet.rates import get_model_rate
from stsenet.registry.variants import VariantLike, resolve_variant
from stsenet.stages import Embedding, GcSE, Pooling, Spec, Spectral, Temporal, paper_bands


class FrontEnd(nn.Module):
    """Maps (batch, channels, time) to (batch, bands * features, 1, channels).

    The input may also be (batch, 1, channels, time).

    Parameters
    ----------
    variant : str, path or dict, optional
        A variant's name, a YAML file, or its contents. By default the registry's default.
    n_chans : int
        The number of channels.
    sfreq : float
        The sampling rate in Hz. The paper's bands need one within 3% of a power of two.

    Examples
    --------
    >>> FrontEnd("paper", n_chans=19, sfreq=256)(torch.randn(8, 19, 1280)).shape
    torch.Size([8, 320, 1, 19])
    """

    def __init__(self, variant: VariantLike = None, n_chans: int = 19, sfreq: float = 256) -> None:
        super().__init__()
        self.variant = variant = resolve_variant(variant)
        if not hasattr(sfreq, "__float__"):
            raise ValueError(f"sfreq must be a number of Hz, and is {sfreq!r}.")
        self.n_chans, self.sfreq = require_integer("n_chans", n_chans), float(sfreq)
        spec = Spec(1, self.n_chans, self.sfreq, paper_bands(self.sfreq))
        self.embedding: Embedding = build_stage(variant, "embedding", spec)
        spec = replace(spec, n_features=self.embedding.out_features)
        self.spectral: Spectral = build_stage(variant, "spectral", spec)
        if (rate := get_model_rate(self.sfreq)) != self.sfreq and not self.spectral.takes_any_rate:
            raise ValueError(
                f"The bands of {variant.name} need a rate within 3% of a power of two, and sfreq is "
                f"{self.sfreq:g} Hz. Resample to {rate:g} Hz, as a study does without `data.sfreq`."
            )
        self.bands = tuple(self.spectral.bands)
        spec = replace(spec, bands=self.bands, branches=_list_branch_widths(self.spectral))
        self.temporal: Temporal = build_stage(variant, "temporal", spec)
        branches = _list_branch_widths(self.temporal, self.spectral)
        if not branches:
            raise ValueError(
                f"{variant.parts['temporal'].location or variant.parts['spectral'].location}{variant.name} "
                "has neither a spectral nor a temporal branch, so nothing reaches its features. "
                "Keep one of them."
            )
        spec = replace(spec, n_features=sum(branches), branches=branches)
        self.gcse: GcSE = build_stage(variant, "gcse", spec)
        self.pooling: Pooling = build_stage(
            variant, "pooling", replace(spec, n_features=self.gcse.out_features)
        )
        self._module_types = list(map(type, self.modules()))

    def forward(self, x: Tensor) -> Tensor:
        return concatenate_bands(self._pool_bands(x))

    def pipeline(self, x: Tensor) -> list[Tensor]:
        """The paper's figure: (batch, 1, channels, time) -> per band (batch, features, channels, 1)."""
        return self.pooling(self.compute_bands(x))

    def compute_bands(self, x: Tensor) -> list[Tensor]:
        """Map (batch, 1, channels, time) to the input of the pooling."""
        embedded = self.embedding(x)
        return self.gcse(list(map(self.gcse.join, self.temporal(embedded), self.spectral(embedded))))

    def band_features(self, x: Tensor) -> dict[str, Tensor]:
        """Return (batch, channels, features) for each band, by name."""
        pairs = zip(self.bands, self._pool_bands(x), strict=True)
        return {band.name: features[..., 0].transpose(1, 2) for band, features in pairs}

    def require_length(self, n_times: int) -> None:
        """Raise unless a window gives every band at least one sample."""
        if n_times < (min_length := max(band.stride for band in self.bands)):
            raise ValueError(
                f"A window of {n_times} samples is too short for {self.variant.name}, which needs "
                f"{min_length} ({min_length / self.sfreq:g} s at {self.sfreq:g} Hz). Use longer windows."
            )

    def _pool_bands(self, x: Tensor) -> list[Tensor]:
        if not isinstance(x, Tensor):
            raise ValueError(f"A model takes a tensor, not a {type(x).__name__}. Use torch.as_tensor.")
        if not torch.jit.is_tracing():
            if x.shape[1:-1] not in ((self.n_chans,), (1, self.n_chans)) or not x.shape[0]:
                raise ValueError(f"Expected (batch, {self.n_chans} channels, time), not {tuple(x.shape)}.")
            self.require_length(x.shape[-1])
        state = chain(self.parameters(), self.buffers())
        x = (x[:, None] if x.ndim == 3 else x).to(next(filter(torch.is_floating_point, state), x).dtype)
        if is_eager_cpu(x) and len(x) > 1 and self._are_windows_independent():
            # A few windows at a time pass through all stages in the cache.
            return map_tiles(self.pipeline, x, growth=self.embedding.out_features, module=self)
        return self.pipeline(x)

    def _are_windows_independent(self) -> bool:
        """The stages promise it in eval mode. A module that a caller has put in since then does not."""
        modules = list(self.modules())
        return list(map(type, modules)) == self._module_types and not any(
            module.training or getattr(module, "running_mean", ()) is None for module in modules
        )


def concatenate_bands(bands: list[Tensor]) -> Tensor:
    """Per band (batch, features, channels, 1) -> the head's (batch, bands * features, 1, channels)."""
    return torch.cat(bands, 1).transpose(2, 3).contiguous()


def _list_branch_widths(*branches: Spectral | Temporal) -> tuple[int, ...]:
    return tuple(branch.out_features for branch in branches if branch.out_features)
