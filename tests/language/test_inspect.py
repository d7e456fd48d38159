"""Inspect's providers: an OpenAI-compatible server on loopback, and a real model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm.cli import main
from gridcomm.teams import ProviderError
from tests.language.planted import TEXT, parrot

pytestmark = pytest.mark.slow

pytest.importorskip("inspect_ai")

KEY, MODEL = "sk-not-a-real-key", "openai-api/mock/parrot"
NAMING = ["--task", "Referential-v0", "--set", "channel.vocab=text", "--set", "channel.length=60"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            status = self.server.statuses.pop(0) if self.server.statuses else self.server.status
            self.server.answered += [request] * (status == 200)
        body = {"error": {"message": f"status {status} for {self.headers['Authorization']}"}}
        if status == 200:
            message = {"role": "assistant", "content": parrot(request["messages"])}
            body = {
                "id": "1",
                "model": "parrot",
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
            }
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = Server(("127.0.0.1", 0), Handler)
    server.statuses, server.status, server.answered, server.lock = [], 200, [], threading.Lock()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("MOCK_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.setenv("MOCK_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    yield server
    server.shutdown()
    server.server_close()


def run(team, *arguments):
    return CliRunner().invoke(main, ["evaluate", f"llm:{team}", *NAMING, *map(str, arguments)])


def test_rate_limits_and_errors_are_retried_and_the_command_caches(server, tmp_path):
    server.statuses = [200, 429, 500, 200, 429, 429, 503]
    arguments = ["--episodes", 14, "--json", "--transcript", tmp_path / "t.html"]
    first = json.loads(run(f"{MODEL},temperature=0.5", *arguments).stdout)
    calls = len(server.answered)
    assert first["verdict"] == "certified"
    assert (first["language"]["calls"], first["language"]["tokens"]) == (calls, 10 * calls)
    assert {request["temperature"] for request in server.answered} == {0.5}
    again = json.loads(run(f"{MODEL},temperature=0.5", *arguments).stdout)
    assert (again["language"]["cached"], len(server.answered)) == (calls, calls)
    assert again["conditions"] == first["conditions"]
    warmer = json.loads(run(f"{MODEL},temperature=1", "--episodes", 2, "--json").stdout)
    assert warmer["language"]["cached"] == 0
    assert not any(KEY in path.read_text() for path in tmp_path.rglob("*.*"))


@pytest.mark.parametrize(("status", "options"), [(401, ""), (400, ""), (500, ",max_retries=0")])
def test_a_providers_error_stops_the_run_with_its_cause(server, status, options):
    server.status = status
    result = run(MODEL + options, "--episodes", 2, "--debug")
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"status {status} for Bearer ***" in result.stderr
    assert KEY not in result.stderr


@pytest.mark.parametrize("option", [f"api_key={KEY}", f"base_url=http://me:{KEY}@127.0.0.1"])
def test_a_name_that_holds_a_key_is_refused(server, option):
    result = run(f"{MODEL},{option}")
    assert "give keys in the environment" in result.stderr
    assert KEY not in result.stderr


def test_a_missing_key_or_provider_is_named(server, monkeypatch):
    monkeypatch.delenv("MOCK_API_KEY")
    for name, cause in [(MODEL, "MOCK_API_KEY"), ("nobody/model", "nobody")]:
        with pytest.raises(ProviderError, match=cause):
            gridcomm.evaluate(gridcomm.language_team(name), "Referential-v0", episodes=2)


def test_a_real_model_is_certified():
    pytest.importorskip("transformers")
    team = gridcomm.language_team("hf/HuggingFaceTB/SmolLM2-135M-Instruct")
    report = gridcomm.evaluate(team, "Referential-v0", episodes=14, channel=TEXT)
    assert report.verdict == "certified"
    assert report.language["tokens"] > 0
