from wslddp.cli import main

main()
