from doorward_tui.cli import main

main()
