from tests.serving import Service, ok
from zscale.registry import Registry


def test_without_keys_everything_is_allowed(service):
    assert ok(service.http.get("/key")).json() == {
        "name": None,
        "may_read": True,
        "may_fit": True,
        "may_write": True,
    }


def test_a_key_learns_its_rights_in_general_and_on_one_dataset(tmp_path):
    database = str(tmp_path / "zscale.db")
    with Registry.open(database) as registry:
        team = registry.keys.create("team", write=["risk.*"], read=["shared.*"])
        reader = registry.keys.create("reader", read=["shared.*"])

    with Service(database) as service:

        def rights(secret, **params):
            headers = {"Authorization": f"Bearer {secret}"}
            answer = ok(service.http.get("/key", params=params, headers=headers)).json()
            return answer["name"], answer["may_read"], answer["may_write"]

        assert rights(team) == rights(team, dataset="risk.loans") == ("team", True, True)
        assert rights(team, dataset="shared.rates") == ("team", True, False)
        assert rights(team, dataset="ads.clicks") == ("team", False, False)
        assert rights(reader) == ("reader", True, False)
