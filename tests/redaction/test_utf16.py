import json
from base64 import b64decode, b64encode

import pytest

from doorward.logs import read_tail

R = "[REDACTED]"


@pytest.fixture(params=["utf-16-le", "utf-16-be", "utf-16", "utf-32", "utf-32-be"])
def encoding(request):
    return request.param


def misread(text, encoding):
    return text.encode(encoding).decode(errors="replace")


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=hunter22",
        'A=1\r\nAPI_TOKEN="hunter22"\r\nURL=mysql://root:pw1@db:3306/a\r\nHOST=10.0.0.5\r\n',
        "name,password\nann,hunter22\n",
        "db.example.com:5432:shop:ann:hunter22\n",
        '{"password": 123456, "port": 80}',
    ],
)
def test_it_is_masked_like_the_same_text_in_utf_8(redactor, encoding, text):
    masked = redactor.text(misread(text, encoding))
    assert R in masked and masked.replace("\0", "").lstrip("\ufffd") == redactor.text(text)
    assert redactor.text(masked) == masked


@pytest.mark.parametrize("name", ["密码：", "数据库密码: ", "密钥 = ", '"口令": "'])
def test_the_value_of_a_garbled_name_is_masked(redactor, encoding, name):
    text = misread(f'"port": 8080\n{name}hunter22', encoding)
    for masked in (redactor.text(text), json.loads(redactor.text(json.dumps([text])))[0]):
        assert '"port": 8080\n' in masked.replace("\0", "") and masked.endswith(R)


@pytest.mark.parametrize(
    "text",
    [
        "数据库的密码是hunter22，请保管好",
        "新口令改为 hunter22\r\n",
        "用户名,密码\r\nann,hunter22\r\n",
        '"密钥","备注"\nhunter22,无\n',
        "name\t密码\temail\nann\thunter22\tann@example.com\n",
    ],
)
def test_a_secret_in_garbled_chinese_is_masked(redactor, encoding, text):
    text = misread(f"port=8080\n{text}", encoding)
    for masked in (redactor.text(text), redactor.text(json.dumps([text])).replace("\\u0000", "")):
        assert "port=8080" in masked.replace("\0", "") and "unter2" not in masked.replace("\0", "")


def test_a_blob_is_masked(redactor, encoding):
    result = {"contents": [{"uri": "demo://a", "blob": b64encode("password=hunter22\n".encode(encoding)).decode()}]}
    blob = redactor.clean_result(result).value["contents"][0]["blob"]
    assert f"password={R}\n" in b64decode(blob).decode().replace("\0", "")


def test_it_is_masked_inside_json_and_after_utf_8(redactor, encoding):
    output = "password=first123\n" + misread("API_TOKEN=hunter22\n", encoding)
    for masked in (redactor.text(output), json.loads(redactor.text(json.dumps({"stdout": output})))["stdout"]):
        assert masked.replace("\0", "").replace("\ufffd", "") == f"password={R}\nAPI_TOKEN={R}\n"


def test_text_without_a_secret_stays(redactor, encoding):
    for text in (misread("# 配置\r\nLOG_LEVEL=info\r\n", encoding), "./token\0=notes.txt\0./a\0./b\0"):
        assert redactor.text(text) == text


@pytest.mark.parametrize("content", [b"MZ\x90\0\0\0" + "token=hunter22".encode("utf-16"), "A=1234".encode("utf-16")])
def test_a_binary_file_and_a_file_without_secrets_pass(redactor, content):
    result = {"contents": [{"uri": "demo://a", "blob": b64encode(content).decode()}]}
    assert redactor.clean_result(result) == (result, False, False)


def test_a_log_is_masked_and_filtered(redactor, encoding, tmp_path):
    lines = [
        "01-02 10:00:00 [\x1b[32minfo\x1b[39m] WebUi Token: \x1b[1mhunter22",
        "01-02 10:00:01 [warn] 密码：hunter22",
        "01-02 10:00:02 [warn] from 10001",
    ]
    path = tmp_path / "bot.log"
    path.write_bytes("\r\n".join(lines).encode(encoding))
    first, second = read_tail(path, redactor, hidden_words=["10001"]).lines
    assert first["text"].endswith(f"[info] WebUi Token: {R}")
    assert second["text"].endswith(R) and second["level"] == "warning"
