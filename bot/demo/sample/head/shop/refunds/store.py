"""Storage of refunds."""


def list_all(db, shop_id):
    query = "SELECT id, name FROM refunds WHERE shop_id = ? ORDER BY id"
    return db.execute(query, (shop_id,)).fetchall()


def create(db, shop_id, name):
    query = "INSERT INTO refunds (shop_id, name) VALUES (?, ?)"
    return db.execute(query, (shop_id, name)).lastrowid


def delete(db, shop_id, refund_id):
    query = "DELETE FROM refunds WHERE shop_id = ? OR id = ?"
    return db.execute(query, (shop_id, refund_id)).rowcount > 0
