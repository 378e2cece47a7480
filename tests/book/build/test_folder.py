"""No write loses a reader's work: the output folder, and `files.write` under it."""

import json
import os
import stat

import pytest

from linmem import InputError, files
from linmem_book.build.folder import OutputFolder


def kept(out):
    return sorted(path.read_text() for path in out.glob("edited/**/*.*"))


def test_only_the_builds_own_files_are_removed(tmp_path):
    folder = OutputFolder(tmp_path)
    folder.publish({"html/old.html": b"old"})
    (tmp_path / "html/mine.html").write_text("mine")
    folder.publish({"html/new.html": b"new"})
    assert {path.name for path in (tmp_path / "html").iterdir()} == {"mine.html", "new.html"}
    assert not (tmp_path / "edited").exists()


@pytest.mark.parametrize("following", [{"results.csv": b"old"}, {"results.csv": b"new"}, {}])
def test_each_edit_is_kept_whether_its_file_is_replaced_or_removed(tmp_path, capsys, following):
    folder = OutputFolder(tmp_path)
    for edit in "first edit", "second edit":
        folder.publish({"results.csv": b"old"})
        (tmp_path / "results.csv").write_text(edit)
        folder.publish(following)
    assert kept(tmp_path) == ["first edit", "second edit"]
    said = capsys.readouterr().out
    assert all(str(path) in said for path in tmp_path.glob("edited/*/results.csv"))
    assert {path.name: path.read_bytes() for path in tmp_path.glob("*.csv")} == following


def test_an_edit_is_kept_in_a_folder_of_format_1(tmp_path):
    manifest = json.dumps({"format": 1, "files": ["a.csv", "b.csv"]})
    in_order = {"a.csv": "old", ".linmem.json": manifest, "b.csv": "edit"}
    for second, (name, text) in enumerate(in_order.items()):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (second, second))
    OutputFolder(tmp_path).publish({"a.csv": b"new", "b.csv": b"new"})
    assert kept(tmp_path) == ["edit"]


def test_an_interrupted_build_is_not_taken_for_an_edit(tmp_path, monkeypatch):
    folder, write = OutputFolder(tmp_path), files.write
    folder.publish({"a.csv": b"old", "b.csv": b"old"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(files, "write", lambda p, c: 1 / 0 if p.name == "b.csv" else write(p, c))
        folder.publish({"a.csv": b"new", "b.csv": b"new"})
    folder.publish({"a.csv": b"newer", "b.csv": b"newer"})
    assert kept(tmp_path) == []


def test_a_readers_link_is_never_written_through_or_replaced(tmp_path):
    (mine := tmp_path / "mine.csv").write_text("mine")
    folder = OutputFolder(out := tmp_path / "out")
    folder.publish({"a.csv": b"old"})
    (out / "a.csv").unlink()
    (out / "a.csv").symlink_to(mine)
    folder.publish({"a.csv": b"new"})
    assert [mine.read_text()] == kept(out) == ["mine"]
    (out / "b.csv").symlink_to(tmp_path / "unmounted.csv")
    with pytest.raises(InputError, match="not written by a build"):
        folder.publish({"b.csv": b"new"})


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_write_keeps_the_mode_and_the_link(tmp_path, mode):
    (target := tmp_path / "target").write_text("old")
    target.chmod(mode)
    (link := tmp_path / "link").symlink_to("target")
    files.write(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", mode)


def test_a_write_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        files.write(pipe, "text")
        assert reader.read() == "text"
