"""The operator's side of Doorward: the command line and the console."""
