from shop.ITEMs import store


def test_create_and_list(db):
    store.create(db, "first")
    assert [name for _, name in store.list_all(db)] == ["first"]
