"""What each of a bot's `extras` lets clients do."""

from doorward.api.messages import BotExtra
from doorward.words import _


def extra_descriptions() -> dict[BotExtra, tuple[str, str]]:
    """A label and a sentence for each."""
    return {
        "notices": (_("Notices"), _("Read a group's notices, and post one.")),
        "essence": (_("Essence"), _("Read a group's essence messages, and add or remove one.")),
        "reactions": (_("Reactions"), _("React to a message with an emoji.")),
        "mutes": (_("Mutes"), _("See who is muted in a group.")),
        "images": (_("Images"), _("See received pictures, and send those in the image folder.")),
    }
