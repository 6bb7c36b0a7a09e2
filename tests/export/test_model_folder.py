"""An exported folder replaces nothing but a model, and only by a whole one."""

import pytest

from deltasweep.errors import UserError
from deltasweep.export.folder import check_folder, files_in, write_folder

OLD = {"model.json": b"old", "weights.safetensors": b"old", "code/deltasweep_model_1/model.py": b"old"}
NEW = {"model.json": b"new", "weights.safetensors": b"new", "code/deltasweep_model_2/model.py": b"new"}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_model_is_replaced_whole(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    check_folder(folder, False)
    write_folder(OLD, folder)
    (folder / "code/deltasweep_model_1/__pycache__").mkdir()
    (folder / "code/deltasweep_model_1/__pycache__/model.pyc").write_bytes(b"compiled")
    check_folder(folder, False)
    with pytest.raises(OSError):
        write_folder(NEW | {"model.json/impossible": b""}, folder)
    assert files_in(folder) == OLD
    write_folder(NEW, folder)
    assert contents(folder) == NEW and {path.name for path in tmp_path.iterdir()} == {"model", ".deltasweep-outputs"}


@pytest.mark.parametrize("name", ["requirements.txt", "model.json", "patients.csv", "code/analysis.py"])
def test_a_folder_that_the_user_changed_is_refused(tmp_path, name):
    write_folder(OLD, folder := tmp_path / "work")
    (folder / name).write_bytes(b"mine")
    with pytest.raises(UserError, match="overwrite=true"):
        check_folder(folder, False)


def test_overwrite_replaces_the_models_files_and_keeps_the_others(tmp_path):
    write_folder(OLD, folder := tmp_path / "work")
    (folder / "patients.csv").write_bytes(b"mine")
    check_folder(folder, True)
    write_folder(NEW, folder)
    assert contents(folder).items() >= (NEW | {"patients.csv": b"mine"}).items()
    with pytest.raises(UserError, match="overwrite=true"):
        check_folder(folder, False)


def test_only_the_models_own_files_are_copied(tmp_path):
    write_folder(OLD | {"patients.csv": b"private"}, tmp_path / "model")
    assert files_in(tmp_path / "model") == OLD
