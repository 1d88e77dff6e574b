from kmm.cli.main import main

main()
