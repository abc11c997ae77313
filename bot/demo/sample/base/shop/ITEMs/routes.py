"""HTTP routes for ITEMs."""
from shop.auth import authenticate
from shop.ITEMs import store


def index(request):
    authenticate(request)
    return 200, store.list_all(request.db)


def create(request):
    authenticate(request)
    return 201, store.create(request.db, request.json["name"])


def delete(request, ITEM_id):
    authenticate(request)
    return (204 if store.delete(request.db, ITEM_id) else 404), None
