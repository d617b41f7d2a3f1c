"""The `.oddmodel` file: a zip of JSON and `.npy` arrays. Loading one runs no code from it."""

import hashlib
import json
import math
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import ValidationError

from oddflow.engine import registry
from oddflow.engine.errors import OddflowError
from oddflow.engine.model import Model
from oddflow.engine.record import Array, Record, decode, encode
from oddflow.engine.storage.migrations import migrated
from oddflow.engine.storage.safe_write import replacing

SUFFIX = ".oddmodel"
VERSION = 2
MOST_BYTES = 2 * 2**30
_MOST_JSON_BYTES = 64 * 2**20
_MOST_INFLATION = 50
_SMALL_BYTES = 2**16
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""The others are unpacked whole, before any size is looked at."""
_MANIFEST = "model.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # in the archive
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),  # in what it holds
)


def store_model(model: Model, path: Path) -> None:
    if model.nbytes > MOST_BYTES:
        raise _too_large()
    packer = _Packer()
    contents = encode(model, packer.keep)
    arrays = packer.arrays()
    manifest = {"oddmodel": VERSION, "checksum": _checksum(contents, arrays), "model": contents}
    # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, version=(1, 0), allow_pickle=False)
        if _is_too_large(archive):  # now by the measure that loading takes
            raise _too_large()


class _Packer:
    """Lays small arrays of one type end to end: a model of groups has tens of thousands, and each
    entry of an archive takes a tenth of a millisecond. Such an array goes by [name, start, shape].
    """

    def __init__(self) -> None:
        self._entries: dict[str, list[Array]] = {}
        self._shared: dict[object, tuple[str, int]] = {}

    def keep(self, array: Array) -> str | list[Any]:
        name = f"arrays/{len(self._entries)}.npy"
        if array.nbytes > _SMALL_BYTES:
            self._entries[name] = [array]
            return name
        name, start = self._shared.get(array.dtype, (name, 0))
        self._shared[array.dtype] = name, start + array.size
        self._entries.setdefault(name, []).append(array.ravel())
        return [name, start, array.shape]

    def arrays(self) -> dict[str, Array]:
        entries = self._entries.items()
        return {name: np.concatenate(each) if each[1:] else each[0] for name, each in entries}


def _unpacked_array(arrays: dict[str, Array], place: str | list[Any]) -> Array:
    if isinstance(place, str):
        return arrays[place]
    name, start, shape = place
    return arrays[name][start : start + math.prod(shape)].reshape(shape)


def _too_large() -> OddflowError:
    return OddflowError(
        f"the model is past the limit of {_size(MOST_BYTES)}. Train on a sample, or on fewer "
        "groups or columns."
    )


def _is_too_large(archive: zipfile.ZipFile) -> bool:
    return _unpacked(archive) > MOST_BYTES + _MOST_JSON_BYTES


def _unpacked(archive: zipfile.ZipFile) -> int:
    return sum(entry.file_size for entry in archive.infolist())


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise OddflowError(f'there is no model file "{path}". Check the path.', parameter="path")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, path.stat().st_size)
            return _read(archive)
    except OddflowError as error:
        raise OddflowError(f'"{path}" {error}') from None
    except PermissionError as error:
        raise OddflowError(f'cannot read "{path}": {error.strerror}.') from error
    except MemoryError as error:
        raise OddflowError(f'there is not enough memory to load "{path}".') from error
    except _DAMAGE as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        is_named_so = path.suffix.lower() == SUFFIX
        way_out = "Copy it again or store it anew." if is_named_so else f"Give a `{SUFFIX}` file."
        raise OddflowError(
            f'"{path}" is damaged, or is not an oddflow model ({cause}). {way_out}'
        ) from error


def _check_size(archive: zipfile.ZipFile, stored: int) -> None:
    entries = archive.infolist()
    # Parsing takes many times the text's size, so only a file that is itself large may hold more.
    if archive.getinfo(_MANIFEST).file_size > max(_MOST_JSON_BYTES, stored):
        raise OddflowError(f"has a description past the limit of {_size(_MOST_JSON_BYTES)}.")
    if _is_too_large(archive):
        raise OddflowError(f"would unpack past the limit of {_size(MOST_BYTES)}.")
    # Models are stored uncompressed, so a small file cannot ask for much memory.
    if (unpacked := _unpacked(archive)) > _MOST_INFLATION * stored:
        raise ValueError(f"its {stored:,} bytes claim to hold {unpacked:,}")
    if any(entry.compress_type not in _BOUNDED_METHODS for entry in entries):
        raise ValueError("it is compressed in a way that oddflow never uses")


def _read(archive: zipfile.ZipFile) -> Model:
    with archive.open(_MANIFEST) as stream:
        # Without a size, zipfile inflates all that there is, whatever the header declared.
        manifest = json.loads(stream.read(archive.getinfo(_MANIFEST).file_size))
    if manifest["oddmodel"] not in range(1, VERSION + 1):
        raise OddflowError(
            f"has format version {manifest['oddmodel']}, and this oddflow reads up to version "
            f"{VERSION}. Upgrade oddflow."
        )
    arrays = {}
    for entry in archive.infolist():
        if entry.filename.endswith(".npy"):
            with archive.open(entry) as stream:
                arrays[entry.filename] = _read_array(stream, entry.file_size)
    if manifest["checksum"] != _checksum(manifest["model"], arrays):
        raise ValueError("it was changed after it was stored")
    contents = migrated(manifest["model"], manifest["oddmodel"])
    model = decode(contents, partial(_unpacked_array, arrays), _find_kind)
    if not isinstance(model, Model):
        raise ValueError("it holds no model")
    return model


def _read_array(stream: IO[bytes], size: int) -> Array:
    # NumPy would allocate whatever the header declares before finding that the data is short.
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != size - stream.tell():
        raise ValueError(f"an array declares {shape} values of {dtype} that it does not hold")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


def _checksum(contents: object, arrays: dict[str, Array]) -> str:
    hashed = hashlib.sha256(json.dumps(contents).encode())
    for name in sorted(arrays):
        hashed.update(f"{name}{arrays[name].dtype.str}{arrays[name].shape}".encode())
        hashed.update(arrays[name].ravel().data)
    return hashed.hexdigest()


def _find_kind(kind: str) -> type[Record]:
    if kind not in Record.kinds and (key := kind.partition(".")[0]) in registry.operator_keys():
        registry.operator_class(key)
    if kind not in Record.kinds:
        registry.load_all()
    if kind not in Record.kinds:
        raise OddflowError(
            f"holds a `{kind}` model, which no installed operator provides. Install its plugin "
            "or upgrade oddflow."
        )
    return Record.kinds[kind]


def _size(size: int) -> str:
    return f"{size // 2**20:,} MB"
