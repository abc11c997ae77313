"""Storage of ITEMs."""


def list_all(db):
    return db.execute("SELECT id, name FROM ITEMs ORDER BY id").fetchall()


def create(db, name):
    return db.execute("INSERT INTO ITEMs (name) VALUES (?)", (name,)).lastrowid


def delete(db, ITEM_id):
    return db.execute("DELETE FROM ITEMs WHERE id = ?", (ITEM_id,)).rowcount > 0
