import pytest

from doorward.config.model import UpstreamConfig
from doorward.redaction import Redactor
from doorward.sources.upstream.launch import holds_secret, register_secrets


def holding(**env):
    redactor = Redactor()
    register_secrets(UpstreamConfig(command="sample", env=env), redactor)
    return redactor


@pytest.mark.parametrize("name", ["API_KEY_2", "MONGO_PASS", "GITHUB_TOKEN_CI", "OPENAI_KEY"])
def test_a_variable_with_a_sensitive_name_is_held(name):
    assert holding(**{name: "sample-value"}).holds_own_secret("see sample-value")


@pytest.mark.parametrize("name", ["SORT_KEY", "TOKEN_FILE", "JWT_ISSUER"])
def test_another_variable_is_not(name):
    assert not holding(**{name: "sample-value"}).holds_own_secret("see sample-value")


@pytest.mark.parametrize(
    ("url", "word"),
    [
        ("postgresql://postgres:postgres@localhost/app", "postgres"),
        ("mysql://inventory:inventory@localhost/app", "inventory"),
        ("memcached://app:memcached@localhost", "memcached"),
        ("mysql://root:password@localhost/app", "password"),
    ],
)
def test_a_password_that_is_an_ordinary_word_is_masked_only_in_its_place(url, word):
    redactor, question = holding(DATABASE_URL=url), f"how do I tune {word}?"
    assert redactor.text(question) == question and not redactor.holds_own_secret(question)
    assert f":{word}@" not in redactor.text(url) and holds_secret("DATABASE_URL", url, redactor)


def test_any_other_password_of_a_connection_string_is_held():
    assert holding(DATABASE_URL="mysql://root:marigold@localhost/app").holds_own_secret("try marigold")
