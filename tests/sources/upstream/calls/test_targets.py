import pytest

from doorward.sources.upstream.calls.targets import find_targets


@pytest.mark.parametrize(
    ("arguments", "name", "paths"),
    [
        ({"path": "/a/b", "content": "x"}, "/a/b", ["/a/b"]),
        ({"filePath": "a.txt"}, "a.txt", ["a.txt"]),
        ({"uri": "note://a/1"}, "note://a/1", ["note://a/1"]),
        ({"paths": ["/a", "/b"]}, '["/a", "/b"]', ["/a", "/b"]),
        ({"source": "/a", "destination": "/b"}, '{"destination": "/b", "source": "/a"}', ["/a", "/b"]),
        ({"repo_path": "/r", "target": "main"}, "/r", ["/r"]),
        ({"repo_path": "/r", "files": ["a", "/b"]}, '{"files": ["a", "/b"], "repo_path": "/r"}', ["/r", "/r/a", "/b"]),
        ({"files": [{"path": "a", "content": "x"}, {"path": "b"}]}, '["a", "b"]', ["a", "b"]),
        ({"repo": "one", "path": ".env"}, '{"path": ".env", "repo": "one"}', [".env"]),
        ({"source": "print(1)", "profile": "x", "xpath": "//a", "path": ""}, None, []),
    ],
)
def test_targets_are_found_by_the_names_of_arguments(arguments, name, paths):
    targets = find_targets(arguments)
    assert (targets.name, list(targets.paths)) == (name, paths)


def test_a_chosen_argument_binds_the_grant_but_hides_no_path():
    targets = find_targets({"table": "users", "output_file": "/tmp/a"}, "table")
    assert (targets.name, targets.paths) == ("users", ("users", "/tmp/a"))


def test_a_file_has_one_name_and_a_working_folder_is_no_file():
    assert find_targets({"path": "/a/./b//c"}).only_file == find_targets({"uri": "file:///a/b/c"}).only_file == "/a/b/c"
    assert find_targets({"cwd": "/a", "command": "ls"}).only_file is None
    assert find_targets({"repo": "one", "path": "a"}).files != find_targets({"repo": "two", "path": "a"}).files
