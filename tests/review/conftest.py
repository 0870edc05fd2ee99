import pytest

from tests.review.reviewing import reviewing, write_discs


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("footage") / "discs")


@pytest.fixture
def client(video, tmp_path):
    with reviewing(video, tmp_path / "work") as client:
        yield client


@pytest.fixture
def tracked(client):
    client.mark_both()
    client.act("track")
    return client
