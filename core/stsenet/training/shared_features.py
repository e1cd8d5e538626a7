"""The features of a front-end without parameters, from the fixed parts that a study's runs share."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from stsenet.data.windows.dataset import WindowDataset
from stsenet.model.frontend import concatenate_bands
from stsenet.model.network import use_eval_mode
from stsenet.model.probe import list_stage_modules
from stsenet.model.trained import TrainedNetwork
from stsenet.stages import Pooling, fits_statistics
from stsenet.training.feature_store import FeatureStore
from stsenet.training.fine_tuning import hash_tensors


def can_share_features(model: nn.Module) -> bool:
    """Return whether the front-end has no parameter, and nothing ahead of its pooling is fitted."""
    if not isinstance(model, TrainedNetwork) or list(model.frontend.parameters()):
        return False
    earlier_stages = (stage for stage in model.frontend.children() if stage is not model.frontend.pooling)
    return not any(fits_statistics(type(module)) for stage in earlier_stages for module in stage.modules())


class SharedFeatures:
    """Maps window indices to features. Each pooling has its own stores, so ablations share the others'.

    Parameters
    ----------
    model : TrainedNetwork
        `can_share_features` must hold for it. Its poolings must not have been fitted yet, as their buffers
        are part of the keys.
    """

    def __init__(self, model: TrainedNetwork) -> None:
        self.model = model
        descriptions = {
            module: [part.to_dict(), hash_tensors(module.buffers())]
            for _, part, module in list_stage_modules(model.frontend)
        }
        poolings = [module for module in descriptions if isinstance(module, Pooling)]
        input_key = [model.spatial.device.type, hash_tensors([model.spatial]), model.sfreq]
        input_key += [value for module, value in descriptions.items() if module not in poolings]
        self._keys = {pooling: [input_key, descriptions[pooling]] for pooling in poolings}

    def iterate_features(self, dataset: WindowDataset, batches: Sequence[np.ndarray]) -> Iterator[Tensor]:
        """Yield ``model.compute_features`` of each array of window indices. Call it in eval mode."""
        stored = {
            pooling: self.load_stored(dataset, batches, pooling, pooling.compute_fixed_part)
            for pooling in self._keys
            if pooling.has_fixed_part
        }
        for batch in batches:
            bands = self._compute_bands(dataset.read_windows(batch)) if len(stored) < len(self._keys) else []
            outputs = [
                pooling.apply_fitted_part(next(stored[pooling])) if pooling in stored else pooling(bands)
                for pooling in self._keys
            ]
            yield concatenate_bands(list(chain.from_iterable(zip(*outputs, strict=True))))

    def load_stored(
        self,
        dataset: WindowDataset,
        batches: Sequence[np.ndarray],
        pooling: Pooling,
        method: Callable[[list[Tensor]], Tensor],
    ) -> Iterator[Tensor]:
        """Yield the result of a fixed `method` of `pooling` for each array of window indices."""

        def compute_values(windows: np.ndarray) -> np.ndarray:
            return method(self._compute_bands(windows)).cpu().numpy()

        key = [self._keys[pooling], getattr(method, "__qualname__", None)]
        for values in FeatureStore(dataset, key, compute_values).iterate_features(batches):
            yield torch.from_numpy(values).to(self.model.spatial.device)

    def matches_forward(self, windows: Tensor) -> bool:
        """Return whether the two parts equal each pooling's `forward`, which a subclass may have replaced."""
        with use_eval_mode(self.model):
            bands = self._compute_bands(windows)
            return all(
                torch.cat(pooling.apply_fitted_part(pooling.compute_fixed_part(bands))).allclose(
                    torch.cat(pooling(bands)), atol=1e-4
                )
                for pooling in self._keys
                if pooling.has_fixed_part
            )

    def _compute_bands(self, windows: np.ndarray | Tensor) -> list[Tensor]:
        inputs = torch.as_tensor(windows, device=self.model.spatial.device)
        return self.model.frontend.compute_bands(self.model.scale_windows(inputs)[:, None])
