"""What the panels and dialogs are drawn with."""
