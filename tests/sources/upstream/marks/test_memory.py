from doorward.sources.upstream.marks.memory import LastRead, MarkMemory


def read(text):
    return LastRead("read_file", {}, text, {}, has_secrets=True, is_whole=True)


def test_a_file_is_found_under_another_spelling_until_it_is_forgotten():
    memory = MarkMemory()
    memory.note_read("ai", "/srv/site/.env", read("first"))
    memory.note_read("ai", "site/.env", read("second"))
    assert memory.last_read("ai", "site/.env").text == "second"
    for spelling in ".env", "../../../../../../site/.env":
        read_there = memory.last_read("ai", spelling)
        assert read_there.has_secrets and read_there.text is None and not read_there.is_whole  # it may be another file
    assert memory.last_read("other", ".env") is None

    for number in range(3000):
        memory.note_read("ai", f"/srv/site/{number}.py", read(""))
    assert memory.last_read("ai", ".env") is None
    assert memory.last_read("ai", "/srv/site/2999.py").text == ""
