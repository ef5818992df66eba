import pytest

import bayesprov as bp
from bayesprov.cli.folder import results_folder


def write(out, text, *names, **options):
    with results_folder(out, ["fit.nc"], **{"overwrite": False} | options) as folder:
        for name in names:
            (folder / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*") if path.is_file()}


def test_earlier_results_are_refused_before_any_work(tmp_path):
    write(tmp_path, "old", "fit.nc")
    with pytest.raises(bp.DataError, match="--overwrite"):
        results_folder(tmp_path, ["fit.nc"], overwrite=False).__enter__()


def test_overwriting_clears_earlier_tables_and_keeps_the_users_files(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    write(tmp_path, "old", "fit.nc", "rates.csv", "correlations.csv")
    write(tmp_path, "new", "fit.nc", "rates.csv", overwrite=True)
    assert contents(tmp_path) == {"mine.csv": "mine", "fit.nc": "new", "rates.csv": "new"}


def test_an_interrupted_run_changes_nothing(tmp_path):
    write(tmp_path, "old", "fit.nc", "rates.csv")
    before = set(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt), results_folder(tmp_path, [], overwrite=True) as folder:
        (folder / "rates.csv").write_text("new")
        raise KeyboardInterrupt
    assert set(tmp_path.iterdir()) == before
    assert contents(tmp_path) == {"fit.nc": "old", "rates.csv": "old"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_input_with_a_tables_name_survives_and_so_do_the_results(tmp_path, overwrite):
    (source := tmp_path / "rates.csv").write_text("input")
    with pytest.raises(bp.DataError, match="is in the way"):
        write(tmp_path, "new", "fit.nc", "rates.csv", overwrite=overwrite, inputs=[source])
    assert contents(tmp_path) == {"rates.csv": "input"}
    (aside,) = tmp_path.glob("results-*")
    assert contents(aside) == {"fit.nc": "new", "rates.csv": "new"}


def test_a_place_that_cannot_be_a_folder_is_refused(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(bp.DataError, match="is a file"):
        write(file, "")
    with pytest.raises(bp.DataError, match="Nothing can be written"):
        write(file / "below", "")


def test_a_rebuild_keeps_the_demos_data(tmp_path):
    write(tmp_path, "old", "fit.nc", "data.csv", "rates.csv")
    write(tmp_path, "new", "rates.csv", overwrite=True)
    assert contents(tmp_path) == {"fit.nc": "old", "data.csv": "old", "rates.csv": "new"}
