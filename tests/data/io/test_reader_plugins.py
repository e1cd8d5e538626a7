import numpy as np
import pytest

import stsenet
from input_files import create_signal, list_windows, read_samples, write_text
from stsenet.data.io.readers import is_recording, open_recording
from stsenet.interfaces.reader import Annotation, Contents, Gap, Reader, Signal

EEG = create_signal(duration_s=10)


class ArchiveReader(Reader):
    suffixes = (".NPZ",)

    def read(self, path):
        data = np.load(path)["data"]
        return Contents(
            [Signal("EEG T3-REF", "mV", 64), Signal("ECG", "mV", 64), Signal("Cz", "mV", 64)],
            10,
            lambda rows, start, stop: data[rows, start:stop],
            annotations=[Annotation(0, 2, "BAD_start"), Annotation(0, 30, "rest")],
            gaps=[Gap(6, 20)],
        )


class OverstatingReader(ArchiveReader):
    def read(self, path):
        contents = super().read(path)
        return Contents(contents.signals, 11, contents.load)


@pytest.fixture
def path(tmp_path):
    np.savez(tmp_path / "a.npz", data=EEG / 1e3)
    return tmp_path / "a.npz"


def test_a_plugin_format_follows_the_common_rule(path):
    assert not is_recording(path)
    stsenet.register(ArchiveReader, "archive")
    assert is_recording(path)
    assert open_recording(path).channels == ("T7", "CZ")
    np.testing.assert_allclose(read_samples(path), EEG[[0, 2]])
    table = write_text(path.with_name("t.csv"), "path,subject\na.npz,1")
    assert [onset for onset, _ in list_windows(table)] == [2, 4, 26, 28]


def test_faults_of_a_reader_are_named(path):
    stsenet.register(OverstatingReader, "overstating")
    with pytest.raises(ValueError, match=r"a\.npz cannot be read by OverstatingReader: load"):
        open_recording(path)
    stsenet.register(ArchiveReader, "archive")
    with pytest.raises(ValueError, match="both claim"):
        open_recording(path)
