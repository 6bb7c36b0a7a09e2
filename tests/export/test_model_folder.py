"""An exported folder replaces nothing but a model, and only by a whole one."""

import pytest

from deltasweep.errors import UserError
from deltasweep.export.folder import files_in, write_folder

OLD = {"model.json": b"old", "weights.safetensors": b"old", "code/deltasweep_model_1/model.py": b"old"}
NEW = {"model.json": b"new", "weights.safetensors": b"new", "code/deltasweep_model_2/model.py": b"new"}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_model_is_replaced_whole(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    write_folder(OLD | {"code/deltasweep_model_1/__pycache__/model.pyc": b""}, folder)
    with pytest.raises(OSError):
        write_folder(NEW | {"model.json/impossible": b""}, folder)
    assert files_in(folder) == OLD
    write_folder(NEW, folder)
    assert contents(folder) == NEW and list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    "held",
    [{"requirements.txt": b"mine"}, OLD | {"patients.csv": b"mine"}, OLD | {"code/analysis.py": b"mine"}],
)
def test_a_folder_with_anything_else_stays(tmp_path, held):
    folder = tmp_path / "work"
    write_folder(held, folder)
    with pytest.raises(UserError, match="something other than a model"):
        write_folder(NEW, folder)
    assert contents(folder) == held


def test_only_the_models_own_files_are_copied(tmp_path):
    write_folder(OLD | {"patients.csv": b"private"}, tmp_path / "model")
    assert files_in(tmp_path / "model") == OLD
