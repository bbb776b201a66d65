"""Every operator-facing text can be extracted, is translated, and can be filled in whatever its translation."""

import ast
import re
import shutil

import click
import pytest

from doorward import words
from scripts.translations import KEYWORDS, faults, forms, places, po_file, read_catalog, template, update
from tests.support.source import modules

# These look up keys that were written elsewhere.
LOOK_UPS = {"server/doorward/words.py", "tui/doorward_tui/cli/language.py"}
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda


@pytest.fixture(scope="module")
def keys():
    return template()


def is_literal(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


class KeyUses:
    """The calls of `doorward.words` in one module, and what is wrong with them."""

    def __init__(self, tree):
        self.nodes = list(ast.walk(tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        imports = [node for node in self.nodes if isinstance(node, ast.ImportFrom) and node.module == "doorward.words"]
        self.imported = {alias.asname or alias.name: alias.name for node in imports for alias in node.names}
        self.calls = [node for node in self.nodes if self.function_of(node) in KEYWORDS]

    def function_of(self, node):
        match node:
            case ast.Call(func=ast.Name(id=name)):
                return self.imported.get(name)
            case ast.Call(func=ast.Attribute(value=ast.Name(id="words"), attr=name)):
                return name
        return None

    def keys_of(self, call):
        return call.args[: len(KEYWORDS[self.function_of(call)])]

    def faults(self):
        for name, function in self.imported.items():
            if name != function and function in KEYWORDS and function != "joined":
                yield 1, f"{function} is imported as {name}, so its keys are not extracted"
        for call in self.calls:
            fault = self.fault_of(call)
            if fault:
                yield call.lineno, fault
        for node in self.nodes:
            if isinstance(node, ast.keyword) and node.arg == "help" and isinstance(node.value, ast.JoinedStr):
                yield node.lineno, "the help is not a literal"

    def fault_of(self, call):
        function, keys = self.function_of(call), self.keys_of(call)
        if not all(map(is_literal, keys)):
            return "the key is not a literal"
        wanted = set().union(*(places(key.value) for key in keys))
        if not all(name.isidentifier() for name in wanted):
            return "a place has no plain name"
        if function == "joined":
            return None
        if function in ("phrase", "plural_phrase"):
            fillings = [call]
        elif self.function_around(call) is None:
            return "it is translated at import time"
        else:
            fillings = self.formats_of(call)
        if wanted and not fillings:
            return f"nothing fills {sorted(wanted)}"
        for filling in fillings:
            given = {keyword.arg for keyword in filling.keywords}
            if None in given:
                continue  # **parameters, which only running can check
            if function == "plural_phrase":
                given |= {"count"} & wanted
            # One `format` may serve several keys, and each need not use all that it gives.
            is_shared = filling is not call and filling.func.value is not call
            if wanted - given or (given - wanted and not is_shared):
                return f"the places are {sorted(wanted)}, but the parameters are {sorted(given)}"
        return None

    def function_around(self, node):
        while node in self.parents:
            parent = self.parents[node]
            if isinstance(parent, FUNCTIONS) and not isinstance(node, ast.arguments):  # a default is made at once
                return parent
            node = parent
        return None

    def formats_of(self, node):
        """The `format` calls on a text: at once, or through the variable or this module's function that gets it."""
        parent = self.parents[node]
        if isinstance(parent, ast.IfExp):
            return self.formats_of(parent)
        if isinstance(parent, ast.Attribute) and parent.attr == "format":
            return [self.parents[parent]]
        if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name):
            return self.formats_of_variable(parent.targets[0].id, self.function_around(node), parent.end_lineno)
        if isinstance(parent, ast.Call) and node in parent.args:
            called = ast.unparse(parent.func).removeprefix("self.")
            for function in self.nodes:
                if isinstance(function, ast.FunctionDef) and function.name == called:
                    names = [argument.arg for argument in function.args.args if argument.arg != "self"]
                    name = dict(zip(parent.args, names, strict=False)).get(node)
                    return self.formats_of_variable(name, function, function.lineno)
        return []

    def formats_of_variable(self, name, function, after_line):
        reads = [
            node
            for node in ast.walk(function)
            if isinstance(node, ast.Name)
            and node.id == name
            and isinstance(node.ctx, ast.Load)
            and node.lineno > after_line
        ]
        return self.formats_of(min(reads, key=lambda read: read.lineno)) if reads else []


@pytest.fixture(scope="module")
def uses():
    return {path: KeyUses(tree) for path, tree in modules().items() if path not in LOOK_UPS}


def test_every_key_is_a_literal_and_gets_the_parameters_that_it_names(uses):
    assert [f"{path}:{line}: {fault}" for path, use in uses.items() for line, fault in use.faults()] == []


def test_every_key_is_extracted(uses, keys):
    written = {
        ast.literal_eval(call.args[0]) for use in uses.values() for call in use.calls if is_literal(call.args[0])
    }
    assert len(written) > 300
    assert {key for key in written if key and key not in keys} == set()
    for key in [
        "List the live grants.",
        "Told to the client.",
        "Usage:",
    ]:  # of a command, an option and click
        assert key in keys


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('_(f"Added {name}.")', "not a literal"),
        ('_("Added " + name)', "not a literal"),
        ('ngettext("a row", many, 2)', "not a literal"),
        ('click.option("--port", help=f"Not {port}.")', "not a literal"),
        ('_("Added {}.").format(name)', "no plain name"),
        ('say(_("Added {name}."))', "nothing fills"),
        ('_("Added {name}.").format(who=name)', "the places are"),
        ('text = _("Added {name}.") if new else _("Kept.")\n  say(text.format(who=name))', "the places are"),
        ('fill(_("Added {name}."))\ndef fill(text):\n  return text.format(who=1)', "the places are"),
        ('phrase("Added {name}.")', "the places are"),
        ('phrase("Added.", name=name)', "the places are"),
        ('plural_phrase("a row", "{count} rows of {name}", 2)', "the places are"),
        ('pass\nTITLE = _("Clients")', "import time"),
    ],
)
def test_the_check_finds(line, fault):
    source = f"from doorward.words import _, ngettext, phrase, plural_phrase\ndef show():\n  {line}"
    [(_line, found)] = KeyUses(ast.parse(source)).faults()
    assert fault in found


