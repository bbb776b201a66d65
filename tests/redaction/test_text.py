import json
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from doorward.redaction import TOKEN_PREFIX, RedactionStyle, Redactor

CODE = RedactionStyle(secrets_only=True)
R = "[REDACTED]"
KEY_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQCsampleSample0" for _ in range(3)] + ["c2FtcGxl"]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
KEY = "\n".join([BEGIN, *KEY_LINES, END])
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJzYW1wbGUifQ.c2FtcGxlLXNpZ25hdHVyZQ"

# What stands between « and » is masked, and the rest stays.
MASKED = [
    "«/srv/app»/data/2026/10/tmp.csv",
    "mysql://root:«hunter2»@«db.example.com»:3306/prod",
    "postgresql+asyncpg://app:«p@ss/w:rd»@«db»/prod?ssl=1",
    "mongodb://a:«b»@«one:27017,two»:27017/db",
    "redis://:«one»@«a»/0,redis://:«two»@«b»/1 and redis://«cache»:6379",
    "https://me:«pw»@«git.example.com»/repo",
    "app:«pw»@tcp(«db»:3306)/prod",
    "curl -s -u admin:«pw» https://example.com",
    "Server=db;Password=«p,w»;Database=prod",
    "docker run -e TOKEN=«canary» image",
    "ws://127.0.0.1:3001/?access_token=«canary»&x=1",
    "developer_token=«canary»",
    "run --api-key «canary» --verbose",
    "[CQ:image,url=https://example.com/d?fileid=Eh1&amp;rkey=«CAQS-x_1»,file_size=10] hi",
    "[CQ:image,url=https://example.com/d?rkey=«CAQS»]hi",
    "https://example.com/a?X-Amz-Signature=«0123456789abcdef0123»&b=1",
    "密码：«abc123»，请保存",
    "新密码: «中文口令»",
    "密码：\u3000«abc» token\xa0=\xa0«abc»",
    "密码是«abc123»。",
    "my password is «hunter2» ok",
    "password=«!@#$%^&*»",
    "**Password:** «hunter2»",
    "[WebUi] WebUi Token: «0a1b2c»",
    "WebUI Token 为 «napcat»",
    "WebUi User Panel Url: http://127.0.0.1:6099/webui?token=«0a1b2c»",
    "二维码解码URL: «https://example.com/p?k=abc&f=1»",
    "Authorization: Bearer «abc»\nHost: x",
    "Authorization: Token «abc»",
    'Authorization: «Digest username="me", response="0a1b"»',
    "sent bearer «abcDEF123456» twice",
    "curl -H 'Cookie: «a=1; b=2»' https://example.com",
    "passphrase: «correct horse battery»\nnext: 1",
    "password: |\n  «one\n  two»\nnext: 1",
    "<password>«hunter2»</password>",
    "{'clientSecret': '«a b»', 'n': 1}",
    'password = """«a\nb»""" # c',
    '{"token":"«a\\"b\\\\»","n":1}',
    '{"token":"«cut off',
    f"a «{JWT}» b",
    f"a\n«{KEY}»\nb",
    "a\n«" + "\n".join([BEGIN, *KEY_LINES[:2]]) + "»",
    "cut here: x\n«" + "\n".join([*KEY_LINES, END]) + "»\nb",
    "«sk-" + "a1" * 16 + "» «ghp_" + "a1" * 18 + "» «AKIA" + "A1" * 8 + "» 密「«xoxb-" + "12-a" * 5 + "»」",
    "https://api.telegram.org/bot123456789:«AA" + "a1" * 17 + "»/getMe",
    f"x«{TOKEN_PREFIX}{'a' * 43}» «dwc_{'b' * 32}»",
    "«10.0.0.5»:80, «172.16.0.1», «192.168.1.20». «fd12:3456::1» [«fe80::1»]",
    "open '«/home/sample»/.config/a.json', /etc/passwd, «/home/sample»",
    "保存在«/opt/QQ»/resources/a.png",
    "file://«/root»/.config/QQ/a.amr",
    "«C:\\Users\\sample»\\Documents\\a.txt",
    "Error: no such group\n    «at find (/opt/a.js:1:2)\n    at async /opt/b.js:3:4»\nnext",
    'Traceback (most recent call last):\n  «File "/srv/a.py", line 1, in f\n    g()\n    ^^^»\nKeyError: 1',
    "java.io.IOException: full\n\t«at a.b.C.run(C.java:10)»",
    'Cookie: «a="' + "b" * 400 + '"; c=d»',
    "https://«0a1b2c3d4e5f6a7b8c»@github.com/a https://«0a1b2c3d4e5f6a7b8c»:«x-oauth-basic»@«github.com»/a",
    "mysql://«db»:3306/prod?user=a@b.com",
]

