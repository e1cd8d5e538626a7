"""The checks of a `preprocess` component."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stsenet.data.signals.channels import normalize_channel_name
from stsenet.interfaces.transform import SignalSpec
from stsenet.model.describe import DEFAULT_CHANNELS
from stsenet.testing.subject import Subject, require, require_equal_gains

RATES = (128, 256, 500)
AMPLITUDE_UV = 20
OFFSET_UV = 1000
TOLERANCE_UV = 1e-4


class TransformSubject(Subject):
    """A preprocessing step."""

    def iterate_steps(
        self, causal: Sequence[bool] = (False, True), *, required: bool = True
    ) -> Iterator[Any]:
        """Yield a step for each rate and each value of `causal` that the component accepts."""
        specs = (
            SignalSpec(DEFAULT_CHANNELS, sfreq, is_causal, normalize_channel_name)
            for is_causal in causal
            for sfreq in RATES
        )
        return self.iterate_instances(specs, required=required)


def check_shapes(subject: TransformSubject) -> None:
    """The output has the declared channels and length, and the input is not modified."""
    steps = list(subject.iterate_steps())
    require(len({tuple(step.channels) for step in steps}) == 1, "its channels depend on sfreq or on causal")
    for step in steps:
        for sample_count in (1, 101):
            samples = _create_signal(step, sample_count)
            original, expected = samples.copy(), (len(step.channels), sample_count)
            actual = step.apply(samples).shape
            require(actual == expected, f"apply returns the shape {actual}, not {expected}")
            require(np.array_equal(samples, original), "apply modifies its input")
            actual, expected = step.extrapolate(samples[:, :sample_count], 7).shape, (len(samples), 7)
            require(actual == expected, f"extrapolate returns the shape {actual}, not {expected}")


def check_finite(subject: TransformSubject) -> None:
    """The output is finite, on flat input too."""
    for step in subject.iterate_steps():
        noise = _create_signal(step, 64)
        for label, samples in (("noise", noise), ("zeros", 0 * noise), ("a constant", 0 * noise + OFFSET_UV)):
            outputs = step.apply(samples.copy()), step.extrapolate(samples, 7)
            require(all(np.isfinite(y).all() for y in outputs), f"the output is not finite on {label}")


def check_block_independence(subject: TransformSubject) -> None:
    """Any block, with its context, gives the same result as it does inside a longer one."""
    for step in subject.iterate_steps():
        samples, context = _create_signal(step, 400), step.past_samples + step.future_samples
        whole = step.apply(samples.copy())
        for start, stop in ((133, 400), (0, 1), (1, 64), (399, 400), (64, 133)):
            require(
                _are_equal(step.apply(samples[:, start : stop + context].copy()), whole[:, start:stop]),
                f"samples {start} to {stop} of 400 give another result as a block of their own: keep no "
                "state, use no statistic of the block, and declare past_samples and future_samples in full",
            )


def check_causality(subject: TransformSubject) -> None:
    """With `spec.causal`, no output sample depends on later input, unless the constructor refuses it."""
    for step in subject.iterate_steps([True], required=False):
        require(
            not step.future_samples, f"future_samples is {step.future_samples} although spec.causal is set"
        )
        samples = _create_signal(step, 400)
        changed = samples.copy()
        changed[:, -200:] *= 2
        require(
            _are_equal(step.apply(changed)[:, :200], step.apply(samples)[:, :200]),
            "the output depends on later input although spec.causal is set",
        )


def check_channels(subject: TransformSubject) -> None:
    """An output row with the name of an input channel depends on that channel most."""
    step = next(subject.iterate_steps())
    samples, changes = _create_signal(step, 200), []
    before = step.apply(samples.copy())
    for row in range(len(samples)):
        changed = samples.copy()
        changed[row] = _create_signal(step, 200, seed=1)[row]
        changes.append(np.square(step.apply(changed) - before).sum(1))
    for name, change in zip(step.channels, np.transpose(changes), strict=True):
        require(change.any(), f"no input channel affects the row {name}")
        source = step.spec.channels[change.argmax()]
        require(name == source or name not in step.spec.channels, f"the row {name} depends most on {source}")


def check_sampling_rate(subject: TransformSubject) -> None:
    """The response in Hz is the same at two sampling rates."""
    steps = list(subject.iterate_steps([False], required=False))[:2]
    if len(steps) == 2:
        hz = np.arange(1, 0.48 * steps[0].spec.sfreq)
        require_equal_gains("it", hz, {step.spec.sfreq: _measure_gains(step, hz) for step in steps})


def _create_signal(step: Any, sample_count: int, seed: int = 0) -> np.ndarray:
    """Return noise with electrode offsets, which gives `sample_count` output samples."""
    shape = (len(step.spec.channels), step.past_samples + sample_count + step.future_samples)
    offsets = np.linspace(-OFFSET_UV, OFFSET_UV, shape[0])[:, None]
    return offsets + np.random.default_rng(seed).normal(0, AMPLITUDE_UV, shape)


def _measure_gains(step: Any, hz: np.ndarray) -> np.ndarray:
    """Return the root mean square of one second of output, for a tone at each of `hz`."""
    sfreq = step.spec.sfreq
    times = np.arange(-step.past_samples, round(sfreq) + step.future_samples) / sfreq
    amplitudes = np.random.default_rng(0).normal(0, AMPLITUDE_UV, (len(step.spec.channels), 1))
    tones = (amplitudes * np.sin(2 * np.pi * frequency * times) for frequency in hz)
    return np.array([np.sqrt(np.square(step.apply(tone)).mean()) for tone in tones])


def _are_equal(actual: np.ndarray, expected: np.ndarray) -> bool:
    return actual.shape == expected.shape and np.allclose(actual, expected, rtol=1e-6, atol=TOLERANCE_UV)


CHECKS = (
    check_shapes,
    check_finite,
    check_block_independence,
    check_causality,
    check_channels,
    check_sampling_rate,
)
