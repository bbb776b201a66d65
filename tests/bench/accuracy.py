"""How often redaction is wrong, both ways: python -m tests.bench.accuracy [--show]

`--show` lists each altered line and missed secret. Every module `support/secret_corpus*.py` is a corpus with its own
rate: it has `samples(rng)`, which yields `(place, text, secrets)`.
"""

import importlib
import random
import sys
import sysconfig
from pathlib import Path

from doorward.redaction import SECRETS_ONLY, WITH_FRAMES, Redactor

ROOT = Path(__file__).parents[2]
PACKAGES = {
    "Python packages": Path(sysconfig.get_path("purelib")),
    "Python's library": Path(sysconfig.get_path("stdlib")),
    "npm packages": ROOT / ".tools/interop/node_modules",
}
SUFFIXES = {".py", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".md", ".rst", ".txt", ".json", ".yml", ".yaml", ".toml"}
SUFFIXES |= {".cfg", ".ini", ".html", ".sh", ".xml", ""}
LEFT_OUT = {"site-packages", "__pycache__", "test"}  # the library's own tests are full of real keys
STYLES = {"text": WITH_FRAMES, "code": SECRETS_ONLY}  # as an upstream's results are masked
MOST_ALTERED, LEAST_MASKED = 0.01, 0.95
ROUNDS = 5


def ordinary_files(folder):
    for path in sorted(folder.rglob("*")):
        if path.suffix in SUFFIXES and path.is_file() and LEFT_OUT.isdisjoint(path.relative_to(folder).parts):
            text = path.read_bytes()[: 1 << 20].decode(errors="replace")
            if text.strip() and "\0" not in text:
                yield path, text


def altered_rates(redactor, show):
    """Every change counts, also that of an example's password or address."""
    print(f"{'Files altered':<20}{'files':>7}{'text':>9}{'code':>9}{'text, over 200 lines':>23}")
    totals = []
    for name, folder in PACKAGES.items():
        rows = []
        for path, text in ordinary_files(folder):
            found = redactor.find(text, WITH_FRAMES)
            rows.append((bool(found), any(each.kind.is_secret for each in found), text.count("\n") > 200))
            for start, end, _ in found[:3] if show else ():
                before, after = text[max(start - 50, 0) : start], text[end : end + 20]
                print(f"  {path.parent.name}/{path.name}: {f'{before}«{text[start:end][:60]}»{after}'!r}")
        if rows:
            print_altered(name, rows)
        else:
            print(f"{name:<20}are not installed; scripts/interop installs them")
        totals += rows
    print_altered("All", totals)
    return share(row[0] for row in totals)


def print_altered(name, rows):
    text, code = share(row[0] for row in rows), share(row[1] for row in rows)
    print(f"{name:<20}{len(rows):>7}{text:>9.2%}{code:>9.2%}{share(row[0] for row in rows if row[2]):>23.2%}")


def share(flags):
    flags = list(flags)
    return sum(flags) / max(len(flags), 1)


def is_masked(secret, masked_text):
    """No six characters of it in a row may be left."""
    return not any(secret[at : at + 6] in masked_text for at in range(max(len(secret) - 5, 1)))


def masked_rates(redactor, show):
    print(f"\n{'Secrets masked':<24}{'secrets':>8}{'text':>9}{'code':>9}")
    for path in sorted(Path(__file__).with_name("support").glob("secret_corpus*.py")):
        corpus = importlib.import_module(f"tests.bench.support.{path.stem}")
        results = {name: [] for name in STYLES}
        lists_misses = show and not getattr(corpus, "IS_UNSEEN", False)
        for seed in range(ROUNDS):
            for place, text, secrets in corpus.samples(random.Random(seed)):
                for name, style in STYLES.items():
                    masked = redactor.text(text, style)
                    for secret in secrets:
                        results[name].append(is_masked(secret, masked))
                        if lists_misses and name == "text" and not results[name][-1]:
                            at = text.find(secret)
                            print(f"  {place}: {text[max(at - 40, 0) : at]!r} «{secret[:60]}»")
        rates = [share(flags) for flags in results.values()]
        print(f"{path.stem:<24}{len(results['text']):>8}{rates[0]:>9.2%}{rates[1]:>9.2%}")
        yield min(rates)


def main():
    redactor, show = Redactor(), "--show" in sys.argv
    altered, masked = altered_rates(redactor, show), min(masked_rates(redactor, show))
    print(f"\nTargets: under {MOST_ALTERED:.0%} of files altered, and {LEAST_MASKED:.0%} of each corpus masked.")
    return int(altered >= MOST_ALTERED or masked < LEAST_MASKED)


if __name__ == "__main__":
    sys.exit(main())
