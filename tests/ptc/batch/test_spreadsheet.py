import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from ptc.batch.spreadsheet import write_csv


def written(*cells):
    file = io.StringIO(newline="")
    write_csv(file, ["=a"], [cells])
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


def test_formulas_become_text_and_numbers_stay():
    assert written("=1+1", " @x", "-2+3", "-2.5", -3, None, True, {"a": ["é"]}, "\udcff") == [
        ["'=a"],
        ["'=1+1", "' @x", "'-2+3", "-2.5", "-3", "", "true", '{"a": ["é"]}', "\\udcff"],
    ]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_text_stays_in_its_cell(text):
    cell, other = written(text, "next")[1]
    assert (cell in (text, f"'{text}"), other) == (True, "next")
    assert not cell.startswith(("=", "@", "\t", "\r"))
