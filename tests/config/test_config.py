import asyncio
from contextlib import nullcontext

import pytest

from doorward.config.file import ConfigFile, Edit
from doorward.errors import ConfigError, DoorwardError, PassphraseRequired, StorageError
from doorward.gate.policy.config_check import ConfigCheck
from doorward.gate.policy.settings import Settings
from doorward.paths import spare_folder
from doorward.sources.bots import BOT_TOOLS
from doorward.sources.builtin import BUILTIN_TOOLS

CLEAN = """\
# mine
[server]
enabled = true
port = 8765 # fixed

[bots.main]
url = "ws://127.0.0.1:3001"
protocol = 11
token = "canary-canary"
tools_blacklist = ["kick_group_member"]

[clients.ai]
sources = ["main"]
tiers = ["read", "write"]
chats = ["private:20002"]

[[rules]]
tool = "send_message"
when = { scene_id = [30001] }
then = "allow"
"""


def allow():
    pass


def refuse():
    raise PassphraseRequired("no")


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "config.toml").write_text(CLEAN)
    return path


def load(path):
    return Settings(ConfigFile(path), ConfigCheck(BOT_TOOLS, BUILTIN_TOOLS))


def block_saving(path):
    """Even for root."""
    (blocker := path.with_name(".config.toml.new")).mkdir()
    return blocker


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("# mine", "\ufeff# mine"),
        ("8765", '"8765"'),
        ("= 11", '= " 11"'),
        ("= true", '= "true"'),
        ('"ws://127.0.0.1:3001"', '" ws://127.0.0.1:3001 "'),
        ('["kick_group_member"]', '" kick_group_member"'),
        ('"write"', '"Write "'),
        ("private:20002", "friend: 20002"),
        ("protocol = 11", 'platform = "QQ"'),
    ],
)
def test_a_file_as_people_type_it_means_the_same(path, old, new):
    clean = load(path).config
    path.write_bytes(CLEAN.replace(old, new).encode())
    assert load(path).config == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("enabled", "enabeld", "server.enabeld: unknown key. Did you mean enabled?"),
        ("port =", "read_only =", "It belongs under [policy]."),
        ("8765", "99999", "server.port: should be less than or equal to 65535"),
        ("[bots.main]", "[bots.main", "not valid TOML"),
        ("ws://", "", "bots.main.url: write an address like"),
        ('"canary-canary"', '{ evn = "canary-canary" }', "bots.main.token: write a string, { env = }"),
        ("kick_group_member", "kick_member", "Did you mean kick_group_member?"),
        ('["main"]', '["mian"]', "clients.ai.sources: there is no source mian. Did you mean main?"),
        ('"private:20002"', "20002", 'clients.ai.chats[1]: a chat is written like "group:30001"'),
        ('"send_message"', '"kick_group_member"', "rules[1] can never match: kick_group_member is dangerous"),
        ("scene_id =", "sceneid =", "Did you mean scene_id?"),
        ("scene_id = [30001]", 'scene_type = "grup"', "when.scene_type can only be"),
        ("[30001]", "[]", "is an empty list"),
        ("[30001]", '"30001, 30002"', "when.scene_id takes a bare id or a list"),
        ("[30001]", '"30001 "', "when.scene_id takes a bare id"),
        ("[30001]", '"３０００１"', "when.scene_id takes a bare id"),
        ("[30001]", '"group:30001"', "when.scene_id takes a bare id"),
        ("private:20002", "private:20002,20003", "clients.ai.chats[1]: a chat is written like"),
        ("kick_group_member", "kick_group_member, leave_group", "give each name its own quotes"),
        ("port = 8765", "retention_days = true", "server.retention_days: should not be true or false"),
        ('sources = ["main"]', "expires = 20270630", "clients.ai.expires: write a date like"),
        ("= 8765", "=\u00a08765", "column 7). That is a no-break space"),
        ("[30001]", "{ min = 2, max = 1 }", "has `min` above `max`"),
        ("[30001]", "{ like = 'x' }", "rules[1].when.scene_id: write a value"),
    ],
)
def test_a_fault_is_named_by_key_and_the_running_config_stays(path, old, new, cause):
    settings = load(path)
    running = settings.config
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(ConfigError) as fault:
        asyncio.run(settings.reload(allow))
    assert cause in fault.value.message and "canary" not in fault.value.message
    assert settings.config is running


