import errno
import hashlib
import os
import re
import tomllib
from pathlib import Path

import pytest

import tryon
from tryon.io.fingerprints import fingerprint
from tryon.io.storage import replacing, write_text

ROOT = Path(__file__).parents[2]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(path := tmp_path / "a.txt", "good")
    with pytest.raises(OSError, match=r"No space.*a\.txt"), replacing(path) as partial:
        partial.write_text("ha")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(partial))
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "good")]


def test_a_replaced_file_keeps_its_link_its_mode_and_a_long_name(tmp_path):
    write_text(real := tmp_path / ("n" * 255), "old")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_file_of_the_hubs_cache_has_its_copys_fingerprint(tmp_path):
    write_text(blob := tmp_path / "blobs" / hashlib.sha256(b"weights").hexdigest(), "weights")
    (tmp_path / "linked").symlink_to(blob)
    write_text(tmp_path / "copied", "weights")
    assert fingerprint(tmp_path / "linked") == fingerprint(tmp_path / "copied")


def test_the_version_that_results_record_is_the_packages():
    assert tryon.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


def test_the_docs_example_paths_need_no_symbolic_link():
    """Git on Windows checks a link out as a text file."""
    text = " ".join(page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    paths = [ROOT.resolve() / name for name in re.findall(r"[\w/]*examples/[\w/-]+\.jpg", text)]
    assert paths
    assert all(path.is_file() and path.resolve() == path for path in paths)
