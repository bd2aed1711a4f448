"""The model file: a zip of a manifest, ONNX networks and plain arrays. Loading it never runs code."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from glandmap.errors import FileError, blaming
from glandmap.files import StrPath, atomic_file
from glandmap.models.manifest import Manifest

MODEL_SUFFIX = ".glandmap"
MAX_UNPACKED_BYTES = 4 * 2**30
BUNDLED_FOLDER = Path(__file__).parent / "bundled"
# NumPy parses an array's header as Python source, hence the last two.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    KeyError,
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
)


@dataclass(frozen=True, eq=False)
class Model:
    """A model of any kind, as it is stored."""

    manifest: Manifest
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    networks: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @cached_property
    def digest(self) -> str:
        """Identifies the content, so that a stored result can tell whether it came from this model."""
        digest = hashlib.sha256()
        for name, content in self._members().items():
            digest.update(name.encode() + hashlib.sha256(content).digest())
        return digest.hexdigest()[:16]

    def save(self, path: StrPath) -> None:
        with atomic_file(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in self._members().items():
                # A bare ZipInfo has a fixed date, so equal models give equal files.
                # Networks hardly shrink, and inflating one would delay every run.
                packing = zipfile.ZIP_STORED if name.endswith(".onnx") else zipfile.ZIP_DEFLATED
                archive.writestr(zipfile.ZipInfo(name), content, packing)

    def _members(self) -> dict[str, bytes]:
        members = {"manifest.json": self.manifest.model_dump_json(indent=2).encode()}
        for name, array in sorted(self.arrays.items()):
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            members[f"{name}.npy"] = buffer.getvalue()
        return members | {f"{name}.onnx": network for name, network in sorted(self.networks.items())}


def load_model(name_or_path: StrPath | Model) -> Model:
    """Load a bundled model by name, or a model file. A `Model` is returned as it is."""
    if isinstance(name_or_path, Model):
        return name_or_path
    bundled = {path.stem: path for path in BUNDLED_FOLDER.glob(f"*{MODEL_SUFFIX}")}
    path = bundled.get(str(name_or_path), Path(name_or_path))
    if not path.exists():
        raise FileError(path, f"is neither a model file nor a bundled model ({', '.join(sorted(bundled))})")
    facts = path.stat()
    return _read(path.absolute(), (facts.st_ino, facts.st_size, facts.st_mtime_ns))


@lru_cache(maxsize=2)
def _read(path: Path, _file_state: tuple[int, ...]) -> Model:
    try:
        with blaming(path, "read"), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise FileError(path, f"unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB")
            return _unpack(archive)
    except ValidationError as error:
        raise FileError(path, _manifest_fault(error)) from error
    except _DAMAGE as error:
        raise FileError(path, "is not a glandmap model, or is damaged") from error


def _unpack(archive: zipfile.ZipFile) -> Model:
    def members(suffix: str) -> dict[str, bytes]:
        names = (name for name in archive.namelist() if name.endswith(suffix))
        return {name.removesuffix(suffix): archive.read(name) for name in names}

    return Model(
        Manifest.model_validate_json(archive.read("manifest.json")),
        {name: np.load(io.BytesIO(content), allow_pickle=False) for name, content in members(".npy").items()},
        members(".onnx"),
    )


def _manifest_fault(error: ValidationError) -> str:
    faults = {".".join(map(str, fault["loc"])): fault for fault in error.errors()}
    if "format_version" in faults:
        return f"has format version {faults['format_version']['input']}; update glandmap to open it"
    place, fault = next(iter(faults.items()))
    return f"has a faulty manifest ({place or 'manifest.json'}: {fault['msg']})"
