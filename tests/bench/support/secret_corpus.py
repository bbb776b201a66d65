"""Made-up secrets in the places where real ones occur. The places and their labels are model-written.

No secret is stored here: each is generated from a seed when it is needed. In a template, `«kind»` stands for a secret
from `MAKERS`, which must be masked whole, while the text around it stays.
"""

import base64
import json
import re
import string
from typing import NamedTuple

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
WORDS = ("correct", "horse", "battery", "staple", "marigold", "winter", "dragon", "harbour", "velvet", "lantern")


class Sample(NamedTuple):
    place: str
    text: str
    secrets: list[str]  # each is part of `text`


def characters(rng, count, alphabet=ALNUM):
    return "".join(rng.choices(alphabet, k=count))


def strong(rng):
    return rng.choice(
        (
            characters(rng, rng.randrange(8, 24)) + str(rng.randrange(10)),
            characters(rng, 32, HEX),
            rng.choice(WORDS).title() + rng.choice("!@#_-") + str(rng.randrange(10, 2030)),
            rng.choice(WORDS) + str(rng.randrange(100, 9999)),
            characters(rng, 2) + characters(rng, 12, ALNUM + "!#%^*_+-") + f"{rng.randrange(10)}z",
        )
    )


def password(rng):
    return strong(rng) if rng.random() < 0.75 else "".join(rng.sample(WORDS, 2))


def vendor_key(rng):
    prefix, length, alphabet = rng.choice(
        (
            ("sk-", 32, HEX),
            ("sk-", 48, ALNUM),
            ("sk-proj-", 120, ALNUM + "_-"),
            ("sk-ant-api03-", 95, ALNUM + "_-"),
            ("ghp_", 36, ALNUM),
            ("glpat-", 20, ALNUM),
            ("LTAI5t", 18, ALNUM),
            ("AKID", 32, ALNUM),
            ("AKLT", 43, ALNUM),
            ("bce-v3/ALTAK-", 21, ALNUM),
            ("AIza", 35, ALNUM),
            ("hf_", 34, string.ascii_letters),
            ("nvapi-", 64, ALNUM + "_-"),
            ("tvly-dev-", 32, ALNUM),
            ("sk_live_", 24, ALNUM),
            ("xoxb-1234-", 24, ALNUM),
            (characters(rng, 32, HEX) + ".", 16, ALNUM),
        )
    )
    return prefix + characters(rng, length, alphabet)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def key_lines(rng):
    return "\n".join(characters(rng, 64, ALNUM + "+/") for _ in range(4))


MAKERS = {
    "pw": password,  # may be plain words
    "strong": strong,
    "token": lambda rng: characters(rng, rng.choice((24, 32, 40)), rng.choice((ALNUM, HEX))),
    "key": vendor_key,
    "hash": lambda rng: rng.choice(("$6$", "$apr1$", "$y$j9T$")) + f"{characters(rng, 8)}${characters(rng, 43)}",
    "bcrypt": lambda rng: "$2b$12$" + characters(rng, 53, ALNUM + "./"),
    "b64": lambda rng: encoded(password(rng)),
    "b64login": lambda rng: encoded(f"deploy:{password(rng)}"),
    "b64url": lambda rng: encoded(f"postgres://app:{password(rng)}@db.internal:5432/shop"),
    "b64key": lambda rng: encoded(vendor_key(rng)),
    "b64pem": lambda rng: encoded(f"-----BEGIN PRIVATE KEY-----\n{key_lines(rng)}\n-----END PRIVATE KEY-----\n"),
    "pem": lambda rng: characters(rng, 64, ALNUM + "+/"),
}

