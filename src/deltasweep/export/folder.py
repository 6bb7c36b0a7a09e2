"""A model as it is stored, in a folder of its own."""

import re
import shutil
import uuid
from pathlib import Path

from deltasweep.data.outputs import check_replaceable, note_as_own, require_own
from deltasweep.errors import UserError

_FILES = {"model.json", "weights.safetensors", "MLmodel", "requirements.txt", "python_env.yaml", "conda.yaml"}
_FILES |= {"input_example.json", "serving_input_example.json", "registered_model_meta", "training_rows.npy"}
_CODE = re.compile(r"code/deltasweep_model_[^/]*/(columns/)?([^/]*\.py|__pycache__/[^/]*\.pyc)")


def files_in(folder: Path) -> dict[str, bytes]:
    """The model's files, without whatever else lies beside them."""
    names = [name for name in _names_in(folder) if _is_of_a_model(name) and name.suffix != ".pyc"]
    return {name.as_posix(): (folder / name).read_bytes() for name in names}


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a place where the model would replace anything but our own. It may be asked before any work is done."""
    check_replaceable(folder, overwrite)
    if not folder.exists():
        return
    if not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a new folder, or a file that ends in .onnx or .html.")
    if folder.samefile(Path.cwd()):
        raise UserError("The model needs a folder of its own. Name a new one, such as output=model.")
    if not overwrite and (files := _files_to_lose(folder)):
        require_own(folder, files)


def write_folder(files: dict[str, bytes], folder: Path) -> None:
    """An earlier model there stays until the new one is whole. Files that are no part of a model stay for good."""
    folder = folder.resolve()
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        for name, content in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(content)
        if all(map(_is_of_a_model, _names_in(folder))):
            _put_in_place(partial, folder)
        else:
            for name in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (partial / name).replace(folder / name)
        note_as_own(folder, [folder / name for name in files if not name.endswith(".pyc")])
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _put_in_place(new: Path, folder: Path) -> None:
    if not folder.exists():
        new.rename(folder)
        return
    shutil.copymode(folder, new)
    old = new.with_suffix(".old")
    folder.rename(old)
    try:
        new.rename(folder)
    except BaseException:
        old.rename(folder)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _files_to_lose(folder: Path) -> list[Path]:
    """Python leaves a .pyc beside the code whenever MLflow loads the model."""
    return [folder / name for name in _names_in(folder) if name.suffix != ".pyc"]


def _names_in(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]


def _is_of_a_model(name: Path) -> bool:
    return name.as_posix() in _FILES or bool(_CODE.fullmatch(name.as_posix()))
