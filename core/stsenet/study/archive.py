"""The container of stored runs and manifests: an NPZ file of arrays, and one JSON document."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

DOCUMENT = "document"


def encode_archive(document: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return the file's content. Arrays are numbered, so that their names may be any text."""
    text, buffer = json.dumps({**document, "arrays": list(arrays)}, default=_to_plain), io.BytesIO()
    np.savez_compressed(buffer, *arrays.values(), document=np.frombuffer(text.encode(), np.uint8))
    return buffer.getvalue()


def read_archive(
    path: Path, supported_format: int, content: bytes | None = None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the document and the arrays of the file at `path`, or of its `content` if that is given.

    The ZIP checksums detect damage, and nothing is unpickled.
    """
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content or path.read_bytes()), allow_pickle=False) as archive:
            document = json.loads(archive[DOCUMENT].tobytes())
            is_newer = document["format"] > supported_format
            arrays = {name: archive[f"arr_{index}"] for index, name in enumerate(document.pop("arrays"))}
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is missing or damaged ({error}). Restore it, or run `stsenet ablate` again."
        ) from error
    if is_newer:
        raise ValueError(f"{path} was written by a newer release. Upgrade stsenet.")
    return document, arrays


def _to_plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
