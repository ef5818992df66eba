from pathlib import Path

import pytest

import bayesprov as bp
from bayesprov.cli.folder import fit_and_folder, results_folder, tables_in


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


@pytest.mark.parametrize("locked", ["correlations.csv", "fit.nc", "rates.csv", "report.html"])
def test_a_file_that_cannot_be_replaced_leaves_the_old_results_whole(tmp_path, monkeypatch, locked):
    write(tmp_path, "old", "fit.nc", "rates.csv", "correlations.csv", "report.html")
    before, replace = contents(tmp_path), Path.replace

    def as_on_windows(source, target):
        if tmp_path / locked in (source, target):
            raise PermissionError(13, "In use by another process", locked)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(PermissionError, match="Nothing was replaced"):
        write(tmp_path, "new", "fit.nc", "a.csv", "rates.csv", "report.html", overwrite=True)
    assert contents(tmp_path) == before
    assert tables_in(tmp_path) == ["correlations.csv", "rates.csv"]
    (aside,) = (path for path in tmp_path.iterdir() if path.is_dir())
    assert list(contents(aside).values()) == ["new"] * 4


def test_a_folder_that_hides_counts_keeps_no_fit_and_no_earlier_sheet(tmp_path):
    write(out := tmp_path / "out", "old", "fit.nc", "rates.csv", "sheet-H.html")
    write(out, "new", "fit.nc", "rates.csv", overwrite=True, hiding=True)
    assert (contents(out), contents(tmp_path)) == ({"rates.csv": "new"}, {"out.fit.nc": "new"})
    assert fit_and_folder(out) == fit_and_folder(tmp_path / "out.fit.nc")
    with pytest.raises(bp.DataError, match=r"earlier results \(out.fit.nc"):
        write(out, "newer", "fit.nc", hiding=True)
