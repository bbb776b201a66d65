"""Files with a secret, which a client edits through an upstream while it sees only a mark."""

import mmap

from tests.sources.upstream.rough import tool

SECRET = "Tr0ub4dor-sample"  # how each of them starts
_SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in ("do", "value", "path", "content")}}
FILE_TOOLS = [tool(name, inputSchema=_SCHEMA) for name in ("look", "change")]
_DROPS = "editor drops"


class SecretFile:
    """Its methods give the arguments of calls. Their `value` tells each call from all others."""

    def __init__(self, folder, number, revision=0):
        self.path = folder / f"{number}.env"
        self._name = f"{number}.{revision}"
        self._original = f"DEBUG=false\nDB_PASSWORD={SECRET}-{number}\nPRIMARY=10.0.0.5:5432\n"
        self.edited = self._original.replace("false", "true")
        self.path.write_text(self._original)

    @property
    def is_untouched(self):
        return self.path.read_text() == self._original

    @property
    def is_edited(self):
        return self.path.read_text() == self.edited

    @staticmethod
    def is_dropping(arguments):
        return arguments.get("value", "").startswith(_DROPS)

    def read(self):
        return {"do": "read", "path": str(self.path), "value": f"editor reads {self._name}"}

    def edit(self, shown):
        """Takes the answer to `read`."""
        content = shown.message["result"]["content"][0]["text"]
        assert "DB_PASSWORD=[REDACTED:secret:" in content
        return self._write(content.replace("false", "true"), "editor edits")

    def drop_secret(self):
        return self._write("DEBUG=true\n", _DROPS)

    def _write(self, content, what):
        return {"do": "write", "path": str(self.path), "content": content, "value": f"{what} {self._name}"}


def check_no_secret_is_in(folder):
    """No daemon may be running there."""
    for path in folder.rglob("*"):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                for spelling in SECRET, SECRET.split("-")[0].lower():  # the search index keeps words in lower case
                    assert content.find(spelling.encode()) < 0, f"{path} holds a secret"
