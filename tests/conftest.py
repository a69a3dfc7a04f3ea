import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data(tmp_path_factory):
    """Unpacks an archive of public data, by name, and gives its folder."""
    archives = os.environ.get("C2F_TEST_DATA")
    if not archives:
        pytest.skip("set C2F_TEST_DATA to a folder of the public data archives")
    root = tmp_path_factory.mktemp("public")

    def unpack(name):
        if not (root / name).exists():
            with tarfile.open(Path(archives) / f"{name}.tar.xz") as archive:
                archive.extractall(root, filter="data")
        return root / name

    return unpack
