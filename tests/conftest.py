import pytest

from monge.solve import route


@pytest.fixture(params=["dense kernel", "shortlists"])
def either_engine(request, monkeypatch):
    """Run a test twice: as users would, and with even tiny problems sent to the engine for large ones."""
    if request.param == "shortlists":
        monkeypatch.setattr(route, "DENSE_CELLS", 0)
        monkeypatch.setattr(route, "has_short_rows", lambda n, stored: False)
