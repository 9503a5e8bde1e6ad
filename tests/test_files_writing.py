import datetime as dt
import gzip
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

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
