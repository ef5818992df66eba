from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_file():
    """Return the path of a public data file, which is kept outside the project."""

    def path(name):
        if not REAL_DATA.is_dir():
            pytest.skip("the folder ../shared/data is absent")
        return REAL_DATA / f"{name}.csv.gz"

    return path
