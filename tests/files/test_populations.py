"""Populations from whole files and from frames, tier names, and files of the wrong format."""

import csv
import gzip
import io
import json
import math
import re
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shufflebound as sb
from shufflebound import _core
from shufflebound.files import footprint

COLUMNS = {"Tier": ["strict", "open"], "Users": [12000, 85], "eps0": [0.5, 2.25]}
TIERS = sb.heterogeneous_round([0.5, 2.25], counts=[12000, 85], names=["strict", "open"])
LONG = "eps0,name\n" + "1.0,plain tier\n" * 20_000
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


@pytest.fixture
def read(tmp_path):
    def read(content, name="tiers.csv"):
        if isinstance(content, np.ndarray):
            np.save(tmp_path / (name := "tiers.npy"), content)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sb.read_population(tmp_path / name)

    return read


def refused(message, error=sb.FileFormatError):
    return pytest.raises(error, match=re.escape(message))


def round_of(frame):
    return sb.heterogeneous_round(**sb.read_population(frame))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_late_accent_in_unicode(read, encoding):
    assert read((LONG + "2,Zürich\n").encode(encoding))["names"][-1] == "Zürich"


@pytest.mark.parametrize("name", ["Zürich", "Café", "Malmö", "São Paulo"])
@pytest.mark.parametrize("head", ["eps0,name\n", LONG], ids=["early", "late"])
def test_windows_1252_is_read_with_a_warning(read, head, name):
    with pytest.warns(UnicodeWarning, match=name):
        assert read(f"{head}2,{name}\n".encode("cp1252"))["names"][-1] == name


@pytest.mark.parametrize("name", ["Genève", "España"])
def test_a_name_that_fits_two_code_pages_is_shown_as_it_was_read(read, name):
    with pytest.warns(UnicodeWarning, match="save the file as UTF-8") as caught:
        [spelt] = read(f"eps0,name\n2,{name}\n".encode("cp1252"))["names"]
    assert repr(spelt) in str(caught[0].message)


@pytest.mark.parametrize("name", ["a+AOk-b +ZeVnLIqe-", "~{<:Ky2;S{#~}", "<meta charset=koi8-r>é"])
def test_utf_8_that_resembles_another_encoding(read, name):
    assert read(f'eps0,name\n1,"{name}"\n')["names"] == [name]


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ('"North, East"', "North, East"),
        (' "North, East" ', "North, East"),
        ('"plain tier"', "plain tier"),
        ("'North, East'", "North, East"),
        ('"say ""hi"""', 'say "hi"'),
        ('"say \\"hi\\", then"', 'say "hi", then'),
    ],
)
def test_a_late_quoted_name(read, cell, name):
    assert read(f"{LONG}2,{cell}\n")["names"][-2:] == ["plain tier", name]


ODD_NAMES = ["a, b", "a;b", "O'Brien", "'s-Gravenhage", "Girls'", '5" disk', "a\\,b", "~x~", "a\nb"]


