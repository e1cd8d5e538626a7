"""Studies at a rate that is no power of two."""

import pytest

import stsenet
from stsenet.data.simulate import simulate_recordings

pytestmark = pytest.mark.usefixtures("without_figures")

USLEEP = {"name": "usleep", "model": {"use": "braindecode", "architecture": "USleep", "depth": 3}}
ALPHA = {"name": "alpha", "extends": "recommended", "spectral": {"use": "fir", "bands": {"alpha": [8, 13]}}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    table = simulate_recordings(tmp_path_factory.mktemp("eeg"), n_chans=2, sfreq=100, seconds=16)
    return {"path": str(table), "sfreq": 100, "window_s": 2}


def test_variants_without_dyadic_bands_keep_the_rate(data, tmp_path):
    study = {"data": data, "variants": ["recommended", ALPHA, USLEEP], "folds": 2, "train": {"epochs": 1}}
    summary = stsenet.ablate(study, progress=False).set_index("variant")
    assert not summary.failed_runs.any()
    assert (summary.balanced_accuracy[["recommended", "alpha"]] > 0.9).all()
    stsenet.train(study, tmp_path / "model", progress=False)
    assert stsenet.load(tmp_path / "model").sfreq == 100


def test_the_paper_bands_refuse_the_rate_before_any_training(data):
    with pytest.raises(ValueError, match=r"bands of paper need a rate .* Resample to 128 Hz"):
        stsenet.ablate({"data": data, "variants": ["recommended", "paper"]}, progress=False)
