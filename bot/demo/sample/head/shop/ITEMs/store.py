"""Storage of ITEMs."""


def list_all(db, shop_id):
    query = "SELECT id, name FROM ITEMs WHERE shop_id = ? ORDER BY id"
    return db.execute(query, (shop_id,)).fetchall()


def create(db, shop_id, name):
    query = "INSERT INTO ITEMs (shop_id, name) VALUES (?, ?)"
    return db.execute(query, (shop_id, name)).lastrowid


def delete(db, shop_id, ITEM_id):
    query = "DELETE FROM ITEMs WHERE shop_id = ? AND id = ?"
    return db.execute(query, (shop_id, ITEM_id)).rowcount > 0