@given(
    st.lists(st.sampled_from(ODD_NAMES), min_size=1, max_size=3),
    st.sampled_from([0, 300]),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_names_come_back_as_written(tmp_path_factory, odd, plain, delimiter, quoting):
    path, names = tmp_path_factory.getbasetemp() / "odd.csv", ["plain"] * plain + odd
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([("eps0", "name"), *((0.5, name) for name in names)])
    assert sb.read_population(path)["names"] == names


def test_a_late_number_settles_the_decimal_mark(read):
    population = read("count;eps0\n12.000;1\n" + "5;1\n" * 10_000 + "5;0,5\n")
    assert (population["counts"][0], population["eps0s"][-1]) == (12000, 0.5)


GAPS = [
    None,
    math.nan,
    np.float32("nan"),
    Decimal("nan"),
    pd.NA,
    pd.NaT,
    np.ma.masked,
    "",
    " ",
    b"",
]


@pytest.mark.parametrize(
    "names",
    [
        *(["a", gap] for gap in GAPS),
        np.array(["a", math.nan]),
        np.array(["2026-01-01", "NaT"], "datetime64[D]"),
        np.ma.array(["a", "b"], mask=[False, True]),
        pd.Series(["a", None], dtype="category"),
        pl.Series(["a", None]),
    ],
)
def test_a_missing_name_is_refused(names):
    with refused("names[1] is missing", sb.ParameterError):
        sb.heterogeneous_round([1, 2], names=names)


@pytest.mark.parametrize("names", ["ab", b"ab", {"a", "b"}, pd.DataFrame({"a": [1], "b": [2]})])
def test_names_that_are_not_one_for_each_entry(names):
    with refused("one name for each entry", sb.ParameterError):
        sb.heterogeneous_round([1, 2], names=names)


def test_one_name_in_several_types_is_one_tier():
    names = [1, 1.0, np.float32(1), "1", b"z\xc3\xbc", "zü", 1.5, True, "NA", "None"]
    event = sb.heterogeneous_round(range(len(names)), names=names)
    assert event.names == ["1", "1", "1", "1", "zü", "zü", "1.5", "True", "NA", "None"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("eps0,name\n1,a\n2,\n", "row 3: the column 'name' is empty"),
        ("eps0,name\n1,a\n2,nan\n", "row 3: the column 'name' is empty"),
        ('eps0\n1\n""\n2\n', "row 3: the column 'eps0' is empty"),
        ("name,eps0\n1,1\n1.0,2\n", "row 3: the names '1.0' and '1' may be one tier or two"),
        ("id,eps0\n7,1\n8,1\n7,2\n", "row 4: an id appears twice, here and in row 2"),
        (np.array([1, math.nan]), "row 1: the column 'eps0' is empty"),
        *(
            (np.array([(1, 1), (2, gap)], [("eps0", "f8"), ("name", kind)]), "row 1: the column")
            for gap, kind in [(math.nan, "f8"), (math.nan, "U3"), (b"", "S3"), (b"\xff", "S3")]
        ),
    ],
)
def test_a_gap_or_a_double_in_a_file_names_its_row(read, content, message):
    with refused(message):
        read(content)


def test_text_that_only_resembles_a_gap_is_kept(read):
    assert read("eps0,name\n1,NA\n \n2,None\n3,null\n")["names"] == ["NA", "None", "null"]
    assert list(read("eps0\n1\n\n  \n2\n")["eps0s"]) == [1, 2]


@pytest.mark.parametrize("gap", [None, math.nan])
def test_a_missing_name_in_a_pipeline(tmp_path, gap):
    step = {"type": "heterogeneous_round", "eps0s": [1, 2], "names": ["a", gap]}
    (tmp_path / "p.json").write_text(json.dumps({"version": 1, "delta": 1e-6, "steps": [step]}))
    with refused("names[1] is missing"):
        sb.Pipeline.load(tmp_path / "p.json")


@pytest.mark.parametrize("eps0s", [[1, None], [1, pd.NA], np.ma.array([1, 2], mask=[0, 1])])
def test_a_missing_number_is_named(eps0s):
    with refused("eps0s[1] is missing", sb.ParameterError):
        sb.heterogeneous_round(eps0s)


@FRAMES
def test_a_frame_is_read_like_a_file(frame):
    assert round_of(frame(COLUMNS | {"remarks": ["new", None]})) == TIERS
    assert round_of(frame(COLUMNS | {"Users": ["12 000", "85"], "eps0": ["0,5", "2,25"]})) == TIERS
    assert round_of(frame(COLUMNS | {"Tier": [1.0, 2.0]})).names == ["1", "2"]
    assert round_of(frame(COLUMNS)["eps0"]) == sb.heterogeneous_round([0.5, 2.25])


@FRAMES
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Tier": ["a", None]}, "row 1: the column 'Tier' is empty"),
        ({"Tier": [1, None]}, "row 1: the column 'Tier' is empty"),
        ({"Users": [1, None]}, "row 1: the column 'Users' is empty"),
        ({"eps0": [True, False]}, "row 0: eps0 must be a number, got 'True'"),
        ({"eps0": [1, -1]}, "row 1: eps0 must be at least 0"),
        ({"Tier": ["a", "Total"]}, "row 1: 'Total' looks like a sum"),
        ({"absent": [None, 5]}, "is a number in an unknown column 'absent'"),
        ({"smaple_rate": ["a", "b"]}, "did you mean 'sample_rate'?"),
        ({"id": [7, 7]}, "row 1: an id appears twice"),
    ],
)
def test_a_frame_is_checked_like_a_file(frame, change, message):
    with refused(message):
        sb.read_population(frame(COLUMNS | change))


