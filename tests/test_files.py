from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gramnet import InputError, files

INPUTS = Path(__file__).with_name("inputs")


@given(st.text(st.characters(exclude_categories=["C"]), max_size=20))
@example("0 1 ∃ ∃")
@example("0 1 Ü Ü")
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf8.txt"
    path.write_bytes(text.encode())
    assert files.read_text(path) == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_and_line_ends(tmp_path, encoding):
    (tmp_path / "f").write_bytes("Zoë’s café\r\nisn’t here\r".encode(encoding))
    assert files.read_text(tmp_path / "f") == "Zoë’s café\nisn’t here\n"


@pytest.mark.parametrize("word", ["él", "rió", "café", "niño", "à", "è", "två", "Zoë", "naïve"])
def test_one_accent_is_enough_for_windows_1252(tmp_path, word):
    text = f"The {word} is open.,1\n" + "The dog barks.,1\n" * 20
    (tmp_path / "f").write_bytes(text.encode("cp1252"))
    assert files.read_text(tmp_path / "f") == text


def test_an_accent_far_into_a_file_is_seen(tmp_path):
    text = "The otter swims.\n" * 20_000 + "The café is open.\n"
    (tmp_path / "f").write_bytes(text.encode("cp1252"))
    assert files.decode_file(tmp_path / "f") == (text, "Windows-1252")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4)
    (tmp_path / "f").write_text("12345")
    with pytest.raises(InputError, match="limit"):
        files.read_text(tmp_path / "f")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    files.write_text(tmp_path / "f", "old")
    with pytest.raises(ZeroDivisionError), files.replacing(tmp_path / "f") as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ((INPUTS / "russian_1251.csv").read_text("cp1251"), "cp1251"),
        ("Собака лает.,1\n" * 3, "cp1251"),
        ("Vydra plave v řece a čeká.\nŘeka teče.", "cp1250"),
        ("Η βίδρα κολυμπά στο ποτάμι", "cp1253"),
        ("水獭在河里游泳", "gb18030"),
        ("Die Mädchen müssen über die Straße gehen.", "mac_roman"),
        ("สุนัข เห่า แมว นอน", "cp874"),
        ("Šuo loja garsiai. Katės miega namuose ir žiūri į langą.", "cp1257"),
        ("Þórður sá hestinn. Það er gott veður í dag.", "cp1252"),
        ("“He isn’t in the café” – so she said.", "cp1252"),
        ("上上 水\n上", "utf-16"),
    ],
    ids=lambda value: value[:9],
)
def test_other_encodings_are_not_garbled(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert files.read_text(tmp_path / "f") == text


@pytest.mark.parametrize(
    "content", [(INPUTS / "mixed.csv").read_bytes(), b"PK\3\4\0\0\1"], ids=["mixed", "binary"]
)
def test_what_is_in_no_one_encoding_is_refused(tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(InputError, match="save it as UTF-8"):
        files.read_text(tmp_path / "f")


def test_a_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="standard input is closed"):
        files.read_text("-")