def test_the_chinese_catalog_is_whole_and_compiled(keys):
    assert words.translated_languages() == ["zh"]
    assert list(faults("zh", keys)) == [], "Run scripts/translations, translate what it lists, and run it again."


def test_chinese_keeps_each_command_and_option_that_the_english_names():
    names = re.compile(r"`[^`]+`|(?<![\w-])--[a-z][a-z-]+", re.ASCII)
    for message in read_catalog("zh"):
        key, translation = forms(message.id)[-1], forms(message.string)[0]
        if translation:
            assert [name for name in names.findall(key) if name not in translation] == [], key


WROTE = 'msgid "Wrote {path}."\nmsgstr "已写入 {path}。"\n'


@pytest.fixture
def rewrite_entry(keys, tmp_path, monkeypatch):
    """Replaces one entry in a copy of the catalog."""
    shutil.copytree(words.CATALOGS, tmp_path / "locale")
    monkeypatch.setattr(words, "CATALOGS", tmp_path / "locale")

    def rewrite(entry):
        text = po_file("zh").read_text(encoding="utf-8")
        assert WROTE in text
        po_file("zh").write_text(text.replace(WROTE, entry), encoding="utf-8")

    return rewrite


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        (WROTE.replace("已写入 {path}。", ""), "Not translated: 'Wrote {path}.'"),
        ("#, fuzzy\n" + WROTE, "Not translated: 'Wrote {path}.'"),
        (WROTE.replace("已写入 {path}", "已写入"), "Wrong places: 'Wrote {path}.'"),
        (WROTE + '\nmsgid "Gone."\nmsgstr "没了。"\n', "No longer in the code: 'Gone.'"),
        (WROTE.replace("写入", "保存"), "Out of date: doorward.mo"),
    ],
)
def test_the_catalog_check_finds(keys, rewrite_entry, entry, fault):
    rewrite_entry(entry)
    assert fault in faults("zh", keys)


def test_a_translation_with_an_unknown_place_is_not_compiled(keys, rewrite_entry):
    rewrite_entry(WROTE.replace("已写入 {path}", "已写入 {path} {file}"))
    with pytest.raises(click.ClickException, match="Wrote"):
        update("zh", keys)
