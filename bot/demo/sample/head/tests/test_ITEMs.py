from shop.ITEMs import store


def test_create_and_list(db):
    store.create(db, 1, "first")
    store.create(db, 2, "another shop's")
    assert [name for _, name in store.list_all(db, 1)] == ["first"]
