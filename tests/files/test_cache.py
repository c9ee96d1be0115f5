import os

import pytest

from fairseq_cls.files import cache


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRSEQ_CLS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fill(folder):
    (folder / "file").write_bytes(bytes(100))


def weights(folder, content=b"weights"):
    folder.mkdir()
    (file := folder / "model.safetensors").write_bytes(content)
    cache.share_weights(folder)
    return file


def test_an_entry_that_failed_is_not_kept(root):
    with pytest.raises(ZeroDivisionError):
        cache.cached("kind", "key", lambda folder: fill(folder) or 1 / 0)
    assert not list((root / "kind").iterdir())
    assert (root / "kind").stat().st_mode & 0o077 == 0


def test_what_was_used_longest_ago_makes_room(root, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 250)
    for moment, key in enumerate("ab"):
        os.utime(cache.cached("kind", key, fill), (moment, moment))
    cache.cached("kind", "a", pytest.fail)
    cache.cached("kind", "c", fill)
    assert sorted(entry.name for entry in (root / "kind").iterdir()) == ["a", "c"]


def test_a_damaged_copy_does_not_spread(tmp_path):
    first = weights(tmp_path / "first")
    assert weights(tmp_path / "second").samefile(first)
    first.chmod(0o644)
    first.write_bytes(b"damaged")
    assert weights(tmp_path / "third").read_bytes() == b"weights"


def test_weights_that_no_run_has_are_let_go(tmp_path, root):
    weights(tmp_path / "first").unlink()
    kept = weights(tmp_path / "second", b"others")
    assert [file.samefile(kept) for file in (root / "weights").iterdir()] == [True]
