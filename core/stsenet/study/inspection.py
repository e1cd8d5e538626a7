"""What a recording, a table, a patient directory or a study holds, and what would be left out."""

from pathlib import Path
from typing import Any

from stsenet.data.io.readers import is_recording, open_recording
from stsenet.data.labels.entries import is_recordings_table
from stsenet.data.overview import describe_recording
from stsenet.files import PathLike


def inspect(
    path: PathLike, *, window_s: float | None = None, sfreq: float | None = None, unit: str | None = None
) -> dict[str, Any]:
    """Describe what was understood of `path`.

    Parameters
    ----------
    path : path
        A recording, a recordings table, a patient directory or a study file.
    window_s : float, optional
        The length of a window in seconds, in place of the study's.
    sfreq : float, optional
        The rate of a recording that states none, in Hz.
    unit : str, optional
        The unit of recordings that state none, such as ``"uV"``.

    Returns
    -------
    dict
        JSON data: channels kept and dropped, rates, gaps, annotations, and windows by class and subject.
    """
    path = Path(path)
    if is_recording(path) and not is_recordings_table(path):
        return describe_recording(open_recording(path, sfreq=sfreq, unit=unit))
    from stsenet.study.study_file import read_study_file  # a single recording needs none of the tasks

    overrides = {"data.window_s": window_s, "data.unit": unit}
    study = read_study_file(path, {key: value for key, value in overrides.items() if value is not None})
    task = study.create_task()
    return task.inspect_data(study.get_data_path(task))