# These are also tried as a string in JSON, which is how the text copy of a structured result carries them.
SET_APART = [
    '{"env":[{"name":"DB_PASSWORD","value":"«a b»"},{"name":"LANG","value":"C"}],"args":["--token","«x»","-v"]}',
    '[{"value": "C", "name": "LANG"}, {"value": "«a}b»", "name": "API_KEY"}, {"value": "C", "name": "TZ"}]',
    '{"Key": "/prod/db password", "tags": {"a": 1}, "Value": "«x»"}',
    "[{'name': '密码', 'value': '«x»'}], ['--api-key', '«x»']",
    "env:\n  - name: DB_PASSWORD\n    value: «abc»\n  - name: LANG\n    value: C",
    "- value: «abc»\r\n  name: API_KEY # ours\r\n- value: C\r\n  name: LANG",
    "- name: TLS_KEY\n  value: |\n    «one\n    two»\n- name: LANG",
    "args:\n  - --token\n  - «abc»\n  - --port\n  - '1'",
    '<add key="ApiKey" value="«abc»"/><add key="Mode" value="fast"/>',
    "<property>\n  <name>db.password</name>\n  <value>«abc»</value>\n</property>",
    "token:\r\n  «abc»\r\n",
    '{"name": "token", "note": "a > b }", "value": "«x»", "secret":\n  "«x»"}',
    "a: 1\ntoken:\n  «abc»\nb: 2",
    "a:\n  api_keys:\n    - «one\n    - two»\n  b: 2",
    "define('DB_PASSWORD','«x»'); xhr.setRequestHeader(\"X-Api-Key\", \"«x»\")",
    "$ mysql -uroot -P3306 -p«pw» prod\nmysqldump -p'«a b»' prod; sshpass -p «pw» ssh a; redis-cli -a «pw»",
    "CREATE USER a PASSWORD '«it''s»'; ALTER USER b IDENTIFIED WITH sha2 BY '«x»';",
    "create user 'a'@'%' identified by '«x»'; a library identified by 'name'",
    "wifi密码 «abc123»，新密码«abc123»",
    "client-key-data: «LS0tLS1CRUdJTg==»\nclient-certificate-data: LS0t",
    "MONGO_PASS=«a» API_KEY_2=«a» GITHUB_TOKEN_CI=«a» OPENAI_KEY=«a» PASS=«a» PASSWORD_PROD=«a» password2: «a»",
    "psk=«a1b2c3»",
]

UNCHANGED = [
    '{"user_id":3074185296,"time":1755302400}',
    "commit 0123456789abcdef0123456789abcdef01234567, version 1.2.3.4 and 10.0.19041.1 and 1.10.2.3.4",
    "8.8.8.8 127.0.0.1 172.32.0.1 12:30:45 fc00:12",
    "https://example.com/home/a/b?page=2&next=/data/x/y https://example.com:8080/a@b https://example.com/文档/data/a",
    "max_tokens=100 next_page_token=abc token_count: 5 bypass=1 userkey=a --- PASS: TestA",
    '{"token":null,"secret":"","password":false,"cookies":[],"has_password":1,"pass":3}',
    '{"prompt":"Password: ","query":"token=","n":1}',
    "The token is invalid, and bearer authentication needs one. 密码是什么？",
    "task-0123456789abcdef0123456789abcdef and/or /help /api/v1/users src/app/data/a.py #!/usr/bin/env",
    "Wrong token: check the settings. Sent\n  at 12:30:45",
    "We meet\n  at noon (12:30)",
    "git@example.com:team/repo.git token::Kind",
    "https://example.com:8080?email=a@b.com https://first.last-of-many@example.com/a",
    "use --token to authenticate, or pass --password and --user",
    'secrets = "none"',
    "PRIMARY_KEY=id SORT_KEY=time MAX_TOKENS=5 TOKEN_FILE=a.txt TOKEN_URL=https://example.com PASS=3 FAIL=0",
    '["--token", "--verbose"] ["password", "email"] add_argument("--token", "-t", help="x")',
    '[{"name": "token", "in": "query"}, {"name": "LANG", "value": "C"}, {"name": "token"}]',
    "- name: API_KEY\n  valueFrom:\n    secretKeyRef: {}\n- name: LANG\n  value: C",
    "credentials:\n  user: me\nif not token:\n    return\ntoken:\n    The one to use",
    "mysql -u root -p prod && mkdir -pv a, 密码 忘了, print('Your password ', 'x')",
]