TEMPLATES = {
    ".env": "APP_ENV=production\nDB_PASSWORD=«pw»\nexport JWT_SECRET='«pw»'\nOPENAI_API_KEY=«key»\nPORT=80",
    "ini": "[client]\nuser = shop\npassword = «pw»\n\n[default]\naws_secret_access_key = «token»",
    "properties": "spring.datasource.username=shop\nspring.datasource.password=«pw»\njwt.secret=${JWT:«pw»}",
    "toml": '[db]\npassword = "«pw»"\n[llm]\napi_key = "«token»"\nstripe_key = "«token»"',
    "json": '{\n  "appId": "wx1",\n  "appSecret": "«token»",\n  "db": {"password": "«pw»"},\n  "sk": "«token»"\n}',
    "xml": '<server>\n  <password>«pw»</password>\n</server>\n<add key="ApiKey" value="«token»"/>',
    "plist": "<key>APIKey</key>\n<string>«token»</string>",
    "compose": "services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: «pw»\n  app:\n    environment:\n"
    "      - REDIS_PASSWORD=«pw»\n      - DB_PASS=${PASS:-«pw»}\n    command: redis-server --requirepass «pw»",
    "Dockerfile": "FROM debian\nENV API_TOKEN «pw»\nARG NPM_TOKEN=«token»\nENV DB_PASSWORD=«pw» PORT=80",
    "docker config": '{"auths": {"registry.example.com": {"auth": "«b64login»"}}}',
    "docker inspect": '"Env": [\n    "MYSQL_ROOT_PASSWORD=«pw»",\n    "LANG=C"\n]',
    "Kubernetes env": "env:\n  - name: DB_PASSWORD\n    value: «pw»\n  - name: MODE\n    value: fast",
    "Kubernetes Secret": "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  login: «b64»\n  other: «b64»",
    "kubectl yaml": "apiVersion: v1\ndata:\n  admin: «b64»\nkind: Secret\ntype: Opaque",
    "kubectl json": '{\n  "apiVersion": "v1",\n  "data": {\n    "admin": "«b64»"\n  },\n  "kind": "Secret"\n}',
    "kubeconfig": "users:\n- name: admin\n  user:\n    client-key-data: «b64pem»\n    token: «token»",
    "Terraform": 'variable "db_password" {\n  type    = string\n  default = "«pw»"\n}\n'
    'provider "alicloud" {\n  secret_key   = "«token»"\n}',
    "Terraform state": '"type": "random_password",\n"instances": [{"attributes": {\n"length": 16,\n"result": "«pw»"}}]',
    "CloudFormation": "Parameters:\n  DBPassword:\n    Type: String\n    Default: «pw»",
    ".pgpass": "db.example.com:5432:shop:app:«pw»\n*:*:*:postgres:«pw»",
    ".npmrc": "//registry.example.com/:_authToken=«token»\n_auth=«b64login»",
    ".netrc": "machine api.example.com\n  login deploy\n  password «pw»",
    "shadow": "root:«hash»:19000:0:99999:7:::\ndaemon:*:19000:0:99999:7:::",
    "htpasswd": "alice:«hash»\nbob:«bcrypt»",
    "nginx": 'location / {\n    proxy_set_header Authorization "Bearer «token»";\n'
    "    proxy_set_header X-Api-Key «token»;\n    fastcgi_param DB_PASSWORD «pw»;\n}",
    "other proxies": 'RequestHeader set X-Auth-Token "«pw»"\nheader_up Authorization "Basic «b64login»"\n'
    "http-request set-header X-Api-Key «token»",
    "Python": 'import os\n\n\ndef connect(self):\n    password = "«pw»"\n    key = os.getenv("API_KEY", "«pw»")\n'
    '    db_password: str = "«pw»"\n    secret = os.environ.get("APP") or "«strong»"\n'
    '    return get(url, auth=("deploy", "«pw»"), headers={"X-Token": "«token»"})',
    "JavaScript": "const secret = process.env.JWT_SECRET || '«pw»';\nconst db = open({ password: '«pw»' });\n"
    'const apiKey: string = "«token»";\nif (password === "«strong»") { run(); }',
    "other languages": "token := \"«token»\"\nsource.setPassword(\"«pw»\");\ndefine('DB_PASSWORD', '«pw»');\n"
    "#define WIFI_PASSWORD \"«pw»\"\n'password' => env('DB', '«pw»'),",
    "shell": "#!/bin/sh\nPGPASSWORD=«pw» psql -h db\nmysql -uroot -p«pw» shop\ncurl -u deploy:«pw» https://example.com\n"
    'docker login -u ci -p «pw» registry\necho "root:«pw»" | chpasswd\n: "${API_TOKEN:=«pw»}"\n'
    "aws configure set aws_secret_access_key «token»",
    "connections": "DATABASE_URL=postgres://app:«pw»@db:5432/shop\nServer=db;User Id=sa;Password=«pw»;\n"
    "jdbc:mysql://db/shop?user=a&password=«token»\nhost=db password=«pw» user=app\napp:«pw»@tcp(db:3306)/shop",
    "CSV": "id,email,password,plan\n1,ann@example.com,«pw»,free\n2,bo@example.com,«pw»,paid",
    "TSV": "name\tapi_key\nshop\t«token»\nblog\t«token»",
    "Markdown": "| Service | User | Password |\n|---|---|---|\n| db | root | `«pw»` |\n| mail | ann | «pw» |",
    "Chinese table": "| 账号 | 密码 |\n| --- | --- |\n| admin | «pw» |",
    "psql": " id | name | password\n----+------+---------\n  1 | ann  | «pw»\n  2 | bo   | «pw»\n(2 rows)",
    "psql, expanded": "-[ RECORD 1 ]----\nname     | ann\npassword | «strong»",
    "mysql": "+----+--------+\n| id | secret |\n+----+--------+\n|  1 | «pw» |\n+----+--------+",
    "aligned columns": "NAME   TOKEN   AGE\nci     «token»   3d",
    "columns and rows": '{"columns": ["id", "password"], "rows": [[1, "«pw»"], [2, "«pw»"]]}',
    "INSERT": "INSERT INTO users (id, `password`, at) VALUES\n(1, '«pw»', NOW()),\n(2, '«pw»', NULL);",
    "COPY": "COPY public.users (id, password, name) FROM stdin;\n1\t«pw»\tann\n2\t«pw»\tbo\n\\.",
    "SQL": "CREATE USER app WITH PASSWORD '«pw»';\nALTER USER 'a'@'%' IDENTIFIED BY '«pw»';",
    "base64": "config: «b64url»\nblob «b64key»\nbundle=«b64pem»",
    "private key": "-----BEGIN OPENSSH PRIVATE KEY-----\n«pem»\n«pem»\n-----END OPENSSH PRIVATE KEY-----",
    "log": "12:00:01 GET /v1/items?access_token=«token» 200\n12:00:02 using «key» for chat\n"
    "12:00:03 Authorization: Bearer «token»\n12:00:04 Login(user=ann, password=«strong»)",
    "chat": "the wifi password is «strong»\n数据库密码：«pw»，别外传\n密码是«pw»\n用这个 «key» 试试",
}


def _as_json(text):
    return json.dumps({"stdout": text}, ensure_ascii=False)


def _each_line(prefix):
    return lambda text: "".join(f"{prefix(number)}{line}\n" for number, line in enumerate(text.split("\n"), 7))


VIEWS = {
    "as it is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "git diff, added": _each_line(lambda number: "+"),
    "git diff, removed": _each_line(lambda number: "-"),
    "git diff, context": _each_line(lambda number: " "),
    "grep -n": _each_line(lambda number: f"{number}:"),
    "grep -rn": _each_line(lambda number: f"./deploy/settings.conf:{number}:"),
    "cat -n": _each_line(lambda number: f"{number:6}\t"),
    "in JSON": _as_json,
}


def fill(template, rng):
    secrets = []

    def make(slot):
        secrets.append(MAKERS[slot[1]](rng))
        return secrets[-1]

    return re.sub(r"«(\w+)»", make, template), secrets


def samples(rng):
    """One of each place in each view."""
    for place, template in TEMPLATES.items():
        for name, view in VIEWS.items():
            text, secrets = fill(template, rng)
            yield Sample(f"{place} ({name})", view(text), secrets)
