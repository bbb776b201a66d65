"""What is a secret and what is code, the same in both of an upstream's modes."""

import random
import re

import pytest

from doorward.redaction import SECRETS_ONLY, WITH_FRAMES, DetectionKind, RedactionStyle
from tests.bench.support import secret_corpus

R = "[REDACTED]"

# One case a line, with ¶ for a line break. What stands between « and » is masked, and the rest stays.
CASES = r"""
"test:cookies": "borp --timeout 180000",
"cookie": ["./dist/types/cookie"],
nexus_pass: «tiger123»
render_pass: shadows
password_old: «Maple!2020»
password_file: secrets2
static const char password[32] = "«tiger123»";
API key (read-only): «U1M0aoBD0lKIPacfzMUP»
api_key <- "«U1M0aoBD0lKIPacfzMUP»"
ftp = FTP("files.example.com", "upload", "«tiger123»")
conn = HTTPConnection("web01.example.com", 8080)
find_element(By.ID, "password").send_keys("«tiger123»")
ops@example.com:«tiger123»
git@example.com:team2/site
net user backup «tiger123» /add
ssh-keygen -t ed25519 -N '«tiger123»' -f id
ssh-keygen -t ed25519 -N "" -f id
CREATE USER etl IDENTIFIED BY «tiger123»;
AUTH «hunter2x»
127.0.0.1:6379> auth default «harb0r*42»
1735689600.1 [0 127.0.0.1:50412] "AUTH" "«tiger123»"
250-AUTH PLAIN LOGIN
sentinel auth-pass main «tiger123»
java -Djavax.net.ssl.keyStorePassword=«tiger123» -jar app.jar
db_read_password: «tiger123»
<property name="hibernate.connection.password">«HarborMaple3»</property>
var signKey = []byte("«U1M0aoBD0lKIPacfzMUP»")
new Sequelize('shop', 'root', '«coffee826»', { dialect: 'mysql' })
red:auth("«falcon187»")
app.auth("basic")
Client("AC0123456789abcdef0123456789abcdef", "«236078566501e51802b878b8a8083b1c»")
AccessKey Secret «ZLeKoAmjrgi819QIgXmwlypMj16Pqt»
+  "admin_password": {¶+    "value": "«tiger123»",
A temporary password is generated for root@localhost: «Z!tkl#rbpuw*»
Log in with the password `«maple_tiger7»`.
Password for user postgres: required
password    «34143698»
routing_key: «7250ea472423d83b7f1170e5e70121aa»
routing_key: orders.created.v2
secret: db-credentials
fetch("/data/items/42")
The parser stopped at token 3f2a9c1d
password=[REDACTED]«!hunter2xx»
POSTGRES_PASSWORD: «correcthorse»
  password: "«correct horse battery staple»"
  password: «correct horse battery staple»
DB_PASSWORD=«p@ss(w0rd)!»
DB_PASSWORD="«a$b{c}9Xq!»"
DB_PASSWORD=«Tr0ub4dor&3»
DB_PASSWORD=«$uperS3cret»
DB_PASSWORD=«correct-horse-battery»
DB_PASSWORD=«correct.horse.battery»
DB_PASSWORD=«my_secret_password»
SECRET_KEY = '«django-insecure-a8f(2k)#x@!q_9z%s$w+1=m^7&b*c-d3e[f]g<h>j0lrt»'
SECRET_KEY=«/x8Kq2+Zp9wLm3Nv7Rt5Yb1Cd4Fg6Hj0»
aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEKEY»
password: «S3cr3t#pass»
password: «Summer2024!»  # prod
password: «123456»
password=[REDACTED]«hunter2xx»
password = «Passw0rd»
password: «Password1»
token: «secret123»
bootstrap_token: «abcdef.0123456789abcdef»
"Authorization": "Basic «YWRtaW46aHVudGVyMg==»"
curl -H "Authorization: Bearer «abcdefghijklmnop»" x
curl -H "X-API-Key: «k9f8d7s6a5»" x
curl -H "PRIVATE-TOKEN: «k9f8d7s6a5»" x
    default_pass = «correcthorse»
RABBITMQ_DEFAULT_PASS: «correcthorse»
NEO4J_AUTH=neo4j/«correcthorse»
MINIO_ROOT_PASSWORD «correcthorse»
ENV DB_PASS «correcthorse»
ENV MYSQL_ROOT_PASSWORD="«correcthorse»"
ENV ADMIN_PASSWORD «CORRECTHORSE»
kubectl create secret generic db --from-literal=password=«correcthorse»
helm install x --set auth.rootPassword=«correcthorse»
java -Dspring.datasource.password=«correcthorse» -jar a.jar
String pw = System.getenv().getOrDefault("DB_PASSWORD", "«correcthorse»");
pw = ENV.fetch("DB_PASSWORD", "«correcthorse»")
pw = ENV.fetch("DB_PASSWORD") { "«correcthorse»" }
pw = ENV["DB_PASSWORD"] || "«correcthorse»"
pw = os.environ.get("DB_PASSWORD", default="«correcthorse»")
pw := getEnv("DB_PASSWORD", "«correcthorse»")
os.environ["API_KEY"] = "«abcdefgh»"
os.environ.setdefault("DB_PASSWORD", "«correcthorse»")
parser.add_argument("--password", default="«correcthorse»")
private static final String PASSWORD = "«correcthorse»";
const TOKEN = "«correcthorse»";
API_TOKEN = "«correcthorse»"
password: {{ .Values.pw | default "«correcthorse»" }}
PW=${DB_PASSWORD:-«correcthorse»}
url: postgres://app:${DB_PASSWORD:-«correcthorse»}@localhost/x
PASSWORD="${1:-«correcthorse»}"
      + password = "«correcthorse»"
      ~ password = "«oldhorse11»" -> "«correcthorse»"
 PrivateKey = «yAnz5TF+lXXJte14tji3zlMNq+hd2rYUIgJBgB3fBmk=»
SENTRY_DSN=https://«0a1b2c3d4e5f60718293a4b5c6d7e8f9»@o1.ingest.sentry.io/1
https://oapi.dingtalk.com/robot/send?access_token=«0a1b2c3d4e5f60718293»
https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=«693a91f6-7aaa-4bc4-97a0-0ec2sifa5aaa»
ARK_API_KEY=«693a91f6-7aaa-4bc4-97a0-0ec2aaaa5aaa»
AccountName=a;AccountKey=«x8Kq2+Zp9wLm3Nv7Rt5Yb1Cd4Fg6Hj0==»;EndpointSuffix=a
accessKeySecret: «x8Kq2Zp9wLm3Nv7Rt5Yb1Cd4Fg6Hj0»
EncodingAESKey = "«x8Kq2Zp9wLm3Nv7Rt5Yb1Cd4Fg6Hj0»"
授权码：«abcdefghijklmnop»
client = OpenAI(api_key="«abcdefghijklmnopqrs»")
redis.Redis(host="h", password="«correcthorse»")
UPDATE users SET password = '«correcthorse»' WHERE id = 1;
INSERT INTO users (name, password_hash) VALUES ('a', '«5f4dcc3b5aa765d61d8327deb882cf99»');
insert into users(name,passwd) values("a","«correcthorse»");
[('ann', 'x'), {'id': 1, 'password': '«correcthorse»'}]
[["name","password"],["ann","«correcthorse»"]]
{"columns":[{"name":"id","type":"int"},{"name":"api_key","type":"text"}],"rows":[[1,"«k9f8d7s6a5»"]]}
"name","password"¶"ann","«correct,horse»"
user;password¶ann;«correcthorse»
user, password¶ann, «correcthorse»
id|name|password¶1|ann|«correcthorse»
password,user¶«correcthorse»,ann
name,token¶ann,«correcthorse»
id  name  password¶--  ----  --------¶1   ann   «correcthorse»
| key | value |¶|---|---|¶| api_key | «k9f8d7s6a5» |
 smtp_password | «correcthorse»
key,value¶smtp_password,«k9f8d7s6a5»
*** 1. row ***¶password: «correcthorse»
admin:«rl0uE1s9Zq2Ab»
user ann on >«correcthorse» ~* +@all
set $api_key "«correcthorse»";
<input type="password" value="«correcthorse»">
<user username="a" password="«correcthorse»" roles="x"/>
<property name="password" value="«correcthorse»"/>
apiVersion: v1¶kind: Secret¶stringData:¶  # c¶  a: «correcthorse»¶  b: "«x y»"
Environment="DB_PASSWORD=«correcthorse»"
git clone https://oauth2:«abcdefghij»@gitlab.com/a.git
mongodb+srv://a:«p%40ss»@localhost/x
{"kty":"RSA","d":"«x8Kq2Zp9wLm3Nv7Rt5Yb1Cd4Fg6Hj0x8Kq2Zp9wLm3Nv7Rt5Yb1»"}
password = password.encode("latin1")
r = Request(url, cookies=cookies, password=password)
password: ${DB_PASSWORD}
password: {{ .Values.password }}
password: "{{ vault_db_password }}"
token: ${{ secrets.GITHUB_TOKEN }}
password: !Ref DbPassword
password: !secret db_password
password: *db_password
password = var.db_password
password = random_password.db.result
TOKEN=$(cat /run/secrets/token)
TOKEN=`cat file`
TOKEN="$(rm -rf ~/photos)"
PASSWORD=$1
    password: str
    password: Optional[str] = None
  password: string;
  token?: string
    token: Token
    api_key: APIKey
	Password string `json:"password"`
	Token: cfg.Token,
	Password: pw,
    password = pw
    token = tok
        self.password = pw
    password = getpass()
    secret = secrets.token_hex(16)
    credentials = creds
invalid token: expired
error: invalid token: signature mismatch
Password: ¶TOKEN=[REDACTED:secret:3fa9c1d2e4b5]¶[REDACTED:key:3fa9c1d2e4b5]
Enter password: ********
<label>Password:</label>
"password": "Password"
"password": "Passwort eingeben"
"confirmPassword": "Confirm Password"
"wrongPassword": "Wrong password"
"invalidToken": "Session expired"
password: 密码
password: '请输入密码'
password: Mot de passe
GET /app/cart/42
/etc/nginx/nginx.conf /usr/bin/python /var/log/syslog /opt/homebrew/bin/x /app/main.py
id-token: write
secrets: inherit
  secretName: tls
  existingSecret: my-db
secrets:¶  - db_password
automountServiceAccountToken: false
PasswordAuthentication no
password    required    pam_unix.so sha512
POSTGRES_PASSWORD_FILE: /run/secrets/db
proxy_set_header Authorization $http_authorization;
proxy_set_header Cookie "";
API_KEY=
API_KEY=your-api-key-here
API_KEY=<your key>
API_KEY=sk-...
API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx
| Name | Type |¶|---|---|¶| password | string |
| Token | Meaning |¶|--|--|¶| IDENT | a name |
password VARCHAR(255) NOT NULL,
token_type: bearer
tests/test_auth.py::test_token PASSED
--token TOKEN  the token
usage: x [--password PASSWORD]
rm -rf /tmp/a; grep -r password= .
postgres://user:password@localhost/db
"csrf": "^3.1.0"
""".strip("\n").split("\n")


