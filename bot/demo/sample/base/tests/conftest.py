import sqlite3
from pathlib import Path

import pytest


@pytest.fixture
def db():
    connection = sqlite3.connect(":memory:")
    for migration in sorted(Path("migrations").glob("*.sql")):
        connection.executescript(migration.read_text())
    return connection