def test_the_index_of_a_pandas_frame():
    frame = pd.DataFrame(COLUMNS)
    for same in (frame.set_index("Tier"), frame.set_index("Tier", drop=False)):
        assert round_of(same) == round_of(same.convert_dtypes()) == TIERS
    tally = pd.Series([2.0, 2.0, 1.0], name="eps0").value_counts()
    assert round_of(tally) == sb.heterogeneous_round([2, 2, 1])
    numbers = frame[["Users", "eps0"]].astype(float)
    numbers.loc["Total"] = numbers.sum()
    with refused("row 2: 'Total' looks like a sum"):
        sb.read_population(numbers)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame({"eps0": [1.0]}),
        pl.DataFrame({"eps0": [1.0, 2.0]}),
        pl.LazyFrame(COLUMNS),
        pd.Series([2.0, 2.0, 1.0]).value_counts(),
        pd.DataFrame({"eps0": [1.0, 1.0]}).groupby("eps0").size(),
        pd.DataFrame({"count": [900], "eps0": [1.0]}).iloc[0],
    ],
)
def test_a_table_is_not_taken_for_eps0s(table):
    with refused("read_population(frame)", sb.ParameterError):
        sb.heterogeneous_round(table)


@FRAMES
def test_columns_are_arguments(frame):
    table = frame(COLUMNS)
    assert sb.heterogeneous_round(table["eps0"], 1, table["Users"], names=table["Tier"]) == TIERS


def test_reading_a_file_imports_no_frame_library(tmp_path):
    (tmp_path / "t.csv").write_text("eps0\n1\n")
    code = "import sys, shufflebound as sb; sb.read_population(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "t.csv"], text=True)
    assert {"shufflebound", "pandas", "polars"} & set(loaded.split()) == {"shufflebound"}


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def parquet():
    pl.DataFrame(COLUMNS).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FOREIGN = {
    "xlsx": zipped("xl/workbook.xml", "<workbook/>"),
    "xls": bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600),
    "ods": zipped("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
    "parquet": parquet(),
    "gz": gzip.compress(b"name,count,eps0\nstrict,1200,0.5\nopen,85,2\n", mtime=1_798_900_000),
    "zip": zipped("tiers.csv", "\neps0\n1\n"),
}
LOADERS = [sb.read_population, sb.Pipeline.load, sb.Certificate.load, sb.Budget.load]


@pytest.mark.parametrize("load", LOADERS)
@pytest.mark.parametrize("kind", FOREIGN)
def test_another_format_is_named_whatever_its_suffix(tmp_path, load, kind):
    for suffix in (kind, "csv", "toml", "json"):
        (path := tmp_path / f"file.{suffix}").write_bytes(FOREIGN[kind])
        with pytest.raises(sb.FileFormatError) as caught:
            load(path)
        assert re.match(rf"this is [^;]*\b{kind}", str(caught.value).split(": ")[1], re.IGNORECASE)


@pytest.mark.parametrize("load", LOADERS)
def test_yaml_is_named(tmp_path, load):
    (tmp_path / "file.yml").write_text("version: 1\nsteps:\n  - eps0: 1\n")
    with refused("this is YAML"):
        load(tmp_path / "file.yml")


def test_a_csv_file_opens_under_any_suffix(read):
    assert list(read("eps0\n1\n", "export.xls")["eps0s"]) == [1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("eps0\n1" + "," * 2_000_000, "a row may have at most", id="one line"),
        pytest.param("eps0\n1" + ',"a\n"' * 700_000, "row 2: a quote", id="one row"),
    ],
)
def test_an_endless_row_is_refused(read, content, message):
    with refused(message):
        read(content)


def test_too_many_rows_or_names_are_refused(read, monkeypatch):
    monkeypatch.setattr(footprint, "MOST_BYTES", 2_000_000)
    assert len(read(LONG)["names"]) == 20_000
    with refused("too many different names"):
        read("eps0,name\n" + "".join(f"1,user {user}\n" for user in range(20_000)))
    monkeypatch.setattr(_core, "MAX_ENTRIES", 2)
    with refused("at most 2 rows"):
        read("eps0\n1\n2\n3\n")


@pytest.mark.parametrize("delimiter", ",;\t| :^")
def test_each_delimiter(read, delimiter):
    text = "tier,users,eps0\nstrict,12000,0.5\nopen,85,2.25\n".replace(",", delimiter)
    assert sb.heterogeneous_round(**read(text)) == TIERS
