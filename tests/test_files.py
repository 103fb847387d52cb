import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gramnet import InputError, files


@given(st.text(st.characters(exclude_categories=["C"]), max_size=20))
@example("0 1 ∃ ∃")
@example("0 1 Ü Ü")
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf8.txt"
    path.write_bytes(text.encode())
    assert files.read_text(path) == text


@pytest.mark.parametrize(
    ("encoding", "named"),
    [("utf-8", None), ("utf-8-sig", None), ("utf-16", "UTF-16"), ("cp1252", "Windows-1252")],
)
def test_encodings_and_line_ends(tmp_path, recwarn, encoding, named):
    (tmp_path / "f").write_bytes("Zoë’s café\r\nisn’t here\r\n".encode(encoding))
    assert files.read_text(tmp_path / "f") == "Zoë’s café\nisn’t here\n"
    assert [f"read as {named}" in str(w.message) for w in recwarn] == [True] * bool(named)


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


def test_the_first_line_that_is_not_utf_8_is_named(tmp_path):
    (tmp_path / "f").write_bytes("é\r\n\r".encode() + b"\xe9\n\xe9")
    with pytest.warns(UserWarning, match="f, line 3: not UTF-8"):
        files.read_text(tmp_path / "f")
    (tmp_path / "f").write_bytes("”\n".encode() + b"\xe9")  # Windows-1252 has no byte 0x9D.
    with pytest.raises(InputError, match="f, line 2: not a text file"):
        files.read_text(tmp_path / "f")


def test_a_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="standard input is closed"):
        files.read_text("-")
