import pytest

from ptc_runtime.own_files import make_home_folder, write_whole


def test_every_level_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("PTC_HOME", str(tmp_path / "new"))
    folder = make_home_folder("a", "b")
    assert folder == tmp_path / "new/a/b"
    assert {each.stat().st_mode & 0o777 for each in (folder, *folder.parents[:2])} == {0o700}


def test_a_write_leaves_no_draft_even_if_it_fails(tmp_path):
    write_whole(tmp_path / "record", b"old")
    write_whole(tmp_path / "record", b"new")
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        write_whole(tmp_path / "folder", b"data")
    assert (tmp_path / "record").read_bytes() == b"new"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["folder", "record"]
