from evalkeeper.cli.main import main

main()
