import bz2
import gzip
import io
import lzma
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from maxmargin.formats.streams import atomic_write, check_writable, compressed_write, open_bytes

TEXT = b"1 1:0.5\n" * 1000
COMPRESSIONS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


def read(path):
    with open_bytes(path) as stream:
        return stream.read()


def write(path, data=b"new"):
    with atomic_write(path) as file:
        file.write(data)


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_compression_is_recognised_by_content_in_files_and_pipes(tmp_path, monkeypatch, suffix):
    packed = COMPRESSIONS[suffix].compress(TEXT)
    (tmp_path / "misnamed.txt").write_bytes(packed)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert read(tmp_path / "misnamed.txt") == read("-") == TEXT


def test_a_plain_file_keeps_a_compressed_name_as_browsers_leave_it(tmp_path):
    (tmp_path / "a.gz").write_bytes(TEXT)
    assert read(tmp_path / "a.gz") == TEXT


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_damaged_compression_names_the_file(tmp_path, suffix):
    packed = COMPRESSIONS[suffix].compress(TEXT)
    for damaged in (packed[:-9], packed[:20] + bytes(20) + packed[40:]):
        (tmp_path / "cut").write_bytes(damaged)
        with pytest.raises(ValueError, match="cut: the compressed data is damaged or cut short"):
            read(tmp_path / "cut")


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_compressed_write_follows_the_suffix(tmp_path, suffix):
    with compressed_write(tmp_path / f"a{suffix}") as file:
        file.write(TEXT)
    assert COMPRESSIONS[suffix].decompress((tmp_path / f"a{suffix}").read_bytes()) == TEXT


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted():
        with atomic_write(tmp_path / "a") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    write(tmp_path / "a", b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"old")]


def test_the_next_save_clears_what_a_killed_one_left_but_not_a_running_one(tmp_path):
    script = """
import sys
from maxmargin.formats.streams import atomic_write
with atomic_write(sys.argv[1]) as file:
    print(flush=True)
    sys.stdin.read()
"""
    (tmp_path / ".maxmargin-notes.tmp").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a"], **pipes) as other:
        other.stdout.readline()
        write(tmp_path / "a")
        assert len(list(tmp_path.iterdir())) == 3
        other.kill()
    write(tmp_path / "b")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".maxmargin-notes.tmp", "a", "b"]


def test_saves_at_the_same_time_all_succeed(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: write(tmp_path / str(k % 2), TEXT), range(100)))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [TEXT, TEXT]


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    write(tmp_path / "real", b"old")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o640


def test_a_new_file_gets_the_usual_permissions(tmp_path):
    write(tmp_path / "ours")
    (tmp_path / "usual").touch()
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_pipes_and_standard_output_are_written_in_place(tmp_path, capsys):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(tmp_path / "pipe")
    assert os.read(reader, 10) == b"new"
    os.close(reader)
    write("-", b"a")
    write("/dev/stdout", b"b")
    assert capsys.readouterr().out == "ab"


@pytest.mark.parametrize("attempt", [write, check_writable])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/a", "its folder does not exist"),
        ("", "it is a folder"),
        ("file/a", "Not a dir"),
        ("file", "it is read-only"),
    ],
)
def test_an_unwritable_path_is_named(tmp_path, attempt, name, cause):
    (tmp_path / "file").touch(0o444)
    with pytest.raises(OSError, match=f"cannot write: {cause}") as raised:
        attempt(tmp_path / name)
    assert raised.value.filename == str(tmp_path / name)
