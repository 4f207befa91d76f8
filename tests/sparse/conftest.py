import pytest
from graphs import KINDS


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]
