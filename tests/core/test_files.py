import pytest

from rlharness.core.files import published


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")

    def write():
        with published(path) as draft:
            draft.write_text("ne")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]
