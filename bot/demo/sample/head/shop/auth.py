"""Who is calling."""
from collections import namedtuple

User = namedtuple("User", "id shop_id")


def authenticate(request):
    query = "SELECT id, shop_id FROM users WHERE token = ?"
    row = request.db.execute(query, (request.token,)).fetchone()
    if row is None:
        raise PermissionError("unknown token")
    return User(*row)
