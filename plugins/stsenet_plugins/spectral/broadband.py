"""A decomposer that does not decompose, for poolings that analyse frequencies themselves."""

from torch import Tensor

from stsenet.stages import Band, Spec, Spectral


class Broadband(Spectral):
    """The unchanged signal, as one band from 0 Hz to the Nyquist frequency."""

    takes_any_rate = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.bands = (Band("broadband", 0, spec.sfreq / 2, 1),)

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x]
