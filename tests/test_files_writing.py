import datetime as dt
import errno
import gzip
import io
import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monge.files import check_outputs, read_table, replacing
from monge.files.frames import to_frame
from monge.files.write_frames import write_frames
from monge.table.frame import as_frame

MIXED = pa.table(
    {
        "n": [2**60 + 1, None, -3],
        "x": [2.0, 0.1 + 0.2, None],
        "ok": [True, None, False],
        "=name": ["=1+1", 'a,"b"\nc', None],
        "day": [dt.date(2024, 1, 31), None, dt.date(1900, 2, 1)],
        "at": pa.array([dt.datetime(2024, 1, 31, 14, 5), dt.datetime(2024, 1, 1, 0, 0, 0, 500000), None]),
        "took": [dt.timedelta(hours=5.5), -dt.timedelta(hours=26, seconds=0.25), None],
    }
)
WRITTEN = (
    "n,x,ok,'=name,day,at,took\n"
    "1152921504606846977,2.0,True,'=1+1,2024-01-31,2024-01-31 14:05:00,05:30:00\n"
    ',0.30000000000000004,,"a,""b""\nc",,2024-01-01 00:00:00.500000,-26:00:00.250000\n'
    "-3,,False,,1900-02-01,,\n"
)


def chunks():
    frame = as_frame(MIXED)
    return (frame.take(rows) for rows in (slice(0), slice(2), slice(2, None)))


def test_every_format(tmp_path, capsys):
    for name in "t.csv", "t.csv.gz", "t.tsv", "t.parquet":
        write_frames(chunks(), tmp_path / name)
    write_frames(chunks(), Path("-"))
    assert (tmp_path / "t.csv").read_text() == WRITTEN == capsys.readouterr().out
    assert gzip.decompress((tmp_path / "t.csv.gz").read_bytes()).decode() == WRITTEN
    assert pd.read_csv(tmp_path / "t.tsv", sep="\t").equals(pd.read_csv(tmp_path / "t.csv"))
    assert pq.read_table(tmp_path / "t.parquet").equals(MIXED)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_an_interrupted_stream_leaves_the_old_file(tmp_path, name):
    def interrupted():
        yield from chunks()
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_frames(interrupted(), tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


def test_a_format_that_cannot_be_written(tmp_path):
    with pytest.raises(ValueError, match=r"End it in \.csv"):
        write_frames(chunks(), tmp_path / "t.xlsx")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def test_an_input_is_not_overwritten_through_a_link(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(ValueError, match="is an input"):
        check_outputs([tmp_path / "link.csv"], [tmp_path / "in.csv"])


def test_written_text_is_never_a_formula(capsys):
    write_frames([as_frame({"a": ["=1+1", "@x", "-A1", "-5", "007"]})], "-")
    assert capsys.readouterr().out.split() == ["a", "'=1+1", "'@x", "'-A1", "-5", "007"]


def test_standard_output_is_utf8_whatever_its_own_encoding(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr("sys.stdout", stream)
    write_frames([as_frame({"city": ["Łódź"]})], "-")
    assert stream.buffer.getvalue() == "city\nŁódź\n".encode()


def test_standard_output_may_take_text_only(monkeypatch):
    stream = io.StringIO()
    monkeypatch.setattr("sys.stdout", stream)
    write_frames([as_frame({"city": ["Łódź"]})], "-")
    assert stream.getvalue() == "city\nŁódź\n"


@pytest.mark.parametrize("name", ["t.tsv.gz", "t.csv"])
def test_text_reads_back(tmp_path, name):
    write_frames(chunks(), tmp_path / name)
    names = to_frame(read_table(tmp_path / name)).names
    assert to_frame(read_table(tmp_path / name)).native().to_pylist() == MIXED.rename_columns(names).to_pylist()


def test_a_lone_column_with_spaces_reads_back(tmp_path):
    write_frames([as_frame({"room name": ["Room 1", "Room 2"]})], tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").text(0) == ["Room 1", "Room 2"]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_each_time_keeps_its_offset(tmp_path, name):
    times = ["2024-01-31 23:30:00-05:00", "", "2024-07-01 09:00:00+05:30"]
    (tmp_path / "in.csv").write_text("at,n\n" + "".join(f"{time},1\n" for time in times))
    write_frames([to_frame(read_table(tmp_path / "in.csv"))], tmp_path / name)
    assert read_table(tmp_path / name).text(0) == times


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_full_disk_names_the_users_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(Path, "open", lambda path, mode: os.fdopen(os.open("/dev/full", os.O_WRONLY), mode))
    with pytest.raises(OSError) as caught:
        write_frames(chunks(), tmp_path / name)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / name))


def test_an_error_in_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"input\.csv"), replacing(tmp_path / "out.csv"):
        (tmp_path / "input.csv").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_is_named(monkeypatch):
    with io.TextIOWrapper(Path("/dev/full").open("wb", buffering=0)) as stream, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", stream)
        with pytest.raises(OSError, match="standard output"):
            write_frames(chunks(), "-")