def test_a_file_in_another_encoding_is_named_as_such(path):
    path.write_text(CLEAN, encoding="utf-16")
    with pytest.raises(ConfigError, match="not UTF-8"):
        load(path)


def test_an_edit_keeps_comments_and_hand_edits_without_applying_them(path):
    settings = load(path)
    path.write_text(edited := CLEAN.replace('"read", "write"', '"read", "write", "exec"'))
    settings.set_switches({"enabled": False}, refuse)
    assert path.read_text() == edited.replace("enabled = true", "enabled = false")
    assert path.stat().st_mode & 0o777 == 0o600
    assert settings.config.clients["ai"].tiers == ("read", "write")


def test_new_tables_and_rules_read_back_as_they_were_given(path):
    settings = load(path)
    rule = {"tool": "mute_group_member", "when": {"duration": {"min": 60}}, "then": "deny"}
    edits = [
        Edit(("bots", "b"), {"url": "ws://127.0.0.1:1", "token": {"file": "secrets/b"}}),
        Edit(("upstreams", "u"), {"command": "x", "tiers": {"a.b": "read"}}),
        Edit(("clients", "new"), {"sources": []}),
        Edit(("clients", "new", "tools_blacklist"), "leave_group", "add"),
        Edit(("rules",), settings.values["rules"][0], "remove"),
        Edit(("rules",), rule, "add"),
    ]
    settings.edit(edits, allow)
    assert load(path).config == settings.config
    assert 'token = {file = "secrets/b"}' in path.read_text() and "[[rules]]" in path.read_text()


def test_a_loosening_that_cannot_be_saved_does_not_count(path):
    settings = load(path)
    block_saving(path)
    with pytest.raises(StorageError, match=r"Cannot save config\.toml"):
        settings.set_switches({"read_only": False}, allow)
    assert settings.config.policy.read_only


def test_a_tightening_that_cannot_be_saved_counts_and_survives_a_reload(path):
    settings, blocker = load(path), block_saving(path)
    with pytest.raises(DoorwardError, match="in force") as fault:
        settings.lock_down()
    asyncio.run(settings.reload(refuse))
    assert (fault.value.code, settings.config.server.enabled) == ("unsaved", False)
    blocker.rmdir()
    settings.save_again()
    assert (settings.problem, load(path).config.server.enabled) == (None, False)


def test_an_edit_never_brings_back_a_client_removed_by_hand(path):
    settings = load(path)
    path.write_text("[server]\n")
    settings.edit([Edit(("clients", "ai", "tools_blacklist"), "leave_group", "add")], refuse)
    assert load(path).config.clients == {}


@pytest.mark.parametrize(
    ("edit", "loosens"),
    [
        (Edit(("policy", "read_only"), False), True),
        (Edit(("clients", "ai", "chats"), None), True),
        (Edit(("clients", "ai", "chats"), []), False),
        (Edit(("clients", "ai", "confirm"), "token"), True),
        (Edit(("clients", "ai", "tools_whitelist"), ["get_status"]), False),
        (Edit(("bots", "main", "tools_blacklist"), []), True),
        (Edit(("bots", "main", "url"), "ws://127.0.0.1:9"), True),
        (Edit(("rules",), {"tool": "leave_group", "then": "deny"}, "add"), False),
        (Edit(("rules",), {"then": "allow"}, "add"), True),
        (Edit(("server", "retention_days"), 1), True),
    ],
)
def test_only_a_loosening_needs_authority(path, edit, loosens):
    asked = []
    load(path).edit([edit], lambda: asked.append(True))
    assert bool(asked) == loosens


def test_adding_a_client_never_replaces_one_written_by_hand(path):
    settings = load(path)
    path.write_text(edited := f'{CLEAN}\n[clients.intern]\ntiers = ["read"]\n')
    with pytest.raises(ConfigError, match=r"already has clients\.intern"):
        settings.edit([Edit(("clients", "intern"), {"sources": ["main"]})], allow)
    assert path.read_text() == edited


