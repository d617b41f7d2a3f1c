import pytest

from tests.databases import ROWS, SERVER, Database, needs_server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=needs_server)])
def db(request, workdir):
    database = Database({"path": "a b#.db"} if request.param == "sqlite" else {"url_env": SERVER})
    database.write(ROWS)
    return database


@pytest.fixture(params=[pytest.param("postgres", marks=needs_server)])
def postgres():
    return Database({"url_env": SERVER})
