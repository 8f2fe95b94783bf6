"""A checkpoint's file: NumPy arrays in a zip archive, with what they are a checkpoint of."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin.formats.streams import atomic_write
from maxmargin.training.checkpoint import Snapshot, Snapshots

# Unlike a model file, a checkpoint need not outlive its release.
VERSION = 1


def write_checkpoint(path: str, identity: Mapping[str, str], snapshots: Snapshots) -> None:
    header = {"version": VERSION, "identity": identity, "tasks": list(snapshots)}
    arrays: dict[str, Any] = {
        f"{name}_{index}": array
        for index, snapshot in snapshots.items()
        for name, array in snapshot._asdict().items()
    }
    with atomic_write(path) as file:
        np.savez(file, maxmargin_checkpoint=json.dumps(header), **arrays)


def read_checkpoint(path: str, identity: Mapping[str, str]) -> Snapshots:
    """Nothing if there is no file yet. Raises ValueError if it is of another fit."""
    if not Path(path).exists():
        return {}
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(archive["maxmargin_checkpoint"].item())
            theirs = {"version": header["version"], **header["identity"]}
            snapshots = {
                index: Snapshot(*(archive[f"{name}_{index}"] for name in Snapshot._fields))
                for index in header["tasks"]
            }
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, NotImplementedError):
        raise ValueError(
            f"{path} is not a checkpoint, or is damaged; give `checkpoint` another name"
        ) from None
    ours = {"version": VERSION, **identity}
    if differing := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise ValueError(
            f"{path} is the checkpoint of a fit with other {', '.join(differing[:5])}; "
            "delete it, or give `checkpoint` another name"
        )
    return snapshots
