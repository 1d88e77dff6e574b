"""Who is answered, what is refused, and what is kept."""

import base64
import json
import signal
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

import kmm
from invented_cohorts import start
from kmm.serving import app
from served_models import JSON, Client, rows, running

TOKEN = "a-token-for-this-test"


@pytest.mark.parametrize(("token", "expected"), [("", "needs a token"), ("short", "16 or more")])
@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_another_address_needs_a_token(table, monkeypatch, host, token, expected):
    monkeypatch.setenv("KMM_TOKEN", token)
    monkeypatch.delattr(socket, "create_server")
    with pytest.raises(kmm.KmmError, match=expected):
        kmm.serve(table.model, host=host)


def test_a_taken_port_is_named(table):
    with pytest.raises(kmm.KmmError, match="another --port"):
        kmm.serve(table.model, port=table.client.port)


def test_with_a_token_every_route_asks_for_it(table):
    samples = rows(table.samples[:1])
    with running(table.model, TOKEN) as client:
        for path in ("/", "/openapi.json", f"/?token={TOKEN}"):
            assert client.ask("GET", path).status == 401
        for wrong in ("", f"Bearer {TOKEN}x", TOKEN, "Basic é", "Bearer é"):
            assert client.post(samples, headers=JSON | {"Authorization": wrong}).status == 401
        for right in (f"Bearer {TOKEN}", f"Basic {base64.b64encode(f'anyone:{TOKEN}'.encode()).decode()}"):
            assert client.post(samples, headers=JSON | {"Authorization": right, "Host": "ward.example"}).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "[localhost"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_other_sites_are_not_answered(table, headers, status):
    reply = table.client.post(rows(table.samples[:1]), headers=JSON | headers)
    assert reply.status == status
    assert reply.headers["cache-control"] == "no-store"
    assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize("path", ["/docs", "/redoc"])
def test_fastapis_pages_are_off(table, path):
    assert table.client.ask("GET", path).status == 404


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_request_is_refused_before_its_end(table, chunked):
    with closing(HTTPConnection("127.0.0.1", table.client.port, timeout=60)) as connection:
        connection.putrequest("POST", "/predict")
        connection.putheader("Content-Type", "application/json")
        connection.putheader(*(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", str(10**10))))
        connection.endheaders()
        if chunked:
            connection.send(f"{10**10:x}\r\n".encode() + b" " * (app.MOST_BYTES + 1))
        assert connection.getresponse().status == 413
    assert table.client.post(rows(table.samples[:1])).status == 200


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"samples": [{"ward": secret}]}', 400),
        (b'{"samples": [{"ward": "secret\xff"}]}', 400),
        (b'{"samples": [{"ward": "secret\\ud800"}]}', 400),
        (b"[" * 10_000, 400),
        (b'["secret"]', 422),
        (b'{"samples": []}', 422),
        (b'{"samples": ["secret"]}', 422),
        (b'{"samples": [{}]}', 422),
        (b'{"samples": [{"ward": {"path": "secret"}}]}', 422),
        (b'{"samples": [{"ward": "east"}], "data": "secret"}', 422),
        (json.dumps({"samples": [{}] * 10_001}).encode(), 422),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_body_is_refused_and_not_repeated(table, body, status):
    reply = table.client.ask("POST", "/predict", body)
    assert reply.status == status
    assert "secret" not in reply.json["detail"]


def test_a_fault_shows_its_place_and_no_value(table, monkeypatch, capsys):
    def fail(served, samples):
        raise RuntimeError(samples[0]["ward"])

    monkeypatch.setattr(app, "predicted", fail)
    reply = table.client.post([{"ward": "secret"}])
    printed = capsys.readouterr().err
    assert reply.status == 500
    assert "RuntimeError" in printed
    assert "secret" not in reply.text + printed


def test_the_command_prints_and_writes_nothing_of_a_request(table, tmp_path):
    table.model.save(tmp_path / "model.kmm")
    (home := tmp_path / "home").mkdir()
    places = dict.fromkeys(["HOME", "TMPDIR", "KMM_CACHE"], str(home))
    arguments = ["-m", "kmm", "serve", tmp_path / "model.kmm", "--port", 0]
    with start(*arguments, cwd=home, **places) as process:
        try:
            address = process.stdout.readline().split()[3]
            assert address.startswith("http://127.0.0.1:")
            client, before = Client(int(address.strip("/").rpartition(":")[2])), set(home.rglob("*"))
            [sample] = rows(table.samples[:1].assign(ward="secret"))
            assert client.post([sample], "/explain?secret").json["predictions"][0]["flags"] == "ward"
            assert client.post([sample | {"marker": "secret 7"}]).status == 422
            assert set(home.rglob("*")) == before
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("The server has stopped.\n", "")
        finally:
            process.kill()
