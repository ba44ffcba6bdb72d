import codecs
import csv
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foldline.datasets import read_table, read_text, write_csv
from foldline.errors import BadInput

PLAIN = "episode,group,lift,speed\nZoë,a,0.25,1200.5\n007,a,,-1.234\n"
GERMAN = "episode;group;lift;speed\nZoë;a;0,25;1200,5\n007;a;;-1,234\n"
SAVED_AS = {
    "plain": PLAIN.encode(),
    "bom and crlf": codecs.BOM_UTF8 + PLAIN.replace("\n", "\r\n").encode(),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "utf-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN.encode("cp1252"),
    "notes": (PLAIN + "\nMeasured by hand,,,\n").encode(),
    "missing values": PLAIN.replace(",,", ",N/A,").encode(),
    "blank rows": PLAIN.replace("\n", "\n\n,,,\n").encode(),
    "letter case": PLAIN.replace("episode,group", " Episode , GROUP").encode(),
    "pandas index": ",episode,group,lift,speed\n0,Zoë,a,0.25,1200.5\n1,007,a,,-1.234\n".encode(),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "t.csv"


def read(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(path, form):
    table = read(path, SAVED_AS[form])
    assert (table.episodes, table.groups, table.columns) == (("Zoë", "007"), ("a", "a"), ("lift", "speed"))
    np.testing.assert_array_equal(table.values, [[0.25, 1200.5], [np.nan, -1.234]])
    assert bool(table.warnings) == (form in ("notes", "pandas index"))


def test_rows_are_numbered_and_text_is_set_aside(path):
    table = read(path, "lift,operator\n1,Ann\n2,Bo\n")
    assert (table.episodes, table.groups, table.columns) == (("0", "1"), None, ("lift",))
    assert "operator" in table.warnings[-1]


def test_episodes_with_no_group_are_independent(path):
    assert len(set(read(path, "episode,group,x\n1,,5\n2,,6\n3,1,7\n").groups)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,234;5\n", r"line 2, column 'a': '1,234' could be 1\.234 or 1234"),
        ("a;b\n1.234;5\n", "could be"),
        ("a,b\n1,2\n3,4\n5,O.5\n", r"line 4, column 'b': 'O\.5'"),
        ("a,b\n1,inf\n", "not a finite number"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: 3 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "decimal marks"),
        ("1,2\n3,4\n", "no header"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        ("episode,a\n1,2\n1,3\n", "episode '1' is on line 2 and line 3"),
        ("episode,a\n,2\n", "episode is blank"),
        ("episode,a\n-,-\n0,2\n", "line 2: this has only dashes"),
        ('a,b\n1,"2\n3,4\n', "quotation mark"),
        ("My table\na,b\n1,2\n", "line 2, column 'My table'.*delete any title"),
        ("Folds;;;\n" + GERMAN, "line 2: this is a header, but so is line 1.*delete any titles"),
        (PLAIN + "Total,,0.25,1199.266\n", "line 4: 'Total' starts a row of totals"),
        ("a,b\ns,m\n1,2\n3,4\n", "line 2, column 'a': 's' is not a finite number"),
        ('a,b\n1,0.5\n2,"1,200"\n', "could be 1.200 or 1200"),
        ('a,b\n1,0.5\n2,"1,200.5"\n', "no unit or thousands separator"),
        (PLAIN.encode("utf-16-be"), "Save it as UTF-8"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "no column holds numbers"),
        ("\n", "empty"),
        (b"PK\x03\x04\x14\0", "workbook"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(path, text, message):
    with pytest.raises(BadInput, match=rf"t\.csv.*{message}"):
        read(path, text)


def test_parquet_keeps_its_values_exactly(tmp_path):
    columns = {"Episode": [4, 9], "x": [1.234, None], "n": [1234, 2], "note": ["a", "b"], "y": [0.1, np.nan]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert (table.episodes, table.columns) == (("4", "9"), ("x", "n", "y"))
    np.testing.assert_array_equal(table.values, [[1.234, 1234, 0.1], [np.nan, 2, np.nan]])
    (tmp_path / "t.parquet").write_bytes((tmp_path / "t.parquet").read_bytes()[:-20])
    with pytest.raises(BadInput, match=r"t\.parquet.*truncated"):
        read_table(tmp_path / "t.parquet")


def test_text_cannot_become_a_formula_but_numbers_keep_their_sign(path):
    write_csv(path, ["episode", "=x"], [["=1+1", -1.5], ["@a", np.float32(-2)], [" +b", np.nan], ["c", -3]])
    expected = [["episode", "'=x"], ["'=1+1", "-1.5"], ["'@a", "-2.0"], ["' +b", ""], ["c", "-3"]]
    assert list(csv.reader(path.read_text().splitlines())) == expected


NAMES = st.text("ab1é=+-@',;\t\" .", min_size=1, max_size=6).filter(lambda name: name == name.strip())
# Once Taichi has started in a process, subnormal numbers count as zero there.
NUMBERS = st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False)


@given(rows=st.dictionaries(NAMES, st.tuples(NUMBERS, NUMBERS | st.just(np.nan)), min_size=1, max_size=5))
def test_what_is_written_is_read_back(path, rows):
    write_csv(path, ["episode", "x", "-y"], [(name, *values) for name, values in rows.items()])
    table = read_table(path)
    assert (table.episodes, table.columns) == (tuple(rows), ("x", "-y"))
    np.testing.assert_array_equal(table.values, list(rows.values()))


@settings(max_examples=300)
@given(
    start=st.sampled_from([b"", b"x,y\n1,2\n"]),
    rest=st.text('episode,;\t\n\r"01.5-e\0', max_size=30).map(str.encode) | st.binary(max_size=30),
)
@example(start=b"x,y\n1,2\n", rest=b"0,5\n")
def test_any_file_gives_a_whole_table_or_a_message(path, start, rest):
    try:
        table = read(path, start + rest)
    except BadInput as error:
        assert "t.csv" in str(error)
        assert not (start and re.fullmatch(rb"([0-9]+,[0-9]+\n)*", rest))
    else:
        assert table.values.shape == (len(table.episodes), len(table.columns))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_is_decoded_from_what_editors_save(path, encoding):
    path.write_bytes('task = "plié 5 €"\r\n'.encode(encoding))
    assert read_text(path) == 'task = "plié 5 €"\n'
