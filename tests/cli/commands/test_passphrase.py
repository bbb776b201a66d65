from tests.cli.terminal import Terminal
from tests.support.daemon import DOORWARD


def test_the_passphrase_comes_from_a_prompt_or_a_file_and_only_for_loosening(cli, daemon, tmp_path):
    file = tmp_path / "passphrase"
    file.write_text("sample passphrase \r\n")
    cli.ok("passphrase", "set", "--new-file", file)
    try:
        cli.ok("set", "read_only", "true")
        loosen = "set", "read_only", "false", "--yes"
        assert "--passphrase-file" in cli.fails(*loosen)
        assert "not the passphrase" in cli.fails(*loosen, "--passphrase-file", "-", input="another passphrase\n")
        with Terminal([DOORWARD, *loosen], daemon.env) as terminal:
            terminal.answer("Operator passphrase: ", "sample passphrase")
            assert terminal.finish() == 0
        assert "sample passphrase" not in terminal.screen
        assert cli.json("status")["read_only"] is False
    finally:
        cli.ok("passphrase", "remove", "--passphrase-file", file)
    assert cli.json("status")["passphrase"] is False
