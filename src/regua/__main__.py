from regua.cli.app import main

main()
