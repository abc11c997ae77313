"""HTTP routes for ITEMs."""
from shop.auth import authenticate
from shop.ITEMs import store


def index(request):
    user = authenticate(request)
    return 200, store.list_all(request.db, user.shop_id)


def create(request):
    user = authenticate(request)
    return 201, store.create(request.db, user.shop_id, request.json["name"])


def delete(request, ITEM_id):
    user = authenticate(request)
    return (204 if store.delete(request.db, user.shop_id, ITEM_id) else 404), None