def test_an_edit_among_dotted_keys_changes_nothing_else(path):
    path.write_text('clients.a.tiers = ["read"]\npolicy.tools_blacklist = ["leave_group"]\n')
    settings = load(path)
    settings.edit([Edit(("clients", "new"), {"sources": []})], allow)
    assert load(path).config == settings.config


def test_an_edit_keeps_windows_line_ends_and_the_next_tables_comment(path):
    path.write_bytes(b'[bots.a]\r\nurl = "ws://a"\r\n\r\n# about b\r\n[bots.b]\r\nurl = "ws://b"\r\n')
    load(path).edit([Edit(("bots", "a"), None)], refuse)
    assert path.read_bytes().strip() == b'# about b\r\n[bots.b]\r\nurl = "ws://b"'


@pytest.mark.parametrize(
    ("lists", "is_slip"),
    [
        ('tools_blacklist = ["wrte_file"]', True),
        ('tools_blacklist = ["write_file", "move_file"]', False),
        ('[policy]\ntools_blacklist = ["files__Write_File"]', True),
        ('[policy]\ntools_blacklist = ["files__write_file", "files__read_file"]', False),
    ],
)
def test_a_blacklist_that_nearly_names_an_offered_tool_is_a_fault(path, lists, is_slip):
    path.write_text(f'[upstreams.files]\ncommand = "x"\ntiers = {{ write_file = "write" }}\n{lists}\n')
    with pytest.raises(ConfigError, match="but write_file is") if is_slip else nullcontext():
        assert load(path).config.upstreams


REVOKE = Edit(("clients", "ai", "revoked"), True)


def tighten_beside_a_typo(path, *edits):
    """The daemon is then gone, with no chance to save."""
    settings = load(path)
    path.write_text(CLEAN + "oops")
    with pytest.raises(DoorwardError, match="also after a restart"):
        settings.edit(edits, refuse)


def test_a_revocation_beside_a_typo_outlives_a_restart_and_is_then_forgotten(path):
    tighten_beside_a_typo(path, REVOKE)
    path.write_text(CLEAN)
    assert load(path).config.clients["ai"].revoked
    assert "revoked = true" in path.read_text()
    path.write_text(CLEAN)
    assert not load(path).config.clients["ai"].revoked


def test_an_unsaved_change_never_loosens_a_file_that_was_tightened_since(path):
    tighten_beside_a_typo(path, Edit(("clients", "ai", "tiers"), ["write"]), Edit(("server", "enabled"), True), REVOKE)
    path.write_text(CLEAN.replace('["read", "write"]', '["read"]').replace("enabled = true", "enabled = false"))
    config = load(path).config
    assert (config.clients["ai"].tiers, config.clients["ai"].revoked, config.server.enabled) == ((), True, False)


@pytest.mark.parametrize("by_hand", ['["read"]', "[]"])
@pytest.mark.parametrize("is_retried_first", [True, False])
def test_a_retried_save_never_loosens_a_file_that_was_tightened_since(path, by_hand, is_retried_first):
    settings = load(path)
    path.write_text(CLEAN + "oops")
    with pytest.raises(DoorwardError, match="in force"):
        settings.edit([Edit(("clients", "ai", "tiers"), ["write"])], refuse)
    path.write_text(CLEAN.replace('["read", "write"]', by_hand))
    if is_retried_first:
        settings.save_again()
    asyncio.run(settings.reload(refuse))
    assert settings.config.clients["ai"].tiers == load(path).config.clients["ai"].tiers == ()


def test_a_revocation_in_a_folder_that_cannot_be_written_outlives_a_restart_and_is_then_forgotten(path):
    settings, kept = load(path), path.with_name("unsaved-changes")
    kept.rename(path.with_name("aside"))
    for blocked in kept, path.with_name(".config.toml.new"):
        blocked.mkdir()  # unlike a mode, this also stops root
    with pytest.raises(DoorwardError, match="also after a restart"):
        settings.edit([REVOKE], refuse)
    for blocked in kept, path.with_name(".config.toml.new"):
        blocked.rmdir()
    path.with_name("aside").rename(kept)
    assert load(path).config.clients["ai"].revoked
    assert "revoked = true" in path.read_text() and not list(spare_folder(path.parent).iterdir())
    path.write_text(CLEAN)
    assert not load(path).config.clients["ai"].revoked