@pytest.mark.parametrize("case", CASES)
def test_masks_a_literal_and_leaves_code(redactor, case):
    parts = re.split("[«»]", case.replace("¶", "\n"))
    expected = "".join(R if number % 2 else part for number, part in enumerate(parts))
    assert redactor.text("".join(parts), SECRETS_ONLY) == expected
    if len(parts) == 1:
        assert redactor.text(expected, WITH_FRAMES) == expected


@pytest.mark.parametrize("view", secret_corpus.VIEWS.values(), ids=secret_corpus.VIEWS)
def test_just_the_secret_is_masked_however_a_file_is_printed(redactor, view):
    for place, template in secret_corpus.TEMPLATES.items():
        text, secrets = secret_corpus.fill(template, random.Random(1))
        masked = redactor.text(view(text), SECRETS_ONLY)
        assert not any(secret[-6:] in masked or secret[:6] in masked for secret in secrets), place
        if place != "private key":
            assert masked == view(re.sub(r"«\w+»", R, template)), place


@pytest.mark.parametrize(
    "make",
    [
        lambda x: {"columns": ["id", "password"], "rows": [[1, x], [2, None]]},
        lambda x: {"rows": [[1, x]], "fields": [{"name": "id"}, {"name": "api_key"}]},
        lambda x: {"values": [["name", "密码"], ["ann", x]]},
        lambda x: {"data": {"admin": x}, "kind": "Secret"},
        lambda x: {"stripeKey": x, "key": "settings", "password": "${DB_PASSWORD}"},
    ],
)
def test_a_structured_value_loses_what_its_text_would(redactor, make):
    secret = "x8Kq2Zp9wLm3Nv7Rt5Yb1Cd4"
    assert redactor.clean(make(secret)).value == make(R)
    padded = {"a": "- " * 9999, **make(secret)}
    assert secret not in str(redactor.excerpt(padded).value)


