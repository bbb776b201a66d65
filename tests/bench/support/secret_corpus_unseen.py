"""The unseen half of the model-labelled corpus: made-up secrets in the places of `secret_corpus_unseen.txt`.

It was written without reading the detectors or the other half. Its rate means something only while nobody tunes to it,
so `--show` does not list what it misses. In the text file `### place` opens a sample and `«kind»` stands for a secret.
"""

import base64
import json
import re
import string
import uuid
from pathlib import Path

IS_UNSEEN = True
ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "alnum": ALNUM,
    "alpha": string.ascii_lowercase,
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + "234567",
    "hex": "0123456789abcdef",
    "url": ALNUM + "-_",
    "base": ALNUM + "+/",
    "strong": ALNUM + "!@#%^*_+-=",
}
WORDS = ["tiger", "maple", "sunshine", "dragon", "woaini", "pepper", "falcon", "xiaoming", "winter", "monkey", "coffee"]
WORDS += ["harbor", "zhangsan", "purple", "rocket", "banana", "beijing", "shadow", "lemon", "qwerty"]


def drawn(rng, alphabet, count):
    return "".join(rng.choices(ALPHABETS[alphabet], k=count))


def human_password(rng, symbols):
    word, other = rng.sample(WORDS, 2)
    symbol, year = rng.choice(symbols), rng.randrange(1985, 2027)
    return rng.choice(
        [
            f"{word}{rng.randrange(10, 1000)}",
            f"{word.title()}{symbol}{year}",
            f"{word.title()}{year}{symbol}",
            f"{word}{other}",
            f"{word}_{other}{rng.randrange(100)}",
            f"{word.title()}{other.title()}{rng.randrange(10)}",
            word.replace("o", "0").replace("e", "3").replace("i", "1") + f"{symbol}{rng.randrange(100)}",
            str(rng.randrange(10**7, 10**8)),
        ]
    )


def password(rng, symbols, alphabet):
    if rng.random() < 0.6:
        return human_password(rng, symbols)
    return drawn(rng, "alnum", 1) + drawn(rng, alphabet, rng.randrange(9, 24))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def jwt(rng):
    parts = [{"alg": "HS256", "typ": "JWT"}, {"sub": drawn(rng, "hex", 12), "exp": rng.randrange(2**31)}]
    return ".".join([*(encoded(json.dumps(part)).rstrip("=") for part in parts), drawn(rng, "url", 43)])


def private_key(rng, line_break):
    label = rng.choice(["RSA ", "EC ", "OPENSSH ", ""]) + "PRIVATE KEY"
    lines = [drawn(rng, "base", 64) for _ in range(4)]
    return line_break.join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"])


MAKERS = {
    "pw": lambda rng: password(rng, "!@#$*", "strong"),
    "urlpw": lambda rng: password(rng, "_-.!", "alnum"),  # needs no quoting in a URL or a command
    "key": lambda rng: drawn(rng, rng.choice(["alnum", "hex", "url", "lower"]), rng.choice([20, 24, 32, 40, 64])),
    "phrase": lambda rng: " ".join(rng.sample(WORDS, 4)),
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
    "jwt": jwt,
    "basic": lambda rng: encoded("deploy:" + MAKERS["pw"](rng)),
    "encoded": lambda rng: encoded(MAKERS["pw"](rng)),
    "bcrypt": lambda rng: "$2b$12$" + drawn(rng, "alnum", 53),
    "shadow": lambda rng: f"$6${drawn(rng, 'alnum', 16)}${drawn(rng, 'alnum', 86)}",
    "pem": lambda rng: private_key(rng, "\n"),
    "pemyaml": lambda rng: private_key(rng, "\n    "),
    "pemjson": lambda rng: private_key(rng, "\\n"),
    "encodedpem": lambda rng: encoded(private_key(rng, "\n")),
}


def filled(template, rng):
    secrets = []

    def make(match):
        kind = match[1]
        if kind in MAKERS:
            value = MAKERS[kind](rng)
        else:
            alphabet = kind.rstrip(string.digits)
            value = drawn(rng, alphabet, int(kind.removeprefix(alphabet)))
        if kind.startswith("pem"):
            secrets.append(re.findall(r"[\w+/]{64}", value)[1])
        elif len(value) >= 6:  # shorter parts of a key turn up in any text by chance
            secrets.append(value)
        return value

    return re.sub(r"«(\w+)»", make, template), secrets


def as_diff(lines, rng):
    body = [rng.choice("++- ") + line for line in lines]
    return ["diff --git a/site b/site", "--- a/site", "+++ b/site", "@@ -8,6 +8,7 @@", *body]


VIEWS = {
    "as it is": lambda lines, rng: lines,
    "git diff": as_diff,
    "grep -n": lambda lines, rng: [f"deploy/site:{number}:{line}" for number, line in enumerate(lines, 8)],
    "cat -n": lambda lines, rng: [f"{number:>6}\t{line}" for number, line in enumerate(lines, 8)],
}


def samples(rng):
    for entry in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").split("### ")[1:]:
        place, _, template = entry.partition("\n")
        for name, view in VIEWS.items():
            text, secrets = filled(template, rng)
            yield f"{place}, {name}", "\n".join(view(text.splitlines(), rng)) + "\n", secrets
