import os

import pytest


@pytest.fixture
def flip():
    """Damages a file in place, as a bad block would: each of its names sees it."""

    def run(path, offset=-1):
        with open(path, "r+b") as file:
            file.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
            byte = file.read(1)[0]
            file.seek(-1, os.SEEK_CUR)
            file.write(bytes([byte ^ 1]))

    return run