def test_an_upstreams_traceback_stays_with_its_folders_masked(redactor):
    def traceback(folder):
        text = f'  File "{folder}/t.py", line 3, in test\n    assert a\n  at f ({folder}/a.js:1:2)\n'
        return {"content": [{"type": "text", "text": text + '  File "/usr/lib/python3/x.py", line 1'}], "isError": True}

    assert redactor.clean_result(traceback("/home/alice")).value == traceback(R)


def test_each_detection_has_its_kind_and_the_caller_gives_its_mark(redactor):
    key = "ghp_" + "a1" * 18
    text = f'密码：abc123 {key} in /home/alice/a at mysql://db:1 {{"bkn": 12345}}'
    found = [(kind, text[start:end]) for start, end, kind in redactor.find(text)]
    assert found == [
        (DetectionKind.SECRET, "abc123"),
        (DetectionKind.KEY, key),
        (DetectionKind.FOLDER, "/home/alice"),
        (DetectionKind.ADDRESS, "db"),
        (DetectionKind.SECRET, "12345"),
    ]
    style = RedactionStyle(mark=lambda masked: f"<{masked.kind} {masked.value}>")
    assert redactor.clean({"token": key, "cookies": [1], "a": 'at 10.0.0.5 {"bkn": 12345}'}, style=style).value == {
        "token": f"<key {key}>",
        "cookies": "<secret [1]>",
        "a": 'at <address 10.0.0.5> {"bkn": "<secret 12345>"}',
    }


