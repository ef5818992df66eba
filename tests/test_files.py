import pytest

import bayesprov as bp
from bayesprov.files import atomic_path


def test_the_file_appears_only_when_it_is_whole(tmp_path):
    target = tmp_path / "new" / "page.html"
    with atomic_path(target, overwrite=False) as temporary:
        temporary.write_text("whole")
        assert not target.exists()
    assert [path.read_text() for path in target.parent.iterdir()] == ["whole"]


def test_an_interruption_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (target := tmp_path / "fit.nc").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_path(target, overwrite=True) as temporary:
        temporary.write_text("ha")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    target = tmp_path / "fit.nc"
    with pytest.raises(bp.DataError, match="exists"), atomic_path(target, overwrite=False) as mine:
        mine.write_text("mine")
        target.write_text("theirs")
    assert target.read_text() == "theirs"


def test_a_folder_is_never_replaced(tmp_path):
    with pytest.raises(bp.DataError, match="is a folder"), atomic_path(tmp_path, overwrite=True):
        pass
