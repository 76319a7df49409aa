import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptc.batch.inputs import Input
from ptc.batch.rows import read_rows
from ptc.batch.template import filled
from ptc_runtime.errors import PtcError

ROWS = [{"name": "Zoë", "price": "1,5"}, {"name": "Li", "price": ""}]


def read(folder, data, name="rows.csv", **options):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [row.value for row in read_rows(str(folder / name), print, **options)]


@pytest.mark.parametrize(
    "data, options",
    [
        ('name,price\nZoë,"1,5"\nLi,', {}),
        ("\ufeffname;price\r\nZoë;1,5\r\n\r\nLi;\r\n;\r\n", {}),
        ("name\tprice\rZoë\t1,5\rLi\t\r".encode("utf-16"), {}),
        ("sep=;\nname;price;;\nZoë;1,5;;\nLi\n", {}),
        ('\nname, price\nZoë, "1,5"\nLi, \n', {}),
        ("Prices\nname|price\nZoë|1,5\nLi|\n".encode("cp1252"), {"encoding": "cp1252", "skip_lines": 1}),
    ],
)
def test_csv_as_people_save_it(tmp_path, data, options):
    assert read(tmp_path, data, **options) == ROWS


@pytest.mark.parametrize(
    "name, data, cause",
    [
        ("a.csv", "name\nZoë".encode("cp1252"), "line 2.*--encoding"),
        ("a.csv", "a,b".encode("utf-16-le"), "--encoding"),
        ("a.csv", "a,b,a\n1,2,3", "2 columns named 'a'"),
        ("a.csv", "a,b\n1,2\n1,2,3", "line 3, has a value in column 3"),
        ("a.csv", "Who,,Cost\nid,name,net\n1,a,2", "--skip-lines"),
        ("a.csv", 'a,b\n1,"2\n3,4\n', "line 2, has a stray or unclosed quote"),
        ("a.csv", "Prices,\na,b\n1,2", "--skip-lines"),
        ("a.csv", "Prices\na;b\n1;2", "--skip-lines"),
        ("a.csv", "a,b;c\n1,2;3", "--delimiter"),
        ("a.xlsx", b"PK\x03\x04", "Save it as CSV"),
        ("a.jsonl", '{"a": 1}\n{"a":\n', "line 2, is not JSON"),
        ("a.jsonl", "[" * 200 + "]" * 200, "nested"),
        ("a.json", "[1, 2]", "JSON array"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, name, data, cause):
    with pytest.raises(PtcError, match=cause):
        read(tmp_path, data, name)


def test_jsonl_has_any_value_and_splits_only_at_line_ends(tmp_path):
    assert read(tmp_path, '\ufeff{"a": "x\u2028y"}\r\n\r\n3', "a.jsonl") == [{"a": "x\u2028y"}, 3]


@given(st.lists(st.text('ab ,;\t|"\r\né'), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_saved_comes_back(tmp_path, cells, delimiter):
    file = io.StringIO(newline="")
    csv.writer(file, delimiter=delimiter).writerows([["id", "text"], *enumerate(cells)])
    assert [row["text"] for row in read(tmp_path, file.getvalue())] == cells


def test_a_template_leaves_other_braces_and_never_reads_a_value_as_one():
    row = Input("", {"first name": "{n}", "n": [1]}, "line 2")
    assert filled('{first name} {n} {{n}} {"a": {"b": 1}} {}', row) == '{n} [1] {n} {"a": {"b": 1}} {}'