def before_and_after(case):
    parts = case.replace("»", "«").split("«")
    return "".join(parts), "".join(R if n % 2 else part for n, part in enumerate(parts))


@pytest.mark.parametrize("case", MASKED + SET_APART)
def test_masks_the_secret_and_keeps_the_rest(redactor, case):
    text, expected = before_and_after(case)
    assert redactor.text(text) == expected
    assert redactor.text(expected) == expected


@pytest.mark.parametrize("case", SET_APART)
def test_a_text_is_masked_alike_when_json_carries_it(redactor, case):
    text, expected = before_and_after(case)
    assert json.loads(redactor.text(json.dumps({"a": text}))) == {"a": expected}


@pytest.mark.parametrize("text", UNCHANGED)
def test_leaves_ordinary_text(redactor, text):
    assert redactor.text(text) == text


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_carried_as_text_stays_json(redactor, layers, indent):
    value = {
        "password": 'a"b\\',
        "bkn": 12345,
        "cookies": [{"v": "]}"}],
        "密码": "x",
        "note": f"见{JWT}\nrkey=x",
        "stack": "Error: no\n    at f (/opt/a.js:1:2)",
        "n": 1,
    }
    text = json.dumps(value, indent=indent)
    for _ in range(layers - 1):
        text = json.dumps(text)
    masked = redactor.text(text)
    for _ in range(layers):
        masked = json.loads(masked)
    hidden = dict.fromkeys(("password", "bkn", "cookies", "密码"), R)
    assert masked == {**hidden, "note": f"见{R}\nrkey={R}", "stack": f"Error: no\n    {R}", "n": 1}


def test_folders_given_to_an_upstream_stay_whole(redactor):
    style = RedactionStyle(show_paths=("/srv/my docs/", "/home/sample/repo"))
    shown = "/srv/my docs/a.txt file:///srv/my%20docs/a.txt in /home/sample/repo."
    assert redactor.text(shown, style) == shown
    assert redactor.text("/home/sample/repo-old/a /home/sample/a", style) == f"{R}/repo-old/a {R}/a"


def test_code_without_literals_is_unchanged(redactor):
    source = textwrap.dedent("""\
        #!/usr/bin/env python
        connect(host="192.168.0.1", password=password, token=self.token2, secret=os.environ["SECRET"])
        password = input("Password: ") + suffix("x")
        def login(token: Base64Str, api_key: str = "", private_key: Ed25519PrivateKey | None = None): ...
        headers = {"Authorization": f"Bearer {token}", "Proxy-Authorization": "Basic " + encoded}
        URL, CONFIG, TOKEN = f"mysql://{user}:{password}@{host}/db", "/etc/app/config.toml", "token"
        if token == "else" or line == "-----BEGIN PRIVATE KEY-----" or line == "-----END PRIVATE KEY-----": ...
        dependencies = {"jsonwebtoken": "^9.0.2"}
        API_KEY=$API_KEY
        STORAGE_KEY, settings = "settings", dict(TOKEN=token, SECRET_KEY=key)
        THEME_KEY = "app-theme"
    """)
    folder = Path(json.__file__).parent.parent
    source += "".join((folder / name).read_text() for name in ("smtplib.py", "ftplib.py", "argparse.py", "netrc.py"))
    assert redactor.text(source, CODE) == source