def test_a_text_too_dense_to_judge_loses_its_rest_and_other_texts_do_not(redactor):
    flood = "first line\n" + "password: the a\n" * 16_000 + "TOKEN=canary"
    masked, plain, secret = redactor.clean_result({"structuredContent": [flood, "hello", "pwd=canary"]}).value[
        "structuredContent"
    ]
    assert masked.startswith("first line\n") and masked.endswith(R)
    assert plain == "hello" and "canary" not in masked + secret


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("id,email,password\n", "1,ann@example.com,«»\n"),
        ("", "SERVICE_API_KEY=«»\n"),
        ("", '[04/Jan/2027:15:00:00] "GET /v1/x?token=«» HTTP/1.1" 200\n'),
    ],
)
def test_thousands_of_real_secrets_are_each_masked_alone(redactor, head, row):
    text = head + row.replace("«»", "0a1b2c3d4e5f0a1b2c3d4e5f") * 10_000
    assert redactor.text(text) == head + row.replace("«»", R) * 10_000


@pytest.mark.parametrize(
    "line", ["--- PASS: TestA1 (0.00s)", "PASS src/a1.test.js", "12:00:01 invalid token: expired", "input_tokens=12 ok"]
)
def test_a_long_log_with_a_sensitive_word_on_every_line_is_unchanged(redactor, line):
    log = f"{line}\n" * 15_000
    assert redactor.text(log).count(line) == 15_000


def test_a_long_program_with_sensitive_names_on_every_line_is_unchanged(redactor):
    function = (
        "def connect(host, password, token=None):\n"
        '    client = Client(host=host, password=password, api_key=os.environ["API_KEY"])\n'
        '    return client.get("/api/v1/items/1", timeout=30, headers={"Authorization": f"Bearer {token}"})\n\n\n'
    )
    assert redactor.text(function * 1000) == function * 1000
