"""A whole-file write's diff, folded and opened, in the console and in `doorward approve`."""

import pytest

from doorward_tui.text.folds import folded_card
from tests.console.person import console
from tests.sources.upstream.rough import Rough, serve, text, tool

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "properties": {name: {} for name in ("do", "path", "content")}}


async def test_unchanged_lines_fold_and_can_be_opened(scene, tmp_path):
    daemon, path = scene.daemon, tmp_path / "settings"
    lines = [f"setting_{number} = 1" for number in range(900)]
    lines[0], lines[501] = "password = Fir5t-sample", "password = Sec0nd-sample"
    path.write_text("\n".join(lines))
    serve(daemon, up=Rough(tmp_path / "one", *(tool(name, inputSchema=SCHEMA) for name in ("look", "change"))).config())
    async with daemon.client() as client:
        shown = text(await client.call_tool("up__look", {"do": "read", "path": str(path)}))
        await client.call_tool("up__change", {"path": str(path), "content": shown.replace("_500 = 1", "_500 = 2")})
    card = await daemon.card()
    field = folded_card(card)["fields"][-1]
    assert [field["text"][start:end] for start, end in field["secrets"]] == ["Sec0nd-sample"]

    folded, whole = (daemon.cli("approve", card["id"], *more).stdout for more in ([], ["--unfold"]))
    assert "⋯ 497 unchanged lines" in folded and "+setting_500 = 2" in folded and "setting_7 " not in folded
    assert all(line in whole for line in lines)
    async with console(daemon) as person:
        await person.sees("⋯ 497 unchanged lines", "+setting_500 = 2", "unfold", no="Fir5t-sample")
        await person.press("u")
        await person.sees("Fir5t-sample", no="unchanged lines")