@pytest.mark.parametrize(
    "line",
    [
        'password = "{}"',
        "connect(api_key='{}')",
        "DB_PASSWORD={}",
        "  password: {}",
        'url = "postgres://app:{}@db/prod"',
        'headers = {{"Authorization": "Bearer {}22"}}',
    ],
)
def test_code_loses_its_literals(redactor, line):
    assert "hunter2" not in redactor.text(line.format("hunter2"), CODE)


@pytest.mark.parametrize("start", ["", "+", "-", "+export ", "     3\t", "      - ", "# "])
def test_code_loses_the_value_of_a_variable_wherever_its_line_starts(redactor, start):
    assert redactor.text(f"a\n{start}DB_PASSWORD=word\n", CODE) == f"a\n{start}DB_PASSWORD={R}\n"


@pytest.mark.parametrize("piece", ["cookie: the a", f"token={R}", f"cookie: {R} ", "token:a1b2c3d4,{x}"])
@pytest.mark.parametrize("style", [RedactionStyle(), CODE])
def test_a_long_run_of_names_without_secrets_hides_nothing_after_it(redactor, piece, style):
    assert redactor.text(piece * 1000 + "\nTOKEN=abc", style).endswith(f"\nTOKEN={R}")


def test_a_stock_password_is_masked_only_in_its_place():
    redactor, question = Redactor(), "how do I tune postgres? The primary key in postgres is slow"
    redactor.add_secret("postgres")
    assert redactor.text(question) == question and not redactor.holds_own_secret(question)
    assert redactor.text("postgres://postgres:postgres@db") == f"postgres://postgres:{R}@{R}"
    assert redactor.text("wrong password postgres") == f"wrong password {R}"


def test_a_token_is_never_taken_for_a_stock_password():
    redactor = Redactor()
    redactor.add_secret("secret", is_token=True)
    assert redactor.text("got secret") == f"got {R}" and redactor.holds_own_secret("got secret")


def test_a_held_secret_is_masked_in_every_spelling():
    secret, redactor = 'Sam ple/"pä&ss\\', Redactor()
    assert redactor.text(secret) == secret
    redactor.add_secret(secret)
    in_json = json.dumps(secret)[1:-1]
    for form in (secret, quote(secret, safe=""), quote_plus(secret), in_json, json.dumps(in_json)[1:-1]):
        assert redactor.text(f"a{form}b", CODE) == f"a{R}b"
        assert redactor.holds_own_secret({"a": [{f"a{form}b": 1}]})


def test_held_secrets_leave_nothing_when_they_overlap_or_come_as_a_header():
    redactor = Redactor()
    redactor.add_secret("first-and-shared")
    redactor.add_secret("Bearer shared-and-second\n")
    assert redactor.text("<first-and-shared-and-second>") == f"<{R}>"


def test_short_held_secrets_spare_innocent_text():
    redactor = Redactor()
    for secret in ("", " ", "1234", "napcat", "30001999"):
        redactor.add_secret(secret)
    innocent = {"user_id": "912345678", "group_id": "30001999", "n": 1234, "text": "room 1234, NapCat, snapcats"}
    assert redactor.clean(innocent) == (innocent, False, False)
    assert not redactor.holds_own_secret(innocent)
    assert redactor.text("bad token 1234; got napcat, 是30001999") == f"bad token {R}; got {R}, 是{R}"
    assert redactor.holds_own_secret(["use napcat to log in"])


def test_only_client_tokens_and_held_secrets_are_own(redactor):
    assert redactor.holds_own_secret([[f"see {TOKEN_PREFIX}{'a' * 43}"]])
    assert not redactor.holds_own_secret({"a": f"dwc_{'a' * 32} password=x {JWT} \ud800", "b": None})


def test_secret_spans_count_characters_and_skip_places(redactor):
    text = f"你好\ud800 密码：abc123 in /srv/app/a at 10.0.0.5 😀 {JWT} token={R}"
    assert [text[start:end] for start, end in redactor.secret_spans(text)] == ["abc123", JWT]


def test_a_secret_is_masked_as_soon_as_any_thread_has_added_it():
    redactor = Redactor()

    def add_and_mask(number):
        redactor.add_secret(f"sample-value-{number}")
        return redactor.text(f"sample-value-{number}")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(add_and_mask, range(8))) == {R}
