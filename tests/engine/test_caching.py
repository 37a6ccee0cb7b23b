"""A cache that is damaged or cannot be written costs a compilation, and nothing else."""

import errno

import numba
import pytest
from numba.core import caching as numba_caching

from cogdiag import CogdiagWarning
from cogdiag.engine import caching
from cogdiag.engine.compiling import kernel


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    caching._warn_once.cache_clear()


def came_from_cache(value=2):
    @kernel
    def halve(x):
        return x / 2

    assert halve(value) == value / 2
    return bool(halve.stats.cache_hits)


def with_a_hole(content):
    middle = len(content) // 4
    return content[:middle] + bytes(64 * [255]) + content[middle + 64 :]


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:50], with_a_hole])
def test_damaged_files_are_made_anew(tmp_path, kind, damage):
    assert not came_from_cache()
    (path,) = tmp_path.rglob(f"*.{kind}")
    path.write_bytes(damage(path.read_bytes()))
    assert [came_from_cache(), came_from_cache()] == [False, True]


def test_code_that_was_compiled_for_something_else_is_not_run(tmp_path):
    came_from_cache(2), came_from_cache(2.5)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert [came_from_cache(2.5), came_from_cache(2)] == [False, True]


@pytest.mark.parametrize(
    ("owner", "method", "code"),
    [
        (numba_caching._CacheLocator, "ensure_cache_path", errno.EROFS),
        (numba_caching.IndexDataCacheFile, "_open_for_write", errno.ENOSPC),
    ],
)
def test_a_cache_that_cannot_be_written_gives_one_warning(monkeypatch, owner, method, code):
    def refuse(*arguments):
        raise OSError(code, "refused")

    monkeypatch.setattr(owner, method, refuse)
    with pytest.warns(CogdiagWarning, match="NUMBA_CACHE_DIR") as caught:
        assert [came_from_cache(), came_from_cache()] == [False, False]
    assert len(caught) == 1
