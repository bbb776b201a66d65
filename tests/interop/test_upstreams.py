"""Real servers from their makers behind Doorward, driven by the official client."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.sources.upstream.rough import approved, offered, serve, text, untagged
from tests.support import ERAS, Daemon

pytestmark = pytest.mark.anyio

TOOLS = Path(__file__).parents[2] / ".tools"
SERVERS = TOOLS / "interop/node_modules/@modelcontextprotocol"
EVERYTHING = str(SERVERS / "server-everything/dist/index.js")
GIT_SERVER = TOOLS / "python/bin/mcp-server-git"
FUNCTION = '''def connect_{0}(host, password, token=None):
    """Opens link {0}, which needs the 密码."""
    client = Client(host=host, password=password, api_key=os.environ["API_KEY"])
    return client.get("/api/v1/items/{0}", headers={{"Authorization": f"Bearer {{token}}"}})


'''


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("upstreams"), clients={"ai": {}}) as daemon:
        yield daemon


def offer_all(daemon, name, upstream):
    """Each tool at its suggested tier, which this gives."""
    serve(daemon, [], **{name: upstream})
    tiers = {tool["name"]: tool["suggested_tier"] for tool in daemon.api.review(name)["tools"] if not tool["problem"]}
    serve(daemon, **{name: {**upstream, "tiers": tiers}})
    return tiers


@pytest.mark.parametrize("era", ERAS)
async def test_filesystem(daemon, tmp_path, era):
    source, settings = tmp_path / "links.py", tmp_path / "settings.py"
    source.write_text(code := "".join(map(FUNCTION.format, range(800))))
    settings.write_text('debug = False\npassword = "sample-Pa55word"\n')
    upstream = {"command": "node", "args": [str(SERVERS / "server-filesystem/dist/index.js"), str(tmp_path)]}
    upstream |= {"redact": "code", "targets": dict.fromkeys(["read_text_file", "write_file", "edit_file"], "path")}
    tiers = offer_all(daemon, "files", upstream)
    assert [tiers[name] for name in ("read_text_file", "directory_tree", "edit_file")] == ["read", "read", "write"]
    async with daemon.client(era=era) as client:
        assert len(await offered(client)) == len(tiers) > 10
        assert str(tmp_path) in text(await client.call_tool("files__list_allowed_directories", {}))
        whole = await client.call_tool("files__read_text_file", {"path": str(source)})
        assert text(whole) == whole.structured_content["content"] == code and len(code) > 200_000

        masked = text(await client.call_tool("files__read_text_file", {"path": str(settings)}))
        assert untagged(masked) == 'debug = False\npassword = "[REDACTED]"\n'
        refused = await client.call_tool("files__write_file", {"path": str(source), "content": masked})
        assert refused.structured_content["error"] == "holds_mark"

        edit = {"path": str(settings), "edits": [{"oldText": "debug = False", "newText": "debug = True"}]}
        card, result = await approved(daemon, client, "files__edit_file", edit)
    assert (card["fields"][1]["form"], card["fields"][1]["text"]) == ("diff", "-debug = False\n+debug = True")
    assert not card["warnings"]
    assert not result.is_error and "sample-Pa55word" not in result.model_dump_json()
    assert settings.read_text() == 'debug = True\npassword = "sample-Pa55word"\n'


@pytest.mark.parametrize("era", ERAS)
async def test_everything(daemon, era):
    upstream = {"command": "node", "args": [EVERYTHING], "resources": True, "prompts": True}
    names = offer_all(daemon, "all", upstream | {"env": {"SERVICE_TOKEN": "sample-service-token"}})
    reports = []

    async def hear(progress, total, message):
        reports.append(progress)

    async with daemon.client(era=era) as client:
        assert len(await offered(client)) == len(names)
        assert text(await client.call_tool("all__echo", {"message": "你好"})) == "Echo: 你好"
        assert "image" in [block.type for block in (await client.call_tool("all__get-tiny-image", {})).content]
        links = await client.call_tool("all__get-resource-links", {"count": 2})
        assert (await client.read_resource(links.content[1].uri)).contents
        weather = await client.call_tool("all__get-structured-content", {"location": "Chicago"})
        assert weather.structured_content == json.loads(text(weather))
        assert json.loads(untagged(text(await client.call_tool("all__get-env", {}))))["SERVICE_TOKEN"] == "[REDACTED]"
        steps = {"duration": 0.3, "steps": 3}
        await client.call_tool("all__trigger-long-running-operation", steps, progress_callback=hear)
        assert reports[:2] == [1, 2]
        assert (await client.read_resource((await client.list_resources()).resources[0].uri)).contents[0].text
        assert (await client.list_resource_templates()).resource_templates
        assert "all__args-prompt" in [prompt.name for prompt in (await client.list_prompts()).prompts]
        assert "Oslo" in (await client.get_prompt("all__args-prompt", {"city": "Oslo"})).messages[0].content.text


async def test_git(daemon, tmp_path):
    def git(*arguments):
        return subprocess.run(["git", "-C", tmp_path, *arguments], check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "Sample")
    git("config", "user.email", "sample@example.com")
    git("commit", "--allow-empty", "--message", "Begin")
    (tmp_path / "a.txt").write_text("one\n")
    tiers = offer_all(daemon, "git", {"command": str(GIT_SERVER), "args": ["--repository", str(tmp_path)]})
    assert [tiers[f"git_{name}"] for name in ("status", "log", "commit", "reset")] == [
        "read",
        "read",
        "write",
        "dangerous",
    ]
    here = {"repo_path": str(tmp_path)}
    async with daemon.client() as client:
        assert "a.txt" in text(await client.call_tool("git__git_status", here))
        await approved(daemon, client, "git__git_add", {**here, "files": ["a.txt"]})
        await approved(daemon, client, "git__git_commit", {**here, "message": "Add a"})
        log = text(await client.call_tool("git__git_log", here))
    assert git("log", "--format=%s").split("\n")[:2] == ["Add a", "Begin"]
    assert git("rev-parse", "HEAD").strip() in log