def test_an_unsaved_change_that_no_longer_fits_does_not_stop_a_start(path):
    tighten_beside_a_typo(path, Edit(("rules",), {"client": "ai", "then": "deny"}, "add"))
    path.write_text("[server]\n")
    assert load(path).config.rules == ()


def test_a_write_of_unsaved_changes_that_is_cut_short_leaves_the_earlier_ones(path):
    settings = load(path)
    path.write_text("oops")
    for edit in REVOKE, Edit(("server", "enabled"), False):
        with pytest.raises(DoorwardError, match="in force"):
            settings.edit([edit], refuse)
    kept = path.with_name("unsaved-changes")
    kept.write_bytes(kept.read_bytes().replace(b'"enabled"', b"\0" * 9))
    path.write_text(CLEAN)
    assert load(path).config.clients["ai"].revoked


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[server]",
        "server.enabled = true\npolicy = { read_only = false }\n",
        '[server]\r\n  enabled=true # on\r\n[policy] # mine\r\nread_only = "false"\r\n',
        '[policy]\n"read_only" = false\n[server]\n# enabled = false\nenabled = true\n',
        '[upstreams.a]\ncommand = """\n[server]\nenabled = true\n"""\n[server]\nenabled = true\n',
        '[policy]\ntools_blacklist = [\n"leave_group",\n]\nallow_dangerous = true',
    ],
)
def test_a_lockdown_is_saved_in_any_layout_and_changes_nothing_else(path, text):
    path.write_bytes(text.encode())
    settings = load(path)
    settings.lock_down()
    saved = load(path).config
    assert saved == settings.config
    assert (saved.server.enabled, saved.policy.read_only, saved.policy.allow_dangerous) == (False, True, False)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_rules_are_edited_in_place_and_comments_stay(path, line_end):
    more = '[[rules]]\ntool = "send_like"\nthen = "deny"\n[rules.when]\nuser_id = 20002\n\n# about the policy\n[policy]'
    path.write_bytes(f"{CLEAN}\n{more}".replace("\n", line_end).encode())
    settings = load(path)
    first, second = settings.values["rules"]
    added = {"tool": "send_message", "when": {"message": {"regex": r"\[a\]"}}, "then": "ask"}
    edits = [Edit(("rules",), second, "remove"), Edit(("rules",), added, "add")]
    asyncio.run(settings.edit_rules(edits, allow))
    settings.edit([Edit(("clients", "ai", "tools_blacklist"), "send_like", "add")], allow)
    assert load(path).config == settings.config and settings.values["rules"] == [first, added]
    saved = path.read_bytes().decode()
    assert "# about the policy" in saved and saved.count(line_end) == saved.count("\n")


def test_a_lockdown_during_a_reload_is_not_undone(path):
    settings = load(path)
    read = settings.in_thread

    async def read_and_lock_down(job):
        found = await read(job)
        settings.lock_down()
        return found

    settings.in_thread = read_and_lock_down
    asyncio.run(settings.reload(allow))
    assert not settings.config.server.enabled


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("key", "line"),
    [
        (("server", "enabled"), 1),
        (("clients", "ai", "tiers"), 6),
        (("clients", "ai"), 5),
        (("clients", "ai", "confirm"), None),
        (("rules", 0), 8),
        (("rules", 1), 13),
        (("rules", 2), None),
    ],
)
def test_the_line_of_a_key_is_found_in_any_layout(path, key, line, line_end):
    rules = '[[rules]]\nthen = "ask"\n[rules.when]\nuser_id = 1\n\n  [[rules]] # mine\nthen = "deny"\n'
    text = f'server.enabled = true\n\n[clients.other]\n[clients.ai]\nchats = []\ntiers = ["read"]\n{rules}'
    path.write_bytes(text.replace("\n", line_end).encode())
    assert ConfigFile(path).line_of(key) == line
