"""The CSV export that a shop's owner downloads."""
from shop.auth import authenticate
from shop.orders import store


def export_orders(request):
    authenticate(request)
    rows = store.list_all(request.db)
    return 200, "".join(f"{order_id},{name}\n" for order_id, name in rows)
