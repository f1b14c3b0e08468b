import pytest

from tests.serving import ok, refused


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("/", "text/html"),
        ("/web/app.js", "text/javascript"),
        ("/web/styles/base.css", "text/css"),
        ("/web/icon.svg", "image/svg+xml"),
    ],
)
def test_each_file_has_its_type_and_a_strict_policy(service, path, media_type):
    headers = ok(service.http.get(path)).headers
    assert headers["content-type"].startswith(media_type)
    assert headers["x-content-type-options"] == "nosniff"
    policy = dict(rule.split(maxsplit=1) for rule in headers["content-security-policy"].split(";"))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"


def test_a_file_that_the_browser_has_is_not_sent_again(service):
    has_script = {"If-None-Match": service.http.get("/web/app.js").headers["etag"]}
    assert service.http.get("/web/app.js", headers=has_script).status_code == 304
    assert service.http.get("/web/api.js", headers=has_script).status_code == 200


@pytest.mark.parametrize("name", ["", "styles", "absent.js", "%2e%2e/app.py"])
def test_only_the_files_of_the_page_are_served(service, name):
    refused(service.http.get(f"/web/{name}"), 404, "not_found")
